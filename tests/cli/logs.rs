//! Logs as people have them give the report of the bare events.

use std::io::Write;
use std::time::Duration;

use fastrand::Rng;
use flate2::write::GzEncoder;
use insta::assert_snapshot;
use jiff::Timestamp;
use phasetrace::event::Event;
use phasetrace::report::Tally;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

use crate::support::command::{Feed, SAMPLE, phasetrace};
use crate::support::script::{EPOCH_MS, events, json_lines};

const REPORT: [&str; 3] = ["report", "--format", "json"];

/// Gives the lines in which a program's one line, written at that time, is kept.
type Wrap = fn(&str, Timestamp) -> Vec<u8>;

#[derive(Clone, Copy)]
struct Wrapper {
    name: &'static str,
    has_time: bool,
    wrap: Wrap,
}

const fn timed(name: &'static str, wrap: Wrap) -> Wrapper {
    Wrapper { name, has_time: true, wrap }
}

const fn untimed(name: &'static str, wrap: Wrap) -> Wrapper {
    Wrapper { name, has_time: false, wrap }
}

const BARE: Wrapper = untimed("bare", |text, _| text.into());

/// What a program may write for an event.
const LOGGERS: [Wrapper; 11] = [
    BARE,
    untimed("Python", |text, _| format!("INFO:app:{text}").into()),
    timed("Python with asctime", |text, at| {
        format!("{} - app - INFO - {text}", at.strftime("%F %T,%3f")).into()
    }),
    timed("tracing", |text, at| {
        format!(r#"{{"timestamp":"{at:.6}","level":"INFO","fields":{text}}}"#).into()
    }),
    timed("tracing with a message", |text, at| {
        line(json!({"timestamp": format!("{at:.6}"), "fields": {"message": text}, "target": "app"}))
    }),
    timed("tracing as text", |text, at| {
        format!("\x1b[2m{at:.6}\x1b[0m INFO run{{id=\"r\"}}: app: {text} n=1").into()
    }),
    untimed("winston", |text, _| line(json!({"level": "info", "message": text}))),
    timed("pino", |text, at| line(json!({"level": 30, "time": at.as_millisecond(), "msg": text}))),
    timed("loguru", |text, at| {
        let time = json!({"repr": at.strftime("%F %T%.6f+00:00").to_string()});
        line(json!({"text": text, "record": {"message": text, "time": time}}))
    }),
    timed("ECS", |text, at| {
        line(json!({"@timestamp": format!("{at:.3}"), "log": {"level": "info"}, "message": text}))
    }),
    timed("a field of the event", |text, at| {
        format!(r#"{{"ts":{}.{:03},{}"#, at.as_second(), at.subsec_millisecond(), &text[1..]).into()
    }),
];

/// What may keep a program's output.
const RUNTIMES: [Wrapper; 14] = [
    BARE,
    untimed("Compose", |text, _| format!("agent-1  | {text}").into()),
    untimed("kubectl --prefix", |text, _| format!("[pod/a/app] {text}").into()),
    timed("kubectl --timestamps", |text, at| format!("[pod/a/app] {at:.9} {text}").into()),
    timed("CRI", |text, at| {
        let noise = format!("\n{at:.9} stderr F a line between the fragments\n");
        let mut chunks = text.as_bytes().chunks(53).peekable();
        let fragments = std::iter::from_fn(|| {
            let (chunk, tag) = (chunks.next()?, chunks.peek().map_or('F', |_| 'P'));
            Some([format!("{at:.9} stdout {tag} ").as_bytes(), chunk].concat())
        });
        fragments.collect::<Vec<_>>().join(noise.as_bytes())
    }),
    timed("Docker", |text, at| {
        let characters: Vec<_> = text.chars().chain(['\n']).collect();
        let record = |chunk| {
            line(
                json!({"log": String::from_iter(chunk), "stream": "stdout", "time": format!("{at:.9}")}),
            )
        };
        characters.chunks(61).map(record).collect::<Vec<_>>().join(&b'\n')
    }),
    timed("Fluent Bit", |text, at| {
        line(json!({"log": text, "stream": "stdout", "time": format!("{at:.9}")}))
    }),
    untimed("journald", |text, _| line(json!({"MESSAGE": text, "PRIORITY": "6"}))),
    timed("journald in colour", |text, at| {
        let message = format!("\x1b[32m{text}").into_bytes();
        line(json!({"MESSAGE": message, "__REALTIME_TIMESTAMP": at.as_microsecond().to_string()}))
    }),
    timed("Loki", |text, at| {
        line(json!({"labels": {}, "line": text, "timestamp": format!("{at:.6}")}))
    }),
    timed("CloudWatch", |text, at| {
        let event = json!({"timestamp": at.as_millisecond(), "message": text, "ingestionTime": 1});
        format!("{:#}", json!({"events": [event], "searchedLogStreams": []})).into()
    }),
    timed("Logs Insights", |text, at| {
        let message = serde_json::from_str(text).unwrap_or(json!(text));
        line(json!([{"@timestamp": format!("{at:.3}"), "@message": message}]))
    }),
    timed("Fluent Bit's parser", |text, at| {
        line(
            json!({"time": format!("{at:.6}"), "log": serde_json::from_str(text).unwrap_or(json!(text))}),
        )
    }),
    timed("Cloud Logging", |text, at| {
        line(json!({"textPayload": text, "timestamp": format!("{at:.3}")}))
    }),
];

fn line(record: Value) -> Vec<u8> {
    record.to_string().into()
}

/// The event's lines. Its time is only in the wrappers if they have one, unless it `keeps_time`.
fn logged(event: &Value, [logger, runtime]: [Wrapper; 2], keeps_time: bool) -> Vec<u8> {
    let mut event = event.clone();
    let at = match &event["timestamp"] {
        Value::String(text) => text.parse().unwrap(),
        millis => Timestamp::from_millisecond(millis.as_i64().unwrap()).unwrap(),
    };
    if !keeps_time && (logger.has_time || runtime.has_time) {
        event.as_object_mut().unwrap().remove("timestamp");
    }
    let written = String::from_utf8((logger.wrap)(&event.to_string(), at)).unwrap();
    [(runtime.wrap)(&written, at), b"\n".into()].concat()
}

fn by_library(log: &[u8]) -> String {
    let (mut tally, mut json) = (Tally::default(), Vec::new());
    tally.read_json(log, drop).unwrap();
    tally.finish().write_json(&mut json).unwrap();
    String::from_utf8(json).unwrap()
}

fn parsed(report: &str) -> Value {
    serde_json::from_str(report).unwrap()
}

#[test]
fn every_logger_in_every_runtime_gives_the_report_of_the_bare_lines() {
    let bare = std::fs::read_to_string(SAMPLE).unwrap();
    let expected = phasetrace(&REPORT).feed(&bare).ok();
    assert!(expected.contains("download"));
    for logger in LOGGERS {
        for runtime in RUNTIMES {
            let log: Vec<_> = bare
                .lines()
                .flat_map(|line| logged(&parsed(line), [logger, runtime], false))
                .collect();
            assert_eq!(by_library(&log), expected, "{} in {}", logger.name, runtime.name);
        }
    }
}

/// Overlapping runs with retries, failures and phases that meet in one instant, and how many calls
/// they make.
fn workload(rng: &mut Rng) -> (Vec<Value>, u64) {
    let (mut script, mut calls) = (Vec::new(), 0);
    for run in 0..rng.u64(1..8) {
        let mut now = rng.u64(..3_000);
        let mut say = |event: String, at: u64| script.push(format!("{event} run_id=r{run} t={at}"));
        let is_declared = rng.bool();
        is_declared.then(|| say("run_start".into(), now));
        for call in 0..rng.u64(1..5) {
            now += rng.u64(..50);
            let (start, is_declared) = (now, rng.bool());
            let tool = format!("tool_name={}", ["search", "größe"][rng.usize(..2)]);
            is_declared.then(|| say(format!("tool_start c{call} {tool}"), now));
            let mut status = "completed";
            for _ in 0..rng.u64(1..5) {
                let phase = format!("c{call}/{}", rng.char('a'..='c'));
                status = if rng.u8(..4) == 0 { "failed" } else { "completed" };
                now += rng.u64(..2) * rng.u64(..20);
                for (status, pause) in
                    [("started", rng.u64(1..200)), ("running", rng.u64(..9)), (status, 0)]
                {
                    say(format!("{phase} {status}@{} {tool}", now - start), now);
                    now += pause;
                }
            }
            now += rng.u64(..3);
            if status == "failed" {
                say(format!("tool_error c{call} {tool} error_type=e{}", rng.u8(..2)), now);
            } else if is_declared {
                say(format!("tool_end c{call} {tool}"), now);
            }
            calls += 1;
        }
        is_declared.then(|| say("run_end".into(), now));
    }
    let mut events: Vec<_> = events(&script.join("\n")).collect();
    events.sort_by_key(|event| event["timestamp"].as_u64());
    (events, calls)
}

/// One file's worth of `events`: wrapped, a little out of order, partly sent twice, and perhaps
/// compressed.
fn saved(events: &[&Value], rng: &mut Rng) -> Vec<u8> {
    let wrappers = [rng.choice(LOGGERS).unwrap(), rng.choice(RUNTIMES).unwrap()];
    let keeps_time = rng.bool();
    let mut lines: Vec<_> =
        events.iter().map(|event| logged(event, wrappers, keeps_time)).collect();
    lines.chunks_mut(rng.usize(1..12)).for_each(|nearby| rng.shuffle(nearby));
    for _ in 0..rng.usize(..4) {
        let end = rng.usize(..=lines.len());
        let resent = lines[end.saturating_sub(rng.usize(1..6))..end].to_vec();
        lines.splice(end..end, resent.into_iter().chain([b"WARN reconnected {shipper}\n".into()]));
    }
    let text = lines.concat();
    match rng.u8(..4) {
        0 => compress_to_vec(&text[..], CompressionLevel::Fastest),
        1 => {
            let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&text).unwrap();
            [gzip.finish().unwrap(), vec![0; rng.usize(..600)]].concat()
        }
        _ => text,
    }
}

#[test]
fn a_workload_that_is_wrapped_sharded_shuffled_and_repeated_gives_the_same_report() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (events, calls) = workload(rng);
        let bare: String = events.iter().map(|event| format!("{event}\n")).collect();
        let expected = by_library(bare.as_bytes());
        let tools = parsed(&expected)["tools"].as_array().unwrap().clone();
        assert_eq!(
            tools.iter().map(|tool| tool["calls"].as_u64().unwrap()).sum::<u64>(),
            calls,
            "seed {seed}"
        );

        // As a log is rotated, or as several writers share the work.
        let (count, is_rotated) = (rng.usize(1..5), rng.bool());
        let mut shards = vec![Vec::new(); count];
        for (nth, event) in events.iter().enumerate() {
            shards[if is_rotated { nth * count / events.len() } else { rng.usize(..count) }]
                .push(event);
        }
        let mut files: Vec<_> = shards.iter().map(|shard| saved(shard, rng)).collect();
        if rng.bool() {
            files.push(files[0].clone());
        }
        rng.shuffle(&mut files);
        let folder = tempfile::tempdir().unwrap();
        for (nth, file) in files.iter().enumerate() {
            std::fs::write(folder.path().join(format!("agent.log.{nth}")), file).unwrap();
        }

        let on_folder = |args: &[&str]| phasetrace(args).arg(folder.path()).run().ok();
        assert_eq!(on_folder(&REPORT), expected, "seed {seed}");
        if seed % 4 == 0 {
            let exported = on_folder(&["export", "--out", "-"]);
            assert_eq!(by_library(exported.as_bytes()), expected, "seed {seed}");
            assert_eq!(on_folder(&["show"]), phasetrace(&["show"]).feed(&bare).ok(), "seed {seed}");
        }
    }
}

/// When the event on this line is taken to have happened, in milliseconds after the epoch of scripts.
fn time_of(line: &str) -> Option<u64> {
    let line = line.replace("EVENT", r#""type":"run_start","run_id":"r""#);
    let start = crate::support::command::exported(&line).spans[0].start / 1_000_000;
    start.checked_sub(EPOCH_MS).filter(|&millis| millis < 10_000)
}

#[test]
fn a_time_is_found_in_the_forms_that_loggers_write() {
    for line in [
        r#"{"time":"2026-01-01T01:00:01.326+01:00",EVENT}"#,
        r#"{"time":"2026-01-01T01:00:01.326+0100",EVENT}"#,
        r#"{"time":"2026-01-01 01:00:01.326 +0100 CET m=+0.5",EVENT}"#,
        r#"{"time":1767225601326,EVENT}"#,
        r#"{"ts":1.767225601326e9,EVENT}"#,
        r#"{"@timestamp":"2026-01-01T00:00:01.326Z",EVENT}"#,
        r#"{"asctime":"2026-01-01 00:00:01,326",EVENT}"#,
        r#"{"time":12,"ts":"1767225601326",EVENT}"#,
        r#"{"time":"2026-01-01T00:00:05Z","timestamp":1767225601326,EVENT}"#,
        "2026/01/01 00:00:01.326000 {EVENT}",
        "[2025-12-31 19:00:01.326 -05:00] INFO {EVENT}",
        // The nearest time counts, unless another has the zone or the fraction that it lacks.
        "2026-01-01T00:00:01.400Z 2026-01-01T00:00:01.326Z {EVENT}",
        "2026-01-01T00:00:01.326Z 2026-01-01 09:00:01,300 {EVENT}",
        r#"2026-01-01T00:00:01.326Z {"time":"2026-01-01T00:00:01Z",EVENT}"#,
    ] {
        assert_eq!(time_of(line), Some(1_326), "{line}");
    }
}

#[test]
fn an_event_takes_a_logger_s_time_only_if_that_is_certain() {
    let time = |value: Value| {
        let event = json!({"type": "run_start", "run_id": "r", "time": value}).to_string();
        event.parse::<Event>().unwrap().timestamp()
    };
    assert_eq!(
        time(json!(EPOCH_MS)),
        Some(std::time::UNIX_EPOCH + Duration::from_millis(EPOCH_MS))
    );
    for other in [json!(12.5), json!("soon"), json!({"s": 1}), json!("2026-01-01 00:00:00")] {
        assert_eq!(time(other), None);
    }
}

#[test]
fn a_missing_zone_is_warned_of_once() {
    let log = json_lines("tool_start c; tool_end c").replace('{', "2026-01-01 09:00:00,000 INFO {");
    assert_snapshot!(phasetrace(&REPORT).feed(log).err, @"warning: the log's times have no zone, and are read as UTC");
}

#[test]
fn other_lines_are_counted_and_hide_no_lost_event() {
    let others = [
        "INFO started run_id=7",
        r#"{"level":"info","run_id":"r","message":"hello"}"#,
        r#"DEBUG reply {"choices": [{"text": "cut sh..."#,
        "{'run_id': 'r', 'message': 'a Python dict'}",
        r#"{"log":"hello\n","stream":"stderr","time":"2026-01-01T00:00:00Z"}"#,
    ];
    let log = format!("{}\n", others.join("\n")).repeat(400) + &json_lines("run_end");
    let ran = phasetrace(&REPORT).feed(&log);
    assert_snapshot!(ran.err, @r"
    <stdin>:1: not a JSON object
    <stdin>:2: not an event: it has no `type`, and is neither progress nor a tool error
    <stdin>:3: the JSON object is cut off
    2000 lines in all are not events, and were skipped
    ");
    assert_eq!(parsed(&ran.ok())["partial"], json!([]));

    let ran = phasetrace(&REPORT).feed(log + &json_lines("c/a completed@x").repeat(100));
    assert!(ran.err.contains("<stdin>:2002: `dispatch_elapsed_ms` must be"), "{}", ran.err);
    assert!(ran.err.lines().count() < 30 && ran.err.contains("100 events"), "{}", ran.err);
}

#[test]
fn a_damaged_event_is_named_once_and_makes_the_answer_partial() {
    let good = json_lines("c/a started@0 t=0; c/a completed@5 t=5");
    let mut expected = parsed(&by_library(good.as_bytes()));
    expected["partial"] = json!(["1 event, span or document could not be read"]);
    for (line, cause) in [
        (r#"{"run_id":"run-"#, "cut off"),
        (r#"agent-1  | {"run_id":"run-"#, "cut off"),
        (r#"2026-01-01T00:00:00Z stdout P {"run_id":"run-"#, "cut off"),
        (r#"{"log":"{\"run_id\":\"run-","stream":"stdout"}"#, "cut off"),
        ("INFO:app:{'run_id': 'r', 'tool_name': 't'}", "a key in double quotes"),
        (r#"{"message":"{\"type\":\"tool_start\"}"}"#, "`tool_name` is missing"),
        (r#"{"type":"run_end","run_id":tru}"#, "not valid JSON"),
        (r#"d":"r","metadata":{"tool_name":"t","error":"not an event"}}"#, "not a JSON object"),
    ] {
        let log = good.replacen('\n', &format!("\n{line}\n"), 1);
        assert_eq!(parsed(&by_library(log.as_bytes())), expected, "{line}");
        for command in [&REPORT[..], &["show"]] {
            let ran = phasetrace(command).feed(&log);
            let [named, partial] = ran.err.lines().collect::<Vec<_>>()[..] else {
                panic!("{}", ran.err)
            };
            assert!(named.starts_with("<stdin>:2: ") && named.contains(cause), "{named}");
            assert!(partial.contains("may be partial"), "{partial}");
        }
    }
}

#[test]
fn a_damaged_span_is_set_aside_and_the_rest_count() {
    let spans = phasetrace(&["export", "--out", "-"])
        .feed(json_lines("c/a started@0 t=0; c/a completed@5 t=5"))
        .ok();
    let sound = |line: &str| parsed(line)["resourceSpans"][0]["scopeSpans"][0]["spans"][0].clone();
    let mut expected = parsed(&by_library(spans.as_bytes()));
    expected["partial"] = json!(["1 event, span or document could not be read"]);
    for (field, value, cause) in [
        ("traceId", json!(""), "is empty"),
        ("spanId", json!("0000000000000000"), "is empty"),
        ("parentSpanId", json!("xyz"), "hex or base64"),
        ("endTimeUnixNano", json!("18446744073709551616"), "below 2^64"),
        ("startTimeUnixNano", json!("0"), "its start time is 0"),
    ] {
        let mut damaged = sound(spans.lines().next().unwrap());
        (damaged["name"], damaged["spanId"]) = (json!("odd"), json!("00000000000000aa"));
        damaged[field] = value;
        let ran = phasetrace(&REPORT).feed(spans.replacen(
            r#""spans":["#,
            &format!(r#""spans":[{damaged},"#),
            1,
        ));
        assert!(
            ran.err.starts_with("<stdin>:1: span `odd` is set aside: ") && ran.err.contains(cause),
            "{}",
            ran.err
        );
        assert_eq!(parsed(&ran.ok()), expected, "{field}");
    }
}
