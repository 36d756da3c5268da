//! Wrapped tools: their calls and phases.

use agy_bridge::prelude::*;
use agy_bridge::tools::EmptyParams;
use futures::FutureExt;
use insta::assert_snapshot;
use phasetrace::Sink;
use phasetrace::agy::phases;
use serde_json::json;

use crate::model::calls;
use crate::rig::{Rig, chat};
use crate::support::Traced;
use crate::tools::{Signals, Work, sub_agents, work};

#[tokio::test]
async fn parallel_calls_are_one_span_each_in_the_prepared_run() {
    let rig = Rig::new();
    let reply = calls([work(json!({})), work(json!({}))]);
    rig.model.on("ASK", [reply]);
    let run_id = rig.tracer.prepare_turn();

    let trace = rig.only_turn(rig.start().await, "ASK").await;
    assert_snapshot!(trace.tree(), @r"
    invoke_agent a completed
      execute_tool work completed
        work/step completed
      execute_tool work completed
        work/step completed
    ");
    let trace_id = phasetrace::trace_id(&run_id).to_string();
    assert_eq!(trace.trace_ids(), [&*trace_id].into());
    assert_eq!(rig.traced.sink.stats().anomalies().count(), 0);
}

#[tokio::test]
async fn arguments_are_captured_on_request_and_their_secrets_scrubbed() {
    let rig = Rig::on(Traced::with(Sink::builder().capture_arguments(true)));
    let orders = json!({"fail": "hunter2-sesame is wrong", "password": "hunter2-sesame"});
    rig.model.on("ASK", [calls([work(orders)])]);

    let trace = rig.only_turn(rig.start().await, "ASK").await;
    let call = trace.one("execute_tool work");
    assert_eq!(call.error.as_deref(), Some("[redacted] is wrong"));
    let arguments = call.get("gen_ai.tool.call.arguments");
    assert!(arguments.as_str().unwrap().contains(r#""password":"[redacted]""#));
}

#[tokio::test]
async fn a_panic_fails_the_call_at_once_and_the_turn_hangs() {
    let rig = Rig::new();
    rig.model.on("ASK", [calls([work(json!({"panic": true}))])]);
    let agent = rig.start().await;
    let _reply = agent.chat("ASK").await.unwrap();
    rig.await_span("execute_tool work").await;
    agent.cancel().await.unwrap();
    rig.await_span("invoke_agent a").await;

    assert_snapshot!(rig.finish(agent).await.tree(), @r"
    invoke_agent a cancelled
      execute_tool work failed (panic) by id
        work/step failed (panic)
    ");
}

#[tokio::test]
async fn overlapping_calls_of_sub_agents_keep_their_own_errors() {
    let rig = Rig::new();
    let first = json!({"raise": "1", "wait": "2", "fail": "no", "tag": 1});
    let second = json!({"raise": "2", "wait": "1", "fail": "no", "tag": 2});
    rig.model.on("ASK", [calls([sub_agents(&["ONE", "TWO"])])]);
    rig.model.on("ONE", [calls([work(first)])]);
    rig.model.on("TWO", [calls([work(second)])]);

    let trace = rig.only_turn(rig.start().await, "ASK").await;
    assert_snapshot!(trace.tree(), @r"
    invoke_agent a completed
      execute_tool work failed (ordered) by id
        work/step completed
      execute_tool work failed (ordered) by id
        work/step completed
    ");
    let mut tags: Vec<_> = (trace.all("execute_tool work").iter())
        .flat_map(|call| call.event_metadata("exception"))
        .map(|metadata| metadata["tag"].as_u64())
        .collect();
    tags.sort();
    assert_eq!(tags, [Some(1), Some(2)]);
}

#[tokio::test]
async fn denied_and_unknown_tools_leave_no_span() {
    let rig = Rig::new();
    let replies = [calls([work(json!({}))]), calls([("unknown", json!({}))])];
    rig.model.on("ASK", replies);
    let hooks = (rig.tracer.hooks()).with_pre_tool_call_decide("veto", |_| HookResult::deny("no"));

    let agent = rig.start_with(rig.wrapped(), hooks).await;
    let trace = rig.only_turn(agent, "ASK").await;
    assert_snapshot!(trace.tree(), @"invoke_agent a completed");
    assert_eq!(rig.model.requests.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn without_hooks_each_call_is_a_trace() {
    let rig = Rig::new();
    let reply = calls([work(json!({})), work(json!({"fail": "no"}))]);
    rig.model.on("ASK", [reply]);
    let agent = rig.start_with(rig.wrapped(), Hooks::new()).await;
    chat(&agent, "ASK").await.unwrap();

    let trace = rig.finish(agent).await;
    assert_snapshot!(trace.tree(), @r"
    execute_tool work completed
      work/step completed
    execute_tool work failed (ordered) by id
      work/step completed
    ");
    assert_eq!(trace.trace_ids().len(), 2);
}

/// Calls `work` twice at once, and then drops a call that never ends.
struct Outer(ToolRegistry, Signals);

impl RustTool for Outer {
    type Params = EmptyParams;
    const NAME: &'static str = "outer";
    const DESCRIPTION: &'static str = "Delegates.";

    async fn call(&self, _: EmptyParams, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let work = |orders| self.0.dispatch(Work::NAME, orders, cx);
        let (output, ..) = tokio::join!(
            work(json!({"wait": "both", "then": "one"})),
            work(json!({"wait": "both", "then": "two", "fail": "no"})),
            async { self.1.raise("both") },
        );
        assert!(work(json!({"wait": "never"})).now_or_never().is_none());
        phases(cx).start("after").complete();
        let cx = cx.clone();
        tokio::spawn(async move { phases(&cx).start("spawned").complete() }).await.unwrap();
        output
    }
}

#[tokio::test]
async fn tools_that_a_tool_calls_keep_their_phases_when_they_overlap_or_are_dropped() {
    let rig = Rig::new();
    rig.model.on("ASK", [calls([("outer", json!({}))])]);
    let outer = Outer(rig.wrapped(), rig.signals.clone());
    let tools = ToolRegistry::new().with_tool(rig.tracer.wrap(outer));

    let agent = rig.start_with(tools, rig.tracer.hooks()).await;
    assert_snapshot!(rig.only_turn(agent, "ASK").await.tree(), @r"
    invoke_agent a completed
      execute_tool outer completed
        outer/after completed
        outer/spawned completed
      execute_tool work completed
        work/step completed
        work/one completed
      execute_tool work failed (ordered) by id
        work/step completed
        work/two completed
      execute_tool work cancelled
        work/step cancelled
    ");
}

#[tokio::test]
async fn asking_a_person_is_a_wait() {
    struct Yes;
    impl agy_bridge::AskUserHandler for Yes {
        fn confirm(&self, _: &str, _: &serde_json::Value) -> bool {
            true
        }
    }
    let mut rig = Rig::new();
    rig.config.policies = vec![
        PolicyRule::AskUser { tool: "work".into(), handler_id: "person".into() },
        PolicyRule::AllowAll,
    ];
    rig.model.on("ASK", [calls([work(json!({}))])]);
    let agent = AgyBridge::builder().build().unwrap();
    let agent = agent.agent(rig.config.clone()).tools(rig.wrapped()).hooks(rig.tracer.hooks());
    let agent = agent.policy_handler(rig.tracer.wrap_handler(Yes)).await.unwrap();
    let trace = rig.only_turn(agent, "ASK").await;
    // The bridge asks twice: for its harness, and again before it runs the tool.
    let waits =
        trace.all("approval/work").into_iter().map(|it| it.get("phasetrace.waiting_for_user"));
    assert_eq!(waits.collect::<Vec<_>>(), [true; 2]);
    assert_eq!(trace.all("execute_tool work").len(), 1);
}
