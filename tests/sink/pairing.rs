//! Transitions become attempts.

use insta::assert_snapshot;
use phasetrace::Anomaly;
use serde_json::json;

use crate::support::Traced;

/// The phases of one announced call, and the anomalies.
fn phases(script: &str) -> String {
    let traced = Traced::new();
    traced.play("tool_start c t=0").play(script).play("tool_end c t=1000");
    let tree = traced.finish().timed_tree();
    let phases = tree.lines().skip(2).map(|line| format!("{}\n", line.trim()));
    let anomalies =
        traced.sink.stats().anomalies().map(|(cause, count)| format!("{count} {cause}\n"));
    phases.chain(anomalies).collect()
}

#[test]
fn a_phase_lasts_the_difference_of_its_markers_however_late_they_come() {
    assert_snapshot!(phases("c/a started@100 t=700; c/a completed@350.25 t=701"), @"t/a 100..350.25 completed");
}

#[test]
fn a_phase_is_exported_as_soon_as_it_ends() {
    let traced = Traced::new();
    let ended = traced.play("c/a started@0; c/a completed@5").ended();
    let span = ended.one("t/a");
    assert_eq!(ended.spans.len(), 1);
    assert_eq!(
        json!(span.attributes),
        json!({
            "gen_ai.tool.name": "t", "gen_ai.tool.call.id": "c", "phasetrace.run.id": "r",
            "phasetrace.phase.name": "a", "phasetrace.phase.attempt": 1, "phasetrace.outcome": "completed",
        })
    );
}

#[test]
fn overlapping_phases_are_siblings() {
    assert_snapshot!(phases("c/a started@0; c/b started@5; c/a completed@20; c/b completed@10"), @r"
    t/a 0..20 completed
    t/b 5..10 completed
    ");
}

#[test]
fn running_opens_an_inferred_attempt_unless_it_is_stale() {
    assert_snapshot!(phases("c/a running@5; c/a completed@9; c/a running@9; c/a running@12; c/a failed@15"), @r"
    t/a 5..9 completed inferred
    t/a #2 12..15 failed (_OTHER) inferred
    1 stale_progress
    2 inferred_start
    ");
}

#[test]
fn a_terminal_is_a_duplicate_only_with_the_same_status_and_marker() {
    assert_snapshot!(phases("c/a started@0; c/a completed@9; c/a completed@9; c/a failed@9; c/a failed@10"), @r"
    t/a 0..9 completed
    t/a #2 9..9 failed (_OTHER) inferred
    t/a #3 10..10 failed (_OTHER) inferred
    1 duplicate
    2 inferred_start
    ");
}

#[test]
fn a_second_start_is_a_duplicate_or_supersedes() {
    assert_snapshot!(phases("c/a started@5; c/a started@5; c/a started@2; c/a started@8; c/a completed@9"), @r"
    t/a 5..8 superseded
    t/a #2 8..9 completed
    2 duplicate
    1 superseded
    ");
}

#[test]
fn a_terminal_below_the_start_gives_no_length() {
    assert_snapshot!(phases("c/a started@50; c/a completed@10"), @r"
    t/a 50..50 completed inferred
    1 inferred_start
    ");
}

#[test]
fn an_unknown_status_is_running() {
    assert_snapshot!(phases("c/a started@0; c/a paused@3; c/a completed@9"), @r"
    t/a 0..9 completed
    1 unknown_status
    ");
}

#[test]
fn a_failed_phase_takes_its_kind_from_metadata() {
    assert_snapshot!(phases(r#"c/a started@0; c/a failed@9 metadata={"error_kind":"timeout"}"#), @"t/a 0..9 failed (timeout)");
}

#[test]
fn a_marker_past_thirty_days_is_rejected() {
    assert_snapshot!(phases("c/a started@2592000001; c/a completed@18446744073709551615"), @"2 marker_too_high");
}

#[test]
fn of_many_progress_events_the_first_ones_and_the_latest_stay() {
    let traced = Traced::new();
    traced.play("c/a started@0");
    for n in 1..=100 {
        traced.play(&format!(r#"c/a running@{n} metadata={{"n":{n}}}"#));
    }
    let trace = traced.play("c/a completed@101").finish();
    let kept: Vec<_> = (1..=31).chain([100]).map(|n| json!({"n": n})).collect();
    assert_eq!(trace.one("t/a").event_metadata("progress"), kept);
    assert_eq!(trace.one("t/a").get("phasetrace.truncated"), true);
    assert_eq!(traced.sink.stats().count(Anomaly::ProgressDropped), 68);
}

#[test]
fn attempts_that_overlap_without_ids_are_not_measured() {
    assert_snapshot!(phases("c/a started@0; c/a started@90; c/a completed@100; c/a completed@990"), @r"
    t/a 0..90 superseded
    t/a #2 90..100 completed inferred
    t/a #3 100..990 completed inferred
    2 inferred_start
    1 superseded
    ");
}

#[test]
fn attempts_that_overlap_are_exact_with_an_id_as_a_field_or_in_metadata() {
    let steps = [("started@0", 1), ("started@90", 2), ("completed@100", 1), ("completed@990", 2)];
    for field in ["phase_id=N", r#"metadata={"phase_id":N}"#] {
        let line =
            |(step, id): (&str, u8)| format!("c/a {step} {};", field.replace('N', &id.to_string()));
        assert_eq!(
            phases(&steps.map(line).concat()),
            "t/a 0..100 completed\nt/a #2 90..990 completed\n"
        );
    }
}

#[test]
fn a_terminal_with_an_unknown_id_ends_the_open_attempt() {
    assert_snapshot!(phases("c/a started@0 phase_id=1; c/a completed@5 phase_id=9"), @"t/a 0..5 completed");
}

#[test]
fn other_words_for_an_end_are_understood() {
    for word in ["done", "ok", "SUCCESS"] {
        assert_eq!(phases(&format!("c/a started@0; c/a {word}@5")), "t/a 0..5 completed\n");
    }
    assert_eq!(phases("c/a started@0; c/a error@5"), "t/a 0..5 failed (_OTHER)\n");
}

#[test]
fn the_reason_for_a_failure_is_kept_on_a_phase_and_on_a_call() {
    let traced = Traced::new();
    traced.play("tool_start c; c/a started@0; c/a failed@5 error=slow error_type=timeout");
    let trace = traced.play("tool_end c error=gone error_type=not_found").finish();
    for (name, message, kind) in
        [("t/a", "slow", "timeout"), ("execute_tool t", "gone", "not_found")]
    {
        let span = trace.one(name);
        assert_eq!((span.error.as_deref(), span.get("error.type")), (Some(message), json!(kind)));
        assert_eq!(span.events[0].1["exception.message"], message);
    }
}

#[test]
fn an_id_in_metadata_is_the_same_with_a_zero_fraction() {
    let traced = Traced::new();
    let steps = [(json!(1), 0), (json!(2), 10), (json!(1.0), 20), (json!(2.0), 90)];
    for (id, marker) in steps {
        let event = json!({
            "run_id": "r", "tool_name": "t", "phase": "a", "dispatch_elapsed_ms": marker,
            "status": if marker < 20 { "started" } else { "completed" }, "metadata": {"phase_id": id},
        });
        traced.sink.record_json(&event.to_string());
    }
    let trace = traced.finish();
    assert_eq!(
        Vec::from_iter(trace.all("t/a").iter().map(|it| it.duration().as_millis())),
        [20, 80]
    );
}
