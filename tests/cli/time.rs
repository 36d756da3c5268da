//! No figure depends on how fast the input was read.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::Duration;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::Trace;
use crate::support::command::{Feed, Ran, exported, phasetrace, reported};
use crate::support::script::json_lines;

#[test]
fn progress_without_markers_is_timed_by_its_timestamps() {
    let lines = json_lines("c/a started@null t=100; c/a completed@null t=30100");
    assert_snapshot!(exported(&lines).timed_tree(), @r"
    invoke_agent 0..30000 completed inferred
      execute_tool t [c] 0..30000 completed inferred
        t/a 0..30000 completed
    ");
}

#[test]
fn a_call_with_no_times_is_unmeasured() {
    let tool = &reported(&json_lines("tool_start c; tool_end c"))["tools"][0];
    assert_eq!(json!([tool["calls"], tool["unmeasured"], tool["total_ms"]]), json!([1, 1, 0]));
}

#[test]
fn waiting_for_a_pipe_measures_a_call_with_no_times() {
    let mut child = phasetrace(&["export", "--out", "-"]).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    let mut out = BufReader::new(child.stdout.take().unwrap());
    let mut spans = String::new();
    pipe.write_all(json_lines("tool_start c; c/a started@0; c/a completed@1").as_bytes()).unwrap();
    // Once the phase is out, the reader is waiting.
    out.read_line(&mut spans).unwrap();
    std::thread::sleep(Duration::from_millis(300));
    pipe.write_all(json_lines("tool_end c").as_bytes()).unwrap();
    drop(pipe);
    out.read_to_string(&mut spans).unwrap();
    Ran::from(child.wait_with_output().unwrap()).ok();

    let trace = Trace::from_otlp_json(&spans);
    let call = trace.one("execute_tool t");
    assert!(call.duration() >= Duration::from_millis(300), "{call:?}");
    assert_eq!(
        [call.get("phasetrace.unverified"), call.get("phasetrace.inferred")],
        [Value::Null, Value::Null]
    );
}

#[test]
fn errors_without_ids_or_times_each_find_their_call() {
    let run = |n: usize| {
        let status = if n % 10 < 2 { "failed" } else { "completed" };
        let error = if n.is_multiple_of(10) { "tool_error;" } else { "" };
        format!("c/a started@0 run_id=r{n}; c/a {status}@9 run_id=r{n}; {error}")
    };
    let tool = &reported(&json_lines(&(0..500).map(run).collect::<String>()))["tools"][0];
    assert_eq!(json!([tool["calls"], tool["failed"]]), json!([500, 50]));
}

#[test]
fn an_error_without_ids_or_times_leaves_an_earlier_call_alone() {
    let script = "c/a started@0; c/a completed@50; run_start run_id=other; tool_error";
    let trace = exported(&json_lines(script));
    let outcomes: Vec<_> = (trace.all("execute_tool t").iter())
        .map(|call| json!([call.get("phasetrace.outcome"), call.get("phasetrace.correlation")]))
        .collect();
    assert_eq!(outcomes.len(), 2);
    assert!(outcomes.contains(&json!(["completed", null])), "{outcomes:?}");
    assert!(outcomes.contains(&json!(["failed", "unmatched"])), "{outcomes:?}");
}

#[test]
fn a_pause_in_a_call_is_not_cut_short_by_another_run() {
    let script = "c/a started@0 t=0; c/a completed@1000 t=1000
        c/x started@0 t=150000 run_id=o tool_name=u; c/x completed@1 t=150001 run_id=o tool_name=u
        c/b started@180000 t=180000; c/b completed@190000 t=190000";
    let tool = &reported(&json_lines(script))["tools"][0];
    assert_eq!(json!([tool["calls"], tool["total_ms"]]), json!([1, 190_000]));
}

#[test]
fn the_time_of_a_superseded_attempt_shows() {
    let lines = json_lines("c/a started@0; c/a started@900; c/a completed@1000");
    let phase = &reported(&lines)["phases"][0];
    assert_eq!(json!([phase["total_ms"], phase["unmeasured_ms"]]), json!([100, 900]));
    let table = phasetrace(&["report"]).feed(lines).ok();
    assert!(table.contains("1 (900ms)"), "{table}");
}
