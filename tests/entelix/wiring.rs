//! Too little wiring, too much, and entelix's own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use entelix_agents::{ReActAgentBuilder, ReActState, Subagent, ToolEventLayer};
use entelix_core::ToolProgressStatus::Running;
use entelix_core::{
    Error, ExecutionContext, ToolProgress, ToolProgressSink, ToolProgressSinkHandle,
};
use insta::assert_snapshot;
use phasetrace::Sink;
use phasetrace::event::{Event, Progress};

use crate::agent::*;
use crate::support::{Logs, Traced};

#[derive(Clone, Default)]
struct HostSink(Arc<Mutex<Vec<ToolProgress>>>);

#[async_trait]
impl ToolProgressSink for HostSink {
    async fn record_progress(&self, progress: ToolProgress) {
        self.0.lock().unwrap().push(progress);
    }
}

fn reporting_to(sink: impl ToolProgressSink) -> ExecutionContext {
    ExecutionContext::new().with_tool_progress_sink(ToolProgressSinkHandle::new(sink))
}

fn event_layer(sink: &Sink) -> ToolEventLayer<ReActState> {
    ToolEventLayer::new(Arc::new(sink.clone()))
}

#[tokio::test]
async fn the_host_s_own_progress_sink_gets_each_transition_once_even_from_a_sub_agent() {
    let (traced, host) = (Traced::new(), HostSink::default());
    let sink = &traced.sink;
    let shared = registry([simple_tool()]).layer(sink.tool_layer());
    let sub = Subagent::builder(model(ONE_CALL), &shared, "sub", "helps")
        .add_sink(Arc::new(sink.clone()));
    let tools =
        shared.clone().register(Arc::new(sub.build().unwrap().into_tool().unwrap())).unwrap();
    let agent = builder(sink, model(&[("s", "sub")]), tools).build().unwrap();
    agent.execute(question(), &reporting_to(host.clone())).await.unwrap();

    let [started, completed] = &host.0.lock().unwrap().clone()[..] else {
        panic!("not two transitions")
    };
    let by_markers =
        Duration::from_millis(completed.dispatch_elapsed_ms - started.dispatch_elapsed_ms);
    assert_eq!(traced.ended().one("t/a").duration(), by_markers);
    // What entelix serializes is an event as it stands.
    let line = serde_json::to_string(started).unwrap();
    assert_eq!(line.parse::<Event>().unwrap(), Progress::from(started.clone()).into());
}

#[tokio::test]
async fn any_mix_of_our_wiring_and_entelix_s_gives_one_trace() {
    let failing = || {
        starting(async |ctx| {
            ctx.record_phase("a", Running).await;
            Err(Error::provider_http(503, "down"))
        })
    };
    for layers in ["E", "EE", "P", "PP", "EP", "PE"] {
        let traced = Traced::new();
        let sink = &traced.sink;
        let tools = layers.chars().fold(registry([failing()]), |tools, layer| match layer {
            'E' => tools.layer(event_layer(sink)),
            _ => tools.layer(sink.tool_layer()),
        });
        let agent = builder(sink, model(ONE_CALL), tools).build().unwrap();
        agent.execute(question(), &reporting_to(sink.clone())).await.unwrap();

        let trace = traced.ended();
        let tree = "invoke_agent main completed\n  execute_tool t [c] failed (transient) by id\n    t/a failed (transient)\n";
        assert_eq!(trace.tree(), tree, "{layers}");
        assert_eq!(trace.one("t/a").events.len(), 1, "{layers}");
        assert_eq!(
            trace.one("execute_tool t").event_metadata("exception")[0]["provider_status"],
            503
        );
    }
}

#[tokio::test]
async fn a_missing_layer_is_named_once() {
    let (traced, logs) = (Traced::new(), Logs::capture());
    let agent = builder(&traced.sink, model(ONE_CALL), registry([simple_tool()])).build().unwrap();
    tokio::try_join!(run(&agent), run(&agent)).unwrap();
    assert_snapshot!(logs.warnings().join("\n"), @"an agent used tools, but no call reached phasetrace: add `.layer(sink.tool_layer())` to its ToolRegistry");
}

#[tokio::test]
async fn a_missing_event_sink_is_named_once_and_phases_are_still_exact() {
    let (traced, logs) = (Traced::new(), Logs::capture());
    let tools = registry([simple_tool()]).layer(traced.sink.tool_layer());
    run(&ReActAgentBuilder::new(model(&[("c", "t"), ("d", "t")]), tools).build().unwrap())
        .await
        .unwrap();
    assert_snapshot!(logs.warnings().join("\n"), @"a tool ran in a run whose start never reached phasetrace: add `.add_sink(Arc::new(sink.clone()))` to the builder of each agent and sub-agent");
    assert_snapshot!(traced.finish().tree(), @r"
    invoke_agent completed inferred
      execute_tool t [c] completed
        t/a completed
      execute_tool t [d] completed
        t/a completed
    ");
}

#[tokio::test]
async fn whole_wiring_is_never_warned_of() {
    let (traced, logs) = (Traced::new(), Logs::capture());
    for calls in [ONE_CALL, &[("x", "unknown")]] {
        let tools = registry([simple_tool()]).layer(traced.sink.tool_layer());
        run(&builder(&traced.sink, model(calls), tools).build().unwrap()).await.unwrap();
    }
    assert_eq!(logs.warnings(), [""; 0]);
}

#[tokio::test]
async fn a_sink_that_is_shut_down_does_not_stop_the_agent() {
    let traced = Traced::new();
    traced.finish();
    let result = run(&agent(&traced.sink, simple_tool())).await.unwrap();
    assert_eq!(result.state.last_assistant_text().as_deref(), Some("done"));
}
