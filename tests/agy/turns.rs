//! Turns, and the many ways in which they end.

use std::time::Duration;

use agy_bridge::hooks::PreTurnContext;
use agy_bridge::prelude::*;
use insta::assert_snapshot;
use phasetrace::agy::AgentTracer;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::model::calls;
use crate::rig::{Rig, chat};
use crate::support::{PATIENCE, Traced};
use crate::tools::{Work, work};

#[tokio::test]
async fn a_model_error_fails_the_run() {
    let rig = Rig::new();
    let refusal = json!({"error": {"code": 400, "message": "too long"}});
    rig.model.on("ASK", [refusal]);
    let agent = rig.start().await;
    chat(&agent, "ASK").await.unwrap_err();
    rig.await_span("invoke_agent a").await;

    let trace = rig.traced.finish();
    assert_snapshot!(trace.tree(), @"invoke_agent a failed (_OTHER)");
    let message = trace.one("invoke_agent a").error.as_ref().unwrap();
    assert!(message.contains("too long"), "{message}");
}

#[tokio::test]
async fn a_denied_turn_is_unfinished_and_takes_no_time() {
    let rig = Rig::new();
    let veto = |turn: &PreTurnContext| match &*turn.prompt {
        "FORBIDDEN" => HookResult::deny("no"),
        _ => HookResult::allow(),
    };
    let hooks = rig.tracer.hooks().with_pre_turn("veto", veto);
    let agent = rig.start_with(rig.wrapped(), hooks).await;
    chat(&agent, "FORBIDDEN").await.unwrap_err();
    chat(&agent, "ASK").await.unwrap();
    chat(&agent, "FORBIDDEN").await.unwrap_err();

    let trace = rig.finish(agent).await;
    assert_snapshot!(trace.tree(), @r"
    invoke_agent a unfinished
    invoke_agent a completed
    invoke_agent a unfinished
    ");
    assert_eq!(trace.trace_ids().len(), 3);
    assert_eq!(trace.spans[0].duration(), Duration::ZERO);
    assert_eq!(trace.spans[2].duration(), Duration::ZERO);
}

#[tokio::test]
async fn a_cancelled_tool_stays_in_its_own_run_while_the_next_goes_on() {
    let rig = Rig::new();
    let straggler = json!({"raise": "running", "wait": "next", "then": "tidy", "fail": "no"});
    rig.model.on("FIRST", [calls([work(straggler)])]);
    let successor = work(json!({"raise": "next", "wait": "failed"}));
    rig.model.on("SECOND", [calls([successor])]);
    let agent = rig.start().await;

    let reply = agent.chat("FIRST").await.unwrap();
    rig.signals.wait("running").await;
    agent.cancel().await.unwrap();
    reply.text().await.unwrap();
    let reply = agent.chat("SECOND").await.unwrap();
    rig.await_span("tool_error work").await;
    rig.signals.raise("failed");
    reply.text().await.unwrap();

    assert_snapshot!(rig.finish(agent).await.tree(), @r"
    invoke_agent a cancelled
      execute_tool work cancelled
        work/step cancelled
        work/tidy completed late
        tool_error work failed (ordered) by id inferred late
    invoke_agent a completed
      execute_tool work completed
        work/step completed
    ");
}

#[tokio::test]
async fn a_cancel_with_no_wrapped_call_open_looks_like_a_normal_end() {
    let rig = Rig::new();
    let endless = work(json!({"raise": "running", "wait": "never"}));
    rig.model.on("ASK", [calls([endless])]);
    let agent = rig.start_with(rig.unwrapped(), rig.tracer.hooks()).await;
    let reply = agent.chat("ASK").await.unwrap();
    rig.signals.wait("running").await;
    agent.cancel().await.unwrap();
    reply.text().await.unwrap();

    assert_snapshot!(rig.finish(agent).await.tree(), @"invoke_agent a completed");
}

#[tokio::test]
async fn a_cancel_during_a_model_call_is_no_failure() {
    let mut rig = Rig::new();
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base_url = format!("http://{}", silent.local_addr().unwrap());
    rig.config.gemini.as_mut().unwrap().base_url = Some(base_url);
    let agent = rig.start().await;
    let _reply = agent.chat("ASK").await.unwrap();
    let _request = timeout(PATIENCE, silent.accept()).await.unwrap().unwrap();
    agent.cancel().await.unwrap();
    rig.await_span("invoke_agent a").await;

    assert_snapshot!(rig.finish(agent).await.tree(), @"invoke_agent a completed");
}

#[tokio::test]
async fn a_turn_that_a_stop_hook_continues_is_one_run() {
    let rig = Rig::new();
    let again = |stop: &StopArgs| match stop.continuation_count {
        0 => StopHookResult::continue_with("AGAIN"),
        _ => StopHookResult::allow(),
    };
    rig.model.on("AGAIN", [calls([work(json!({}))])]);
    let hooks = rig.tracer.hooks().with_stop("again", again);

    let agent = rig.start_with(rig.wrapped(), hooks).await;
    assert_snapshot!(rig.only_turn(agent, "ASK").await.tree(), @r"
    invoke_agent a completed
      execute_tool work completed
        work/step completed
    ");
}

#[tokio::test]
async fn agents_on_one_sink_keep_their_calls_apart() {
    let rig = Rig::new();
    let other = AgentTracer::new(&rig.traced.sink, "b");
    let waiting = work(json!({"raise": "open", "wait": "over"}));
    rig.model.on("ONE", [calls([waiting])]);
    let failing = [work(json!({"fail": "no"})), work(json!({"tag": "one"}))];
    rig.model.on("TWO", [calls(failing)]);
    let tools = ToolRegistry::new().with_tool(other.wrap(Work(rig.signals.clone())));
    let (a, b) = (rig.start().await, rig.start_with(tools, other.hooks()).await);

    let reply = a.chat("ONE").await.unwrap();
    rig.signals.wait("open").await;
    chat(&b, "TWO").await.unwrap();
    rig.signals.raise("over");
    reply.text().await.unwrap();
    b.shutdown().await.unwrap();

    assert_snapshot!(rig.finish(a).await.tree(), @r"
    invoke_agent a completed
      execute_tool work completed
        work/step completed
    invoke_agent b completed
      execute_tool work failed (ordered) by id
        work/step completed
      execute_tool work failed (_OTHER) by unmatched inferred
    ");
}

/// Through `Hooks::run_*`, because the bridge ends the session before it drops an agent's hooks.
#[test]
fn dropping_the_hooks_ends_an_open_turn() {
    let traced = Traced::new();
    let hooks = AgentTracer::new(&traced.sink, "a").hooks();
    assert!(hooks.run_pre_turn(&PreTurnContext::new("ASK", 0)).allow);
    drop(hooks);

    assert_snapshot!(traced.ended().tree(), @"invoke_agent a unfinished");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_counted_turn_has_its_own_tokens() {
    let rig = Rig::new();
    rig.model.on("twice", [calls([("no_such_tool", json!({}))])]);
    let agent = rig.start().await;
    rig.tracer.count_tokens(&agent, chat(&agent, "twice")).await.unwrap();
    chat(&agent, "uncounted").await.unwrap();
    rig.tracer.count_tokens(&agent, chat(&agent, "once")).await.unwrap();

    let trace = rig.finish(agent).await;
    let keys = ["input", "output", "cache_read.input", "reasoning.output"];
    let runs = trace.all("invoke_agent a").into_iter();
    let counts: Vec<_> =
        runs.map(|run| keys.map(|key| run.get(&format!("gen_ai.usage.{key}_tokens")))).collect();
    assert_eq!(
        json!(counts),
        json!([[200, 20, 80, 6], [null, null, null, null], [100, 10, 40, 3]])
    );
    assert!(trace.spans.iter().all(|span| span.metadata()["usage_is_partial"].is_null()));
}
