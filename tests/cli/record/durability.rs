//! What is acknowledged is in the file, whatever happens next.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::{PHASETRACE, Recorder};
use crate::support::command::{Feed, clean, phasetrace};
use crate::support::spans::{otlp, run};

#[test]
fn every_acknowledged_span_outlives_a_kill_at_any_moment() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let (file, mut acknowledged) = (folder.path().join("shared.jsonl"), BTreeSet::new());
    for round in 0..8 {
        // Two recorders share the file.
        let mut recorders = [(); 2].map(|()| Recorder::start(&["--out", file.to_str().unwrap()]));
        let senders = [0, 1, 2, 3].map(|sender| {
            let request = recorders[sender % 2].post("/v1/traces", "application/json");
            std::thread::spawn(move || {
                let batches = (0..).map(|batch| {
                    Vec::from_iter((0..20).map(|n| format!("{round}-{sender}-{batch}-{n}")))
                });
                let is_acknowledged = |ids: &Vec<String>| {
                    let body = otlp(&Vec::from_iter(ids.iter().map(|id| run(id, 0, 10))));
                    request
                        .try_clone()
                        .unwrap()
                        .body(body)
                        .send()
                        .is_ok_and(|it| it.status() == 200)
                };
                batches.take_while(is_acknowledged).flatten().collect::<Vec<_>>()
            })
        });
        for recorder in &mut recorders {
            std::thread::sleep(Duration::from_millis(random.u64(20..250)));
            recorder.process.kill().unwrap();
        }
        acknowledged.extend(senders.into_iter().flat_map(|sender| sender.join().unwrap()));
    }
    let runs = phasetrace(&["runs", "--format", "json"]).arg(&file).run().json();
    let stored =
        runs["runs"].as_array().unwrap().iter().map(|it| it["run_id"].as_str().unwrap().to_owned());
    assert!(!acknowledged.is_empty() && acknowledged.is_subset(&stored.collect()));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_disk_that_fails_asks_for_another_try_and_costs_only_the_torn_line() {
    let recorder = Recorder::of(clean("sh").args([
        "-c",
        r#"ulimit -f 8 && exec "$0" record "$@""#,
        PHASETRACE,
    ]));
    let request = otlp(&Vec::from_iter((0..50).map(|n| run(&n.to_string(), 0, 10))));
    for _ in 0..2 {
        let (status, reply) = recorder.send(&request);
        assert!(status == 503 && reply.contains("cannot be written"), "{status} {reply}");
    }
    std::fs::File::options().write(true).open(&recorder.file).unwrap().set_len(100).unwrap();
    assert_eq!(recorder.send(&otlp(&[run("later", 0, 10)])).0, 200);
    assert_eq!(recorder.report()["agents"][0]["runs"], 1);
}
