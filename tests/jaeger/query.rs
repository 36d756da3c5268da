//! Reading reports and runs back from Jaeger.

use std::sync::mpsc;

use opentelemetry::KeyValue;
use phasetrace::report::{Backend, BackendError, Filter, Report, Tally, Waterfall};

use crate::fixture::{Made, at, otlp, report, run, sessions, workload};
use crate::server::Jaeger;
use crate::tempo_server::TempoServer;

fn post(jaeger: &Jaeger, spans: &[Made]) {
    let client = reqwest::blocking::Client::new();
    for batch in spans.chunks(2_000) {
        let request = client.post(format!("{}/v1/traces", jaeger.otlp_http_url()));
        let request = request.header("Content-Type", "application/json").body(otlp(batch));
        request.send().unwrap().error_for_status().unwrap();
    }
}

fn holding(spans: &[Made]) -> (Jaeger, Backend) {
    let jaeger = Jaeger::start();
    post(&jaeger, spans);
    let backend = Backend::jaeger(&jaeger.query_url()).unwrap();
    (jaeger, backend)
}

/// The report, and how many requests it took.
fn read(backend: &Backend, filter: Filter) -> (Report, usize) {
    let (mut tally, mut requests) = (Tally::new(filter), 0);
    tally.read(backend, |progress| requests = progress.done).unwrap();
    (tally.finish(), requests)
}

#[test]
fn ten_thousand_attempts_give_the_same_report_as_the_spans_themselves() {
    let spans = workload(2_500, 40);
    let (jaeger, backend) = holding(&spans);
    // A retried export leaves second copies in the store.
    post(&jaeger, &spans[..600]);

    let (whole, requests) = read(&backend, Filter::new());
    assert_eq!(whole.phases.iter().map(|row| row.count + row.unmeasured).sum::<u64>(), 10_000);
    assert_eq!(whole, report(&spans, Filter::new()));
    assert!(requests > 3, "one search for each service was enough");

    let slice =
        Filter::new().since(at(20_000)).until(at(60_040)).service("other agent").tool("bash");
    assert_eq!(read(&backend, slice.clone()).0, report(&spans, slice));
}

/// How many times over a report downloads the spans, by a proxy's count of bytes.
fn downloads(spans: &[Made], search_limit: usize) -> f64 {
    let (jaeger, _) = holding(spans);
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
        let backend = Backend::jaeger(&proxy.url()).unwrap().search_limit(limit);
        assert_eq!(read(&backend, Filter::new()).0, report(spans, Filter::new()));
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
    let (_jaeger, backend) = holding(&spans);
    assert_eq!(read(&backend.search_limit(10), Filter::new()).0, report(&spans, Filter::new()));
}

#[test]
fn a_run_is_drawn_the_same_from_its_own_trace_or_from_one_it_joined() {
    let host = run("host", 0, 900);
    let guest = host.run(2, "guest \"&1", 50, 500);
    let metadata = vec![KeyValue::new("phasetrace.metadata.status", 503)];
    let call = guest.call(3, "search", 60, 400).failed("io", "no route").exception(metadata);
    let mut spans = vec![call.attempt(4, "fetch", 60, 950), call, guest, host];
    spans.extend(workload(50, 10));
    let (_jaeger, backend) = holding(&spans);

    for run_id in ["host", "guest \"&1"] {
        let found = backend.clone().search_limit(10).run(run_id, &Filter::new()).unwrap();
        assert_eq!((found.spans.len(), found.partial), (4, vec![]));
        assert_eq!(
            Waterfall::of_run(found.spans, run_id).to_string(),
            Waterfall::of_run(spans.iter().map(Made::span), run_id).to_string()
        );
    }
}

#[test]
fn no_match_is_an_empty_answer() {
    let (jaeger, backend) = holding(&[]);
    assert_eq!(read(&backend, Filter::new()).0, Report::default());
    post(&jaeger, &workload(1, 0));
    for filter in [
        Filter::new().service("nobody"),
        Filter::new().since(at(60_000)),
        Filter::new().since(at(9)).until(at(0)),
    ] {
        let Report { phases, agents, partial, .. } = read(&backend, filter).0;
        assert_eq!((phases, agents, partial), Default::default());
    }
    assert_eq!(backend.run("nobody", &Filter::new()).unwrap().spans, []);
}

#[test]
fn a_wrong_path_or_port_is_an_error() {
    let jaeger = Jaeger::start();
    let error = |url: &str| {
        let backend = Backend::jaeger(url).unwrap().retries(0);
        backend.spans(&Filter::new().service("agent"), drop, drop).unwrap_err()
    };
    let page = error(&format!("{}/search", jaeger.query_url()));
    assert!(page.to_string().ends_with("check the URL's port and path"), "{page}");
    let receiver = error(&jaeger.otlp_http_url());
    assert!(matches!(receiver, BackendError::Refused { status: 404, .. }), "{receiver}");
    let grpc = error(&jaeger.otlp_grpc_url());
    assert!(matches!(grpc, BackendError::Unreachable { .. }), "{grpc}");
}

#[test]
fn a_filter_that_selects_nothing_names_what_jaeger_has() {
    let (_jaeger, backend) = holding(&workload(10, 40));
    for (filter, named) in
        [(Filter::new().service("x"), "`other agent`"), (Filter::new().tool("x"), "`bash`")]
    {
        let mut tally = Tally::new(filter);
        tally.read(&backend, drop).unwrap();
        let why = tally.finish().why_empty.unwrap();
        assert!(why.contains(named), "{why}");
    }
}
