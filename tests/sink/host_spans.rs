//! `tracing` both ways, through tracing-opentelemetry.

use insta::assert_snapshot;
use opentelemetry::baggage::BaggageExt;
use opentelemetry::{Context, KeyValue};
use phasetrace::event::ToolStart;
use phasetrace::{Builder, Sink, trace_id, traceparent};
use tracing::info_span;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::layer::SubscriberExt;

use crate::support::{Traced, subscribe};

fn with_layer(sink: Builder, activation: bool) -> (Traced, DefaultGuard) {
    let traced = Traced::with(sink);
    let layer = tracing_opentelemetry::layer().with_tracer(traced.sink.tracer());
    let default =
        subscribe(tracing_subscriber::registry().with(layer.with_context_activation(activation)));
    (traced, default)
}

#[test]
fn a_run_inside_the_host_s_span_links_to_it() {
    for activation in [true, false] {
        let (traced, _default) = with_layer(Sink::builder(), activation);
        info_span!("request").in_scope(|| traced.play("run_start"));
        // The run is still open, and has not kept the host's span from ending.
        let request = traced.ended().one("request").clone();
        let trace = traced.finish();
        let run = trace.one("invoke_agent");
        assert_eq!((&run.parent_id, &run.links), (&None, &vec![request.id]));
        assert_eq!(run.trace_id, trace_id("r").to_string());
    }
}

#[test]
fn by_option_it_joins_the_host_s_trace() {
    let (traced, _default) = with_layer(Sink::builder().join_host_trace(true), true);
    info_span!("request").in_scope(|| traced.play("run_start; tool_end c; run_end"));
    assert_snapshot!(traced.finish().tree(), @r"
    request
      invoke_agent completed
        execute_tool t [c] completed inferred
    ");
}

#[tokio::test]
async fn the_host_s_spans_nest_under_guards() {
    let (traced, _default) = with_layer(Sink::builder(), true);
    let _request = info_span!("request").entered();
    let run = traced.sink.run("r");
    let work = async |call: &phasetrace::CallGuard| {
        drop(info_span!("in the call"));
        let query = async |_: &_| {
            tokio::task::yield_now().await;
            info_span!("in the phase").in_scope(|| Ok::<_, String>(()))
        };
        call.phase("a").scope_async(query).await
    };
    run.call("t").scope_async(work).await.unwrap();
    run.complete();
    assert_snapshot!(traced.finish().tree(), @r"
    invoke_agent completed
      execute_tool t completed
        in the call
        t/a completed
          in the phase
    ");
}

#[test]
fn a_tool_that_reports_events_asks_for_the_context() {
    let (traced, _default) = with_layer(Sink::builder(), true);
    let span_in = |context: Context| {
        let _attached = context.attach();
        drop(info_span!("query"));
    };
    traced.play("c/a started@0");
    span_in(traced.sink.phase_context("r", "c", "a"));
    span_in(traced.sink.phase_context("r", "c", "not open"));
    span_in(traced.sink.call_context("r", "c"));
    assert_snapshot!(traced.play("c/a completed@1").finish().tree(), @r"
    invoke_agent completed inferred
      execute_tool t [c] completed inferred
        t/a completed
          query
        query
        query
    ");
}

#[test]
fn a_context_gives_a_traceparent_and_keeps_the_host_s_baggage() {
    let traced = Traced::new();
    assert_eq!(traceparent(&traced.sink.call_context("r", "unknown")), None);
    let _baggage = Context::new().with_baggage([KeyValue::new("tenant", "a")]).attach();
    let guard = traced.sink.call(ToolStart::new("r", "c", "t"));
    let context = guard.context();
    assert_eq!(
        [guard.traceparent(), guard.phases().traceparent()],
        [traceparent(&context), traceparent(&context)]
    );

    let trace = traced.finish();
    let call = trace.one("execute_tool t");
    assert_eq!(traceparent(&context), Some(format!("00-{}-{}-01", call.trace_id, call.id)));
    assert_eq!(context.baggage().get("tenant").unwrap().as_str(), "a");
}
