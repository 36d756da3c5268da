//! The same spans give the same answer, wherever they are read from.

use phasetrace::report::{Filter, Tally};
use serde_json::Value;

use crate::support::command::{Feed, SAMPLE, phasetrace, reported};
use crate::support::script::{EPOCH_MS, json_lines};
use crate::support::tempo::TempoServer;
use crate::support::whole_runs::WholeRuns;

const DAY: [&str; 4] = ["--since", "2026-01-12", "--until", "2026-01-13"];

fn sample_as_otlp() -> String {
    phasetrace(&["export", SAMPLE, "--out", "-", "--service", "agent"]).run().ok()
}

#[test]
fn events_otlp_json_and_tempo_agree() {
    let (otlp, tempo) = (sample_as_otlp(), TempoServer::start());
    otlp.lines().for_each(|line| tempo.load(line));
    let window = ["--since", "2026-01-12T09:31:00Z", "--until", "1768210350"];
    let mut answers = Vec::new();
    for args in [
        [&["report", "--format", "json"][..], &DAY].concat(),
        [&["report", "--format", "json"][..], &window].concat(),
        [&["report", "--format", "csv", "--tool", "fetch", "--service", "agent"][..], &DAY]
            .concat(),
        [&["show", "--run", "run-3"][..], &DAY].concat(),
    ] {
        let from_events = phasetrace(&args).arg(SAMPLE).run().ok();
        assert_eq!(phasetrace(&args).feed(otlp.repeat(2)).ok(), from_events, "{args:?}");
        assert_eq!(
            phasetrace(&args).args(["--tempo", &tempo.url()]).run().ok(),
            from_events,
            "{args:?}"
        );
        assert!(from_events.contains("download") && !answers.contains(&from_events), "{args:?}");
        answers.push(from_events);
    }
}

#[test]
fn events_and_their_export_split_a_run_s_time_as_counting_each_instant_does() {
    for seed in 0..30 {
        let runs = WholeRuns::new(seed, EPOCH_MS);
        let report = reported(&runs.lines());
        runs.assert_agents_of(&report);
        assert_eq!(
            reported(&phasetrace(&["export", "--out", "-"]).feed(runs.lines()).ok()),
            report
        );
    }
}

#[test]
fn tokens_reach_their_agent_from_a_late_model_call_and_from_the_run_itself() {
    let lines = json_lines(
        "run_start agent=a t=0; run_end t=5; model_end m t=9 model=x duration_ms=2 input_tokens=30
         run_start agent=a run_id=s t=0; run_end run_id=s t=5 input_tokens=4",
    );
    let report = reported(&lines);
    assert_eq!(report["agents"][0]["input_tokens"], 34);
    assert_eq!(reported(&phasetrace(&["export", "--out", "-"]).feed(lines).ok()), report);
}

#[test]
fn the_library_gives_the_same_report() {
    let (mut tally, mut skipped, mut json) = (Tally::new(Filter::new()), Vec::new(), Vec::new());
    let input = format!("hello\n{}", std::fs::read_to_string(SAMPLE).unwrap());
    tally.read_json(input.as_bytes(), |line| skipped.push(line.to_string())).unwrap();
    tally.finish().write_json(&mut json).unwrap();
    assert_eq!(
        String::from_utf8(json).unwrap(),
        phasetrace(&["report", SAMPLE, "--format", "json"]).run().ok()
    );
    assert_eq!(skipped, ["1: not a JSON object"]);
}

#[test]
fn a_sampler_meant_for_exports_does_not_thin_out_a_report() {
    let sampled =
        phasetrace(&["report", SAMPLE]).env("OTEL_TRACES_SAMPLER", "always_off").run().ok();
    assert_eq!(sampled, phasetrace(&["report", SAMPLE]).run().ok());
}

#[test]
fn headers_come_from_flags_and_the_variable() {
    let tempo = TempoServer::start();
    let mut command =
        phasetrace(&["report", "--tempo", &tempo.url(), "--header", "X-Scope-OrgID: flag"]);
    command
        .args(DAY)
        .env("PHASETRACE_HEADERS", "x-scope-orgid=variable, authorization=Basic%20YTpi")
        .run()
        .ok();
    let headers = &tempo.state().requests[0].headers;
    assert_eq!([&headers["x-scope-orgid"], &headers["authorization"]], ["flag", "Basic YTpi"]);
}

#[test]
fn a_partial_answer_says_so_and_a_failed_one_prints_nothing() {
    let tempo = TempoServer::start();
    let args =
        ["report", "--format", "json", "--tempo", &tempo.url(), "--since", "1h", "--retries", "0"];
    let ran = phasetrace(&args).run();
    assert!(ran.err.contains("warning: the report may be partial: "), "{}", ran.err);
    assert_eq!(
        serde_json::from_str::<Value>(&ran.ok()).unwrap()["partial"].as_array().unwrap().len(),
        1
    );

    tempo.state().scripted.push_back((503, "overloaded".into()));
    let ran = phasetrace(&args).run();
    assert_eq!((ran.status, &*ran.out), (Some(1), ""));
    assert!(ran.err.contains("503"), "{}", ran.err);
}

#[test]
fn a_replay_makes_the_spans_that_an_export_would() {
    let long = "x".repeat(300);
    let script = format!(
        "run_start agent={long}; tool_start c; c/a started@0; c/a started@5; c/a failed@9; c/b running@3
        run_start run_id=s parent_run_id=r; d/{long} started@0 run_id=s; tool_error c; tool_error c error=again
        e/a started@0; f/a started@0; tool_error; tool_error tool_name=nobody; run_end error=broken
        g/a completed@1; t/a started@0 run_id=null; {long}/a started@0 run_id={long}
        run_start run_id=j traceparent=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    );
    let stamped = |(mut event, second): (Value, u64)| {
        event["timestamp"] = (1_790_000_000_000 + second * 10).into();
        event["metadata"] = serde_json::json!({"n": [second, 2], "a": {"password": "p"}, "f": 1.5});
        format!("{event}\n")
    };
    let events: String = crate::support::script::events(&script).zip(0..).map(stamped).collect();
    let otlp = phasetrace(&["export", "--out", "-"]).feed(&events).ok();
    for args in [&["show"][..], &["report", "--format", "json"]] {
        let direct = phasetrace(args).feed(&events).ok();
        assert_eq!(direct, phasetrace(args).feed(&otlp).ok());
        assert!(direct.lines().count() > 40, "{direct}");
    }
}

#[test]
fn plain_http_on_loopback_needs_no_certificates_and_takes_no_proxy() {
    let (tempo, proxy) = (TempoServer::start(), TempoServer::start());
    let no_roots = tempfile::tempdir().unwrap();
    phasetrace(&["report", "--tempo", &tempo.url()])
        .args(DAY)
        .env("SSL_CERT_DIR", no_roots.path())
        .env("SSL_CERT_FILE", no_roots.path().join("none.pem"))
        .envs([("HTTP_PROXY", proxy.url()), ("http_proxy", proxy.url())])
        .envs([("NO_PROXY", ""), ("no_proxy", "")])
        .run()
        .ok();
    assert_eq!([tempo.state().requests.len(), proxy.state().requests.len()], [1, 0]);
}
