//! The one form that a span takes on the read side, wherever it came from.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use opentelemetry::{SpanId, TraceId};
use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use crate::model::event::Outcome;
use crate::model::names::{OTHER_ERROR, operation};
use crate::util::clock::Nanos;
use crate::util::text::prefix;

/// The outcome of a span that is known only from its notices, while they keep coming.
pub(super) const RUNNING: &str = "running";

const SHOWN_NAME_BYTES: usize = 100;

/// What makes a span unique.
pub(crate) type SpanKey = (TraceId, SpanId);

/// A finished span, reduced to what reports and waterfalls need.
///
/// Get one from the SDK's [`SpanData`](opentelemetry_sdk::trace::SpanData) with `Span::from`, from
/// [`Span::from_otlp_json`], or from a
/// [`Backend`](crate::report::Backend).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub(crate) trace_id: TraceId,
    pub(crate) id: SpanId,
    /// `INVALID` for a root.
    pub(crate) parent_id: SpanId,
    pub(crate) name: CompactString,
    pub(crate) start: Nanos,
    pub(crate) end: Nanos,
    /// For another tracer's span, the rest of its trace may yet change this.
    pub(crate) role: Role,
    pub(crate) service: Option<CompactString>,
    pub(crate) agent: Option<CompactString>,
    pub(crate) model: Option<CompactString>,
    pub(crate) tokens: Tokens,
    pub(crate) run_id: Option<CompactString>,
    pub(crate) parent_run_id: Option<CompactString>,
    pub(crate) tool: Option<CompactString>,
    pub(crate) call_id: Option<CompactString>,
    pub(crate) phase: Option<CompactString>,
    pub(crate) attempt: Option<u64>,
    /// Present on every span of ours, and on no other. As text, since later versions may add some.
    pub(crate) outcome: Option<CompactString>,
    pub(crate) inferred: bool,
    pub(crate) late: bool,
    pub(crate) truncated: bool,
    pub(crate) unverified: bool,
    /// A call that is under a span of the host's, and so not in its run's trace.
    pub(crate) joined: bool,
    pub(crate) recovered: bool,
    /// Set for a notice: how long its parent had been open, and how long quiet.
    pub(crate) open_ms: Option<[u64; 2]>,
    /// It stands for an error that fitted several calls.
    pub(crate) ambiguous: bool,
    /// It stands for an error that fitted no call.
    pub(crate) unmatched: bool,
    pub(crate) failure: Option<Box<SpanError>>,
    pub(crate) attributes: Attributes,
    /// Without `service.name`.
    pub(crate) resource: Option<Arc<Attributes>>,
    pub(crate) defect: Option<Defect>,
}

/// Why a stored span cannot be counted or drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Defect {
    #[error("an id is not 16 bytes (`traceId`) or 8 (`spanId`, `parentSpanId`) of hex or base64")]
    UnreadableId,
    #[error("a time is not whole nanoseconds below 2^64")]
    UnreadableTime,
    #[error("its `traceId` or `spanId` is empty")]
    EmptyId,
    #[error("its start time is 0")]
    NoStart,
}

/// Of the input, then of the output.
pub(crate) type Tokens = [Option<u64>; 2];

/// What a span stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Run,
    Call,
    ModelCall,
    Attempt,
    /// A tool error whose call has a span of its own.
    Error,
    /// A `still_open` span.
    Notice,
    /// Any other span, or a second one for the same work.
    Other,
}

/// Why a span failed. Metadata is kept only here, so the common span copies none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SpanError {
    pub(crate) error_type: Option<CompactString>,
    pub(crate) message: String,
    pub(crate) metadata: BTreeMap<String, String>,
}

impl Span {
    /// Sets `service.name`, which a [`SpanData`](opentelemetry_sdk::trace::SpanData) does not carry.
    #[must_use]
    pub fn with_service(mut self, service: &str) -> Self {
        self.service = Some(service.into());
        self
    }

    /// The trace that the span is in.
    pub fn trace_id(&self) -> TraceId {
        self.trace_id
    }

    /// The span's own id.
    pub fn span_id(&self) -> SpanId {
        self.id
    }

    /// The span's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How long the span took.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.nanos())
    }

    /// The run that the span belongs to, if it names one.
    pub fn run_id(&self) -> Option<&str> {
        self.run_id.as_deref()
    }

    /// Names the span and its defect, if it has one.
    pub(crate) fn defect_message(&self) -> Option<String> {
        let name = prefix(&self.name, SHOWN_NAME_BYTES);
        self.defect.map(|defect| format!("span `{name}` is set aside: {defect}"))
    }

    pub(crate) fn key(&self) -> SpanKey {
        (self.trace_id, self.id)
    }

    pub(crate) fn parent_key(&self) -> Option<SpanKey> {
        (self.parent_id != SpanId::INVALID).then_some((self.trace_id, self.parent_id))
    }

    pub(crate) fn nanos(&self) -> Nanos {
        self.end.saturating_sub(self.start)
    }

    pub(crate) fn is_ours(&self) -> bool {
        self.outcome.is_some()
    }

    /// Whether it is ours, or a notice of one of ours.
    pub(crate) fn is_ours_or_notice(&self) -> bool {
        self.is_ours() || self.role == Role::Notice
    }

    /// What a span of ours stands for.
    pub(crate) fn own_role(&self) -> Role {
        match (&self.tool, &self.phase) {
            (_, Some(_)) => Role::Attempt,
            _ if self.ambiguous || self.name.starts_with(operation::LATE_ERROR) => Role::Error,
            (Some(_), None) => Role::Call,
            _ if self.name == operation::CALL => Role::Call,
            _ if self.name.starts_with(operation::MODEL_CALL) => Role::ModelCall,
            _ => Role::Run,
        }
    }

    /// Whether the work ran to its own end, rather than being cut off.
    pub(crate) fn completed_or_failed(&self) -> bool {
        // No span of ours runs backwards, but a damaged one must not pass for an instant one.
        let sound = self.start <= self.end;
        sound && self.unusual_outcome().is_none()
    }

    /// Whether it ran its course, and both its ends are known.
    pub(crate) fn is_measured(&self) -> bool {
        self.completed_or_failed() && !self.inferred && !self.unverified
    }

    /// Whether its end was never seen.
    pub(crate) fn is_unfinished(&self) -> bool {
        self.outcome
            .as_deref()
            .is_some_and(|it| it == Outcome::Unfinished.as_str() || it == RUNNING)
    }

    /// Its outcome, unless that is `completed` or `failed`.
    pub(crate) fn unusual_outcome(&self) -> Option<&str> {
        let usual = [Outcome::Completed.as_str(), Outcome::Failed.as_str()];
        self.outcome.as_deref().filter(|outcome| !usual.contains(outcome))
    }

    pub(crate) fn new(key: SpanKey, parent_id: SpanId, name: &str, times: [Nanos; 2]) -> Self {
        let [start, end] = times;
        let mut span = Self {
            trace_id: key.0,
            id: key.1,
            parent_id,
            name: name.into(),
            start,
            end,
            role: Role::Other,
            service: None,
            agent: None,
            model: None,
            tokens: Tokens::default(),
            run_id: None,
            parent_run_id: None,
            tool: None,
            call_id: None,
            phase: None,
            attempt: None,
            outcome: None,
            inferred: false,
            late: false,
            truncated: false,
            unverified: false,
            joined: false,
            recovered: false,
            open_ms: None,
            ambiguous: false,
            unmatched: false,
            failure: None,
            attributes: Attributes::default(),
            resource: None,
            defect: None,
        };
        span.end_at(end);
        span
    }

    pub(crate) fn end_at(&mut self, end: Nanos) {
        // Jaeger stretches a span of no length to 1 ns as it stores it. Undoing that for every
        // source keeps them in agreement, and no real work is that quick.
        self.end = if end.checked_sub(self.start) == Some(1) { self.start } else { end };
    }
}

impl SpanError {
    /// Its type and its message, as far as they say anything.
    pub(crate) fn summary(&self) -> String {
        let kind = self.error_type.as_deref().filter(|&kind| kind != OTHER_ERROR);
        let message = Some(&*self.message).filter(|&text| !text.is_empty() && Some(text) != kind);
        kind.into_iter().chain(message).collect::<Vec<_>>().join(": ")
    }
}
