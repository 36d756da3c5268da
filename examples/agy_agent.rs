//! Traces one turn of an agy-bridge agent, and prints it as a waterfall.
//!
//! The model is a script on loopback, so no key is needed. `scripts/agy-harness test` runs it.

mod common;
#[path = "../tests/agy/model.rs"]
mod model;

use std::error::Error;
use std::time::Duration;

use agy_bridge::prelude::*;
use phasetrace::agy::{AgentTracer, phases};
use serde_json::json;
use tokio::time::sleep;

use self::model::{Model, calls, says};

/// Searches the manuals.
#[llm_tool]
async fn search(
    /// What to look for.
    query: String,
    context: &ToolContext,
) -> Result<String, ToolError> {
    let phases = phases(context);

    let fetch = phases.start("fetch");
    sleep(Duration::from_millis(120)).await;
    fetch.set_metadata(json!({"hits": 3}));
    fetch.complete();

    let rank = phases.start("rank");
    sleep(Duration::from_millis(40)).await;
    rank.complete();

    Ok(format!("3 pages mention {query}"))
}

/// Files a ticket.
#[llm_tool]
async fn file_ticket(context: &ToolContext) -> Result<String, ToolError> {
    let connect = phases(context).start("connect");
    connect
        .scope_async(async |_| {
            sleep(Duration::from_millis(60)).await;
            Err(ToolError::new("the tracker is down").with_meta("error_kind", json!("unavailable")))
        })
        .await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let prompt = "Why does the printer jam?";
    let model = Model::default();
    model.on(
        prompt,
        [
            calls([("search", json!({"query": "paper jam"}))]),
            calls([("file_ticket", json!({}))]),
            says("The rollers are worn. I could not file a ticket."),
        ],
    );
    let config = AgentConfig::builder()
        .gemini(model.serve()?)
        .capabilities(CapabilitiesConfig::custom_tools_only())
        .policies([PolicyRule::AllowAll])
        .build();

    let demo = common::Demo::start("agy-agent")?;
    let tracer = AgentTracer::new(&demo.sink, "support");
    let tools =
        ToolRegistry::new().with_tool(tracer.wrap(Search)).with_tool(tracer.wrap(FileTicket));
    let bridge = AgyBridge::builder().build()?;
    let agent = bridge.agent(config).tools(tools);
    let agent = agent.hooks(tracer.hooks()).await?;

    println!("{}\n", tracer.count_tokens(&agent, agent.chat_text(prompt)).await?);
    agent.shutdown().await?;
    demo.finish()
}
