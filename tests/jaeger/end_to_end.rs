//! From the examples and the command line into Jaeger, and back.

use std::time::Duration;

use insta::{allow_duplicates, assert_snapshot};
use serde_json::{Value, json};

use crate::support::Trace;
use crate::support::command::{Feed, SAMPLE, answered, clean, exported, phasetrace, reported};
use crate::support::fleet::fleet;
use crate::support::jaeger::Jaeger;
use crate::support::script::EPOCH_MS;
use crate::support::script::json_lines;
use crate::support::whole_runs::WholeRuns;

/// Each protocol with its endpoint.
fn ways_in(jaeger: &Jaeger) -> [(&str, String); 3] {
    [
        ("http/protobuf", jaeger.otlp_http_url()),
        ("http/json", jaeger.otlp_http_url()),
        ("grpc", jaeger.otlp_grpc_url()),
    ]
}

fn fetch(jaeger: &Jaeger, run_id: &str) -> Trace {
    let trace_id = phasetrace(&["trace-id", run_id]).run().ok();
    let url = format!("{}/api/v3/traces/{}?raw_traces=true", jaeger.query_url(), trace_id.trim());
    Trace::from_otlp_json(
        &reqwest::blocking::get(url).unwrap().error_for_status().unwrap().text().unwrap(),
    )
}

/// Runs an example, and returns its run's id and all that it printed.
fn example(name: &str, protocol: &str, endpoint: &str) -> (String, String) {
    let mut cargo = clean(env!("CARGO"));
    cargo.args(["run", "--quiet", "--features", "entelix", "--example", name]);
    let printed = cargo
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        .run()
        .ok();
    (printed.split_once("\nrun ").unwrap().1.split(' ').next().unwrap().to_owned(), printed)
}

#[test]
fn the_entelix_example_arrives_by_each_protocol() {
    let jaeger = Jaeger::start();
    for (protocol, endpoint) in ways_in(&jaeger) {
        let (run_id, printed) = example("entelix_agent", protocol, &endpoint);
        let trace = fetch(&jaeger, &run_id);
        // Phases that start in the same millisecond may come in either order.
        let mut lines: Vec<_> = trace.tree().lines().map(str::to_owned).collect();
        lines.sort_by_key(|line| {
            line.trim_start().replace("execute_tool ", "").replace("invoke_agent", "")
        });
        allow_duplicates!(assert_snapshot!(lines.join("\n"), @r"
        invoke_agent librarian completed
          chat scripted completed
          chat scripted completed
          chat scripted completed
          chat scripted completed
          execute_tool index [call_0] completed
            index/load completed
            index/tokenize completed
            index/walk completed
          execute_tool read [call_2] failed (permanent) by id
            read/open failed (permanent)
          execute_tool search [call_1] completed
            search/match #2 completed
            search/match failed (no_match)
            search/rank completed
        "));
        let failed = trace.one("execute_tool read");
        assert!(failed.error.as_ref().unwrap().ends_with("entity not found"));
        assert_eq!(
            failed.event_metadata("exception"),
            [
                json!({"error_kind": "permanent", "error_code": "upstream_invalid", "error_class": "client", "provider_status": 404})
            ]
        );
        // Markers are whole milliseconds, and Jaeger stores no length as 1 ns.
        let tokenize = trace.one("index/tokenize").duration();
        assert!(
            tokenize > Duration::from_nanos(1) && tokenize.subsec_nanos().is_multiple_of(1_000_000)
        );

        // The example drew the spans as it made them, with every offset and duration.
        let drawn =
            phasetrace(&["show", "--run", &run_id, "--jaeger", &jaeger.query_url()]).run().ok();
        assert!(printed.contains(&drawn), "{printed}\n{drawn}");
    }
}

#[test]
fn the_guards_example_arrives_with_its_tracing_span() {
    let jaeger = Jaeger::start();
    let (run_id, _) = example("any_host", "http/protobuf", &jaeger.otlp_http_url());
    assert_snapshot!(fetch(&jaeger, &run_id).tree(), @r"
    invoke_agent auditor completed
      execute_tool dependencies completed
        dependencies/load completed
          read_file
        dependencies/parse completed
      execute_tool toolchain completed
        toolchain/spawn completed
      execute_tool advisories failed (no_database) by id
    ");
}

#[test]
fn the_stock_exporter_s_example_arrives_under_its_run_s_trace_id() {
    let jaeger = Jaeger::start();
    let (run_id, _) = example("stock_exporter", "http/protobuf", &jaeger.otlp_http_url());
    assert_snapshot!(fetch(&jaeger, &run_id).tree(), @r"
    invoke_agent reader completed
      execute_tool read_file completed
        read_file/load completed
    ");
}

#[test]
fn an_export_arrives_exactly_and_says_once_that_jaeger_takes_no_metrics() {
    let mut expected = exported(&std::fs::read_to_string(SAMPLE).unwrap());
    expected.spans.retain(|span| span.get("phasetrace.run.id") == "run-3");
    for way in 0..3 {
        let jaeger = Jaeger::start();
        let (protocol, endpoint) = &ways_in(&jaeger)[way];
        let ran =
            phasetrace(&["export", SAMPLE, "--protocol", protocol, "--endpoint", endpoint]).run();
        assert_eq!((ran.status, ran.err.lines().count()), (Some(0), 1), "{}", ran.err);
        assert!(ran.err.contains("takes no metrics"), "{}", ran.err);
        assert_eq!(fetch(&jaeger, "run-3"), expected);
    }
}

#[test]
fn ten_thousand_attempts_give_the_report_of_their_file() {
    let run = |n: u64| {
        let (run, took) = (format!("run_id=r{n} t={}", n * 40), n * n % 997);
        let end = if n.is_multiple_of(9) { "failed" } else { "completed" };
        format!(
            "c/a started@0 {run}; c/a {end}@{took} {run}; c/b started@{took} {run}; c/b completed@1000 {run}
             d/a started@0 {run} tool_name=u; d/a completed@{n} {run} tool_name=u; d/c started@{n} {run} tool_name=u\n"
        )
    };
    let (jaeger, events) = (Jaeger::start(), json_lines(&(0..2_500).map(run).collect::<String>()));
    phasetrace(&["export", "--endpoint", &jaeger.otlp_http_url()]).feed(&events).ok();

    let from_file = phasetrace(&["report", "--format", "json"]).feed(&events).ok();
    assert_eq!(
        phasetrace(&["report", "--format", "json", "--jaeger", &jaeger.query_url()]).run().ok(),
        from_file
    );
    let rows = serde_json::from_str::<Value>(&from_file).unwrap()["phases"].take();
    let attempts =
        rows.as_array().unwrap().iter().flat_map(|row| [&row["count"], &row["unmeasured"]]);
    assert_eq!(attempts.filter_map(Value::as_u64).sum::<u64>(), 10_000);
}

#[test]
fn jaeger_splits_a_run_s_time_as_its_events_do() {
    let jaeger = Jaeger::start();
    for seed in 0..10 {
        let (runs, service) = (WholeRuns::new(seed, EPOCH_MS), format!("seed{seed}"));
        let export = ["export", "--endpoint", &jaeger.otlp_http_url(), "--service", &service];
        phasetrace(&export).feed(runs.lines()).ok();
        let query = ["report", "--jaeger", &jaeger.query_url(), "--service", &service];
        let report = phasetrace(&query).args(["--format", "json"]).run().ok();
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        runs.assert_agents_of(&report);
        assert_eq!(report, reported(&runs.lines()));
    }
}

#[test]
fn runs_groups_and_comparisons_are_those_of_the_file() {
    let (jaeger, events) = (Jaeger::start(), fleet("v1", 40, 1) + &fleet("v2", 40, 3));
    phasetrace(&["export", "--endpoint", &jaeger.otlp_http_url()]).feed(&events).ok();
    let trace = phasetrace::trace_id("v2-7").to_string();
    for args in [
        &["runs", "--failed", "--where", "release=v2"][..],
        &["report", "--by", "region"],
        &["compare", "--by", "release", "--base", "v1", "--new", "v2"],
        &["show", "--run", &trace],
        &["show", "--run", &trace[..8]],
    ] {
        let stored = answered(&[args, &["--jaeger", &jaeger.query_url()]].concat(), "");
        assert_eq!(stored, answered(args, &events), "{args:?}");
    }
}
