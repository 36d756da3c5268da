//! The sink as entelix's `ToolProgressSink` and `AgentEventSink`.

use std::any::Any;
use std::time::Duration;

use async_trait::async_trait;
use entelix_agents::{AgentEvent, AgentEventSink, ReActState};
use entelix_core::ir::{ContentPart, Role};
use entelix_core::{
    DEFAULT_TENANT_ID, InterruptionKind, ToolProgress, ToolProgressSink, ToolProgressStatus,
};
use serde_json::{Value, json};

use super::ending::{CallEnding, pause_metadata, stopped, without_quoted_argument};
use super::{dispatch, watch};
use crate::Sink;
use crate::model::event::{
    Event, Outcome, Progress, RunEnd, RunStart, Status, ToolEnd, ToolError, ToolStart,
};
use crate::pairing::timeline::CallName;
use crate::record::sink::adapter::{Adapter, Miswiring};

const MISSING_LAYER: &str = "an agent used tools, but no call reached phasetrace: \
    add `.layer(sink.tool_layer())` to its ToolRegistry";

impl From<ToolProgress> for Progress {
    fn from(progress: ToolProgress) -> Self {
        let status = match progress.status {
            ToolProgressStatus::Started => Status::Started,
            ToolProgressStatus::Running => Status::Running,
            ToolProgressStatus::Completed => Status::Completed,
            ToolProgressStatus::Failed => Status::Failed,
            _ => Status::Unknown,
        };
        let marker = Duration::from_millis(progress.dispatch_elapsed_ms);
        let ToolProgress { run_id, tool_use_id, tool_name, phase, metadata, .. } = progress;
        Self::new(run_id, tool_use_id, tool_name, phase, status, marker).with_metadata(metadata)
    }
}

#[async_trait]
impl ToolProgressSink for Sink {
    async fn record_progress(&self, progress: ToolProgress) {
        if !dispatch::is_forwarding(self) {
            self.record(Progress::from(progress));
        }
    }
}

#[async_trait]
impl<S: Clone + Send + Sync + 'static> AgentEventSink<S> for Sink {
    /// Never fails: an error here would abort the host's run.
    async fn send(&self, event: AgentEvent<S>) -> entelix_core::Result<()> {
        Adapter(self).catch_panics(|| record(self, event));
        Ok(())
    }
}

fn record<S: 'static>(sink: &Sink, event: AgentEvent<S>) {
    let adapter = Adapter(sink);
    match event {
        AgentEvent::Started { run_id, parent_run_id, agent, tenant_id, .. } => {
            watch::run_started(sink, &run_id);
            let mut start = RunStart { parent_run_id, ..RunStart::new(run_id).with_agent(agent) };
            if tenant_id.as_str() != DEFAULT_TENANT_ID {
                start.metadata = json!({"tenant_id": tenant_id.as_str()});
            }
            adapter.start_run(start, dispatch::current_call().as_ref(), adapter.host_span());
        }
        AgentEvent::Complete { run_id, state, .. } => {
            if adapter.run_facts(&run_id).is_some_and(|run| !run.has_had_calls)
                && used_tools(&state)
            {
                adapter.advise(Miswiring::NoCalls, MISSING_LAYER);
            }
            end_run(sink, RunEnd::new(run_id));
        }
        AgentEvent::Failed { run_id, error, envelope, kind, .. } => {
            let end = RunEnd::new(run_id).with_error(without_quoted_argument(error));
            let outcome = stopped(&envelope).unwrap_or(Outcome::Failed);
            end_run(sink, end.with_outcome(outcome).with_error_type(kind.wire_id()));
        }
        AgentEvent::Interrupted { run_id, kind, payload, .. } => {
            let mut end = RunEnd::new(&run_id).with_outcome(Outcome::Interrupted);
            end.metadata = pause_metadata(&kind);
            // An approval layer outside ours pauses the call before we can see it.
            if let InterruptionKind::ApprovalPending { tool_use_id } = kind
                && payload["run_id"] == *run_id
                && let Value::String(tool) = &payload["tool"]
            {
                let call = ToolStart::new(&run_id, tool_use_id, tool);
                if adapter.call_is_open(&call).is_none() {
                    sink.call(call.with_metadata(end.metadata.clone())).end(Outcome::Interrupted);
                }
            }
            end_run(sink, end);
        }
        AgentEvent::ToolCallApproved { tool_use_id, .. } => dispatch::note_decision(&tool_use_id),
        AgentEvent::ToolCallDenied { run_id, tool_use_id, tool, .. } => {
            dispatch::note_decision(&tool_use_id);
            // A call that is open is about to end with the denial as its error.
            let call = ToolStart::new(run_id, tool_use_id, tool);
            if adapter.call_is_open(&call) != Some(true) {
                sink.call(call).end(Outcome::Denied);
            }
        }
        // The next three come only from entelix's own `ToolEventLayer`.
        AgentEvent::ToolStart { run_id, tool_use_id, tool, input, .. } => {
            adapter.start_call(CallName::new([run_id, tool_use_id, tool]), &input);
        }
        AgentEvent::ToolComplete { run_id, tool_use_id, tool, duration_ms, .. } => {
            let end = ToolEnd::new(run_id, tool_use_id).with_tool_name(tool);
            sink.record(end.with_duration(Duration::from_millis(duration_ms)));
        }
        AgentEvent::ToolError {
            run_id,
            tool_use_id,
            tool,
            error,
            envelope,
            kind,
            duration_ms,
            ..
        } => {
            let duration = Duration::from_millis(duration_ms);
            sink.record(match CallEnding::of(&tool, error, &envelope, kind) {
                CallEnding::Stopped(outcome) => {
                    let end = ToolEnd::new(run_id, tool_use_id).with_tool_name(tool);
                    Event::from(end.with_duration(duration).with_outcome(outcome))
                }
                CallEnding::Failed { message, error_type, metadata } => {
                    ToolError::new(tool, message)
                        .with_run_id(run_id)
                        .with_tool_use_id(tool_use_id)
                        .with_error_type(error_type)
                        .with_metadata(metadata)
                        .with_duration(duration)
                        .into()
                }
            });
        }
        _ => {}
    }
}

fn end_run(sink: &Sink, end: RunEnd) {
    watch::run_ended(sink, &end.run_id);
    sink.record(end);
}

/// Whether a tool has answered since the user last spoke. Only a ReAct agent's state can tell.
fn used_tools(state: &dyn Any) -> bool {
    state.downcast_ref::<ReActState>().is_some_and(|state| {
        let this_turn =
            state.messages.iter().rev().take_while(|message| message.role != Role::User);
        let mut parts = this_turn.flat_map(|message| &message.content);
        parts.any(|part| matches!(part, ContentPart::ToolResult { is_error: false, .. }))
    })
}
