//! What is an event of its own, and what only looks like one.

use serde_json::{Value, json};

use crate::support::command::{fields, reported};
use crate::support::script::json_lines;

fn calls(lines: &str) -> Value {
    fields(&reported(lines)["tools"], &["calls", "failed", "total_ms"])
}

/// A healthy call of 900 ms, with `line` in the middle of it.
fn during_a_call(line: &str) -> Value {
    let [start, end] = ["tool_start c t=0", "tool_end c t=900"].map(json_lines);
    calls(&format!("{start}{line}\n{end}"))
}

#[test]
fn ends_alone_are_each_a_call_whatever_their_ids() {
    for (id, apart, length) in [("\"\"", 10_000, 100), ("c", 10_000, 100), ("c", 10, 5_000)] {
        let end = |n: u64| {
            let error = if n == 3 { "error=boom" } else { "" };
            format!(
                "tool_end c tool_use_id={id} duration_ms={length} t={} {error};",
                9_000 + n * apart
            )
        };
        let lines = json_lines(&(0..10).map(end).collect::<String>());
        assert_eq!(calls(&lines), json!([[10, 1, 10 * length]]), "{id} {apart}");
    }
}

#[test]
fn an_error_and_then_an_end_are_one_call() {
    let lines = json_lines("tool_error c t=900; tool_end c t=901 duration_ms=900");
    assert_eq!(calls(&lines)[0][0], 1);
}

#[test]
fn an_empty_error_is_no_event() {
    for error in [json!(""), json!({}), json!(0)] {
        let line = json!({"level": "info", "tool_name": "t", "error": error});
        assert_eq!(during_a_call(&line.to_string()), json!([[1, 0, 900]]));
    }
}

#[test]
fn an_event_in_a_sentence_is_none_but_one_after_a_label_is() {
    let error = json_lines("tool_error c t=10");
    for (text, failed) in [
        ("user said: why do I get @", 0),
        ("warum bekomme ich immer wieder nur @", 0),
        ("Retrying because @ came back", 0),
        ("progress @", 1),
        ("emitting tool progress event: @", 1),
        ("2026-01-01 00:00:00,010 INFO agent tools @ logger=app", 1),
    ] {
        let text = text.replace('@', error.trim());
        for line in [json!({"msg": text}).to_string(), text] {
            assert_eq!(during_a_call(&line)[0][1], failed, "{line}");
        }
    }
}

#[test]
fn the_same_error_from_many_pods_counts_for_each() {
    let error = json_lines("tool_error t=0");
    let pods: String = (0..20).map(|pod| format!("[pod/agent-{pod}/app] {error}")).collect();
    assert_eq!(calls(&pods.repeat(2))[0][1], 20);
}

#[test]
fn the_end_of_a_run_alone_is_a_run() {
    let report =
        crate::support::command::reported(r#"{"type":"run_end","run_id":"r","input_tokens":7}"#);
    assert_eq!([&report["agents"][0]["runs"], &report["agents"][0]["input_tokens"]], [1, 7]);
}
