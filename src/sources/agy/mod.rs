#![doc = include_str!("../../../docs/agy-bridge.md")]

mod agent;
mod arguments;
mod echoes;
mod handler;
mod hooks;
mod tokens;
mod tool;
mod turn;

use std::fmt;
use std::sync::Arc;

use agy_bridge::{AskUserHandler, Hooks, RustTool};

use self::agent::Agent;
use self::handler::TracedHandler;
use self::tokens::Counting;
use self::tool::TracedTool;
pub use self::tool::phases;
use crate::Sink;

/// Traces one agent: each turn is a run, and each call of a [wrapped](Self::wrap) tool is exact.
///
/// The bridge does not tell a hook which agent it is called for, so every agent needs a tracer of
/// its own. Any number of tracers can share a sink. Clones are the same tracer.
#[derive(Clone)]
pub struct AgentTracer {
    agent: Arc<Agent>,
}

impl AgentTracer {
    /// A tracer whose runs are named `invoke_agent {agent}`.
    pub fn new(sink: &Sink, agent: impl Into<String>) -> Self {
        Self { agent: Arc::new(Agent::new(sink.clone(), agent.into())) }
    }

    /// The agent's hooks. Use it in place of `Hooks::new()`, and add your own to it.
    ///
    /// The tracer's hooks only observe. They come first because a hook that rewrites an error hides
    /// it from all later ones.
    #[must_use = "give the hooks to the agent"]
    pub fn hooks(&self) -> Hooks {
        hooks::observing(&self.agent)
    }

    /// Wraps a tool, so that its calls are spans and it can report [`phases`].
    ///
    /// The model sees the same definition, output and errors as without the wrapper.
    #[must_use = "register the wrapped tool"]
    pub fn wrap<T: RustTool>(&self, tool: T) -> impl RustTool + use<T> {
        TracedTool::new(tool, Arc::clone(&self.agent))
    }

    /// Wraps a handler that asks a person for approval, so that its time is a wait, and not the agent's.
    #[must_use = "give it to the agent as its `policy_handler`"]
    pub fn wrap_handler<H: AskUserHandler>(&self, handler: H) -> impl AskUserHandler + use<H> {
        TracedHandler { handler, agent: Arc::clone(&self.agent) }
    }

    /// Ties the next turn to the span that is current here, and returns the id of its run.
    ///
    /// Call it just before `chat`: hooks run on the bridge's threads, where your span is not
    /// current. It holds for one turn.
    pub fn prepare_turn(&self) -> String {
        self.agent.prepare_turn()
    }

    /// Awaits `turn`, which chats with `agent` once, and gives its run the tokens that it used.
    pub async fn count_tokens<F: Future>(&self, agent: &agy_bridge::Agent, turn: F) -> F::Output {
        let before = agent.total_usage().await;
        let counting = Counting::start(&self.agent);
        let reply = turn.await;
        if let (Ok(before), Ok(after)) = (before, agent.total_usage().await) {
            counting.finish(&before, &after);
        }
        reply
    }
}

impl fmt::Debug for AgentTracer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentTracer").finish_non_exhaustive()
    }
}
