//! The Jaeger client on stores that cannot run here. Each is a stand-in, written from Jaeger's
//! reader for that store. `tests/jaeger` has the real memory store.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::TraceId;
use serde_json::json;

use crate::support::command::Ran;
use crate::support::spans::{Made, ask, at, otlp, report, run, sessions, window, workload};
use crate::support::tempo::TempoServer;

const HOUR: Duration = Duration::from_secs(3_600);
const DAY_MS: u64 = 86_400_000;

struct Search {
    service: String,
    min: SystemTime,
    max: SystemTime,
    limit: usize,
}

/// Answers a search of the stored spans, or fails with a message.
type Store = fn(&[Made], &Search) -> Result<Vec<Made>, &'static str>;

fn serving(spans: &[Made], store: Store) -> TempoServer {
    let (server, mut spans) = (TempoServer::start(), spans.to_vec());
    spans.sort_by_key(|span| Reverse(span.data.start_time));
    server.state().handler = Some(Box::new(move |url| {
        if url.path().ends_with("/services") {
            let services: HashSet<_> = spans.iter().map(|span| span.service).collect();
            return (200, json!({"services": services}).to_string());
        }
        let error = |code, text| (code, json!({"error": {"httpCode": code, "message": text}}));
        // As Elasticsearch does for a trace that is older than its `max_span_age`.
        if url.path().contains("/traces/") {
            return (404, error(404, "No traces found").1.to_string());
        }
        let query: HashMap<_, _> = url.query_pairs().collect();
        let time = |name: &str| query[name].parse::<jiff::Timestamp>().unwrap().into();
        let search = Search {
            service: query["query.service_name"].to_string(),
            min: time("query.start_time_min"),
            max: time("query.start_time_max"),
            limit: query["query.num_traces"].parse().unwrap(),
        };
        let (status, body) = match store(&spans, &search) {
            Ok(found) if found.is_empty() => error(404, "No traces found"),
            Ok(found) => return (200, format!("{{\"result\":{}}}", otlp(&found))),
            Err(message) => error(500, message),
        };
        (status, body.to_string())
    }));
    server
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap()
}

/// The whole of the first `limit` traces that `rows` name.
fn traces<'a>(spans: &[Made], rows: impl Iterator<Item = &'a Made>, limit: usize) -> Vec<Made> {
    let mut seen = HashSet::new();
    let ids: HashSet<TraceId> =
        rows.map(Made::trace_id).filter(|id| seen.insert(*id)).take(limit).collect();
    spans.iter().filter(|span| ids.contains(&span.trace_id())).cloned().collect()
}

/// Reads three index rows for each trace asked for, from strictly between the window's ends.
fn cassandra(spans: &[Made], search: &Search) -> Result<Vec<Made>, &'static str> {
    let micros = |time| since_epoch(time).as_micros();
    let window = micros(search.min) + 1..micros(search.max);
    let rows = (spans.iter())
        .filter(|s| s.service == search.service && window.contains(&micros(s.data.start_time)));
    Ok(traces(spans, rows.take(3 * search.limit), search.limit))
}

/// Takes a window of `DAYS` at most, and leaves out spans over an hour before it.
fn elasticsearch<const DAYS: u32>(
    spans: &[Made],
    search: &Search,
) -> Result<Vec<Made>, &'static str> {
    match search.max.duration_since(search.min).unwrap() {
        length if length > 24 * HOUR * 10_000 => return Err("write: connection reset by peer"),
        length if length > 24 * HOUR * DAYS => {
            return Err(
                "search services failed: elastic: Error 400 (Bad Request): An HTTP line is \
                        larger than 4096 bytes. [type=too_long_http_line_exception]",
            );
        }
        _ => {}
    }
    let millis = |time| since_epoch(time).as_millis();
    let window = millis(search.min)..=millis(search.max);
    let rows = (spans.iter())
        .filter(|s| s.service == search.service && window.contains(&millis(s.data.start_time)));
    let mut found = traces(spans, rows, search.limit);
    found.retain(|span| span.data.start_time + HOUR > search.min);
    Ok(found)
}

fn read(server: &TempoServer, flags: &str) -> Ran {
    ask(&format!("report --jaeger {} --retries 0 {flags}", server.url()))
}

#[test]
fn cassandra_is_read_whole_though_it_returns_fewer_traces_than_the_limit() {
    for (spans, limit) in [
        (workload(180, 40), 200),
        (workload(60, 6_000), 7),
        (workload(30, 0), 7),
        (sessions(12, 10), 7),
        (sessions(2, 50), 7),
    ] {
        let server = serving(&spans, cassandra);
        let whole = report(&spans, "");
        assert_eq!(read(&server, &format!("--search-limit {limit}")).json(), whole);
    }
}

#[test]
fn cassandra_loses_no_span_at_the_edges_of_a_window() {
    let mut last = run("last", 999, 1_001).call(2, "t", 999, 1_001);
    last.data.start_time = at(1_000) - Duration::from_nanos(1);
    let spans = [run("first", 0, 1).call(2, "t", 0, 1), last];
    let server = serving(&spans, cassandra);
    assert_eq!(read(&server, &window(0, 1_000)).json()["tools"][0]["calls"], 2);
}

#[test]
fn elasticsearch_is_searched_in_windows_that_fit() {
    let mut spans = workload(30, 9 * DAY_MS);
    let long = run("long", 0, 300 * DAY_MS);
    spans.extend((0..10).map(|n| long.call(2 + n, "t", n * 30 * DAY_MS, n * 30 * DAY_MS + 5)));
    let year = window(0, 365 * DAY_MS);
    let (daily, hourly): (Store, Store) = (elasticsearch::<175>, elasticsearch::<6>);
    for (store, filter) in [(daily, "--until 2027-01-01".to_owned()), (hourly, year)] {
        let server = serving(&spans, store);
        assert_eq!(read(&server, &filter).json(), report(&spans, &filter));
    }
}

#[test]
fn a_store_that_is_down_is_an_error_after_a_few_requests() {
    let server = serving(&workload(1, 0), |_, _| Err("no available connection"));
    let error = read(&server, "").failure(1);
    assert!(error.contains("no available connection"), "{error}");
    assert!(server.state().requests.len() <= 6);
}

#[test]
fn a_store_that_fails_on_large_searches_is_read_in_small_ones() {
    let spans = sessions(40, 3);
    let stores: [Store; 3] = [
        |spans, search| match search.limit {
            ..=5 => cassandra(spans, search),
            _ => Err("grpc: received message larger than max (4194305 vs. 4194304)"),
        },
        |spans, search| match search.limit {
            ..=5 => elasticsearch::<175>(spans, search),
            _ => Err("search depth must be greater than 0 and less than max traces"),
        },
        |spans, search| match search.limit {
            ..=10 => elasticsearch::<175>(spans, search),
            _ => Err("context deadline exceeded"),
        },
    ];
    for store in stores {
        let server = serving(&spans, store);
        let day = window(0, DAY_MS);
        assert_eq!(read(&server, &format!("--search-limit 10 {day}")).json(), report(&spans, &day));
    }
}

#[test]
fn a_run_that_only_a_search_finds_is_drawn_from_that_search() {
    let server = serving(&workload(3, 700), elasticsearch::<175>);
    let shown =
        ask(&format!("show --run run-1 --jaeger {} {}", server.url(), window(0, DAY_MS))).json();
    assert_eq!((shown["spans"].as_array().unwrap().len(), &shown["partial"]), (6, &json!([])));
}
