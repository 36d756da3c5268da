//! From progress messages to phases.

use serde_json::{Value, json};

use super::wire::Wire;
use crate::support::Trace;

/// The trace of one call that reports these messages, which `|` separates.
fn traced(flags: &[&str], messages: &str) -> Trace {
    let mut wire = Wire::new(flags);
    let arguments = json!({"where": {"table": "orders"}, "password": "correcthorse"});
    let meta = wire.call(1, json!({"arguments": arguments, "_meta": {"progressToken": "p"}}));
    for message in messages.split('|') {
        wire.progress(&meta, Some(message).filter(|text| !text.is_empty()));
    }
    wire.answer(1, json!({}));
    wire.close()
}

/// Each phase with its number of steps.
fn phases(flags: &[&str], messages: &str) -> String {
    let spans = traced(flags, messages).spans;
    let phases = spans.iter().filter_map(|it| {
        Some(format!("{} {}", it.name.strip_prefix("t/")?, it.metadata()["steps"]))
    });
    phases.collect::<Vec<_>>().join(", ")
}

#[test]
fn messages_begin_continue_and_end_phases() {
    for (messages, expected) in [
        (
            "Connecting...|Downloading page 1/2|Downloading page 2/2|Done",
            "connecting 1, downloading page 2",
        ),
        (
            "Step 1/2: Resolving the packages|Step 2 of 2 - Linking",
            "resolving packages 1, linking 1",
        ),
        ("||Waiting for the lock||Still waiting (20s)|42%", "waiting lock 4"),
        (
            "Scanning orders quickly|Opening \"my file\" again|Calling GitHub",
            "scanning 1, opening 1, calling 1",
        ),
        ("Uploading|Uploaded 1/2 parts|Uploaded everything|", "uploading 2"),
        ("Parsed 10 rows|Parsed 20 rows|Stored results", "parsed rows 2, stored results 1"),
        ("fetch_data|build_index 1/2|build_index 2/2", "fetch data 1, build index 2"),
        (
            "Running tests|12 passed, 0 failed|passed: 14, failed: 1|Writing report",
            "running tests 3, writing report 1",
        ),
        ("Emailing alice smith|Emailing bob jones", "emailing 2"),
        ("Ahmed Khan is next|Sterling archer|alice_smith|Lade Daten", "working 4"),
        ("Cache warm, building index|Building index failed", "building index 1"),
        (
            "Trying correcthorse now|Using key sk-proj-abcdefghijklmnopqrstuvwxyz012345",
            "trying 1, using key 1",
        ),
    ] {
        assert_eq!(phases(&[], messages), expected, "{messages}");
    }
}

#[test]
fn a_phase_is_flagged_keeps_its_message_and_is_no_retry_in_a_loop() {
    let trace = traced(&[], "Reading with correcthorse|Writing|Reading");
    let [first, second] = trace.all("t/reading")[..] else { panic!("not two") };
    assert_eq!(
        first.metadata(),
        json!({"message": "Reading with [redacted]", "progress": 1, "steps": 1})
    );
    assert_eq!(first.end, trace.one("t/writing").start);
    for key in ["phasetrace.derived", "phasetrace.phase.attempt"] {
        assert!([json!(true), json!(1)].contains(&second.get(key)), "{key}");
    }
    trace.assert_sound();
}

#[test]
fn progress_in_no_phase_is_on_the_call() {
    let trace = traced(&["--no-phases"], "Connecting|");
    let reports = trace.one("execute_tool t").event_metadata("progress");
    assert_eq!(reports, [json!({"message": "Connecting", "progress": 1}), json!({"progress": 1})]);
    assert_eq!(trace.spans.len(), 2);
    assert_eq!(Wire::new(&["--no-phases"]).call(1, json!({}))["progressToken"], Value::Null);
}

#[test]
fn a_user_s_pattern_beats_the_rule() {
    let flags = ["--phase-pattern", r"^\[(\w+)\]", "--phase-pattern", "^tick()"];
    assert_eq!(phases(&flags, "[Fetch] Done|[Fetch] 2|tick tock|Saving it"), "Fetch 3, saving 1");
}

#[test]
fn a_tool_has_few_names() {
    let words = "file page row table image index test query log model".split(' ');
    let messages = words
        .clone()
        .flat_map(|first| words.clone().map(move |it| format!("Running {first} {it}")));
    let trace = traced(&[], &messages.collect::<Vec<_>>().join("|"));
    assert_eq!(trace.spans.iter().filter(|span| span.name.starts_with("t/running ")).count(), 32);
    assert_eq!(trace.one("t/running").metadata()["steps"], 100 - 32);
}

#[test]
fn a_message_of_failure_fails_the_open_phase_and_not_the_next() {
    let trace = traced(&[], "Uploading|Upload failed|Cleaning up|Finished with no error");
    let outcomes =
        ["t/uploading", "t/cleaning up"].map(|name| trace.one(name).get("phasetrace.outcome"));
    assert_eq!(outcomes, ["failed", "completed"]);
}
