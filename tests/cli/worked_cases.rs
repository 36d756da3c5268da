//! Faults that users of other tracers have met. Those about shutdown are in `tests/sink/pipeline.rs`.

use std::collections::BTreeSet;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::Trace;
use crate::support::command::{Feed, exported, phasetrace};
use crate::support::script::json_lines;

fn replay(script: &str) -> Trace {
    exported(&json_lines(script))
}

#[test]
fn a_file_read_at_once_has_true_durations() {
    assert_snapshot!(replay("c/a started@100; c/a completed@2100").timed_tree(), @r"
    invoke_agent 0..2100 completed inferred
      execute_tool t [c] 0..2100 completed inferred
        t/a 100..2100 completed
    ");
}

#[test]
fn a_phase_that_never_ends_is_unfinished_and_not_in_percentiles() {
    let script = "c/a started@0; c/a running@40";
    assert_snapshot!(replay(script).timed_tree(), @r"
    invoke_agent 0..40 unfinished inferred
      execute_tool t [c] 0..40 unfinished inferred
        t/a 0..40 unfinished
    ");
    let report = phasetrace(&["report", "--format", "json"]).feed(json_lines(script)).ok();
    let row = &serde_json::from_str::<Value>(&report).unwrap()["phases"][0];
    assert_eq!(
        json!([row["count"], row["unmeasured"], row["p50_ms"], row["total_ms"]]),
        json!([0, 1, null, 0])
    );
}

#[test]
fn an_error_ends_its_call_then_and_does_not_fail_the_run() {
    assert_snapshot!(replay("c/a started@0 t=0; tool_error t=5000; run_end t=18000").timed_tree(), @r"
    invoke_agent 0..18000 completed inferred
      execute_tool t [c] 0..5000 failed (_OTHER) by tool_name inferred
        t/a 0..5000 failed (_OTHER)
    ");
}

#[test]
fn a_lone_terminal_gives_a_whole_tree() {
    assert_snapshot!(replay("c/a completed@30").timed_tree(), @r"
    invoke_agent 0..30 completed inferred
      execute_tool t [c] 0..30 completed inferred
        t/a 30..30 completed inferred
    ");
}

#[test]
fn one_failure_reported_three_times_is_recorded_once() {
    let trace = replay("c/a started@0; c/a failed@9; c/a failed@9; tool_error c");
    assert_snapshot!(trace.tree(), @r"
    invoke_agent completed inferred
      execute_tool t [c] failed (_OTHER) by id inferred
        t/a failed (_OTHER)
    ");
    let events: Vec<_> =
        trace.spans.iter().flat_map(|span| &span.events).map(|event| &*event.0).collect();
    assert_eq!(events, ["exception"]);
}

#[test]
fn a_retry_is_a_second_attempt_and_the_call_recovers() {
    assert_snapshot!(replay("c/a started@0; c/a failed@9; c/a started@9; c/a completed@20").timed_tree(), @r"
    invoke_agent 0..20 completed inferred
      execute_tool t [c] 0..20 completed inferred
        t/a 0..9 failed (_OTHER)
        t/a #2 9..20 completed
    ");
}

#[test]
fn a_reused_id_gives_two_calls() {
    let trace = replay("c/a started@0; c/a completed@50; c/a started@0; c/a completed@20");
    let calls = trace.all("execute_tool t");
    assert_eq!(
        calls.iter().map(|call| call.duration().as_micros()).collect::<Vec<_>>(),
        [50_000, 20_000]
    );
    assert!(calls[0].end <= calls[1].start);
}

#[test]
fn parallel_calls_keep_their_own_phases() {
    let trace = replay("c1/a started@0 t=0; c2/a started@0; c2/a completed@10; c1/a completed@90");
    assert_snapshot!(trace.timed_tree(), @r"
    invoke_agent 0..90 completed inferred
      execute_tool t [c1] 0..90 completed inferred
        t/a 0..90 completed
      execute_tool t [c2] 0..10 completed inferred
        t/a 0..10 completed
    ");
}

#[test]
fn an_error_that_fits_two_calls_fails_neither() {
    let trace = replay("c1/a started@0 t=0; c2/a started@0; tool_error t=5");
    assert_snapshot!(trace.tree(), @r"
    invoke_agent unfinished inferred
      execute_tool t [c1] unfinished inferred
        t/a unfinished
      execute_tool t [c2] unfinished inferred
        t/a unfinished
      execute_tool t failed (_OTHER) by ambiguous inferred
    ");
    let calls = trace.all("execute_tool t");
    assert_eq!(calls[2].links, [&*calls[0].id, &*calls[1].id]);
}

#[test]
fn a_call_tried_again_after_an_error_is_a_new_call() {
    assert_snapshot!(replay("c/a started@0 t=0; tool_error c t=10; c/a started@0 t=8000").timed_tree(), @r"
    invoke_agent 0..8000 unfinished inferred
      execute_tool t [c] 0..10 failed (_OTHER) by id inferred
        t/a 0..10 failed (_OTHER)
      execute_tool t [c] 8000..8000 unfinished inferred
        t/a 8000..8000 unfinished
    ");
}

#[test]
fn pauses_split_neither_a_call_nor_a_run() {
    let script = "c/a started@0 t=0; c/a completed@10 t=10; c/b started@15010 t=15010; c/b completed@15020 t=15020
                  d/a started@0 t=85020; d/a completed@10 t=85030";
    assert_snapshot!(replay(script).timed_tree(), @r"
    invoke_agent 0..85030 completed inferred
      execute_tool t [c] 0..15020 completed inferred
        t/a 0..10 completed
        t/b 15010..15020 completed
      execute_tool t [d] 85020..85030 completed inferred
        t/a 85020..85030 completed
    ");
}

#[test]
fn a_call_that_had_finished_is_not_interrupted_with_its_run() {
    let trace = replay("c/a started@0 t=0; c/a completed@100; run_end t=8000 outcome=interrupted");
    assert_snapshot!(trace.timed_tree(), @r"
    invoke_agent 0..8000 interrupted inferred
      execute_tool t [c] 0..100 completed inferred
        t/a 0..100 completed
    ");
}

#[test]
fn a_pause_for_approval_is_no_error() {
    let trace = replay(
        "tool_start c t=0; c/a started@0 t=0; tool_end c outcome=interrupted t=5; run_end outcome=interrupted t=5",
    );
    assert_snapshot!(trace.tree(), @r"
    invoke_agent interrupted inferred
      execute_tool t [c] interrupted
        t/a interrupted
    ");
}

#[test]
fn huge_metadata_is_cut_and_costs_no_other_call() {
    let huge = json!({"text": "€".repeat(3_400_000)});
    let trace = replay(&format!(
        "c/big started@0 metadata={huge}; c/big completed@1; d/small started@0; d/small completed@1"
    ));
    let big = trace.one("t/big");
    assert_eq!(
        (big.metadata(), big.get("phasetrace.truncated")),
        (json!({"text": "€".repeat(682)}), json!(true))
    );
    assert_eq!(
        (trace.all("execute_tool t").len(), trace.one("t/small").get("phasetrace.truncated")),
        (2, Value::Null)
    );
}

#[test]
fn metadata_displaces_none_of_our_attributes() {
    let mut metadata: Value = (0..499).map(|n| (format!("k{n}"), n)).collect();
    metadata["error.type"] = json!("theirs");
    let trace = replay(&format!("c/a started@0; c/a failed@1 metadata={metadata}"));
    let phase = trace.one("t/a");
    let ours = [
        "error.type",
        "gen_ai.tool.name",
        "phasetrace.phase.name",
        "phasetrace.outcome",
        "phasetrace.run.id",
    ];
    assert_eq!(ours.map(|key| phase.get(key)), ["_OTHER", "t", "a", "failed", "r"]);
    assert_eq!(phase.metadata()["error.type"], "theirs");
}

#[test]
fn only_the_password_goes() {
    let trace = replay(
        r#"c/a completed@0 metadata={"url":"postgres://u:PW@h/db","auth_id":7,"max_tokens":5}"#,
    );
    assert_eq!(
        trace.one("t/a").metadata(),
        json!({"url": "postgres://u:[redacted]@h/db", "auth_id": 7, "max_tokens": 5})
    );
}

#[test]
fn ten_thousand_phase_names_give_bounded_span_names() {
    let page = |n| format!("c/page-{n} started@{n}; c/page-{n} completed@{n}\n");
    let trace = replay(&(1..=10_000).map(page).collect::<String>());
    let phases = trace.spans.iter().filter_map(|span| {
        Some((&span.name, span.attributes.get("phasetrace.phase.name")?.as_str()))
    });
    let (names, phases): (BTreeSet<_>, BTreeSet<_>) = phases.unzip();
    assert_eq!(
        (names.len(), phases.len(), trace.all("_other/_other").len()),
        (1_001, 10_000, 9_000)
    );
}
