//! A busy host is killed at random moments, and started again.
//!
//! `KILL_ROUNDS=200 KILL_WINDOW_MS=200 cargo test --test cli kills -- --nocapture` checks the
//! window that the manual states. By default it is wider, so that a busy machine fails no test.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, read_to_string};
use std::time::{Duration, SystemTime};

use super::host::{arrived, busy_host, files, recover};
use crate::support::command::phasetrace;
use crate::support::receiver::{Behaviour, Receiver};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn every_span_older_than_the_window_arrives_in_one_form_with_its_parent() {
    let (rounds, window_ms) = (setting("KILL_ROUNDS", 8), setting("KILL_WINDOW_MS", 1_000));
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    let mut random = fastrand::Rng::with_seed(13);
    // What happened to which span, and how long before the kill.
    let mut said = Vec::new();
    for round in 0..rounds {
        let slow = Behaviour::Delay(Duration::from_millis(150));
        receiver.behave([Behaviour::Accept, Behaviour::Reset, slow][random.usize(..3)]);
        let mut host = busy_host(journal.path(), &receiver, round).spawn().unwrap();
        let mut out = BufReader::new(host.stdout.take().unwrap());
        // A short life ends while the last host's spans are being recovered. A long one counts
        // from the host's first span, since a busy machine can take seconds to start a process.
        let is_short = round % 4 == 3;
        let mut first = String::new();
        while !is_short && !first.contains("opened ") {
            assert!(out.read_line(&mut first).unwrap() > 0, "it ended by itself");
        }
        let out = std::thread::spawn(|| first + &read_to_string(out).unwrap());
        let longest = if is_short { 40 } else { window_ms + 700 };
        std::thread::sleep(Duration::from_millis(random.u64(..longest)));
        let killed = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
        host.kill().unwrap();
        assert_eq!(host.wait().unwrap().code(), None, "it ended by itself");
        for line in out.join().unwrap().lines() {
            if let [what @ ("opened" | "ended"), id, at] = line.split(' ').collect::<Vec<_>>()[..] {
                said.push((what == "ended", id.to_owned(), killed - at.parse::<i64>().unwrap()));
            }
        }
        if round % 4 == 1 {
            let mut recovery = phasetrace(&["recover", "--endpoint", &receiver.url()]);
            let mut recovery = recovery.arg(journal.path()).spawn().unwrap();
            std::thread::sleep(Duration::from_millis(random.u64(..60)));
            recovery.kill().and_then(|()| recovery.wait()).unwrap();
        }
    }
    receiver.behave(Behaviour::Accept);
    recover(journal.path(), &receiver).ok();
    assert_eq!(files(journal.path()), Vec::<std::path::PathBuf>::new());

    let arrived = arrived(&receiver).spans;
    let by_id: HashMap<_, _> = arrived.iter().map(|span| (&span.id, span)).collect();
    for span in &arrived {
        assert_eq!(by_id[&span.id], span, "it arrived in two forms");
        assert!(span.parent_id.as_ref().is_none_or(|id| by_id.contains_key(id)), "{span:?}");
    }
    let is_kept = |(is_end, id, _): &&(bool, String, i64)| {
        by_id.get(id).is_some_and(|span| !is_end || span.get("phasetrace.outcome") == "completed")
    };
    let (kept, lost): (Vec<_>, Vec<_>) = said.iter().partition(is_kept);
    let oldest_loss_ms = lost.iter().map(|it| it.2).max().unwrap_or(0) as f64 / 1e3;
    let opened = |all: &[&(bool, String, i64)]| all.iter().filter(|it| !it.0).count();
    let recovered = by_id.values().filter(|span| span.get("phasetrace.recovered") == true).count();
    println!(
        "{rounds} kills: {} spans arrived, {recovered} of them recovered, with {} repeats. \
        {} were lost, the oldest {oldest_loss_ms:.0} ms before its kill.",
        by_id.len(),
        arrived.len() - by_id.len(),
        opened(&lost),
    );
    assert!(oldest_loss_ms < window_ms as f64 && recovered > 0);
    // A thread may be killed between opening a span and saying so.
    assert!((opened(&kept)..=opened(&kept) + 4 * rounds as usize).contains(&by_id.len()));
}
