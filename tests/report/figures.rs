//! What each figure counts, and what it leaves out.

use std::time::Duration;

use phasetrace::report::{Filter, Report, Tally};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::fixture::{Made, at, report, run, workload};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The report of spans in the order of a replay, which must not depend on how they are added.
#[track_caller]
fn agreed(spans: &[Made], filter: Filter) -> Report {
    let mut in_order = Tally::new(filter.clone());
    spans.iter().for_each(|made| in_order.add_in_order(&made.span()));
    let backwards_twice: Vec<_> = spans.iter().rev().chain(spans).cloned().collect();
    let report = report(&backwards_twice, filter);
    assert_eq!(in_order.finish(), report);
    report
}

#[test]
fn percentiles_are_exact_where_buckets_would_blur_them() {
    let call = run("r", 0, 0).call(2, "t", 0, 10_000);
    let attempt = |n: u64| call.attempt(10 + n, "p", 0, if n < 90 { 1 } else { 10_000 });
    let report = agreed(&(0..100).map(attempt).collect::<Vec<_>>(), Filter::new());
    let latency = report.phases[0].latency.as_ref().unwrap();
    assert_eq!([latency.p50, latency.p95, latency.p99], [1, 10_000, 10_000].map(ms));
    let filled = latency.histogram.iter().filter(|bucket| bucket.count > 0);
    let filled: Vec<_> = filled.map(|bucket| (bucket.up_to, bucket.count)).collect();
    assert_eq!(filled, [(Some(ms(1)), 90), (Some(ms(10_000)), 10)]);
}

#[test]
fn only_attempts_that_ran_from_a_known_start_to_their_end_are_measured() {
    let call = run("r", 0, 0).call(2, "t", 0, 900);
    let spans = [
        call.attempt(3, "p", 0, 10),
        call.attempt(4, "p", 10, 30).failed("io", ""),
        call.attempt(5, "p", 30, 500).outcome("superseded"),
        call.attempt(6, "p", 500, 900).failed("io", "").with("phasetrace.inferred", true),
        call.attempt(7, "p", 900, 0),
        call.attempt(8, "q", 0, 900).outcome("unfinished"),
        call,
    ];
    let report = agreed(&spans, Filter::new());
    let [p, q] = &report.phases[..] else { panic!("{report:?}") };
    assert_eq!((p.count, p.failed, p.unmeasured, p.total), (2, 2, 3, ms(30)));
    assert_eq!((q.count, q.unmeasured, q.total), (0, 1, ms(0)));
    assert_eq!((q.share, &q.latency), (None, &None));
}

#[test]
fn overlapping_phases_account_for_their_time_once() {
    let call = run("r", 0, 0).call(2, "t", 0, 1_000);
    let spans = [
        call.attempt(3, "inner", 200, 300),
        call.attempt(4, "outer", 100, 600),
        call.attempt(5, "tail", 550, 700).outcome("unfinished"),
        call.clone(),
        call.attempt(6, "late", 800, 850).with("phasetrace.late", true),
    ];
    let report = agreed(&spans, Filter::new());
    assert_eq!((report.tools[0].total, report.tools[0].unaccounted), (ms(1_000), ms(400)));
    let shares: Vec<_> = report.phases.iter().map(|row| (&*row.phase, row.share)).collect();
    assert_eq!(
        shares,
        [("outer", Some(0.5)), ("inner", Some(0.1)), ("late", Some(0.0)), ("tail", None)]
    );
}

#[test]
fn every_error_counts_but_not_every_error_is_a_call() {
    let run = run("r", 0, 100);
    let call = run.call(2, "t", 0, 50).failed("io", "");
    let orphan = |id, how| run.call(id, "t", 60, 60).with("phasetrace.correlation", how);
    let spans = [
        call.child(3, "tool_error t", 55, 55).failed("io", "again"),
        call,
        orphan(4, "ambiguous").failed("timeout", ""),
        orphan(5, "unmatched").failed("not_registered", ""),
        run.call(6, "t", 0, 90).outcome("interrupted"),
        run.call(7, "t", 0, 20).with("phasetrace.inferred", true),
        run.foreign(8, "execute_tool t", 0, 99).with("gen_ai.tool.name", "t"),
    ];
    let tool = &agreed(&spans, Filter::new()).tools[0];
    assert_eq!((tool.calls, tool.failed, tool.unmeasured, tool.inferred), (4, 2, 2, 1));
    assert_eq!(tool.total, ms(70));
    let errors: Vec<_> = tool.errors.iter().map(|(kind, n)| (&**kind, *n)).collect();
    assert_eq!(errors, [("io", 2), ("not_registered", 1), ("timeout", 1)]);
}

#[test]
fn ties_go_by_name_and_by_lowest_trace_id() {
    let runs = [run("x", 0, 9), run("y", 0, 9)];
    let mut spans = Vec::new();
    for run in &runs {
        spans.push(run.call(2, "b", 0, 9).attempt(3, "a", 0, 5));
        spans.push(run.call(4, "a", 0, 9).attempt(5, "z", 0, 5));
        spans.push(run.call(4, "a", 0, 9).attempt(6, "y", 0, 5));
    }
    let report = agreed(&spans, Filter::new());
    let order: Vec<_> = report.phases.iter().map(|row| (&*row.tool, &*row.phase)).collect();
    assert_eq!(order, [("a", "y"), ("a", "z"), ("b", "a")]);
    let lowest = runs.iter().map(|run| run.trace_id().to_string()).min().unwrap();
    assert_eq!(report.phases[0].latency.as_ref().unwrap().slowest_trace_id.to_string(), lowest);
}

#[test]
fn a_window_takes_the_spans_that_start_in_it() {
    let call = run("r", 0, 0).call(2, "t", 100, 400);
    let spans = [call.attempt(3, "a", 100, 300), call.attempt(4, "b", 300, 400), call];

    let head = agreed(&spans, Filter::new().since(at(100)).until(at(300)));
    assert_eq!((head.phases.len(), &*head.phases[0].phase), (1, "a"));
    // Measuring the call would blame the time of `b` on no phase.
    assert_eq!((head.tools[0].unmeasured, head.tools[0].unaccounted), (1, ms(0)));

    let tail = agreed(&spans, Filter::new().since(at(101)));
    assert_eq!((tail.phases.len(), &*tail.phases[0].phase, tail.tools[0].calls), (1, "b", 0));
}

#[test]
fn tool_and_service_select() {
    let report = agreed(&workload(12, 100), Filter::new().tool("bash").service("other agent"));
    let tools: Vec<_> = report.tools.iter().map(|row| (&*row.tool, row.calls)).collect();
    assert_eq!(tools, [("bash", 2)]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn figures_match_those_of_a_plain_sorted_list(
        attempts in prop::collection::vec((0..1_000_000_u64, 0..900_u64, any::<bool>()), 1..4_000),
    ) {
        let call = run("r", 0, 0).call(2, "t", 0, 1_001_000);
        let (mut spans, mut intervals) = (Vec::new(), Vec::new());
        for (id, (start, length, ragged)) in (3..).zip(attempts) {
            let mut attempt = call.attempt(id, "p", start, start + length);
            attempt.data.end_time += Duration::from_nanos(if ragged { start } else { 0 });
            intervals.push((attempt.data.start_time, attempt.data.end_time));
            spans.push(attempt);
        }
        let mut sorted: Vec<_> = spans.iter().map(|made| made.span().duration()).collect();
        sorted.sort();
        intervals.sort();
        let (mut gaps, mut reached) = (Duration::ZERO, at(0));
        for (start, end) in intervals.into_iter().chain([(at(1_001_000), at(1_001_000))]) {
            gaps += start.duration_since(reached).unwrap_or_default();
            reached = reached.max(end);
        }
        spans.push(call);

        let report = report(&spans, Filter::new());
        let latency = report.phases[0].latency.as_ref().unwrap();
        let ranked = [50, 95, 99, 100].map(|p| sorted[(sorted.len() * p).div_ceil(100) - 1]);
        prop_assert_eq!([latency.p50, latency.p95, latency.p99, latency.max], ranked);
        prop_assert_eq!(report.tools[0].unaccounted, gaps);
    }
}
