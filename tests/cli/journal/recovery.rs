//! What a journal holds, and how it is delivered.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;

use super::host::{Export, arrived, crash, files, recover, wait_for_open};
use crate::support::command::{Feed, answered, fields, phasetrace};
use crate::support::receiver::{Behaviour, Receiver};
use crate::support::{Trace, eventually};

pub(crate) const HUNG: &str =
    "run_start; tool_start c; c/connect started@0; c/connect completed@1; c/download started@1";

#[test]
fn open_spans_end_as_unfinished_with_their_resource_and_are_then_forgotten() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    crash(journal.path(), HUNG, 1);
    let ran = recover(journal.path(), &receiver);
    assert!(ran.err.contains("Recovered 4 spans"), "{ran:?}");
    let trace = arrived(&receiver);
    let marks =
        |name| ["outcome", "recovered"].map(|it| trace.one(name).get(&format!("phasetrace.{it}")));
    assert_eq!(marks("t/connect"), [json!("completed"), json!(null)]);
    for name in ["invoke_agent", "execute_tool t", "t/download"] {
        assert_eq!(marks(name), [json!("unfinished"), json!(true)], "{name}");
    }
    assert_eq!(trace.one("t/download").parent_id.as_ref(), Some(&trace.one("execute_tool t").id));
    for request in receiver.requests() {
        assert!(format!("{:?}", request.traces).contains("crashed"));
    }
    assert!(files(journal.path()).is_empty());
    assert!(recover(journal.path(), &receiver).err.contains("Recovered 0 spans"));
}

#[test]
fn a_recovered_span_lasts_until_its_process_was_last_alive() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    let mut export = Export::start(journal.path(), &receiver, &[]);
    export.play("c/download started@0");
    eventually(|| (wait_for_open(journal.path(), 1)[0]["age_ms"].as_f64()? > 400.0).then_some(()));
    export.kill();
    recover(journal.path(), &receiver).ok();
    assert!(arrived(&receiver).one("t/download").duration() > Duration::from_millis(390));
}

#[test]
fn what_looks_finished_is_not_shown_and_is_recovered_as_completed() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    crash(journal.path(), "c/a started@0; c/a completed@7; d/a started@0 run_id=other", 1);
    recover(journal.path(), &receiver).ok();
    let spans = arrived(&receiver).spans;
    let call =
        spans.iter().find(|it| it.name == "execute_tool t" && it.get("gen_ai.tool.call.id") == "c");
    assert_eq!(call.unwrap().get("phasetrace.outcome"), "completed");
    assert_eq!(call.unwrap().duration(), Duration::from_millis(7));
}

#[test]
fn the_next_start_recovers_a_dead_host_and_leaves_a_live_one_alone() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    let mut live = Export::start(journal.path(), &receiver, &[]);
    live.play("tool_start x run_id=live tool_name=live");
    wait_for_open(journal.path(), 1);
    crash(journal.path(), HUNG, 2);

    Export::start(journal.path(), &receiver, &["--service", "crashed"]).finish().ok();
    let runs = || {
        arrived(&receiver).spans.iter().map(|it| it.get("phasetrace.run.id")).collect::<Vec<_>>()
    };
    assert_eq!(runs(), ["r"; 4]);
    assert_eq!(fields(&wait_for_open(journal.path(), 1), &["run_id"]), json!([["live"]]));

    live.play("tool_end x run_id=live tool_name=live");
    live.finish().ok();
    assert_eq!(arrived(&receiver).one("execute_tool live").get("phasetrace.outcome"), "completed");
    assert!(files(journal.path()).is_empty());
}

#[test]
fn what_a_shutdown_cannot_deliver_is_kept_and_says_so() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::down());
    let mut export = Export::start(journal.path(), &receiver, &["--give-up-after", "1s"]);
    export.play("tool_start c; tool_end c");
    let ran = export.finish();
    assert!(ran.status == Some(1) && ran.err.contains("kept in the journal"), "{ran:?}");
    receiver.listen(None);
    recover(journal.path(), &receiver).ok();
    assert_eq!(arrived(&receiver).spans.len(), 2);
}

#[test]
fn its_files_are_private_and_hold_no_secret() {
    let parent = tempfile::tempdir().unwrap();
    let journal = parent.path().join("journal");
    let events = r#"tool_start c tool_args={"password":"hunter2hunter2"}
        c/a started@0 metadata={"api_key":"sk-0123456789abcdef","url":"kept-in-sight"}"#;
    crash(&journal, events, 1);
    let mut bytes = Vec::new();
    for path in files(&journal) {
        bytes.extend(std::fs::read(&path).unwrap());
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    assert_eq!(journal.metadata().unwrap().permissions().mode() & 0o077, 0);
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains("kept-in-sight"));
    assert!(!text.contains("hunter2") && !text.contains("0123456789abcdef"));
}

#[test]
fn a_hang_is_running_in_runs_and_show_while_it_lasts() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    let mut export = Export::start(journal.path(), &receiver, &["--stall-after", "100ms"]);
    export.play(HUNG);
    eventually(|| {
        arrived(&receiver).spans.iter().find(|it| it.name == "still_open t/download").cloned()
    });
    let requests = receiver.requests().into_iter();
    let stored: String =
        requests.map(|it| serde_json::to_string(&it.traces).unwrap() + "\n").collect();
    export.kill();

    let runs = &answered(&["runs"], &stored)["runs"];
    assert_eq!(fields(runs, &["run_id", "outcome"]), json!([["r", "running"]]));
    let shown = phasetrace(&["show"]).feed(&stored).ok();
    assert!(
        shown.lines().any(|line| line.contains("download") && line.contains("running")),
        "{shown}"
    );
    assert_eq!(
        fields(&answered(&["report"], &stored)["phases"], &["phase"]),
        json!([["connect"], ["download"]])
    );
}

#[test]
fn a_journal_of_version_1_is_recovered() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    let stored = include_bytes!("../../released/journal-v1/hung.journal");
    std::fs::write(journal.path().join("hung.journal"), stored).unwrap();
    recover(journal.path(), &receiver).ok();
    let trace = arrived(&receiver);
    assert_eq!(trace.spans.len(), 4);
    assert_eq!(trace.one("t/connect").duration(), Duration::from_millis(1));
    assert_eq!(trace.one("t/download").get("phasetrace.outcome"), "unfinished");
}

#[test]
fn a_sink_of_its_service_takes_over_a_journal_of_version_1() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    let stored = include_bytes!("../../released/journal-v1/hung.journal");
    std::fs::write(journal.path().join("hung.journal"), stored).unwrap();
    let ran = Export::start(journal.path(), &receiver, &["--service", "other"]).finish();
    let service = ran.err.split('`').nth(1).unwrap();
    assert!(!service.is_empty() && receiver.requests().iter().all(|it| it.path != "/v1/traces"));
    Export::start(journal.path(), &receiver, &["--service", service]).finish().ok();
    assert_eq!(arrived(&receiver).spans.len(), 4);
}

#[test]
fn a_journal_of_another_service_or_for_another_place_is_named_and_left() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    crash(journal.path(), HUNG, 1);
    for flags in [
        ["--out", "/dev/null", "--service", "crashed"],
        ["--endpoint", &receiver.url(), "--service", "other"],
    ] {
        let ran =
            phasetrace(&["export"]).args(flags).env("PHASETRACE_JOURNAL", journal.path()).run();
        assert!(ran.err.contains("from `crashed` and for a receiver"), "{ran:?}");
    }
    assert!(recover(journal.path(), &receiver).err.contains("Recovered 4 spans"));
}

#[test]
fn a_sibling_that_lives_on_delivers_a_dead_process_s_spans() {
    let (journal, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(Behaviour::Accept));
    let mut sibling = Export::start(journal.path(), &receiver, &["--service", "crashed"]);
    sibling.play("tool_start x run_id=live");
    wait_for_open(journal.path(), 1);
    crash(journal.path(), HUNG, 2);
    eventually(|| (arrived(&receiver).spans.len() == 4).then_some(()));
    sibling.finish().ok();
}

#[test]
fn recover_appends_to_its_file() {
    let (journal, out) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    for (crashes, spans) in [(true, 4), (false, 4), (true, 8)] {
        if crashes {
            crash(journal.path(), HUNG, 1);
        }
        phasetrace(&["recover", "--out"]).arg(out.path()).arg(journal.path()).run().ok();
        let written = Trace::from_otlp_json(&std::fs::read_to_string(&out).unwrap());
        assert_eq!(written.spans.len(), spans);
    }
}

#[test]
fn recover_leaves_another_kind_of_file_alone_and_keeps_the_spans() {
    let (journal, out) =
        (tempfile::tempdir().unwrap(), crate::support::command::saved("import os\n"));
    crash(journal.path(), HUNG, 1);
    let recover = |out| phasetrace(&["recover", "--out"]).arg(out).arg(journal.path()).run();
    assert!(recover(out.path()).failure(1).contains("is not a plain file of spans"));
    assert_eq!(std::fs::read_to_string(&out).unwrap(), "import os\n");
    assert_eq!(Trace::from_otlp_json(&recover("-".as_ref()).ok()).spans.len(), 4);
}
