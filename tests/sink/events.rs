//! The JSON form of events.

use std::time::{Duration, SystemTime};

use phasetrace::event::{
    Event, Outcome, Progress, RunEnd, RunStart, Status, ToolEnd, ToolError, ToolStart,
};
use serde_json::{Value, json};

fn progress_with(field: &str, value: Value) -> Result<Progress, String> {
    let mut event = json!({
        "run_id": "r", "tool_use_id": "c", "tool_name": "t", "phase": "a", "status": "started",
        "dispatch_elapsed_ms": 12,
    });
    event[field] = value;
    match event.to_string().parse() {
        Ok(Event::Progress(progress)) => Ok(progress),
        other => Err(other.unwrap_err().to_string()),
    }
}

#[test]
fn every_kind_has_a_fixed_form_that_reads_back() {
    let (at, took) =
        (SystemTime::UNIX_EPOCH + Duration::new(1_767_225_600, 5), Duration::from_micros(1_250));
    let events: [Event; 6] = [
        Progress::new("r", "c", "t", "a", Status::Failed, Duration::from_millis(7))
            .with_metadata(json!(1))
            .into(),
        ToolError::new("t", "boom")
            .with_run_id("r")
            .with_tool_use_id("c")
            .with_error_type("io")
            .into(),
        ToolStart::new("r", "c", "t").with_tool_args(json!([])).at(at).into(),
        ToolEnd::new("r", "c").with_duration(took).with_outcome(Outcome::Denied).into(),
        RunStart::new("r").with_agent("a").with_parent_run_id("p").with_traceparent("x").into(),
        RunEnd::new("r").with_error("boom").into(),
    ];
    let lines = events.each_ref().map(|event| serde_json::to_string(event).unwrap());
    insta::assert_snapshot!(lines.join("\n"), @r#"
    {"type":"progress","run_id":"r","tool_use_id":"c","tool_name":"t","phase":"a","status":"failed","dispatch_elapsed_ms":7,"metadata":1}
    {"type":"tool_error","tool_name":"t","error":"boom","run_id":"r","tool_use_id":"c","error_type":"io"}
    {"type":"tool_start","run_id":"r","tool_use_id":"c","tool_name":"t","tool_args":[],"timestamp":"2026-01-01T00:00:00.000000005Z"}
    {"type":"tool_end","run_id":"r","tool_use_id":"c","duration_ms":1.25,"outcome":"denied"}
    {"type":"run_start","run_id":"r","agent":"a","parent_run_id":"p","traceparent":"x"}
    {"type":"run_end","run_id":"r","error":"boom"}
    "#);
    assert_eq!(lines.map(|line| line.parse::<Event>().unwrap()), events);
}

/// Otherwise a `ToolStart` that a host logs by itself would not be read as one.
#[test]
fn a_kind_by_itself_has_the_same_form() {
    let start = ToolStart::new("r", "c", "t");
    let json = serde_json::to_string(&start).unwrap();
    assert_eq!(json, serde_json::to_string(&Event::from(start.clone())).unwrap());
    assert_eq!(serde_json::from_str::<ToolStart>(&json).unwrap(), start);
    assert!(serde_json::from_str::<ToolEnd>(&json).is_err());
}

#[test]
fn other_spellings_mean_the_same() {
    let clean = progress_with("unknown", json!({"ignored": true}));
    assert!(clean.is_ok());
    for (field, value) in [
        ("status", json!("Started")),
        ("status", json!("STARTED")),
        ("type", json!("Progress")),
        ("dispatch_elapsed_ms", json!(12.0)),
        ("dispatch_elapsed_ms", json!("12")),
        ("dispatch_elapsed_ms", json!(" 1.2e1 ")),
        ("timestamp", Value::Null),
        ("error", json!({"of": "another kind"})),
    ] {
        assert_eq!(progress_with(field, value), clean);
    }
    let long = r#"{"type": "run_end", "run_id": 123456789012345678901234567890}"#;
    assert_eq!(
        long.parse::<Event>().unwrap(),
        RunEnd::new("123456789012345678901234567890").into()
    );
    for id in [json!(7), json!(7.0)] {
        assert_eq!(progress_with("run_id", id).unwrap().run_id, "7");
    }
}

#[test]
fn timestamps_in_every_form_are_exact() {
    let at = |value| progress_with("timestamp", value).unwrap().timestamp.unwrap();
    for value in [
        json!("2026-01-01T00:00:00.123Z"),
        json!("2026-01-01 01:30:00.123+01:30"),
        json!("2025-12-31t19:00:00.123-05:00"),
        json!(1_767_225_600.123),
        json!("1767225600.123"),
        json!(1_767_225_600_123_u64),
        json!(1_767_225_600_123_000_u64),
        json!(1_767_225_600_123_000_000_u64),
    ] {
        assert_eq!(at(value), SystemTime::UNIX_EPOCH + Duration::from_millis(1_767_225_600_123));
    }
    for first_of_its_unit in [1e11 as u64, 1e14 as u64, 1e17 as u64] {
        assert_eq!(
            at(json!(first_of_its_unit)),
            SystemTime::UNIX_EPOCH + Duration::from_secs(100_000_000)
        );
    }
}

#[test]
fn what_is_ambiguous_names_its_field_and_cause() {
    let messages = [
        ("timestamp", json!("2026-01-01 00:00:00")),
        ("timestamp", json!("01/02/2026")),
        ("timestamp", json!(99_999_999_999_u64)),
        ("dispatch_elapsed_ms", json!(-1)),
        ("dispatch_elapsed_ms", json!("1,234")),
        ("run_id", json!(1e20)),
        ("phase", Value::Null),
        ("type", json!("log")),
    ]
    .map(|(field, value)| progress_with(field, value).unwrap_err());
    insta::assert_snapshot!(messages.join("\n"), @r"
    `timestamp` must be a time with its zone: add `Z`, or an offset such as `+01:00`
    `timestamp` must be an RFC 3339 time, or a Unix time in s, ms, µs or ns
    `timestamp` must be a time between 1970 and 2262
    `dispatch_elapsed_ms` must be a number of milliseconds, 0 or more
    `dispatch_elapsed_ms` must be a number of milliseconds, 0 or more
    `run_id` must be in quotes: the number is too long to read exactly
    `phase` is missing
    not an event: `type` is none of progress, tool_error, tool_start, tool_end, model_start, model_end, run_start and run_end
    ");
}

#[test]
fn without_a_type_an_error_needs_a_tool() {
    for line in [r#"{"tool_name":"t","error":"x"}"#, r#"{"name":"t","args":null,"error":"x"}"#] {
        assert_eq!(line.parse::<Event>().unwrap(), ToolError::new("t", "x").into());
    }
    for line in [
        r#"{"name":"logger","error":"x"}"#,
        r#"{"level":"error"}"#,
        r#"{"tool_name":"t","error":false}"#,
        r#"["progress"]"#,
    ] {
        assert!(line.parse::<Event>().unwrap_err().to_string().starts_with("not an event"));
    }
}

#[test]
fn what_python_and_javascript_write_against_the_rules_is_mended() {
    let line = r#"{"tool_name": "t", "error": "NaN \ud83d \ud83d\ude00 \\ud83d", "metadata": [NaN, -Infinity]}"#;
    let mended =
        ToolError::new("t", "NaN \u{fffd} 😀 \\ud83d").with_metadata(json!(["NaN", "-Infinity"]));
    assert_eq!(line.parse::<Event>().unwrap(), mended.into());
}

#[test]
fn integers_of_any_length_keep_their_digits() {
    let line = r#"{"tool_name": "t", "error": "x", "metadata": [123456789012345678901234567890, 1234567890123456789, 0.5]}"#;
    let metadata = json!(["123456789012345678901234567890", 1_234_567_890_123_456_789_u64, 0.5]);
    assert_eq!(
        line.parse::<Event>().unwrap(),
        ToolError::new("t", "x").with_metadata(metadata).into()
    );
}

#[test]
fn a_detail_of_the_wrong_type_costs_only_itself() {
    let read = |event: Value| event.to_string().parse::<Event>().unwrap();
    let start = read(json!({"type": "run_start", "run_id": "r", "traceparent": false}));
    assert_eq!(start, RunStart::new("r").into());
    let Event::RunEnd(end) = read(json!({
        "type": "run_end", "run_id": "r", "error": false, "error_type": false,
        "input_tokens": 100, "reasoning_tokens": -1,
    })) else {
        panic!("not the end of a run")
    };
    assert_eq!((end.error_type, end.usage.input_tokens), (None, Some(100)));
}
