//! Everything ends, and says how.

use std::time::{Duration, SystemTime};

use insta::assert_snapshot;
use phasetrace::{Anomaly, Limits, Sink};

use crate::support::{Traced, eventually};

fn tree(script: &str) -> String {
    Traced::new().play(script).finish().timed_tree()
}

#[test]
fn a_reported_length_beats_the_arrival_but_not_the_children() {
    let script = "run_start t=0
                  tool_start c t=0; tool_end c t=500 duration_ms=20
                  tool_start d t=0; d/a started@0; d/a completed@90; tool_end d t=10 duration_ms=20
                  tool_end e t=80 duration_ms=30; run_end t=60";
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..90 completed
      execute_tool t [c] 0..20 completed
      execute_tool t [d] 0..90 completed
        t/a 0..90 completed
      execute_tool t [e] 50..80 completed inferred
    ");
}

#[test]
fn what_is_open_inherits_a_stop_and_nothing_else() {
    for (outcome, inherited) in [
        ("cancelled", "cancelled"),
        ("interrupted", "interrupted"),
        ("denied", "denied"),
        ("completed", "unfinished"),
        ("failed", "unfinished"),
    ] {
        let open = "run_start t=0; tool_start c t=0; c/a started@1; run_start run_id=s parent_run_id=r t=2";
        for end in ["run_end", "tool_end c"] {
            let trace =
                Traced::new().play(open).play(&format!("{end} t=7 outcome={outcome}")).finish();
            let tree = trace.timed_tree();
            assert!(tree.contains(&format!("    t/a 1..7 {inherited}\n")), "{tree}");
            assert!(tree.contains(&format!("    invoke_agent 2..7 {inherited}\n")), "{tree}");
        }
    }
}

#[test]
fn a_run_with_an_error_has_failed() {
    let trace = Traced::new().play("run_start; run_end error=overloaded error_type=model").finish();
    assert_snapshot!(trace.tree(), @"invoke_agent failed (model)");
    assert_eq!(trace.spans[0].error.as_deref(), Some("overloaded"));
}

#[test]
fn the_late_terminal_of_a_phase_that_was_ended_is_only_counted() {
    let traced = Traced::new();
    traced.play("tool_start c t=0; c/a started@0; tool_end c t=5; c/a completed@90; run_end t=10");
    assert_snapshot!(traced.finish().timed_tree(), @r"
    invoke_agent 0..10 completed inferred
      execute_tool t [c] 0..5 completed
        t/a 0..5 unfinished
    ");
    assert_eq!(traced.sink.stats().count(Anomaly::LateEnd), 1);
}

#[test]
fn a_call_after_its_run_is_late() {
    assert_snapshot!(tree("run_start t=0; run_end t=5; c/a started@0 t=8; c/a completed@1"), @r"
    invoke_agent 0..5 completed
      execute_tool t [c] 8..9 completed inferred late
        t/a 8..9 completed
    ");
}

#[test]
fn shutdown_ends_open_spans_at_that_time_and_counts_what_follows() {
    let traced = Traced::new();
    traced.play("done/a started@0; done/a completed@0; busy/b started@0");
    let before = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let trace = traced.finish();
    assert_snapshot!(trace.tree(), @r"
    invoke_agent unfinished inferred
      execute_tool t [done] completed inferred
        t/a completed
      execute_tool t [busy] unfinished inferred
        t/b unfinished
    ");
    assert!(u128::from(trace.one("t/b").end) >= before);

    assert_eq!(traced.play("busy/b completed@5").finish(), trace);
    let stats = traced.sink.stats();
    assert_eq!((stats.events, stats.spans_ended, stats.spans_open), (3, 5, 0));
    assert_eq!(stats.count(Anomaly::AfterShutdown), 1);
}

#[test]
fn the_sink_s_own_thread_serves_deadlines() {
    let mut limits = Limits::default();
    (limits.call_quiet, limits.run_quiet) = (Duration::from_millis(10), Duration::from_millis(30));
    let traced = Traced::with(Sink::builder().limits(limits));
    traced.play("c/a completed@5");
    let trace = eventually(|| Some(traced.ended()).filter(|trace| trace.spans.len() == 3));
    assert_eq!(trace.one("invoke_agent").get("phasetrace.outcome"), "completed");
}

#[test]
fn dropping_the_guard_or_the_last_clone_ends_open_spans() {
    let traced = Traced::new();
    drop(traced.play("run_start").sink.guard());
    assert_snapshot!(traced.ended().tree(), @"invoke_agent unfinished");

    let traced = Traced::new();
    traced.play("run_start");
    assert_snapshot!(traced.drop_sink().tree(), @"invoke_agent unfinished");
}

#[test]
fn a_provider_that_was_shut_down_first_is_counted() {
    let traced = Traced::new();
    traced.provider.shutdown().unwrap();
    assert_eq!(traced.play("c/a started@0").sink.stats().count(Anomaly::ProviderShutDown), 3);
}

#[test]
fn an_end_before_the_start_is_flagged() {
    assert_snapshot!(tree("run_start t=10; tool_start c t=10; tool_end c t=5; run_end t=5"), @r"
    invoke_agent 0..0 completed inferred
      execute_tool t [c] 0..0 completed inferred
    ");
}

#[test]
fn an_empty_error_is_none() {
    assert_snapshot!(tree(r#"run_start t=0; tool_start c t=0; tool_end c t=1 error=false; run_end t=2 error="""#), @r"
    invoke_agent 0..2 completed
      execute_tool t [c] 0..1 completed
    ");
}
