//! A traced agent on the real harness, with a scripted model.

use std::time::Duration;

use agy_bridge::prelude::*;
use phasetrace::agy::AgentTracer;

use crate::model::Model;
use crate::support::{PATIENCE, Trace, Traced};
use crate::tools::{Signals, Work};

/// Everything but the agent, so that a test can change its parts before it starts.
pub(crate) struct Rig {
    pub(crate) traced: Traced,
    pub(crate) tracer: AgentTracer,
    pub(crate) model: Model,
    pub(crate) signals: Signals,
    pub(crate) config: AgentConfig,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::on(Traced::new())
    }

    pub(crate) fn on(traced: Traced) -> Self {
        assert_isolated();
        let model = Model::default();
        let config = AgentConfig::builder()
            .gemini(model.serve().unwrap())
            .capabilities(CapabilitiesConfig::full())
            .policies([PolicyRule::AllowAll])
            .build();
        Self {
            tracer: AgentTracer::new(&traced.sink, "a"),
            traced,
            model,
            signals: Signals::default(),
            config,
        }
    }

    pub(crate) fn wrapped(&self) -> ToolRegistry {
        ToolRegistry::new().with_tool(self.tracer.wrap(Work(self.signals.clone())))
    }

    pub(crate) fn unwrapped(&self) -> ToolRegistry {
        ToolRegistry::new().with_tool(Work(self.signals.clone()))
    }

    pub(crate) async fn start(&self) -> Agent {
        self.start_with(self.wrapped(), self.tracer.hooks()).await
    }

    pub(crate) async fn start_with(&self, tools: ToolRegistry, hooks: Hooks) -> Agent {
        let bridge = AgyBridge::builder().build().unwrap();
        let agent = bridge.agent(self.config.clone());
        agent.tools(tools).hooks(hooks).await.unwrap()
    }

    /// Waits until a span with this name has ended.
    pub(crate) async fn await_span(&self, name: &str) {
        until(name, || !self.traced.ended().all(name).is_empty()).await;
    }

    /// The trace of an agent's only turn.
    pub(crate) async fn only_turn(&self, agent: Agent, prompt: &str) -> Trace {
        chat(&agent, prompt).await.unwrap();
        // With sub-agents, `chat` returns before the turn is over.
        self.await_span("invoke_agent a").await;
        self.finish(agent).await
    }

    /// What has ended once the agent has, without any help from the sink's shutdown.
    pub(crate) async fn finish(&self, agent: Agent) -> Trace {
        agent.shutdown().await.unwrap();
        let trace = self.traced.ended();
        assert_eq!(self.traced.finish(), trace, "a span was left open");
        trace
    }
}

pub(crate) async fn chat(agent: &Agent, prompt: &str) -> Result<String, Error> {
    let reply = tokio::time::timeout(PATIENCE, agent.chat_text(prompt));
    reply.await.expect("the turn hangs")
}

/// The harness is a closed program with tools of its own, so it gets no network here.
fn assert_isolated() {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "run these tests with `scripts/agy-harness test`");
}

/// Polls without blocking: the bridge stalls while its caller's runtime is blocked.
pub(crate) async fn until(what: &str, has_happened: impl Fn() -> bool) {
    let poll = async {
        while !has_happened() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.expect(what);
}
