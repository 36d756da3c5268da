//! Calls that happen in another process. Whoever observes them gives their times, as markers.

use std::num::NonZeroU64;
use std::time::{Duration, Instant, SystemTime};

use opentelemetry::KeyValue;
use opentelemetry::trace::SpanContext;
use serde_json::Value;

use super::Sink;
use crate::model::event::ToolStart;
use crate::model::traceparent::parse_traceparent;
use crate::pairing::intake::End;
use crate::pairing::intake::{Detail, Intake, input};
use crate::pairing::scrub::{MAX_SECRETS, Secret};
use crate::pairing::timeline::{CallName, Change, GuardId, Step, Transition};
use crate::record::telemetry::sampled_context;
use crate::util::clock::nanos;

/// Like a guard, it pairs by identity. Unlike one, it has to be ended.
pub(crate) struct ObservedCall {
    sink: Sink,
    name: CallName,
    /// From its arguments, which its messages may quote.
    secrets: Vec<Secret>,
    /// Goes to the span when it ends.
    detail: Detail,
}

pub(crate) struct ObservedPhase {
    pub(crate) name: String,
    guard: GuardId,
}

impl Sink {
    /// Chooses the ids of a call that has yet to start, so that they can be passed on first. `None` if
    /// the sink is turned off.
    pub(crate) fn reserve_call(&self, run_id: &str, parent: Option<String>) -> Option<SpanContext> {
        let sampler = &self.shared.pipeline.own()?.sampler;
        let parent = parent.and_then(parse_traceparent);
        let trace = parent.as_ref().map_or_else(|| crate::trace_id(run_id), SpanContext::trace_id);
        Some(sampled_context(sampler, (trace, fastrand::u64(1..).into()), parent.as_ref()))
    }
}

impl ObservedCall {
    /// `reserved` is from [`Sink::reserve_call`].
    pub(crate) fn start(
        sink: &Sink,
        start: ToolStart,
        reserved: Option<&SpanContext>,
        attributes: Vec<KeyValue>,
        at: Instant,
    ) -> Self {
        let name = CallName {
            guard: Some(GuardId::unique()),
            span_id: reserved
                .and_then(|span| NonZeroU64::new(u64::from_be_bytes(span.span_id().to_bytes()))),
            ..sink.intake().call_name(start.run_id, start.tool_use_id, start.tool_name)
        };
        let mut secrets = Vec::new();
        sink.submit(|intake| {
            let (parent, at) = (intake.parent(start.traceparent), SystemTime::now() - at.elapsed());
            let mut input;
            (input, secrets) =
                intake.tool_start(name.clone(), &start.tool_args, start.metadata, parent, Some(at));
            intake.policy.add_attributes(&mut input.detail, attributes);
            Some(input)
        });
        Self { sink: sink.clone(), name, secrets, detail: Detail::default() }
    }

    /// Keeps the secrets in a user's answer out of what follows.
    pub(crate) fn learn_secrets(&mut self, answer: &Value) {
        self.secrets.extend(self.sink.intake().policy.scrubber.secrets_in(answer));
        self.secrets.truncate(2 * MAX_SECRETS);
    }

    pub(crate) fn span_context(&self) -> Option<SpanContext> {
        self.sink.inspect(|timeline| timeline.call_handle(&self.name))
    }

    /// Text without secrets, for what becomes a name.
    pub(crate) fn scrubbed(&self, text: &str) -> String {
        let (mut text, policy) = (text.to_owned(), &self.sink.intake().policy);
        policy.scrubber.clean(&mut text, &self.secrets, policy.limits.value_bytes);
        text
    }

    pub(crate) fn set_metadata(&mut self, metadata: Value) {
        self.sink.intake().policy.add_metadata(&mut self.detail, metadata, &self.secrets);
    }

    pub(crate) fn set_attribute(&mut self, attribute: KeyValue) {
        self.sink.intake().policy.add_attributes(&mut self.detail, vec![attribute]);
    }

    /// Says that its outcome is a guess.
    pub(crate) fn set_unverified(&mut self) {
        self.detail.unverified = true;
    }

    /// Says whether it is interrupted as it waits for a person.
    pub(crate) fn set_waiting(&mut self, is_waiting: bool) {
        self.detail.waiting = is_waiting;
    }

    /// Says that a limit has left some of its phases out.
    pub(crate) fn set_truncated(&mut self) {
        self.detail.truncated = true;
    }

    /// A sign of life that belongs to no phase.
    pub(crate) fn progress(&self, metadata: Value, at: Duration) {
        self.sink.submit(|intake| {
            let change = Change::CallProgress { call: self.name.clone(), marker: nanos(at) };
            let mut detail = Detail::default();
            intake.policy.add_metadata(&mut detail, metadata, &self.secrets);
            Some(input(None, change, detail))
        });
    }

    pub(crate) fn start_phase(
        &self,
        name: &str,
        metadata: Value,
        attributes: Vec<KeyValue>,
        is_wait: bool,
        at: Duration,
    ) -> ObservedPhase {
        let name = self.sink.intake().policy.name(name.to_owned());
        let phase = ObservedPhase { name, guard: GuardId::unique() };
        self.transition(&phase, metadata, at, |intake, detail| {
            intake.policy.add_attributes(detail, attributes);
            detail.waiting = is_wait;
            Step::Started
        });
        phase
    }

    pub(crate) fn phase_progress(&self, phase: &ObservedPhase, metadata: Value, at: Duration) {
        self.transition(phase, metadata, at, |_, _| Step::Running);
    }

    pub(crate) fn end_phase(&self, phase: ObservedPhase, end: &End, metadata: Value, at: Duration) {
        self.transition(&phase, metadata, at, |intake, detail| {
            Step::Ended(intake.phase_ending(detail, end.clone(), &self.name, &self.secrets))
        });
    }

    pub(crate) fn end(mut self, end: End, at: Duration) {
        self.sink.submit(|intake| {
            Some(intake.guarded_end(self.name, end, &mut self.detail, &self.secrets, nanos(at)))
        });
    }

    fn transition(
        &self,
        phase: &ObservedPhase,
        metadata: Value,
        at: Duration,
        step: impl FnOnce(&Intake, &mut Detail) -> Step,
    ) {
        self.sink.submit_transition(None, |intake, detail| {
            intake.policy.add_metadata(detail, metadata, &self.secrets);
            Some(Transition {
                call: self.name.convert(),
                phase: &phase.name,
                guard: Some(phase.guard),
                phase_id: None,
                marker: Some(nanos(at)),
                step: step(intake, detail),
                can_retry: false,
            })
        });
    }
}
