//! The host's own `tracing` spans, around a turn and inside a tool.

use agy_bridge::prelude::*;
use insta::assert_snapshot;
use phasetrace::Sink;
use phasetrace::agy::phases;
use serde_json::json;
use tracing::{Level, Subscriber, info_span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::model::calls;
use crate::rig::{Rig, chat};
use crate::support::Traced;

fn subscriber(sink: &Sink) -> impl Subscriber + Send + Sync + use<> {
    let layer = tracing_opentelemetry::layer().with_tracer(sink.tracer());
    let only_these = Targets::new().with_target(module_path!(), Level::INFO);
    tracing_subscriber::registry().with(layer).with(only_these)
}

/// Two turns, of which the first is prepared inside the span `request`.
async fn turns_after_a_request(rig: &Rig) -> Agent {
    let agent = rig.start().await;
    tracing::subscriber::with_default(subscriber(&rig.traced.sink), || {
        info_span!("request").in_scope(|| rig.tracer.prepare_turn())
    });
    chat(&agent, "FIRST").await.unwrap();
    chat(&agent, "SECOND").await.unwrap();
    agent
}

#[tokio::test]
async fn a_prepared_turn_links_to_the_current_span() {
    let rig = Rig::new();
    let trace = rig.finish(turns_after_a_request(&rig).await).await;
    assert_snapshot!(trace.tree(), @r"
    request
    invoke_agent a completed
    invoke_agent a completed
    ");
    let runs = trace.all("invoke_agent a");
    assert_eq!(runs[0].links, [&*trace.one("request").id]);
    assert!(runs[1].links.is_empty());
}

#[tokio::test]
async fn a_prepared_turn_joins_its_trace_by_option() {
    let rig = Rig::on(Traced::with(Sink::builder().join_host_trace(true)));
    let trace = rig.finish(turns_after_a_request(&rig).await).await;
    assert_snapshot!(trace.tree(), @r"
    request
      invoke_agent a completed
    invoke_agent a completed
    ");
}

/// Works across an await.
#[llm_tool]
async fn fetch(context: &ToolContext) -> Result<String, ToolError> {
    tokio::task::yield_now().await;
    info_span!("lookup").in_scope(|| {});
    let download = phases(context).start("download");
    let request = async |_: &_| {
        tokio::task::yield_now().await;
        info_span!("http").in_scope(|| Ok(String::new()))
    };
    download.scope_async(request).await
}

/// Works before it returns its future.
#[llm_tool]
fn count() -> Result<String, ToolError> {
    info_span!("query").in_scope(|| Ok(String::new()))
}

#[tokio::test]
async fn spans_in_a_tool_nest_under_its_call_or_its_phase() {
    let rig = Rig::new();
    // Tools run on the bridge's threads, which see only the global subscriber.
    tracing::subscriber::set_global_default(subscriber(&rig.traced.sink)).unwrap();
    let reply = calls([("fetch", json!({})), ("count", json!({}))]);
    rig.model.on("ASK", [reply]);
    let tools =
        ToolRegistry::new().with_tool(rig.tracer.wrap(Fetch)).with_tool(rig.tracer.wrap(Count));

    let agent = rig.start_with(tools, rig.tracer.hooks()).await;
    assert_snapshot!(rig.only_turn(agent, "ASK").await.tree(), @r"
    invoke_agent a completed
      execute_tool fetch completed
        lookup
        fetch/download completed
          http
      execute_tool count completed
        query
    ");
}
