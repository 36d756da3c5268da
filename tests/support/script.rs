//! A shorthand for events, separated by `;` or by lines.
//!
//! `c/a started@5` is call `c`, phase `a`, marker 5. The other kinds are `tool_start c`,
//! `tool_end c`, `tool_error c`, `tool_error` with no ids, `model_start m`, `model_end m`,
//! `run_start` and `run_end`. Then come any fields as `name=value`, where `t=` is a timestamp in milliseconds after [`EPOCH_MS`].
//! The run is `r` and the tool is `t` and a started model is `x`, unless they are given.

use serde_json::{Value, json};

pub(crate) const EPOCH_MS: u64 = 1_767_225_600_000;

pub(crate) fn events(script: &str) -> impl Iterator<Item = Value> {
    script.split([';', '\n']).map(str::trim).filter(|line| !line.is_empty()).map(event)
}

pub(crate) fn json_lines(script: &str) -> String {
    events(script).map(|event| format!("{event}\n")).collect()
}

fn event(line: &str) -> Value {
    let (fields, words): (Vec<_>, Vec<_>) =
        line.split_whitespace().partition(|word| word.contains('='));
    let mut event = match words[..] {
        [kind @ ("run_start" | "run_end")] => json!({"type": kind, "run_id": "r"}),
        ["tool_error"] => json!({"tool_name": "t", "error": "boom"}),
        ["tool_error", call] => {
            json!({"run_id": "r", "tool_use_id": call, "tool_name": "t", "error": "boom"})
        }
        [kind @ ("tool_start" | "tool_end"), call] => {
            json!({"type": kind, "run_id": "r", "tool_use_id": call, "tool_name": "t"})
        }
        ["model_start", id] => {
            json!({"type": "model_start", "run_id": "r", "model_call_id": id, "model": "x"})
        }
        ["model_end", id] => json!({"type": "model_end", "run_id": "r", "model_call_id": id}),
        [place, transition] => {
            let (call, phase) = place.split_once('/').unwrap();
            let (status, marker) = transition.split_once('@').unwrap();
            json!({
                "run_id": "r", "tool_use_id": call, "tool_name": "t", "phase": phase,
                "status": status, "dispatch_elapsed_ms": value(marker),
            })
        }
        _ => panic!("not an event: {line}"),
    };
    for field in fields {
        match field.split_once('=').unwrap() {
            ("t", millis) => event["timestamp"] = json!(EPOCH_MS + millis.parse::<u64>().unwrap()),
            (name, text) => event[name] = value(text),
        }
    }
    event
}

fn value(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}
