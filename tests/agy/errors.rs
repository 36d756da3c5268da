//! Errors from the wrapper, from the hook, and from both.

use agy_bridge::prelude::*;
use insta::assert_snapshot;
use serde_json::json;

use crate::model::calls;
use crate::rig::Rig;
use crate::tools::{sub_agents, view_file, work};

#[tokio::test]
async fn what_both_wrapper_and_hook_see_is_recorded_once() {
    let rig = Rig::new();
    let failing = |tag| work(json!({"fail": " no\n", "tag": tag}));
    rig.model.on("ASK", [calls([failing(1), failing(2)])]);

    let trace = rig.only_turn(rig.start().await, "ASK").await;
    assert_snapshot!(trace.tree(), @r"
    invoke_agent a completed
      execute_tool work failed (ordered) by id
        work/step completed
      execute_tool work failed (ordered) by id
        work/step completed
    ");
    for (call, tag) in trace.all("execute_tool work").iter().zip(1..) {
        let metadata = json!({"error_kind": "ordered", "tag": tag});
        assert_eq!(call.event_metadata("exception"), [metadata]);
    }
    assert_eq!(rig.traced.sink.stats().anomalies().count(), 0);
}

#[tokio::test]
async fn an_empty_error_fails_its_call_and_is_not_trusted_on_the_next() {
    let rig = Rig::new();
    let reply = calls([work(json!({"fail": ""})), view_file("/missing")]);
    rig.model.on("ASK", [reply]);

    // The bridge gives the built-in tool's error the metadata that the empty one left behind.
    assert_snapshot!(rig.only_turn(rig.start().await, "ASK").await.tree(), @r"
    invoke_agent a completed
      execute_tool work failed (ordered) by id
        work/step completed
      execute_tool view_file failed (ordered) by unmatched inferred unverified
    ");
}

#[tokio::test]
async fn the_hook_covers_bad_arguments_and_built_in_tools() {
    let rig = Rig::new();
    let reply = calls([work(json!({"tag": "one"})), view_file("/missing")]);
    rig.model.on("ASK", [reply]);

    let trace = rig.only_turn(rig.start().await, "ASK").await;
    assert_snapshot!(trace.tree(), @r"
    invoke_agent a completed
      execute_tool work failed (_OTHER) by unmatched inferred
      execute_tool view_file failed (_OTHER) by unmatched inferred
    ");
    let message = trace.one("execute_tool work").error.as_ref().unwrap();
    assert!(message.ends_with("invalid type: string, expected u32"), "{message}");
}

#[tokio::test]
async fn an_unwrapped_tool_shows_only_its_errors_even_if_a_hook_rewrites_them() {
    let rig = Rig::new();
    let reply = calls([work(json!({})), work(json!({"fail": "no", "tag": 7}))]);
    rig.model.on("ASK", [reply]);
    let hooks = (rig.tracer.hooks()).with_tool_error("soften", |_| Some("try later".into()));

    let agent = rig.start_with(rig.unwrapped(), hooks).await;
    let trace = rig.only_turn(agent, "ASK").await;
    assert_snapshot!(trace.tree(), @r"
    invoke_agent a completed
      execute_tool work failed (ordered) by unmatched inferred unverified
    ");
    let call = trace.one("execute_tool work");
    assert_eq!(call.error.as_deref(), Some("no"));
    assert_eq!(call.event_metadata("exception")[0]["tag"], 7);
    let requests = rig.model.requests.lock().unwrap();
    assert!(requests[1].to_string().contains("try later"));
}

#[tokio::test]
async fn a_tool_that_is_declared_but_not_registered() {
    let mut rig = Rig::new();
    rig.config.tools = rig.unwrapped().definitions();
    rig.model.on("ASK", [calls([work(json!({}))])]);
    let bridge = AgyBridge::builder().build().unwrap();
    let agent = bridge.agent(rig.config.clone()).hooks(rig.tracer.hooks());

    assert_snapshot!(rig.only_turn(agent.await.unwrap(), "ASK").await.tree(), @r"
    invoke_agent a completed
      execute_tool work failed (_OTHER) by unmatched inferred
    ");
}

#[tokio::test]
async fn a_hook_error_does_not_fail_an_open_call_of_the_same_tool() {
    let rig = Rig::new();
    let waiting = work(json!({"raise": "open", "wait": "reported"}));
    let (delay, bad) = (work(json!({"wait": "open"})), work(json!({"tag": "one"})));
    rig.model.on("ASK", [calls([sub_agents(&["ONE", "TWO"])])]);
    rig.model.on("ONE", [calls([waiting])]);
    rig.model.on("TWO", [calls([delay]), calls([bad])]);
    let signals = rig.signals.clone();
    let hooks = rig.tracer.hooks().with_tool_error("signal", move |_| {
        signals.raise("reported");
        None
    });

    let agent = rig.start_with(rig.wrapped(), hooks).await;
    assert_snapshot!(rig.only_turn(agent, "ASK").await.tree(), @r"
    invoke_agent a completed
      execute_tool work completed
        work/step completed
      execute_tool work completed
        work/step completed
      execute_tool work failed (_OTHER) by unmatched inferred
    ");
}

#[tokio::test]
async fn unwrapped_calls_that_fail_together_never_show_metadata_unflagged() {
    let rig = Rig::new();
    let first = json!({"raise": "1", "wait": "2", "fail": "no", "tag": 1});
    let second = json!({"raise": "2", "wait": "1", "fail": "no", "tag": 2});
    rig.model.on("ASK", [calls([sub_agents(&["ONE", "TWO"])])]);
    rig.model.on("ONE", [calls([work(first)])]);
    rig.model.on("TWO", [calls([work(second)])]);

    let agent = rig.start_with(rig.unwrapped(), rig.tracer.hooks()).await;
    let trace = rig.only_turn(agent, "ASK").await;
    // Which of the two gets whose metadata is a race in the bridge, so there is no one tree.
    let calls = trace.all("execute_tool work");
    assert_eq!((trace.spans.len(), calls.len()), (3, 2));
    for call in calls {
        let has_metadata = call.event_metadata("exception") != [json!({})];
        assert_eq!(call.get("phasetrace.unverified") == true, has_metadata);
    }
}
