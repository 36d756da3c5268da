//! `phasetrace export`: where spans go, and what the exit status says.

use std::io::{BufRead, BufReader, Write};

use serde_json::Value;

use crate::support::Trace;
use crate::support::command::{Feed, Ran, SAMPLE, clean, exported, phasetrace};
use crate::support::receiver::{Behaviour, Receiver, eventually};
use crate::support::script::json_lines;

const SAMPLE_SPANS: usize = 71;

fn spans_at(receiver: &Receiver) -> usize {
    let accepted = receiver.requests().into_iter().filter(|request| request.accepted);
    let scopes = accepted
        .flat_map(|request| request.traces.resource_spans)
        .flat_map(|resource| resource.scope_spans);
    scopes.map(|scope| scope.spans.len()).sum()
}

#[test]
fn each_protocol_delivers_spans_and_metrics_and_flags_beat_variables() {
    for protocol in ["http/protobuf", "http/json", "grpc"] {
        let (receiver, other) =
            (Receiver::start(Behaviour::Accept), Receiver::start(Behaviour::Accept));
        let args = [
            "export",
            SAMPLE,
            "--endpoint",
            &receiver.url(),
            "--protocol",
            protocol,
            "--header",
            "X-Team: a",
        ];
        let ran = phasetrace(&args)
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", other.url())
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", "?")
            .run();
        assert_eq!(ran, Ran { status: Some(0), out: String::new(), err: String::new() });
        assert_eq!((spans_at(&receiver), other.requests().len()), (SAMPLE_SPANS, 0));
        let requests = receiver.requests();
        assert!(requests.iter().all(|request| request.headers["x-team"] == "a"));
        for metric in ["phasetrace.phase.duration", "phasetrace.spans.lost", "phasetrace.anomalies"]
        {
            assert!(
                requests.iter().any(|request| request.metrics.iter().any(|name| name == metric)),
                "{metric}"
            );
        }
    }
}

#[test]
fn the_standard_switches_turn_metrics_or_everything_off() {
    for (name, value, spans) in
        [("OTEL_METRICS_EXPORTER", "none", SAMPLE_SPANS), ("OTEL_SDK_DISABLED", "true", 0)]
    {
        let receiver = Receiver::start(Behaviour::Accept);
        phasetrace(&["export", SAMPLE, "--endpoint", &receiver.url()]).env(name, value).run().ok();
        assert_eq!(spans_at(&receiver), spans);
        assert!(receiver.requests().iter().all(|request| request.metrics.is_empty()));
    }
}

#[test]
fn variables_set_the_service_the_sampler_and_the_value_length() {
    let with = |args: &[&str], name, value| {
        phasetrace(&["export", SAMPLE, "--out", "-"]).args(args).env(name, value).run().ok()
    };
    let named = |name| format!(r#""service.name","value":{{"stringValue":"{name}"}}"#);
    assert!(with(&[], "OTEL_SERVICE_NAME", "").contains(&named("phasetrace")));
    assert!(with(&[], "OTEL_SERVICE_NAME", "variable").contains(&named("variable")));
    assert!(with(&["--service", "flag"], "OTEL_SERVICE_NAME", "variable").contains(&named("flag")));
    assert_eq!(with(&[], "OTEL_TRACES_SAMPLER", "always_off"), "");
    let short = Trace::from_otlp_json(&with(&[], "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "12"));
    assert!(short.spans.iter().any(|span| span.error.as_deref() == Some("GET https://")));
}

#[test]
fn the_service_s_own_variable_wins_and_attributes_are_percent_decoded() {
    let spans = phasetrace(&["export", SAMPLE, "--out", "-"])
        .env("OTEL_SERVICE_NAME", "a")
        .env("OTEL_RESOURCE_ATTRIBUTES", "service.name=b,k=x%20y%2Cz")
        .run()
        .ok();
    assert!(spans.contains(r#""service.name","value":{"stringValue":"a"}"#));
    assert!(spans.contains(r#""k","value":{"stringValue":"x y,z"}"#));
}

#[test]
fn an_unknown_value_is_warned_of_once_and_ignored() {
    for (name, value) in [
        ("OTEL_TRACES_SAMPLER", "xray"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"),
        ("OTEL_TRACES_EXPORTER", "console"),
        ("OTEL_SDK_DISABLED", "0"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "0"),
        ("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "-1"),
    ] {
        let receiver = Receiver::start(Behaviour::Accept);
        let ran =
            phasetrace(&["export", SAMPLE, "--endpoint", &receiver.url()]).env(name, value).run();
        assert!(ran.err.starts_with(&format!("warning: ignoring {name}: expected")), "{}", ran.err);
        assert_eq!(ran.err.lines().count(), 1, "{}", ran.err);
        assert_eq!((ran.status, spans_at(&receiver)), (Some(0), SAMPLE_SPANS));
    }
}

#[test]
fn a_malformed_endpoint_is_named() {
    let ran = phasetrace(&["export", SAMPLE]).env("OTEL_EXPORTER_OTLP_ENDPOINT", "?").run();
    assert_eq!(ran.status, Some(2));
    assert!(ran.err.starts_with("error: OTEL_EXPORTER_OTLP_ENDPOINT: "), "{}", ran.err);
}

#[test]
fn the_endpoint_may_be_the_whole_url_for_traces() {
    let receiver = Receiver::start(Behaviour::Accept);
    phasetrace(&["export", SAMPLE, "--endpoint", &(receiver.url() + "/v1/traces")]).run().ok();
    let mut paths: Vec<_> = receiver.requests().into_iter().map(|request| request.path).collect();
    paths.dedup();
    assert_eq!(paths, ["/v1/traces", "/v1/metrics"]);
}

#[test]
fn the_last_metrics_are_retried_in_either_temporality() {
    for (preference, deltas) in [("", false), ("Delta", true)] {
        let receiver = Receiver::start(Behaviour::FailMetrics(2));
        phasetrace(&["export", SAMPLE, "--endpoint", &receiver.url()])
            .env("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", preference)
            .run()
            .ok();
        let last = receiver.requests().pop().unwrap();
        assert!(last.accepted && !last.metrics.is_empty());
        assert_eq!(last.deltas, deltas);
    }
}

#[test]
fn only_the_first_requested_pause_does_not_count_towards_giving_up() {
    for (recovers, status) in [(true, 0), (false, 1)] {
        let receiver = Receiver::start(Behaviour::Throttle(3));
        let args = ["export", SAMPLE, "--endpoint", &receiver.url(), "--give-up-after", "2s"];
        let child = phasetrace(&args).spawn().unwrap();
        eventually(|| !receiver.requests().is_empty());
        if recovers {
            receiver.behave(Behaviour::Accept);
        }
        let ran = Ran::from(child.wait_with_output().unwrap());
        assert_eq!(ran.status, Some(status), "{}", ran.err);
    }
}

#[test]
#[ignore = "slow: it writes more than the queue's 128 MiB"]
fn a_pipe_is_read_through_an_outage_and_nothing_is_lost() {
    const CALLS: usize = 1500;
    let (receiver, temporary) = (Receiver::down(), tempfile::tempdir().unwrap());
    let args = ["export", "--endpoint", &receiver.url(), "--give-up-after", "10s"];
    let mut child = phasetrace(&args).env("TMPDIR", temporary.path()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let metadata: Value = (0..60).map(|key| (format!("k{key}"), " ".repeat(2000))).collect();
    let metadata = metadata.to_string();
    for call in 0..CALLS {
        let event = json_lines(&format!("c{call}/p completed@5"));
        let fields = event.trim_end().strip_suffix('}').unwrap();
        writeln!(stdin, r#"{fields},"metadata":{metadata}}}"#).unwrap();
    }
    receiver.listen(None);
    drop(stdin);
    Ran::from(child.wait_with_output().unwrap()).ok();
    assert_eq!(spans_at(&receiver), 2 * CALLS + 1);
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn it_gives_up_and_says_how_many_and_why() {
    let (down, refusing) = (Receiver::down(), Receiver::start(Behaviour::Unauthorized));
    for (receiver, why) in [(down, "cannot connect"), (refusing, "401")] {
        let args = ["export", SAMPLE, "--endpoint", &receiver.url(), "--give-up-after", "1s"];
        let ran = phasetrace(&args).args(["--header", "Authorization=Bearer hunter2"]).run();
        let last = ran.err.lines().last().unwrap();
        assert!(
            last.starts_with(&format!("error: {SAMPLE_SPANS} spans were not delivered")),
            "{last}"
        );
        assert!(last.contains(why) && !ran.err.contains("hunter2"), "{}", ran.err);
        assert_eq!(ran.status, Some(1));
    }
}

#[test]
fn a_second_replay_gives_the_same_spans() {
    let sample = std::fs::read_to_string(SAMPLE).unwrap();
    let first = exported(&sample);
    first.assert_sound();
    assert_eq!((first.spans.len(), first.trace_ids().len()), (SAMPLE_SPANS, 6));
    assert_eq!(first, exported(&sample));
}

#[test]
fn an_event_without_a_timestamp_takes_the_last_one_read() {
    let trace =
        exported(&json_lines("run_start run_id=other t=5000; c/a started@0; c/a completed@7"));
    assert_eq!(trace.one("t/a").start, trace.spans[0].start);
}

#[test]
fn arguments_are_exported_only_on_request() {
    let line = json_lines(r#"tool_start c tool_args={"q":1}"#);
    let arguments = |flags: &[&str]| {
        let trace = Trace::from_otlp_json(
            &phasetrace(&["export", "--out", "-"]).args(flags).feed(&line).ok(),
        );
        trace.one("execute_tool t").get("gen_ai.tool.call.arguments")
    };
    assert_eq!(
        (arguments(&[]), arguments(&["--capture-args"])),
        (Value::Null, r#"{"q":1}"#.into())
    );
}

#[test]
fn it_never_overwrites_its_input_nor_a_file_for_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("events.jsonl");
    std::fs::copy(SAMPLE, &file).unwrap();
    let export = |input| {
        let mut command = phasetrace(&["export", input, "--out", "./events.jsonl"]);
        command
            .current_dir(&folder)
            .stdin(std::fs::File::open(&file).unwrap())
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(
        [export("events.jsonl"), export("-"), export("missing.jsonl")],
        [Some(2), Some(2), Some(1)]
    );
    assert_eq!(std::fs::read(file).unwrap(), std::fs::read(SAMPLE).unwrap());
}

#[cfg(unix)]
#[test]
fn a_pipe_is_handled_live_and_a_signal_flushes_it() {
    for signal in ["-INT", "-TERM"] {
        let mut child = phasetrace(&["export", "--out", "-"]).spawn().unwrap();
        let (mut stdin, mut stdout) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        stdin
            .write_all(json_lines("c/open started@0; c/a started@0; c/a completed@5").as_bytes())
            .unwrap();
        let mut lines = String::new();
        stdout.read_line(&mut lines).unwrap();
        assert_eq!(Trace::from_otlp_json(&lines).spans[0].name, "t/a");

        let kill = format!("kill {signal} {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        while stdout.read_line(&mut lines).unwrap() > 0 {}
        assert_eq!(child.wait().unwrap().code(), Some(0));
        insta::allow_duplicates!(insta::assert_snapshot!(Trace::from_otlp_json(&lines).tree(), @r"
        invoke_agent unfinished inferred
          execute_tool t [c] unfinished inferred
            t/a completed
            t/open unfinished
        "));
    }
}

#[cfg(unix)]
#[test]
fn under_nohup_a_hangup_is_ignored() {
    let mut nohup = clean("nohup");
    let mut child =
        nohup.args([env!("CARGO_BIN_EXE_phasetrace"), "export", "--out", "-"]).spawn().unwrap();
    let (mut stdin, mut stdout) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    for phase in ["a", "b"] {
        stdin.write_all(json_lines(&format!("c/{phase} completed@5")).as_bytes()).unwrap();
        let mut line = String::new();
        stdout.read_line(&mut line).unwrap();
        assert_eq!(Trace::from_otlp_json(&line).spans[0].name, format!("t/{phase}"));
        clean("sh").args(["-c", &format!("kill -HUP {}", child.id())]).run().ok();
    }
    drop(stdin);
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn the_last_metrics_wait_for_the_spans_so_that_they_can_count_the_refused() {
    let receiver = Receiver::start(Behaviour::Accept);
    phasetrace(&["export", SAMPLE, "--endpoint", &receiver.url()]).run().ok();
    let paths: Vec<_> = receiver.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths.iter().position(|path| path == "/v1/metrics"), Some(paths.len() - 1));
}

#[test]
fn a_time_of_arrival_before_the_first_timestamp_does_not_stretch_a_phase() {
    let trace = exported(&json_lines("run_start; c/a started@0 t=0; c/a running@7; tool_error c"));
    assert_eq!(trace.one("t/a").duration().as_millis(), 7);
}

#[test]
fn spans_that_sampling_leaves_out_are_told_of() {
    let lines = json_lines(
        "run_start traceparent=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00 t=0; run_end t=1",
    );
    let ran = phasetrace(&["export", "--out", "-"]).feed(lines);
    assert!(ran.err.starts_with("warning: sampling left out 1 of 1 spans"), "{}", ran.err);
}
