//! Futures that are dropped or panic, of which entelix says nothing.

use std::future::pending;
use std::time::Duration;

use entelix_agents::Agent;
use entelix_core::{ExecutionContext, ToolRegistry};
use entelix_runnable::RunnableLambda;
use futures::{FutureExt, StreamExt};
use insta::assert_snapshot;
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use serde_json::json;

use crate::agent::*;
use crate::support::Traced;

/// The end of a run that nobody watches is a presumption.
fn flag(watched: bool) -> &'static str {
    if watched { "" } else { " unverified" }
}

#[tokio::test]
async fn a_run_dropped_during_a_call_ends_at_once() {
    for watched in [false, true] {
        let traced = Traced::new();
        let agent = agent(&traced.sink, starting(async |_| pending().await));
        let polled = if watched {
            traced.sink.watch(run(&agent)).now_or_never()
        } else {
            run(&agent).now_or_never()
        };
        assert!(polled.is_none());
        let run = format!("invoke_agent main cancelled{}", flag(watched));
        assert_eq!(
            traced.ended().tree(),
            run + "\n  execute_tool t [c] cancelled\n    t/a cancelled\n"
        );
        assert_eq!(traced.sink.stats().anomalies().count(), 0);
    }
}

#[tokio::test]
async fn a_presumed_end_is_in_no_histogram_even_if_the_run_is_not_sampled() {
    let exporter = InMemoryMetricExporter::default();
    let meters = SdkMeterProvider::builder().with_periodic_exporter(exporter.clone()).build();
    let unsampled = SdkTracerProvider::builder().with_sampler(Sampler::AlwaysOff);
    let traced = Traced::on(unsampled, phasetrace::Sink::builder().meter_provider(&meters));
    assert!(
        run(&agent(&traced.sink, starting(async |_| pending().await))).now_or_never().is_none()
    );

    meters.force_flush().unwrap();
    let exported = exporter.get_finished_metrics().unwrap();
    let metrics = exported[0].scope_metrics().flat_map(|scope| scope.metrics());
    let names: Vec<_> = metrics.map(|metric| metric.name()).collect();
    assert!(names.contains(&"phasetrace.spans.unmeasured"), "{names:?}");
    assert!(!names.contains(&"gen_ai.invoke_agent.duration"), "{names:?}");
}

#[tokio::test]
async fn a_tool_that_panics_fails_everything_at_once() {
    for watched in [false, true] {
        let traced = Traced::new();
        let agent = agent(&traced.sink, starting(async |_| panic!("on purpose")));
        let running = async move { run(&agent).await };
        let task =
            if watched { tokio::spawn(traced.sink.watch(running)) } else { tokio::spawn(running) };
        assert!(task.await.unwrap_err().is_panic());
        let run = format!("invoke_agent main failed (panic){}", flag(watched));
        assert_eq!(
            traced.ended().tree(),
            run + "\n  execute_tool t [c] failed (panic) by id\n    t/a failed (panic)\n"
        );
    }
}

#[tokio::test]
async fn a_watched_future_or_stream_dropped_during_a_model_request_ends_at_once() {
    let traced = Traced::new();
    let stuck = RunnableLambda::new(async |_, _| pending().await);
    let agent = builder(&traced.sink, stuck, ToolRegistry::new()).build().unwrap();
    assert!(traced.sink.watch(run(&agent)).now_or_never().is_none());
    let ctx = ExecutionContext::new();
    assert!(
        traced.sink.watch(agent.execute_stream(question(), &ctx)).count().now_or_never().is_none()
    );
    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent main cancelled
    invoke_agent main cancelled
    ");
}

/// An agent that gives up on a call, and goes on to another.
fn impatient(traced: &Traced) -> Agent<u8> {
    let tools = registry([tool("stuck", async |_, _| pending().await), simple_tool()]);
    let tools = tools.layer(traced.sink.tool_layer());
    let steps = RunnableLambda::new(move |state, ctx: ExecutionContext| {
        let tools = tools.clone();
        async move {
            let stuck = tools.dispatch("c", "stuck", json!({}), &ctx);
            tokio::time::timeout(Duration::from_millis(2), stuck).await.unwrap_err();
            tools.dispatch("d", "t", json!({}), &ctx).await.map(|_| state)
        }
    });
    Agent::builder()
        .with_name("main")
        .with_runnable(steps)
        .add_sink(traced.sink.clone())
        .build()
        .unwrap()
}

#[tokio::test]
async fn a_watched_run_outlives_a_call_that_times_out() {
    let traced = Traced::new();
    traced.sink.watch(impatient(&traced).execute(0, &ExecutionContext::new())).await.unwrap();
    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent main completed
      execute_tool stuck [c] cancelled
      execute_tool t [d] completed
        t/a completed
    ");
}

#[tokio::test]
async fn one_that_is_not_watched_resumes() {
    let traced = Traced::new();
    impatient(&traced).execute(0, &ExecutionContext::new()).await.unwrap();
    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent main cancelled unverified
      execute_tool stuck [c] cancelled
      invoke_agent main completed inferred late
        execute_tool t [d] completed
          t/a completed
    ");
}
