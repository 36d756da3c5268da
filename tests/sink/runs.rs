//! One trace for each run, and where runs nest.

use insta::assert_snapshot;
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use phasetrace::{Anomaly, IdGenerator, Sink, trace_id};
use serde_json::json;

use crate::support::Traced;

const WHOLE_RUN: &str = "run_start t=0 agent=helper parent_run_id=gone; tool_start c t=1
                         c/a started@0; c/a completed@5; tool_end c t=7; run_end t=9";

#[test]
fn a_run_is_the_root_of_the_trace_that_its_id_names() {
    let trace = Traced::new().play(WHOLE_RUN).ended();
    let run = trace.one("invoke_agent helper");
    assert_eq!(Vec::from_iter(trace.trace_ids()), ["454349e422f05297191ead13e21d3db5"]);
    assert_eq!(run.parent_id, None);
    assert_eq!(
        json!(run.attributes),
        json!({
            "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper", "phasetrace.run.id": "r",
            "phasetrace.run.parent_id": "gone", "phasetrace.outcome": "completed",
        })
    );
    assert_eq!(
        json!(trace.one("execute_tool t").attributes),
        json!({
            "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "t", "gen_ai.tool.call.id": "c",
            "phasetrace.run.id": "r", "phasetrace.outcome": "completed", "gen_ai.agent.name": "helper",
        })
    );
}

/// Backends hold spans with these ids. If they changed, a replay would add every span again.
#[test]
fn ids_never_change() {
    let trace = Traced::new().play(WHOLE_RUN).play("tool_error c t=20; tool_error t=30").ended();
    let ids =
        trace.spans.iter().map(|span| format!("{} {} {}\n", span.trace_id, span.id, span.name));
    assert_snapshot!(ids.collect::<String>(), @r"
    454349e422f05297191ead13e21d3db5 a7e54c9e221797ce invoke_agent helper
    454349e422f05297191ead13e21d3db5 3302a642e41c426f execute_tool t
    454349e422f05297191ead13e21d3db5 acc32a07355842dd t/a
    454349e422f05297191ead13e21d3db5 ec8012fbb7ffde3b tool_error t
    caec505c087e04375a230517409ee835 18bb81646ba316ed execute_tool t
    ");
}

#[test]
fn without_our_id_generator_the_tree_is_still_whole() {
    let trace = Traced::on(SdkTracerProvider::builder(), Sink::builder()).play(WHOLE_RUN).ended();
    assert_eq!(trace.tree(), Traced::new().play(WHOLE_RUN).ended().tree());
    assert_ne!(trace.spans[0].trace_id, trace_id("r").to_string());
}

#[test]
fn sampling_keeps_or_drops_whole_runs() {
    let sampler = Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(0.25)));
    let provider = SdkTracerProvider::builder()
        .with_id_generator(IdGenerator::default())
        .with_sampler(sampler);
    let traced = Traced::on(provider, Sink::builder());
    for run in 0..400 {
        traced.play(&format!("c/a started@0 run_id={run}; c/a completed@1 run_id={run}"));
    }
    let trace = traced.finish();
    trace.assert_sound();
    assert_eq!(trace.spans.len(), 3 * trace.trace_ids().len());
    assert!((70..130).contains(&trace.trace_ids().len()));
}

#[test]
fn outside_a_run_each_call_is_a_trace() {
    let once = "t/a started@0 run_id=null; t/a completed@5 run_id=null; ";
    let trace = Traced::new().play(&once.repeat(2)).finish();
    assert_snapshot!(trace.tree(), @r"
    execute_tool t [t] completed inferred
      t/a completed
    execute_tool t [t] completed inferred
      t/a completed
    ");
    assert_eq!(trace.trace_ids().len(), 2);
    assert!(trace.spans.iter().all(|span| span.get("phasetrace.run.id").is_null()));
}

#[test]
fn a_sub_run_nests_under_the_only_open_call_or_else_under_the_run() {
    let script = "run_start t=0; tool_start c t=1
                  run_start run_id=s parent_run_id=r agent=one t=2; run_end run_id=s t=3
                  tool_start d t=4
                  run_start run_id=u parent_run_id=r agent=two t=5; run_end run_id=u t=6
                  tool_end c t=7; tool_end d t=7; run_end t=8";
    assert_snapshot!(Traced::new().play(script).ended().tree(), @r"
    invoke_agent completed
      execute_tool t [c] completed
        invoke_agent one completed
      execute_tool t [d] completed
      invoke_agent two completed
    ");
}

#[test]
fn a_run_whose_parent_has_ended_has_its_own_trace_and_a_link() {
    let trace = Traced::new()
        .play("run_start; run_end; run_start run_id=s parent_run_id=r agent=next")
        .finish();
    let next = trace.one("invoke_agent next");
    assert_eq!(next.trace_id, trace_id("s").to_string());
    assert_eq!(next.links, [&*trace.one("invoke_agent").id]);
}

#[test]
fn a_resumed_run_nests_under_its_earlier_span() {
    let script = "run_start t=0; run_end t=1 outcome=interrupted; run_start t=5; tool_end c t=6; run_end t=7";
    assert_snapshot!(Traced::new().play(script).ended().timed_tree(), @r"
    invoke_agent 0..1 interrupted
      invoke_agent 5..7 completed late
        execute_tool t [c] 6..6 completed inferred
    ");
}

#[test]
fn a_start_after_the_first_call_still_names_the_run() {
    assert_snapshot!(Traced::new().play("tool_end c; run_start agent=helper; run_end").ended().tree(), @r"
    invoke_agent helper completed inferred
      execute_tool t [c] completed inferred
    ");
}

#[test]
fn a_traceparent_joins_its_trace() {
    let traced = Traced::new();
    traced.play("run_start traceparent=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01 agent=joined");
    let trace = traced.play("run_start run_id=s traceparent=nonsense").finish();
    let joined = trace.one("invoke_agent joined");
    assert_eq!(joined.trace_id, "0af7651916cd43dd8448eb211c80319c");
    assert_eq!(joined.parent_id.as_deref(), Some("b7ad6b7169203331"));
    assert_eq!(trace.one("invoke_agent").trace_id, trace_id("s").to_string());
    assert_eq!(traced.sink.stats().count(Anomaly::InvalidTraceparent), 1);
}

#[test]
fn a_sub_run_does_not_stretch_a_call_that_finished_long_before() {
    let script = "c/a started@0 t=0; c/a completed@100; run_start run_id=s parent_run_id=r t=60000; run_end run_id=s t=70000";
    assert_snapshot!(Traced::new().play(script).finish().timed_tree(), @r"
    invoke_agent 0..70000 completed inferred
      execute_tool t [c] 0..100 completed inferred
        t/a 0..100 completed
      invoke_agent 60000..70000 completed
    ");
}

#[test]
fn a_start_that_comes_too_late_to_join_links_and_is_counted() {
    let traced = Traced::new();
    traced.play(
        "tool_end c; run_start traceparent=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
    );
    assert_eq!(traced.finish().one("invoke_agent").links, ["b7ad6b7169203331"]);
    assert_eq!(traced.sink.stats().count(Anomaly::LateStart), 1);
}

#[test]
fn turns_under_one_id_lie_side_by_side_under_the_first() {
    let turn = |n| format!("run_start t={n}0; run_end t={n}5;");
    assert_snapshot!(Traced::new().play(&(1..5).map(turn).collect::<String>()).finish().timed_tree(), @r"
    invoke_agent 0..5 completed
      invoke_agent 10..15 completed late
      invoke_agent 20..25 completed late
      invoke_agent 30..35 completed late
    ");
}
