//! The wrapper that makes a tool's calls spans, and hands the tool its phases.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use llm_tool::{OutputSanitization, RustTool, ToolContext, ToolEffect, ToolError, ToolOutput};
use opentelemetry::context::FutureExt;
use serde_json::Value;

use super::agent::Agent;
use super::arguments::Arguments;
use super::turn::Turn;
use crate::model::event::ToolStart;
use crate::record::sink::adapter::Adapter;
use crate::sources::serde_error;
use crate::{Failure, Phases};

tokio::task_local! {
    /// The innermost call that is being polled. A tool that calls others passes its own context
    /// on, so the context cannot tell them apart. It is only for the tasks that a tool spawns.
    static CALL: Phases;
}

/// The phases of the call that `context` was given to.
///
/// In a tool that is not [wrapped](super::AgentTracer::wrap), as in its unit tests, they record
/// nothing.
pub fn phases(context: &ToolContext) -> Phases {
    static UNTRACED: LazyLock<Phases> =
        LazyLock::new(|| Adapter::off().call(ToolStart::new("", "", "")).phases());
    current(context).unwrap_or_else(|| UNTRACED.clone())
}

fn current(context: &ToolContext) -> Option<Phases> {
    CALL.try_with(Phases::clone).ok().or_else(|| context.get_ext())
}

/// Gives the context back to the calling tool, if any, however the call ends.
struct Caller<'a> {
    context: &'a ToolContext,
    phases: Option<Phases>,
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        if let Some(phases) = self.phases.take() {
            let _ = self.context.set_ext(phases);
        }
    }
}

pub(super) struct TracedTool<T> {
    tool: T,
    agent: Arc<Agent>,
}

impl<T: RustTool> TracedTool<T> {
    pub(super) fn new(tool: T, agent: Arc<Agent>) -> Self {
        Self { tool, agent }
    }

    async fn call_with(
        &self,
        phases: Phases,
        params: T::Params,
        context: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        let span = phases.context();
        let _caller = Caller { context, phases: current(context) };
        // Setting fails only on a poisoned lock.
        let _ = context.set_ext(phases.clone());
        // In a block, because a synchronous tool does its work before it returns its future.
        let work = async { self.tool.call(params, context).await };
        CALL.scope(phases, work).with_context(span).await
    }
}

impl<T: RustTool> RustTool for TracedTool<T> {
    type Params = Arguments<T::Params>;

    const NAME: &'static str = T::NAME;
    const DESCRIPTION: &'static str = T::DESCRIPTION;
    const EFFECT: ToolEffect = T::EFFECT;
    const IDEMPOTENT: bool = T::IDEMPOTENT;
    const SANITIZE_OUTPUT: bool = T::SANITIZE_OUTPUT;
    const QUARANTINE_OUTPUT: bool = T::QUARANTINE_OUTPUT;
    const OUTPUT_SANITIZATION: OutputSanitization = T::OUTPUT_SANITIZATION;

    fn effect(&self) -> ToolEffect {
        self.tool.effect()
    }

    fn is_idempotent(&self) -> bool {
        self.tool.is_idempotent()
    }

    fn output_sanitization(&self) -> OutputSanitization {
        self.tool.output_sanitization()
    }

    fn description(&self) -> Cow<'static, str> {
        self.tool.description()
    }

    async fn call(
        &self,
        Arguments { json, typed }: Self::Params,
        context: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        let turn = self.agent.turn();
        let turn = turn.as_deref();
        let start = ToolStart::new(turn.map_or("", Turn::run_id), "", T::NAME);
        let call = self.agent.sink.call(start.with_tool_args(json));

        // The turn does not wait for a call that a tool makes, and that the tool may drop.
        let waiting = turn.filter(|_| current(context).is_none());
        waiting.inspect(|turn| turn.call_started());
        let result = self.call_with(call.phases(), typed, context).await;
        waiting.inspect(|turn| turn.call_returned());

        match &result {
            Ok(_) => call.complete(),
            Err(error) => {
                self.agent.echoes.expect(T::NAME, &error.message);
                call.fail(failure(error));
            }
        }
        result
    }
}

fn failure(error: &ToolError) -> Failure {
    let metadata = error.metadata().clone().into_iter().collect();
    Failure::new(serde_error::without_value(error.message.clone()))
        .with_metadata(Value::Object(metadata))
}
