//! Beside entelix-otel, under our version of OpenTelemetry and under its own.

use entelix_core::ToolProgressStatus::Completed;
use insta::assert_snapshot;
use opentelemetry_031::trace::TracerProvider;
use opentelemetry_sdk_031::propagation::TraceContextPropagator;
use opentelemetry_sdk_031::trace::{InMemorySpanExporter, SdkTracerProvider};
use phasetrace::Sink;
use serde_json::Value;
use tracing::{Instrument, info_span};
use tracing_subscriber::layer::SubscriberExt;

use crate::agent::*;
use crate::support::{Traced, subscribe};

const THEIR_EVENT: &str = "gen_ai.tool.end";

/// Runs an agent with both layers, in a span of the caller's.
async fn run_with_both(sink: &Sink) {
    let querying = starting(async |ctx| {
        drop(info_span!("in the call"));
        {
            let _phase = phasetrace::entelix::phase_context(&ctx, "a").attach();
            drop(info_span!("in the phase"));
        }
        ctx.record_phase("a", Completed).await;
        Ok(Value::Null)
    });
    let tools =
        registry([querying]).layer(entelix_otel::OtelLayer::new("test")).layer(sink.tool_layer());
    let agent = builder(sink, model(ONE_CALL), tools).build().unwrap();
    run(&agent).instrument(info_span!("request")).await.unwrap();
}

#[tokio::test]
async fn under_our_version() {
    let traced = Traced::new();
    let layer = tracing_opentelemetry::layer().with_tracer(traced.sink.tracer());
    let _default = subscribe(tracing_subscriber::registry().with(layer));
    run_with_both(&traced.sink).await;

    let trace = traced.ended();
    assert_snapshot!(trace.tree(), @r"
    request
      entelix.agent.run
    invoke_agent main completed
      execute_tool t [c] completed
        t/a completed
          in the phase
        in the call
    ");
    let theirs = trace.one("entelix.agent.run");
    assert_eq!(trace.one("execute_tool t").links, [&*theirs.id]);
    assert_eq!(trace.one("invoke_agent main").links, [&*trace.one("request").id]);
    assert!(theirs.events.iter().any(|(name, _)| name == THEIR_EVENT), "{:?}", theirs.events);
}

#[tokio::test]
async fn under_its_own_version() {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry_032::layer().with_tracer(provider.tracer("host"));
    let _default = subscribe(tracing_subscriber::registry().with(layer));
    opentelemetry_031::global::set_text_map_propagator(TraceContextPropagator::new());
    let inject = entelix_otel::trace_context_injector();
    let traced = Traced::with(Sink::builder().host_traceparent(move || {
        let mut headers = Default::default();
        inject(&mut headers);
        Some(headers.get("traceparent")?.to_str().ok()?.to_owned())
    }));
    run_with_both(&traced.sink).await;

    let (trace, theirs) = (traced.ended(), exporter.get_finished_spans().unwrap());
    assert_snapshot!(trace.tree(), @r"
    invoke_agent main completed
      execute_tool t [c] completed
        t/a completed
    ");
    let theirs = theirs.iter().find(|span| span.name == "entelix.agent.run").unwrap();
    assert_eq!(trace.one("execute_tool t").links, [theirs.span_context.span_id().to_string()]);
    assert_eq!(trace.one("invoke_agent main").links, [theirs.parent_span_id.to_string()]);
    assert!(theirs.events.iter().any(|event| event.name == THEIR_EVENT), "{:?}", theirs.events);
}
