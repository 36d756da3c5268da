//! What an adapter for a host needs beyond the public API. Adapters use nothing else of the core.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::Context;
use opentelemetry::trace::SpanContext;
use serde_json::Value;

use super::{Builder, CallGuard, ModelGuard, PhaseGuard, Phases, Sink};
use crate::model::event::{ModelStart, Progress, RunEnd, RunStart, Status, ToolError, ToolStart};
use crate::model::names::APPROVAL;
use crate::pairing::timeline::{CallName, GuardId, HostRelation};
pub(crate) use crate::pairing::timeline::{Certainty, RunFacts};
use crate::util::warning::ONCE;

/// An approval that is quicker than this was given by a rule.
const QUICKEST_PERSON: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(crate) struct Adapter<'a>(pub(crate) &'a Sink);

/// The span of the host's that a run starts in, if any.
pub(crate) struct HostSpan(Option<HostRelation<SpanContext>>);

/// A part of the wiring that a host has left out.
#[derive(Clone, Copy)]
pub(crate) enum Miswiring {
    NoCalls,
    NoRunStart,
}

impl<'a> Adapter<'a> {
    /// A sink that records nothing, so that code which is not traced can still hold guards.
    pub(crate) fn off() -> Sink {
        Builder::off()
    }

    /// The adapter of the sink that `call` records into.
    pub(crate) fn of(call: &'a Phases) -> Self {
        Self(&call.0.sink)
    }

    /// Whether it records into this sink, or a clone of it.
    pub(crate) fn is(self, sink: &Sink) -> bool {
        Arc::ptr_eq(&self.0.shared, &sink.shared)
    }

    /// Runs `work` unless the sink is off, and lets no panic out of it.
    pub(crate) fn catch_panics(self, work: impl FnOnce()) {
        self.0.shared.engine.as_ref().and_then(|engine| engine.catch_panics(work));
    }

    pub(crate) fn host_span(self) -> HostSpan {
        HostSpan(self.0.catch_panics(|_| self.0.shared.host_spans.of_run()))
    }

    /// `caller` is the call that started the run, where the host can tell.
    pub(crate) fn start_run(self, start: RunStart, caller: Option<&Phases>, host: HostSpan) {
        let caller = caller.filter(|call| self.is(&call.0.sink)).and_then(|call| call.0.name.guard);
        self.0.submit(|intake| intake.run_start(start, caller, host.0));
    }

    /// Gives an open run its conversation, for a host that tells of it only after the run's start.
    pub(crate) fn set_conversation(self, run_id: &str, conversation: Option<&str>) {
        let is_news = |_: &&str| self.run_facts(run_id).is_some_and(|run| run.lacks_conversation);
        if let Some(conversation) = conversation.filter(|id| !id.is_empty()).filter(is_news) {
            self.0.submit(|intake| Some(intake.conversation(run_id, conversation)));
        }
    }

    pub(crate) fn end_run(self, end: RunEnd, certainty: Certainty) {
        self.0.submit(|intake| intake.run_end(end, certainty));
    }

    /// Starts a call that is linked to the host's current span.
    pub(crate) fn guard_call(self, name: CallName, arguments: &Value) -> CallGuard {
        let link =
            self.0.catch_panics(|_| self.0.shared.host_spans.current()).map(HostRelation::Link);
        CallGuard::start(self.0, name, arguments, Value::Null, link, None)
    }

    /// Starts a call whose end comes as an event, linked to the host's current span.
    pub(crate) fn start_call(self, CallName { run, id, tool, .. }: CallName, arguments: &Value) {
        self.0.submit(|intake| {
            let (call, link) =
                (intake.call_name(run, id, tool), self.0.shared.host_spans.current());
            Some(
                intake
                    .tool_start(call, arguments, Value::Null, link.map(HostRelation::Link), None)
                    .0,
            )
        });
    }

    /// Starts a model call, under `caller` if that is a call of this sink in the same run.
    pub(crate) fn guard_model_call(self, start: ModelStart, caller: Option<&Phases>) -> ModelGuard {
        let caller = caller.map(|call| &*call.0);
        let caller = caller.filter(|call| self.is(&call.sink) && call.run_id == start.run_id);
        ModelGuard::start(self.0, start, caller.map(|call| &call.name))
    }

    /// Records progress of `call`, whatever ids it carries.
    pub(crate) fn progress(self, progress: Progress, call: &Phases) {
        self.0.record_progress(progress, Some(&call.0.name));
    }

    /// Records that `call` has waited for approval from its start until now.
    pub(crate) fn waited_for_approval(self, call: &Phases) {
        let waited = call.0.started.elapsed();
        for (status, marker) in [(Status::Started, Duration::ZERO), (Status::Completed, waited)] {
            let progress =
                Progress::new("", "", "", APPROVAL, status, marker).with_waiting_for_user(true);
            (waited >= QUICKEST_PERSON).then(|| self.progress(progress, call));
        }
    }

    /// Starts a wait for approval that comes before its call, and so is a call of its own. Its one
    /// phase has the name of the tool. Complete the phase first.
    pub(crate) fn ask_for_approval(self, run_id: &str, tool: &str) -> (PhaseGuard, CallGuard) {
        let call = self.0.call(ToolStart::new(run_id, "", APPROVAL));
        (call.wait_for_user(tool), call)
    }

    /// Records the error of a call that has no guard, from a host that may have given it another
    /// call's metadata and arguments.
    pub(crate) fn unverified_error(self, error: ToolError) {
        self.0.submit(|intake| {
            let shows_arguments = intake.policy.capture_arguments && !error.tool_args.is_null();
            let unverified = shows_arguments || !error.metadata.is_null();
            let mut input = intake.tool_error(error, Some(GuardId::unique()));
            input.detail.unverified = unverified;
            Some(input)
        });
    }

    pub(crate) fn phase_context(self, call: &Phases, phase: &str) -> Context {
        self.0.context_in_call(&call.0.name, phase)
    }

    pub(crate) fn run_facts(self, run_id: &str) -> Option<RunFacts> {
        let run_id = self.0.intake().policy.name(run_id.to_owned());
        self.0.inspect(|timeline| timeline.run_facts(&run_id))
    }

    /// Whether a call is open, if it is known.
    pub(crate) fn call_is_open(self, call: &ToolStart) -> Option<bool> {
        let ToolStart { run_id, tool_use_id, tool_name, .. } = call.clone();
        let call = self.0.intake().call_name(run_id, tool_use_id, tool_name);
        self.0.inspect(|timeline| timeline.call_is_open(&call))
    }

    /// Says how to mend the wiring, the first time that a mistake shows.
    pub(crate) fn advise(self, mistake: Miswiring, advice: &str) {
        let warn = || self.catch_panics(|| tracing::warn!(target: "phasetrace", "{advice}"));
        let _ = self.0.shared.miswirings[mistake as usize].log(ONCE, warn);
    }
}
