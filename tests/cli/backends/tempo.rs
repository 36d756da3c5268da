//! The Tempo client. Tempo itself is not run: these tests use [`TempoServer`], a stand-in written
//! from its published API.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::command::{Feed, fields, phasetrace};
use crate::support::spans::{Made, ask, otlp, report, run, window, workload};
use crate::support::tempo::TempoServer;

const DAY_MS: u64 = 86_400_000;
const RECENT: &str = "Tempo hides the last 30 seconds from search";

fn serving(spans: &[Made]) -> TempoServer {
    let server = TempoServer::start();
    server.load(&otlp(spans));
    server
}

fn first_day() -> String {
    window(0, DAY_MS)
}

fn read(server: &TempoServer, flags: &str) -> Value {
    ask(&format!("report --tempo {} --search-limit 20 --retries 0 {flags}", server.url())).json()
}

#[test]
fn many_searches_give_the_same_report_as_the_spans_themselves() {
    let spans = workload(150, 700);
    let server = serving(&spans);
    for flags in [
        window(0, 20 * DAY_MS),
        window(10_250, 61_750),
        first_day() + " --tool bash --service other",
    ] {
        let expected = report(&spans, &flags);
        assert_ne!(expected["phases"], json!([]));
        assert_eq!(read(&server, &flags), expected);
    }
}

#[test]
fn each_trace_is_fetched_once_and_each_span_counts_once() {
    let spans = workload(60, 700);
    let server = serving(&[&spans[..], &spans].concat());
    assert_eq!(read(&server, &first_day()), report(&spans, ""));
    let requests = &server.state().requests;
    assert_eq!(requests.iter().filter(|r| r.url.path().contains("/traces/")).count(), 60);
}

#[test]
fn a_crowded_second_is_searched_deeper_or_else_named_and_hides_nothing_else() {
    let mut spans = workload(50, 0);
    let later = |n: u64| run(&format!("later-{n}"), 60_000, 0).call(2, "t", n * 60_000, n * 60_000);
    spans.extend((1..=30).map(later));
    let server = serving(&spans);
    assert_eq!(read(&server, &first_day()), report(&spans, ""));

    server.state().max_limit = Some(20);
    let cut = read(&server, &first_day());
    assert_eq!(cut["partial"][0], "more traces at 2026-01-01T00:00:00Z than one search returns");
    assert_eq!(fields(&cut["tools"], &["tool", "calls"])[2], json!(["t", 30]));
}

#[test]
fn a_cut_trace_makes_the_report_partial() {
    let spans = workload(1, 0);
    let server = serving(&spans);
    server.state().max_spans = Some(2);
    let reason = format!("only part of trace {} was returned", spans[0].trace_id());
    assert_eq!(read(&server, &first_day())["partial"], json!([reason]));
}

#[test]
fn an_unfinished_search_and_a_vanished_trace_are_named() {
    let server = serving(&[]);
    let reply = r#"{"traces":[{"traceID":"abc"}],"metrics":{"completedJobs":1,"totalJobs":2}}"#;
    server.state().scripted.push_back((200, reply.to_owned()));
    assert_eq!(
        read(&server, &first_day())["partial"],
        json!([
            "Tempo did not finish the search from 2026-01-01T00:00:00Z",
            format!("trace {:032x} was found but could not be fetched", 0xabc),
        ])
    );
}

#[test]
fn what_search_cannot_see_is_named_and_no_search_lies_wholly_in_it() {
    let server = serving(&[]);
    let open = read(&server, "")["partial"].to_string();
    assert!(open.contains(RECENT) && open.contains("no start time was given"), "{open}");
    assert_eq!(read(&server, &first_day())["partial"], json!([]));
    for seconds in [5, 30, 31, 7 * 86_400 + 29, 7 * 86_400 + 30, 7 * 86_400 + 31] {
        assert_eq!(read(&server, &format!("--since {seconds}s"))["partial"], json!([RECENT]));
    }
    let hidden = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - 30;
    for request in &server.state().requests {
        let (_, start) = request.url.query_pairs().find(|(name, _)| name == "start").unwrap();
        assert!(start.parse::<u64>().unwrap() < hidden, "{}", request.url);
    }
}

#[test]
fn names_are_quoted_in_traceql_and_in_the_url() {
    let tool = "a\" || true } \\ &limit=1#+%20\n";
    let run = run("r", 0, 9);
    let server = serving(&[run.call(2, tool, 0, 9), run.call(3, "a", 0, 9)]);
    let mut command =
        phasetrace(&["report", "--format", "json", "--tool", tool, "--tempo", &server.url()]);
    let report = command.args(first_day().split(' ')).run().json();
    assert_eq!(fields(&report["tools"], &["tool"]), json!([[tool]]));
}

#[test]
fn a_run_is_found_by_its_trace_or_else_by_search() {
    let host = run("host", 0, 90);
    let guest = host.run(2, "guest\"1\"", 5, 50);
    let server = serving(&[guest.call(3, "t", 6, 9), guest, host]);
    let show = |flags: &str| ask(&format!("show --tempo {} {flags}", server.url()));

    assert_eq!(show("--run host").json()["spans"].as_array().unwrap().len(), 3);
    // Its trace, the search for calls that joined others, and the one trace which that finds.
    assert_eq!(server.state().requests.len(), 3);
    let joined = show(&format!("--run guest\"1\" {}", first_day())).json();
    assert_eq!((joined["spans"].as_array().unwrap().len(), &joined["partial"]), (2, &json!([])));
    assert!(show("--run nobody").failure(1).contains(RECENT));
}

#[test]
fn lower_limits_than_the_defaults_change_only_the_requests() {
    let spans = workload(150, DAY_MS / 20);
    let server = serving(&spans);
    (server.state().max_limit, server.state().max_hours) = (Some(9), Some(24));
    assert_eq!(read(&server, &window(0, 10 * DAY_MS)), report(&spans, ""));
}

#[test]
fn a_trace_too_large_to_return_is_named_and_the_rest_count() {
    let spans = workload(3, 700);
    let (server, large) = (serving(&spans), spans[0].trace_id().to_string());
    let reason = format!("trace {large} is too large to be returned");
    let mut expected = report(&spans[6..], "");
    expected["partial"] = json!([reason]);
    let source = format!("--tempo {} --retries 0 {}", server.url(), first_day());
    for refusal in [
        (413, "response larger than the max (20971520 vs 16777216)"),
        (422, "trace exceeds max size (max bytes: 5000000)"),
        (500, "rpc error: code = ResourceExhausted desc = grpc: received message larger than max"),
    ] {
        server.state().refused_traces.insert(large.clone(), refusal);
        assert_eq!(read(&server, &first_day()), expected);
        assert!(ask(&format!("show --run run-0 {source}")).failure(1).contains(&reason));
    }
    server.state().refused_traces.insert(large, (500, "the disk failed"));
    assert!(ask(&format!("report {source}")).failure(1).contains("the disk failed"));
}

#[test]
fn a_trace_with_only_another_tracer_s_spans_is_found() {
    let call = run("r", 0, 9).foreign(2, "lookup", 1, 5).with("openinference.span.kind", "TOOL");
    let server = serving(&[call]);
    for (flags, tools) in [("", 1), ("--tool lookup", 1), ("--tool other", 0), ("--own-only", 0)] {
        let report = read(&server, &format!("{} {flags}", first_day()));
        assert_eq!(report["tools"].as_array().unwrap().len(), tools, "{flags}");
    }
}
