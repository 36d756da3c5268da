//! The timeline's recorder for reading. It makes the spans that an export would, already in the form
//! in which they are read back.

use opentelemetry::trace::SpanContext;
use opentelemetry::{KeyValue, SpanId, TraceId};

use super::RunSample;
use crate::model::anomaly::{Anomalies, Anomaly};
use crate::model::names::attr;
use crate::model::span::{Flags, Role, Span, SpanError, Text, pack};
use crate::pairing::draft::{Conclusion, Description, Draft, Drafter, Kind};
use crate::pairing::ids;
use crate::pairing::intake::{Detail, Intake};
use crate::pairing::timeline::{Closing, Opening, Recorder, RunIdentity};
use crate::read::Needs;
use crate::util::clock::Nanos;

type Handle = (TraceId, SpanId);

pub(super) struct OpenSpan {
    handle: Handle,
    parent: SpanId,
    draft: Draft,
    is_skimmed: bool,
}

/// Pairing has one thread to itself, so another one makes the [`Span`] of this.
pub(super) struct EndedSpan(Box<OpenSpan>, Conclusion);

pub(super) struct SpanRecorder<'a, F> {
    drafter: Drafter,
    anomalies: &'a Anomalies,
    name_bytes: usize,
    sample: Option<&'a RunSample>,
    add: F,
}

impl<'a, F> SpanRecorder<'a, F> {
    pub(super) fn new(intake: &'a Intake, sample: Option<&'a RunSample>, add: F) -> Self {
        let (drafter, name_bytes) = (Drafter::new(&intake.policy), intake.policy.limits.name_bytes);
        Self { drafter, anomalies: &intake.anomalies, name_bytes, sample, add }
    }
}

impl<F: FnMut(EndedSpan)> Recorder for SpanRecorder<'_, F> {
    type Span = Box<OpenSpan>;
    type Handle = Handle;
    type HostSpan = SpanContext;
    type Detail = Detail;

    fn open(&mut self, opening: Opening<'_, Handle>) -> Self::Span {
        let Opening { subject, start, tie_break, .. } = opening;
        let parent = opening.parent.map_or(SpanId::INVALID, |it| it.1);
        let id = ids::span_id(subject, parent, start, tie_break);
        let own_trace = || ids::root_trace_id(subject.run_id(), self.name_bytes, id, start);
        let handle = (opening.parent.map_or_else(own_trace, |it| it.0), id);
        let is_skimmed = self.sample.is_some_and(|it| !it.has(subject.run_id()));
        Box::new(OpenSpan { handle, parent, draft: self.drafter.open(&opening), is_skimmed })
    }

    fn handle(span: &Self::Span) -> Handle {
        span.handle
    }

    fn handle_of_host_span(span: &SpanContext) -> Handle {
        (span.trace_id(), span.span_id())
    }

    fn rename_run(&mut self, span: &mut Self::Span, run: RunIdentity<'_>, _links: &[Handle]) {
        self.drafter.rename_run(&mut span.draft, run);
    }

    fn add_detail(&mut self, span: &mut Self::Span, detail: &mut Detail) {
        self.drafter.add_detail(&mut span.draft, detail);
    }

    fn progress(&mut self, span: &mut Self::Span, at: Nanos, detail: &mut Detail) {
        self.drafter.add_progress(&mut span.draft, at, detail);
    }

    fn close(&mut self, mut open: Self::Span, closing: Closing<'_>) {
        let conclusion = self.drafter.close(&mut open.draft, closing);
        self.drafter.anomalies.drain(..).for_each(|anomaly| self.anomalies.note(anomaly));
        (self.add)(EndedSpan(open, conclusion));
    }

    fn count(&mut self, anomaly: Anomaly) {
        self.anomalies.note(anomaly);
    }
}

impl EndedSpan {
    pub(super) fn to_span(&self, needs: &Needs) -> Span {
        let Self(open, conclusion) = self;
        let OpenSpan { handle: (trace, id), parent, draft, is_skimmed } = &**open;
        let (trace, id) =
            (u128::from_be_bytes(trace.to_bytes()), u64::from_be_bytes(id.to_bytes()));
        let mut span = Span::new(trace, id, &draft.description.name(), draft.start, conclusion.end);
        (span.parent, span.outcome) = (u64::from_be_bytes(parent.to_bytes()), conclusion.outcome);
        describe(&mut span, &draft.description);
        span.flags.set(Flags::SKIMMED, *is_skimmed);
        // An attempt has the ids of its call.
        if span.role != Role::Attempt || needs.is_drawn {
            draft.description.ids().for_each(|(key, id)| _ = span.take_attribute(key, id));
        }

        let (detail, mut kept) = (&draft.contents.detail, String::new());
        let mut add = |KeyValue { key, value, .. }: &KeyValue| {
            if !span.take_attribute(key.as_str(), &value.as_str()) && needs.attributes() {
                pack(&mut kept, key.as_str(), &value.as_str());
            }
        };
        conclusion.add_details(detail, |attribute| add(&attribute));
        detail.metadata.attributes.iter().filter(|_| needs.attributes()).for_each(add);
        if !kept.is_empty() {
            span.set(Text::Attributes, &kept);
        }
        if span.has(Flags::AMBIGUOUS) {
            span.role = Role::Error;
        }
        span.failure = conclusion.error_type.as_ref().map(|it| failure(it, detail).into());
        span
    }
}

#[inline]
fn describe(span: &mut Span, description: &Description) {
    let [name, phase] = description.shown_names();
    let text;
    (span.role, text, span.attempt) = match description.kind {
        Some(Kind::Run) => (Role::Run, Text::Agent, 0),
        Some(Kind::ModelCall) => (Role::ModelCall, Text::Model, 0),
        Some(Kind::Call) => (Role::Call, Text::Tool, 0),
        Some(Kind::Phase { attempt }) => (Role::Attempt, Text::Tool, attempt),
        None => (Role::Error, Text::Tool, 0),
    };
    span.set(text, name);
    span.set(Text::Phase, if span.role == Role::Attempt { phase } else { "" });
    span.flags = Flags::OURS | Flags::PAIRED;
    span.flags.set(Flags::LATE, description.is_late);
}

fn failure(error_type: &str, detail: &Detail) -> SpanError {
    let message = detail.texts.as_ref().and_then(|texts| texts.message.clone());
    let mut error = SpanError { message: message.unwrap_or_default(), ..SpanError::default() };
    error.set(attr::ERROR_TYPE, error_type);
    let of_error = detail.texts.iter().flat_map(|texts| &texts.error_metadata.attributes);
    for KeyValue { key, value, .. } in detail.metadata.attributes.iter().chain(of_error) {
        error.set(key.as_str(), &value.as_str());
    }
    error
}
