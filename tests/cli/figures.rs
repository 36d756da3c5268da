//! What each figure counts, and what it leaves out.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::command::fields;
use crate::support::spans::{Made, at, report, run, window, workload};

/// The report, which must not depend on the order of the spans or on their repeats.
#[track_caller]
fn agreed(spans: &[Made], flags: &str) -> Value {
    let backwards_twice: Vec<_> = spans.iter().rev().chain(spans).cloned().collect();
    let whole = report(spans, flags);
    assert_eq!(report(&backwards_twice, flags), whole);
    whole
}

#[test]
fn percentiles_are_exact_where_buckets_would_blur_them() {
    let call = run("r", 0, 0).call(2, "t", 0, 10_000);
    let attempt = |n: u64| call.attempt(10 + n, "p", 0, if n < 90 { 1 } else { 10_000 });
    let report = agreed(&(0..100).map(attempt).collect::<Vec<_>>(), "");
    assert_eq!(
        fields(&report["phases"], &["p50_ms", "p95_ms", "p99_ms"]),
        json!([[1, 10_000, 10_000]])
    );
    let filled = fields(&report["phases"][0]["histogram"], &["up_to_ms", "count"]);
    assert_eq!(filled, json!([[1, 90], [10_000, 10]]));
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
    let report = agreed(&spans, "");
    assert_eq!(
        fields(&report["phases"], &["count", "failed", "unmeasured", "total_ms", "p50_ms"]),
        json!([[2, 2, 3, 30, 10], [0, 0, 1, 0, null]])
    );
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
    let report = agreed(&spans, "");
    assert_eq!(fields(&report["tools"], &["total_ms", "unaccounted_ms"]), json!([[1_000, 400]]));
    assert_eq!(
        fields(&report["phases"], &["phase", "share"]),
        json!([["outer", 0.5], ["inner", 0.1], ["late", 0.0], ["tail", null]])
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
    let names = ["calls", "failed", "unmeasured", "inferred", "total_ms", "errors"];
    assert_eq!(
        fields(&agreed(&spans, "")["tools"], &names),
        json!([[4, 2, 2, 1, 70, {"io": 2, "not_registered": 1, "timeout": 1}]])
    );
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
    let report = agreed(&spans, "");
    assert_eq!(
        fields(&report["phases"], &["tool", "phase"]),
        json!([["a", "y"], ["a", "z"], ["b", "a"]])
    );
    let lowest = runs.iter().map(|run| run.trace_id().to_string()).min().unwrap();
    assert_eq!(report["phases"][0]["slowest_trace_id"], lowest);
}

#[test]
fn a_window_takes_the_spans_that_start_in_it() {
    let call = run("r", 0, 0).call(2, "t", 100, 400);
    let spans = [call.attempt(3, "a", 100, 300), call.attempt(4, "b", 300, 400), call];

    // A filter never changes a span that it selects.
    let head = agreed(&spans, &window(100, 300));
    assert_eq!(fields(&head["phases"], &["phase"]), json!([["a"]]));
    assert_eq!(
        fields(&head["tools"], &["unmeasured", "total_ms", "unaccounted_ms"]),
        json!([[0, 300, 0]])
    );

    let tail = agreed(&spans, &window(101, 900));
    assert_eq!(
        json!([fields(&tail["phases"], &["phase"]), tail["tools"][0]["calls"]]),
        json!([[["b"]], 0])
    );
    assert_eq!([&head["partial"], &tail["partial"]], [&json!([]); 2]);
}

#[test]
fn tool_and_service_select() {
    let report = agreed(&workload(12, 100), "--tool bash --service other");
    assert_eq!(fields(&report["tools"], &["tool", "calls"]), json!([["bash", 2]]));
}

#[test]
fn the_most_complete_copy_of_a_span_counts_in_any_order() {
    let whole = run("r", 0, 900).call(2, "t", 100, 500);
    let mut endless = whole.clone();
    endless.data.end_time = std::time::UNIX_EPOCH;
    let worse = |end| run("r", 0, 900).call(2, "t", 100, end);
    for copy in [worse(700).outcome("unfinished"), worse(100), endless] {
        assert_eq!(agreed(&[copy, whole.clone()], ""), report(std::slice::from_ref(&whole), ""));
    }
}

#[test]
fn a_phase_on_another_clock_is_partial_and_one_that_is_flagged_is_not() {
    let call = run("r", 0, 3_000).call(2, "t", 1_000, 1_800);
    let reasons =
        |attempt: Made, flags| agreed(&[attempt, call.clone()], flags)["partial"].to_string();
    assert!(reasons(call.attempt(3, "p", 10, 790), "").contains("wrong clock"));
    assert!(reasons(call.attempt(3, "p", 1_810, 1_900), "").contains("wrong clock"));
    assert_eq!(reasons(call.attempt(3, "p", 996, 1_790), ""), "[]");
    assert_eq!(reasons(call.attempt(3, "p", 1_810, 1_900).with("phasetrace.late", true), ""), "[]");
    assert_eq!(reasons(call.attempt(3, "p", 10, 790), "--tool other"), "[]");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn figures_match_those_of_a_plain_sorted_list(
        attempts in prop::collection::vec((0..1_000_000_u64, 0..900_u64, any::<bool>()), 1..2_500),
    ) {
        let call = run("r", 0, 0).call(2, "t", 0, 1_001_000);
        let (mut spans, mut intervals) = (Vec::new(), Vec::new());
        for (id, (start, length, ragged)) in (3..).zip(attempts) {
            let mut attempt = call.attempt(id, "p", start, start + length);
            attempt.data.end_time += Duration::from_nanos(if ragged { start + 2 } else { 0 });
            intervals.push((attempt.data.start_time, attempt.data.end_time));
            spans.push(attempt);
        }
        let mut sorted: Vec<_> = intervals.iter().map(|it| it.1.duration_since(it.0).unwrap()).collect();
        sorted.sort();
        intervals.sort();
        let (mut gaps, mut reached) = (Duration::ZERO, at(0));
        for (start, end) in intervals.into_iter().chain([(at(1_001_000), at(1_001_000))]) {
            gaps += start.duration_since(reached).unwrap_or_default();
            reached = reached.max(end);
        }
        spans.push(call);

        let report = report(&spans, "");
        let millis = |time: Duration| Some(time.as_nanos() as f64 / 1e6);
        let ranked = [50, 95, 99, 100].map(|p| millis(sorted[(sorted.len() * p).div_ceil(100) - 1]));
        let found = ["p50_ms", "p95_ms", "p99_ms", "max_ms"].map(|key| report["phases"][0][key].as_f64());
        prop_assert_eq!(found, ranked);
        prop_assert_eq!(report["tools"][0]["unaccounted_ms"].as_f64(), millis(gaps));
    }
}
