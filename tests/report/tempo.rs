//! The Tempo client. Tempo itself is not run: these tests use [`TempoServer`], a stand-in written
//! from its published API.

use std::time::{Duration, SystemTime};

use phasetrace::report::{Backend, Fetched, Filter, Partial, Report, Tally};

use crate::fixture::{Made, at, otlp, report, run, workload};
use crate::tempo_server::TempoServer;

const DAY_MS: u64 = 86_400_000;

fn serving(spans: &[Made]) -> (TempoServer, Backend) {
    let server = TempoServer::start();
    server.load(&otlp(spans));
    let backend = Backend::tempo(&server.url()).unwrap().search_limit(20);
    (server, backend)
}

fn first_day() -> Filter {
    Filter::new().since(at(0)).until(at(DAY_MS))
}

fn read(backend: &Backend, filter: Filter) -> Report {
    let mut tally = Tally::new(filter);
    tally.read(backend, drop).unwrap();
    tally.finish()
}

fn partial(backend: &Backend, filter: &Filter) -> Vec<Partial> {
    backend.spans(filter, drop, drop).unwrap()
}

#[test]
fn many_searches_give_the_same_report_as_the_spans_themselves() {
    let spans = workload(150, 700);
    let (_server, backend) = serving(&spans);
    for filter in [
        Filter::new().since(at(0)).until(at(20 * DAY_MS)),
        Filter::new().since(at(10_250)).until(at(61_750)),
        first_day().tool("bash").service("other agent"),
    ] {
        let expected = report(&spans, filter.clone());
        assert!(!expected.phases.is_empty());
        assert_eq!(read(&backend, filter), expected);
    }
}

#[test]
fn each_trace_is_fetched_once_and_each_span_handed_over_once() {
    let spans = workload(60, 700);
    let (server, backend) = serving(&spans);
    server.load(&otlp(&spans));
    let (mut handed, mut last) = (0, Fetched::default());
    backend.spans(&first_day(), |_| handed += 1, |progress| last = progress).unwrap();
    assert_eq!((handed, last.spans, last.done), (spans.len(), spans.len(), last.total));
    let requests = &server.state().requests;
    assert_eq!(requests.iter().filter(|r| r.url.path().contains("/traces/")).count(), 60);
}

#[test]
fn a_crowded_second_is_searched_deeper_or_else_named() {
    let spans = workload(50, 0);
    let (server, backend) = serving(&spans);
    assert_eq!(read(&backend, first_day()), report(&spans, first_day()));
    server.state().max_limit = Some(20);
    assert!(partial(&backend, &first_day()).contains(&Partial::Crowded(at(0))));
}

#[test]
fn a_cut_trace_makes_the_report_partial() {
    let spans = workload(1, 0);
    let (server, backend) = serving(&spans);
    server.state().max_spans = Some(2);
    let reason = format!("only part of trace {} was returned", spans[0].trace_id());
    assert_eq!(read(&backend, first_day()).partial, [reason]);
}

#[test]
fn an_unfinished_search_and_a_vanished_trace_are_named() {
    let (server, backend) = serving(&[]);
    let reply = r#"{"traces":[{"traceID":"abc"}],"metrics":{"completedJobs":1,"totalJobs":2}}"#;
    server.state().scripted.push_back((200, reply.to_owned()));
    assert_eq!(
        partial(&backend, &first_day()),
        [Partial::SearchUnfinished(at(0)), Partial::TraceMissing(0xabc.into())]
    );
}

#[test]
fn what_search_cannot_see_is_named() {
    let (_server, backend) = serving(&[]);
    let just_now = Filter::new().since(SystemTime::now() - Duration::from_secs(5));
    assert_eq!(partial(&backend, &just_now), [Partial::Recent]);
    let open = partial(&backend, &Filter::new());
    assert!(matches!(open[..], [Partial::Horizon(_), Partial::Recent]), "{open:?}");
    assert_eq!(partial(&backend, &first_day()), []);
}

#[test]
fn names_are_quoted_in_traceql_and_in_the_url() {
    let tool = "a\" || true } \\ &limit=1#+%20\n";
    let run = run("r", 0, 9);
    let (_server, backend) = serving(&[run.call(2, tool, 0, 9), run.call(3, "a", 0, 9)]);
    let tools = read(&backend, first_day().tool(tool)).tools;
    assert_eq!((tools.len(), &*tools[0].tool), (1, tool));
}

#[test]
fn a_run_is_found_by_its_trace_or_else_by_search() {
    let host = run("host", 0, 90);
    let guest = host.run(2, "guest \"1\"", 5, 50);
    let (server, backend) = serving(&[guest.call(3, "t", 6, 9), guest, host]);

    assert_eq!(backend.run("host", &Filter::new()).unwrap().spans.len(), 3);
    assert_eq!(server.state().requests.len(), 1);
    let joined = backend.run("guest \"1\"", &first_day()).unwrap();
    assert_eq!((joined.spans.len(), joined.partial), (3, vec![]));
    let unknown = backend.run("nobody", &Filter::new()).unwrap();
    assert!(unknown.spans.is_empty() && unknown.partial.contains(&Partial::Recent));
}

#[test]
fn lower_limits_than_the_defaults_change_only_the_requests() {
    let spans = workload(150, DAY_MS / 20);
    let (server, _) = serving(&spans);
    (server.state().max_limit, server.state().max_hours) = (Some(9), Some(24));
    let days = Filter::new().since(at(0)).until(at(10 * DAY_MS));
    assert_eq!(read(&Backend::tempo(&server.url()).unwrap(), days.clone()), report(&spans, days));
}

#[test]
fn a_crowded_second_does_not_hide_the_rest_of_the_window() {
    let mut spans = workload(50, 0);
    let later = |n: u64| run(&format!("later-{n}"), 60_000, 0).call(2, "t", n * 60_000, n * 60_000);
    spans.extend((1..=30).map(later));
    let (server, backend) = serving(&spans);
    server.state().max_limit = Some(20);
    let report = read(&backend, first_day());
    assert_eq!(report.tools.iter().find(|row| row.tool == "t").unwrap().calls, 30);
    assert!(!report.partial.is_empty());
}

#[test]
fn no_search_lies_wholly_in_the_hidden_seconds() {
    let (server, backend) = serving(&[]);
    for seconds in [30, 31, 7 * 86_400 + 29, 7 * 86_400 + 30, 7 * 86_400 + 31] {
        let since = Filter::new().since(SystemTime::now() - Duration::from_secs(seconds));
        assert_eq!(partial(&backend, &since), [Partial::Recent]);
    }
    let hidden = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - 30;
    for request in &server.state().requests {
        let (_, start) = request.url.query_pairs().find(|(name, _)| name == "start").unwrap();
        assert!(start.parse::<u64>().unwrap() < hidden, "{}", request.url);
    }
}

#[test]
fn a_trace_too_large_to_return_is_named_and_the_rest_count() {
    let spans = workload(3, 700);
    let (server, backend) = serving(&spans);
    let (backend, large) = (backend.retries(0), spans[0].trace_id().to_string());
    let mut expected = report(&spans[6..], first_day());
    expected.partial.push(format!("trace {large} is too large to be returned"));
    for refusal in [
        (413, "response larger than the max (20971520 vs 16777216)"),
        (422, "trace exceeds max size (max bytes: 5000000)"),
        (500, "rpc error: code = ResourceExhausted desc = grpc: received message larger than max"),
    ] {
        server.state().refused_traces.insert(large.clone(), refusal);
        assert_eq!(read(&backend, first_day()), expected);
        let run = backend.run("run-0", &Filter::new()).unwrap();
        assert_eq!(run.partial, [Partial::TraceTooLarge(large.clone())]);
    }
    server.state().refused_traces.insert(large, (500, "the disk failed"));
    assert!(backend.spans(&first_day(), drop, drop).is_err());
}

#[test]
fn a_trace_with_only_another_tracer_s_spans_is_found() {
    let call = run("r", 0, 9).foreign(2, "lookup", 1, 5).with("openinference.span.kind", "TOOL");
    let (_server, backend) = serving(&[call]);
    for (filter, calls) in [
        (first_day(), 1),
        (first_day().tool("lookup"), 1),
        (first_day().tool("other"), 0),
        (first_day().own_only(), 0),
    ] {
        assert_eq!(read(&backend, filter).tools.len(), calls);
    }
}
