//! Reading reports and runs back from Jaeger.

use std::sync::mpsc;

use opentelemetry::KeyValue;
use serde_json::{Value, json};

use crate::support::command::{Feed, phasetrace};
use crate::support::jaeger::Jaeger;
use crate::support::spans::{Made, ask, otlp, report, run, sessions, window, workload};
use crate::support::tempo::TempoServer;

fn post(jaeger: &Jaeger, spans: &[Made]) {
    let client = reqwest::blocking::Client::new();
    for batch in spans.chunks(2_000) {
        let request = client.post(format!("{}/v1/traces", jaeger.otlp_http_url()));
        let request = request.header("Content-Type", "application/json").body(otlp(batch));
        request.send().unwrap().error_for_status().unwrap();
    }
}

fn holding(spans: &[Made]) -> Jaeger {
    let jaeger = Jaeger::start();
    post(&jaeger, spans);
    jaeger
}

fn read(url: &str, flags: &str) -> Value {
    ask(&format!("report --jaeger {url} {flags}")).json()
}

#[test]
fn ten_thousand_attempts_give_the_same_report_as_the_spans_themselves() {
    let spans = workload(2_500, 40);
    let jaeger = holding(&spans);
    // A retried export leaves second copies in the store.
    post(&jaeger, &spans[..600]);

    let whole = read(&jaeger.query_url(), "");
    assert_eq!(whole["agents"][0]["runs"], 2_500);
    assert_eq!(whole, report(&spans, ""));
    let slice = window(20_000, 60_040) + " --service other --tool bash";
    assert_eq!(read(&jaeger.query_url(), &slice), report(&spans, &slice));
}

/// How many times over a report downloads the spans, by a proxy's count of bytes.
fn downloads(spans: &[Made], search_limit: usize) -> f64 {
    let jaeger = holding(spans);
    let (proxy, base, (sizes, replies)) =
        (TempoServer::start(), jaeger.query_url(), mpsc::channel());
    proxy.state().handler = Some(Box::new(move |url| {
        let path = &url.path()[url.path().find("/api/").unwrap()..];
        let reply = reqwest::blocking::get(format!("{base}{path}?{}", url.query().unwrap_or("")));
        let (status, body) = reply.map(|r| (r.status().as_u16(), r.text().unwrap())).unwrap();
        sizes.send(body.len()).unwrap();
        (status, body)
    }));
    let bytes = |limit| {
        assert_eq!(read(&proxy.url(), &format!("--search-limit {limit}")), report(spans, ""));
        replies.try_iter().sum::<usize>() as f64
    };
    bytes(search_limit) / bytes(spans.len())
}

#[test]
fn a_report_downloads_the_data_only_a_few_times() {
    // The memory store lists these last, so the first answers show only short runs.
    let mut mixed = sessions(2, 400);
    mixed.extend(workload(400, 60_000));
    for (shape, spans, most) in [
        ("overlapping", sessions(120, 30), 3.0),
        ("one after another", workload(400, 6_000), 3.0),
        // Each of the four searches in flight may bring the long ones before they are noticed.
        ("a few long among many short", mixed, 4.0),
    ] {
        let times = downloads(&spans, 20);
        assert!(times <= most, "{shape}: {times:.2}");
    }
}

#[test]
fn traces_that_start_at_the_same_instant_are_all_read() {
    let spans = workload(100, 0);
    assert_eq!(read(&holding(&spans).query_url(), "--search-limit 10"), report(&spans, ""));
}

#[test]
fn a_run_is_drawn_the_same_from_its_own_trace_or_from_one_it_joined() {
    let host = run("host", 0, 900);
    let guest = host.run(2, "guest \"&1", 50, 500);
    let metadata = vec![KeyValue::new("phasetrace.metadata.status", 503)];
    let call = guest.call(3, "search", 60, 400).failed("io", "no route").exception(metadata);
    let mut spans = vec![call.attempt(4, "fetch", 60, 950), call, guest, host];
    spans.extend(workload(50, 10));
    let jaeger = holding(&spans);

    for run_id in ["host", "guest \"&1"] {
        let show = || phasetrace(&["show", "--run", run_id]);
        let drawn =
            show().args(["--jaeger", &jaeger.query_url(), "--search-limit", "10"]).run().ok();
        assert!(drawn.contains("status = 503"), "{drawn}");
        assert_eq!(drawn, show().feed(otlp(&spans)).ok());
    }
}

#[test]
fn a_run_is_drawn_with_its_calls_that_joined_other_traces() {
    let (own, host) = (run("proxy", 0, 900), run("client", 40, 500));
    let joined = host.call(2, "search", 60, 400).with("phasetrace.run.id", "proxy");
    let mut spans = vec![joined.with("phasetrace.joined", true), own.call(3, "read", 5, 9), own];
    spans.extend(workload(50, 10));
    let jaeger = holding(&spans);

    let show = || phasetrace(&["show", "--run", "proxy"]);
    let drawn = show().args(["--jaeger", &jaeger.query_url()]).run().ok();
    assert!(drawn.contains("search") && drawn.contains("read"), "{drawn}");
    assert_eq!(drawn, show().feed(otlp(&spans)).ok());
}

#[test]
fn no_match_is_an_empty_answer_that_names_what_jaeger_has() {
    let jaeger = holding(&[]);
    assert_eq!(read(&jaeger.query_url(), ""), report(&[], ""));
    post(&jaeger, &workload(10, 40));
    for (flags, named) in
        [("--service x", "`other`"), ("--tool x", "`bash`"), ("--since 1h", "a start at")]
    {
        let report = read(&jaeger.query_url(), flags);
        assert_eq!([&report["phases"], &report["agents"], &report["partial"]], [&json!([]); 3]);
        assert!(report["warnings"].to_string().contains(named), "{report}");
    }
    let missing = ask(&format!("show --run nobody --jaeger {}", jaeger.query_url())).failure(1);
    assert!(missing.contains("was not found"), "{missing}");
}

#[test]
fn a_wrong_path_or_port_is_an_error() {
    let jaeger = Jaeger::start();
    for (url, cause) in [
        (format!("{}/search", jaeger.query_url()), "check the URL's port and path"),
        (jaeger.otlp_http_url(), "answered 404"),
        (jaeger.otlp_grpc_url(), "no reply from"),
    ] {
        let error = ask(&format!("report --jaeger {url} --service agent --retries 0")).failure(1);
        assert!(error.contains(cause), "{error}");
    }
}
