//! Input as people really save it.

use std::io::Write;

use flate2::write::GzEncoder;
use insta::assert_snapshot;
use serde_json::Value;
use serde_json::json;

use crate::support::command::{Feed, SAMPLE, phasetrace};
use crate::support::script::json_lines;

fn report(input: impl AsRef<[u8]>) -> String {
    phasetrace(&["report", "--format", "json"]).feed(input).ok()
}

#[test]
fn every_form_gives_the_report_of_the_clean_file() {
    let clean = std::fs::read_to_string(SAMPLE).unwrap();
    let events: Vec<Value> =
        clean.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let edited = |field: &str, edit: fn(&Value) -> Value| -> String {
        let mut events = events.clone();
        events
            .iter_mut()
            .filter_map(|event| event.get_mut(field))
            .for_each(|value| *value = edit(value));
        events.iter().map(|event| format!("{event}\n")).collect()
    };
    let utf_16 = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();

    let forms: [(&str, Vec<u8>); _] = [
        ("BOM", format!("\u{feff}{clean}").into()),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("UTF-16", utf_16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("gzip", gzip.finish().unwrap()),
        ("blank lines", clean.replace('\n', "\n\n  \n").into()),
        ("array", serde_json::to_vec(&events).unwrap()),
        ("pretty array", serde_json::to_vec_pretty(&events).unwrap()),
        (
            "pretty objects",
            events.iter().map(|event| format!("{event:#}\n")).collect::<String>().into(),
        ),
        (
            "log lines",
            clean.replace('\n', "\n[INFO] {ok\n{\"level\":\"error\",\"error\":\"x\"}\n").into(),
        ),
        ("NaN in metadata", clean.replace(r#""metadata":{"#, r#""metadata":{"score":NaN,"#).into()),
        (
            "upper case",
            edited("status", |status| status.as_str().unwrap().to_uppercase().into()).into(),
        ),
        ("float markers", edited("dispatch_elapsed_ms", |marker| marker.as_f64().into()).into()),
        ("text markers", edited("dispatch_elapsed_ms", |marker| marker.to_string().into()).into()),
        (
            "numeric ids",
            edited("tool_use_id", |id| id.as_str().unwrap()[5..].parse::<u8>().unwrap().into())
                .into(),
        ),
        (
            "offsets",
            edited("timestamp", |time| {
                time.as_str().unwrap().replace("T09", " 11").replace('Z', "+02:00").into()
            })
            .into(),
        ),
    ];
    let expected = report(&clean);
    assert!(expected.contains("download"));
    for (name, form) in forms {
        assert_eq!(report(form), expected, "{name}");
    }
}

#[test]
fn a_bad_line_is_skipped_and_named_and_strict_fails() {
    let lines =
        json_lines("c/a started@0; c/a started@1767225600000; c/a completed@x; c/a completed@5");
    for command in [&["export", "--out", "-"][..], &["show"], &["report"]] {
        let ran = phasetrace(command).feed(format!("{lines}hello\n"));
        let named: Vec<_> = ran.err.lines().filter(|line| !line.contains("partial")).collect();
        insta::allow_duplicates!(assert_snapshot!(named.join("\n"), @r"
        <stdin>:2: `dispatch_elapsed_ms` is over 30 days: it must count from the call's start
        <stdin>:3: `dispatch_elapsed_ms` must be a number of milliseconds, 0 or more
        <stdin>:5: not a JSON object
        "));
        assert!(!ran.ok().is_empty());
        let strict = phasetrace(command).arg("--strict").feed(&lines);
        assert_eq!((strict.status, strict.out.is_empty()), (Some(1), false));
    }
}

#[test]
fn input_without_an_event_fails_unless_it_is_empty() {
    for command in [&["export", "--out", "-"][..], &["show"], &["report"]] {
        let statuses = ["", "\n", "hello\n", "{\"a\":1}\n"]
            .map(|input| phasetrace(command).feed(input).status);
        assert_eq!(statuses, [Some(0), Some(0), Some(1), Some(1)]);
    }
}

#[test]
fn a_run_may_be_spread_over_files() {
    let mut first = tempfile::NamedTempFile::new().unwrap();
    first.write_all(json_lines("c/a started@0 t=0").trim_end().as_bytes()).unwrap();
    let ran = phasetrace(&["report", "--format", "csv"])
        .arg(first.path())
        .arg("-")
        .feed(json_lines("c/a completed@25"));
    assert!(ran.ok().contains("\nt,a,1,0,0,25,"));
}

#[test]
fn wrong_usage_exits_with_2_and_quotes_no_header() {
    let receiver = crate::support::receiver::Receiver::down();
    let url = &receiver.url();
    for args in [
        &["export", "--protocol", "smtp"][..],
        &["export", "--endpoint", "no url"],
        &["export", "--out", "-", "--endpoint", url],
        &["export", "--endpoint", url, "--header", "hunter2"],
        &["report", "--since", "60"],
        &["report", "--since", "1h", "--until", "2h"],
        &["report", "--jaeger", url, "--tempo", url],
        &["report", "--jaeger", url, SAMPLE],
        &["report", "--tempo", url, "--header", "hunter2"],
        &["show", "--jaeger", url],
        &["trace-id", ""],
    ] {
        let ran = phasetrace(args).run();
        assert_eq!(ran.status, Some(2), "{args:?}");
        assert!(ran.err.starts_with("error: ") && !ran.err.contains("hunter2"), "{}", ran.err);
    }
}

#[test]
fn a_cut_archive_makes_the_report_partial() {
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&std::fs::read(SAMPLE).unwrap()).unwrap();
    let cut = &gzip.finish().unwrap()[..900];
    let reason = "the compressed input is cut off, so its end is missing";
    assert_eq!(serde_json::from_str::<Value>(&report(cut)).unwrap()["partial"][0], reason);

    let mut tally = phasetrace::report::Tally::default();
    tally.read_json(cut, drop).unwrap();
    assert_eq!(tally.finish().partial(), [reason]);
}

#[test]
fn what_is_not_text_is_named_and_never_passes_for_an_empty_log() {
    let clean = json_lines("c/a started@0; c/a completed@5");
    let unmarked: Vec<_> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for other in [&unmarked[..], b"\xfd7zXZ\0\0\x04", b"PK\x03\x04\x14\0"] {
        assert!(phasetrace(&["report"]).feed(other).failure(1).contains("is not text"));
        assert!(report([clean.as_bytes(), other].concat()).contains("is not text"));
    }
}

#[test]
fn a_call_whose_tool_has_no_name_is_counted() {
    let report = report(r#"{"type":"tool_end","run_id":"r","tool_use_id":"c","duration_ms":5}"#);
    let tool = &serde_json::from_str::<Value>(&report).unwrap()["tools"][0];
    assert_eq!((&tool["tool"], &tool["calls"]), (&"".into(), &1.into()));
}

#[test]
fn the_variable_traceparent_stands_for_the_host_s_current_span() {
    let export = |header: &str| {
        let mut command = phasetrace(&["export", "--out", "-"]);
        command.env("TRACEPARENT", header).feed(r#"{"type":"run_start","run_id":"r"}"#)
    };
    let linked = export("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01").ok();
    let run = &crate::support::Trace::from_otlp_json(&linked).spans[0];
    assert_eq!((&run.parent_id, &run.links[..]), (&None, &["b7ad6b7169203331".to_owned()][..]));
    assert!(export("nonsense").err.contains("invalid_traceparent"));
}

#[test]
fn a_large_document_whose_resource_comes_last_is_partial() {
    let span = |id: usize| {
        json!({
            "traceId": format!("{id:032x}"), "spanId": format!("{id:016x}"), "name": "x".repeat(100_000),
            "startTimeUnixNano": "1", "endTimeUnixNano": "5",
        })
    };
    let scopes = json!([{"spans": Vec::from_iter((1..50).map(span))}]);
    for (members, is_partial) in [
        (format!(r#""resource":{{}},"scopeSpans":{scopes}"#), false),
        (format!(r#""scopeSpans":{scopes},"resource":{{}}"#), true),
    ] {
        let document = format!(r#"{{"resourceSpans":[{{{members}}}]}}"#);
        let partial = crate::support::command::reported(&document)["partial"].to_string();
        assert_eq!(partial.contains("`resource` must come before"), is_partial, "{partial}");
    }
}
