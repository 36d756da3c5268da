//! Calls and their phases.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use entelix_agents::Subagent;
use entelix_core::ToolProgressStatus::Completed;
use entelix_core::tools::{RetryHint, RetryToolLayer};
use entelix_core::{Error, ExecutionContext};
use insta::assert_snapshot;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::agent::*;
use crate::support::Traced;

#[tokio::test]
async fn several_calls_with_reused_empty_and_unknown_ids() {
    let traced = Traced::new();
    let tools = registry([simple_tool()]).layer(traced.sink.tool_layer());
    let calls = model(&[("c", "t"), ("c", "t"), ("x", "unknown"), ("", "t")]);
    let result = run(&builder(&traced.sink, calls, tools).build().unwrap()).await.unwrap();

    let trace = traced.ended();
    assert_snapshot!(trace.tree(), @r"
    invoke_agent main completed
      execute_tool t [c] completed
        t/a completed
      execute_tool t [c] completed
        t/a completed
      execute_tool t completed
        t/a completed
    ");
    assert_eq!(
        Vec::from_iter(trace.trace_ids()),
        [phasetrace::trace_id(&result.run_id).to_string()]
    );
    assert_eq!(traced.sink.stats().anomalies().count(), 0);
}

#[tokio::test]
async fn concurrent_dispatches_outside_a_run_stay_apart() {
    let traced = Traced::new();
    let sleeper = tool("t", async |input, ctx| {
        ctx.record_phase_with("a", entelix_core::ToolProgressStatus::Started, input.clone()).await;
        tokio::time::sleep(Duration::from_millis(input["ms"].as_u64().unwrap())).await;
        ctx.record_phase_with("a", Completed, json!({"slept": input["ms"]})).await;
        Ok(Value::Null)
    });
    let (tools, ctx) =
        (registry([sleeper]).layer(traced.sink.tool_layer()), ExecutionContext::new());
    let dispatch = |ms: u64| tools.dispatch("", "t", json!({"ms": ms}), &ctx);
    tokio::try_join!(dispatch(30), dispatch(5)).unwrap();

    let trace = traced.ended();
    assert_snapshot!(trace.tree(), @r"
    execute_tool t completed
      t/a completed
    execute_tool t completed
      t/a completed
    ");
    assert_eq!(trace.trace_ids().len(), 2);
    for phase in trace.all("t/a") {
        assert_eq!(phase.metadata()["ms"], phase.metadata()["slept"]);
        assert!(
            phase.duration() >= Duration::from_millis(phase.metadata()["ms"].as_u64().unwrap())
        );
    }
}

/// Fails in phase `a` once, in a way that is worth a retry.
fn flaky() -> FnTool {
    let failed = Arc::new(AtomicBool::new(false));
    let mut tool = starting(move |ctx| {
        let first = !failed.swap(true, Ordering::Relaxed);
        async move {
            tokio::time::sleep(Duration::from_millis(2)).await;
            if first {
                return Err(Error::provider_network("reset"));
            }
            ctx.record_phase("a", Completed).await;
            Ok(Value::Null)
        }
    });
    tool.metadata = tool.metadata.with_retry_hint(RetryHint::new(2, Duration::from_millis(1)));
    tool
}

#[tokio::test]
async fn retries_inside_our_layer_are_attempts() {
    let traced = Traced::new();
    let tools = registry([flaky()]).layer(RetryToolLayer::new()).layer(traced.sink.tool_layer());
    run(&builder(&traced.sink, model(ONE_CALL), tools).build().unwrap()).await.unwrap();
    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent main completed
      execute_tool t [c] completed
        t/a superseded
        t/a #2 completed
    ");
}

#[tokio::test]
async fn retries_outside_our_layer_are_calls() {
    let traced = Traced::new();
    let tools = registry([flaky()]).layer(traced.sink.tool_layer()).layer(RetryToolLayer::new());
    run(&builder(&traced.sink, model(ONE_CALL), tools).build().unwrap()).await.unwrap();
    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent main completed
      execute_tool t [c] failed (transient) by id
        t/a failed (transient)
      execute_tool t [c] completed
        t/a completed
    ");
}

#[tokio::test]
async fn our_retry_layer_shows_each_failed_try_in_either_order() {
    for is_inside in [true, false] {
        let traced = Traced::new();
        let (sink, tools) = (&traced.sink, registry([flaky()]));
        let (retry, ours) = (sink.retry_layer(RetryToolLayer::new()), sink.tool_layer());
        let tools =
            if is_inside { tools.layer(retry).layer(ours) } else { tools.layer(ours).layer(retry) };
        run(&builder(sink, model(ONE_CALL), tools).build().unwrap()).await.unwrap();
        let trace = traced.ended();
        assert_eq!(
            trace.tree(),
            "invoke_agent main completed
  execute_tool t [c] failed (transient) by id
    t/a failed (transient)
  execute_tool t [c] completed
    t/a completed
"
        );
        assert!(trace.all("execute_tool t")[0].error.as_ref().is_some_and(|text| !text.is_empty()));
    }
}

#[tokio::test]
async fn sub_agents_nest_under_their_own_calls_even_when_those_overlap() {
    let traced = Traced::new();
    let sink = &traced.sink;
    let shared = registry([simple_tool()]).layer(sink.tool_layer());
    let sub = Subagent::builder(model(ONE_CALL), &shared, "sub", "helps")
        .add_sink(Arc::new(sink.clone()));
    let with_sub =
        shared.clone().register(Arc::new(sub.build().unwrap().into_tool().unwrap())).unwrap();
    let both = tool("t", move |input, ctx| {
        let tools = with_sub.clone();
        async move {
            let ask = |id| tools.dispatch(id, "sub", input.clone(), &ctx);
            tokio::try_join!(ask("one"), ask("two")).map(|_| Value::Null)
        }
    });
    run(&agent(sink, both)).await.unwrap();

    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent main completed
      execute_tool t [c] completed
      execute_tool sub [one] completed
        invoke_agent react completed
          execute_tool t [c] completed
            t/a completed
      execute_tool sub [two] completed
        invoke_agent react completed
          execute_tool t [c] completed
            t/a completed
    ");
    assert_eq!(sink.stats().anomalies().count(), 0);
}

#[tokio::test]
async fn a_run_id_from_the_caller_becomes_the_parent_id() {
    let traced = Traced::new();
    let ctx = ExecutionContext::new().with_run_id("x");
    let result = agent(&traced.sink, simple_tool()).execute(question(), &ctx).await.unwrap();
    let trace = traced.ended();
    let root = trace.one("invoke_agent main");
    assert_eq!((root.get("phasetrace.run.parent_id"), &root.parent_id), (json!("x"), &None));
    assert_eq!(root.trace_id, phasetrace::trace_id(&result.run_id).to_string());
}

#[tokio::test]
async fn progress_after_the_run_is_late_under_its_own_call() {
    let traced = Traced::new();
    let (leak, mut leaked) = mpsc::unbounded_channel();
    let leaky = tool("t", move |_, ctx| std::future::ready(Ok(json!(leak.send(ctx).is_ok()))));
    let tools = registry([leaky]).layer(traced.sink.tool_layer());
    run(&builder(&traced.sink, model(&[("c", "t"), ("c", "t")]), tools).build().unwrap())
        .await
        .unwrap();
    let first = leaked.recv().await.unwrap();
    tokio::spawn(async move { phase(&first, "cleanup").await }).await.unwrap().unwrap();

    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent main completed
      execute_tool t [c] completed
        t/cleanup completed late
      execute_tool t [c] completed
    ");
}

#[tokio::test]
async fn a_tool_may_use_guards_for_its_phases() {
    let traced = Traced::new();
    let guarded = tool("t", async |_, ctx| {
        phasetrace::entelix::phases(&ctx).unwrap().start("a").scope(|_| Ok(Value::Null))
    });
    run(&agent(&traced.sink, guarded)).await.unwrap();
    assert!(traced.ended().one("t/a").duration() > Duration::ZERO);
    assert!(phasetrace::entelix::phases(&ExecutionContext::new()).is_none());
}
