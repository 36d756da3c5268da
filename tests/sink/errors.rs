//! Errors find their call, or say that they could not.

use insta::assert_snapshot;
use phasetrace::Anomaly;
use serde_json::json;

use crate::support::Traced;

fn tree(script: &str) -> String {
    Traced::new().play("run_start t=0").play(script).play("run_end t=9000").finish().timed_tree()
}

#[test]
fn the_hook_takes_a_context_as_a_value_or_as_json() {
    let context = json!({
        "name": "t", "args": {"path": "/x"}, "error": "no such tool",
        "metadata": {"error_kind": "not_registered", "tried": ["a", "b"]},
    });
    let traced = Traced::new();
    traced.play("tool_start c run_id=one; tool_start c run_id=two");
    traced.sink.error_hook().for_run("one").record(&context);
    traced.sink.error_hook().record_json(&context.to_string());

    let trace = traced.finish();
    assert_eq!(trace.all("execute_tool t").len(), 2);
    for call in trace.all("execute_tool t") {
        assert_eq!(call.error.as_deref(), Some("no such tool"));
        assert_eq!(call.get("error.type"), "not_registered");
        assert_eq!(call.get("phasetrace.correlation"), "tool_name");
        assert_eq!(call.get("gen_ai.tool.call.arguments"), json!(null));
        let exception = json!({
            "exception.message": "no such tool", "exception.type": "not_registered",
            "phasetrace.metadata.error_kind": "not_registered", "phasetrace.metadata.tried": ["a", "b"],
        });
        assert_eq!(json!(call.events), json!([["exception", exception]]));
    }
}

#[test]
fn what_is_no_context_is_counted() {
    let traced = Traced::new();
    traced.sink.error_hook().record(&7);
    traced.sink.error_hook().record_json(r#"{"error": "no tool"}"#);
    traced.sink.record_json("{");
    assert_eq!(traced.sink.stats().count(Anomaly::InvalidEvent), 3);
}

#[test]
fn a_given_type_beats_the_metadata_s_kind() {
    assert_snapshot!(tree(r#"tool_error c t=50 duration_ms=20 error_type=given metadata={"error_kind":"kind"}"#), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 30..50 failed (given) by id inferred
    ");
}

#[test]
fn of_several_calls_the_only_one_in_a_phase_or_just_failed_is_chosen() {
    let script = "tool_start c t=0; tool_start d t=0; d/a started@1; tool_error t=5
                  tool_start e t=6; e/a started@0; e/a failed@1; tool_error t=8; tool_end c t=9";
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..9 completed
      execute_tool t [d] 0..5 failed (_OTHER) by tool_name
        t/a 1..5 failed (_OTHER)
      execute_tool t [e] 6..8 failed (_OTHER) by tool_name
        t/a 6..7 failed (_OTHER)
    ");
}

#[test]
fn a_call_that_looks_finished_is_a_candidate_for_two_seconds() {
    assert_snapshot!(tree("c/a started@0 t=0; c/a completed@10; tool_error t=2010"), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..2010 failed (_OTHER) by tool_name inferred
        t/a 0..10 completed
    ");
    assert_snapshot!(tree("c/a started@0 t=0; c/a completed@10; tool_error t=2011 run_id=r"), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..10 completed inferred
        t/a 0..10 completed
      execute_tool t 2011..2011 failed (_OTHER) by unmatched inferred
    ");
}

#[test]
fn an_error_that_fits_calls_of_several_runs_is_a_trace_of_its_own() {
    let traced = Traced::new();
    let trace =
        traced.play("tool_start c run_id=one; tool_start d run_id=two; tool_error").finish();
    let (strays, calls): (Vec<_>, Vec<_>) =
        trace.all("execute_tool t").into_iter().partition(|span| span.error.is_some());
    assert_eq!(strays[0].get("phasetrace.correlation"), "ambiguous");
    assert_eq!(strays[0].links, [&*calls[0].id, &*calls[1].id]);
    assert_eq!((&strays[0].parent_id, trace.trace_ids().len()), (&None, 3));
    assert_eq!(traced.sink.stats().count(Anomaly::AmbiguousError), 1);
}

#[test]
fn identical_errors_with_no_call_are_all_kept() {
    let trace = Traced::new().play("tool_error t=0; tool_error t=0").finish();
    assert_snapshot!(trace.tree(), @r"
    execute_tool t failed (_OTHER) by unmatched inferred
    execute_tool t failed (_OTHER) by unmatched inferred
    ");
    assert_eq!(trace.trace_ids().len(), 2);
}

#[test]
fn after_its_call_an_error_is_a_duplicate_or_a_late_child() {
    let script = "tool_start c t=0; tool_error c t=5; tool_error c t=6
                  tool_error c t=7 error=other; tool_error c t=8 error=other";
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..5 failed (_OTHER) by id
        tool_error t [c] 7..7 failed (_OTHER) by id inferred late
    ");
}

#[test]
fn an_id_without_a_run_finds_its_call_in_any_run() {
    assert_snapshot!(tree("tool_start c t=0; tool_start d t=0; tool_error tool_use_id=d t=5; tool_end c t=6"), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..6 completed
      execute_tool t [d] 0..5 failed (_OTHER) by id
    ");
}

#[test]
fn an_error_is_not_pinned_on_a_call_that_began_after_it() {
    assert_snapshot!(tree("c/a started@0 t=5000; c/a completed@10; tool_error t=1 run_id=r"), @r"
    invoke_agent 0..9000 completed
      execute_tool t 1..1 failed (_OTHER) by unmatched inferred
      execute_tool t [c] 5000..5010 completed inferred
        t/a 5000..5010 completed
    ");
}

#[test]
fn empty_ids_that_name_no_call_are_as_good_as_none() {
    let script = r#"tool_start c t=0; tool_error c tool_use_id="" t=1; tool_start d t=2; tool_error d run_id="" t=3"#;
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..1 failed (_OTHER) by tool_name
      execute_tool t [d] 2..3 failed (_OTHER) by id
    ");
}
