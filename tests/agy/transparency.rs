//! Tracing changes nothing for the model, or for the agent.

use std::borrow::Cow;

use agy_bridge::prelude::*;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::model::calls;
use crate::rig::{Rig, chat};
use crate::tools::{Orders, work};

/// Differs from the trait's defaults in all that the wrapper has to forward.
struct Peculiar;

impl RustTool for Peculiar {
    type Params = Orders;
    const NAME: &'static str = "peculiar";
    const DESCRIPTION: &'static str = "Static.";

    fn effect(&self) -> ToolEffect {
        ToolEffect::Destructive
    }

    fn output_sanitization(&self) -> OutputSanitization {
        OutputSanitization::Quarantine
    }

    fn description(&self) -> Cow<'static, str> {
        "Dynamic.".into()
    }

    async fn call(&self, _: Orders, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        Ok("untrusted".into())
    }
}

#[tokio::test]
async fn a_wrapped_tool_has_the_same_definition_and_output() {
    let rig = Rig::new();
    let plain = ToolRegistry::new().with_tool(Peculiar);
    let wrapped = ToolRegistry::new().with_tool(rig.tracer.wrap(Peculiar));
    assert_eq!(json!(wrapped.definitions()), json!(plain.definitions()));

    let context = ToolContext::new();
    for arguments in [json!({}), json!({"tag": -1}), json!("text"), Value::Null] {
        let call = async |tools: &ToolRegistry| {
            (tools.dispatch(Peculiar::NAME, arguments.clone(), &context)).await
        };
        assert_eq!(call(&wrapped).await, call(&plain).await);
    }
}

#[tokio::test]
async fn the_model_gets_the_same_tools_and_results() {
    async fn seen_by_model(rig: &Rig, agent: Agent) -> (Value, Vec<String>) {
        let orders = [json!({}), json!({"fail": "no"}), json!({"tag": "one"})];
        rig.model.on("ASK", [calls(orders.map(work))]);
        chat(&agent, "ASK").await.unwrap();
        agent.shutdown().await.unwrap();

        let request = rig.model.requests.lock().unwrap().pop().unwrap();
        let results = (request["contents"].as_array().unwrap().iter())
            .flat_map(|message| message["parts"].as_array().unwrap())
            .filter_map(|part| part["functionResponse"]["response"].as_object())
            .flat_map(|response| response.values().filter_map(Value::as_str))
            .flat_map(str::lines)
            // The harness stamps each result with its times.
            .filter(|line| !line.contains(" At: "));
        (request["tools"].clone(), results.map(str::to_owned).collect())
    }

    let (traced, plain) = (Rig::new(), Rig::new());
    let with = seen_by_model(&traced, traced.start().await).await;
    let agent = plain.start_with(plain.unwrapped(), Hooks::new()).await;
    assert_eq!(with, seen_by_model(&plain, agent).await);
    assert!(with.1.concat().contains("expected u32"), "{:?}", with.1);
}

/// With a `PostToolCall` hook registered, the harness exits here.
#[tokio::test]
async fn the_session_survives_a_tool_that_finishes_the_turn() {
    let mut rig = Rig::new();
    rig.config.finish_on_tools = vec!["work".into()];
    rig.model.on("FIRST", [calls([work(json!({}))])]);
    let agent = rig.start().await;
    chat(&agent, "FIRST").await.unwrap();
    assert_eq!(chat(&agent, "SECOND").await.unwrap(), "done");

    assert_snapshot!(rig.finish(agent).await.tree(), @r"
    invoke_agent a completed
      execute_tool work completed
        work/step completed
    invoke_agent a completed
    ");
}
