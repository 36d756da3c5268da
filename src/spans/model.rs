//! The one form that a span takes on the read side, wherever it came from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use opentelemetry::trace::Status;
use opentelemetry::{KeyValue, SpanId, TraceId};
use opentelemetry_sdk::trace::SpanData;
use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use crate::clock::{Nanos, unix_nanos};
use crate::event::Outcome;
use crate::names::{OTHER_ERROR, attr, event, operation};

/// The outcome of a span that is known only from its notices, while they keep coming.
pub(super) const RUNNING: &str = "running";

const SHOWN_NAME_BYTES: usize = 100;

/// What makes a span unique.
pub(crate) type SpanKey = (TraceId, SpanId);

/// A finished span, reduced to what reports and waterfalls need.
///
/// Get one from the SDK's [`SpanData`] with `Span::from`, from [`Span::from_otlp_json`], or from a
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

/// An attribute, in the SDK's form or in OTLP/JSON's.
pub(crate) trait Attribute {
    fn key(&self) -> &str;
    fn text(&self) -> Cow<'_, str>;
}

impl Span {
    /// Sets `service.name`, which a [`SpanData`] does not carry.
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
    pub(crate) fn damage(&self) -> Option<String> {
        let name = &self.name[..self.name.floor_char_boundary(SHOWN_NAME_BYTES)];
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
    pub(crate) fn is_from_us(&self) -> bool {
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
    pub(crate) fn ran_its_course(&self) -> bool {
        // No span of ours runs backwards, but a damaged one must not pass for an instant one.
        let sound = self.start <= self.end;
        sound && self.unusual_outcome().is_none()
    }

    /// Whether it ran its course, and both its ends are known.
    pub(crate) fn is_exact(&self) -> bool {
        self.ran_its_course() && !self.inferred && !self.unverified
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

    /// Fills in the rest from the span's attributes, the message of an Error status, and the
    /// attributes of its `exception` events.
    pub(super) fn describe<'a, A: Attribute + 'a>(
        &mut self,
        attributes: &'a [A],
        error_status: Option<&str>,
        exceptions: impl Iterator<Item = &'a A>,
    ) {
        for attribute in attributes {
            self.read(attribute);
        }
        self.read_conventions(attributes);
        let failed = match &self.outcome {
            Some(outcome) => outcome == Outcome::Failed.as_str(),
            None => error_status.is_some(),
        };
        if failed {
            let mut failure = SpanError {
                message: error_status.unwrap_or_default().to_owned(),
                ..SpanError::default()
            };
            for attribute in attributes.iter().chain(exceptions) {
                failure.read(attribute);
            }
            self.failure = Some(Box::new(failure));
        }
    }

    fn read(&mut self, attribute: &impl Attribute) {
        let text = || Some(CompactString::from(attribute.text()));
        match attribute.key() {
            attr::RUN_ID => self.run_id = text(),
            attr::PARENT_RUN_ID => self.parent_run_id = text(),
            attr::AGENT => self.agent = text(),
            attr::TOOL => self.tool = text(),
            attr::CALL_ID => self.call_id = text(),
            attr::PHASE => self.phase = text(),
            attr::ATTEMPT => self.attempt = attribute.text().parse().ok(),
            attr::INFERRED => self.inferred = attribute.text() == "true",
            attr::LATE => self.late = attribute.text() == "true",
            attr::TRUNCATED => self.truncated = attribute.text() == "true",
            attr::JOINED => self.joined = attribute.text() == "true",
            attr::UNVERIFIED => self.unverified = attribute.text() == "true",
            attr::RECOVERED => self.recovered = attribute.text() == "true",
            key @ (attr::OPEN_MS | attr::QUIET_MS) => {
                let millis = attribute.text().parse().unwrap_or(0);
                self.open_ms.get_or_insert_default()[usize::from(key == attr::QUIET_MS)] = millis;
            }
            attr::OUTCOME => self.outcome = text(),
            attr::CORRELATION => {
                self.ambiguous = attribute.text() == "ambiguous";
                self.unmatched = attribute.text() == "unmatched";
                self.attributes.add(attribute);
            }
            _ => self.attributes.add(attribute),
        }
    }
}

impl SpanError {
    /// Its type and its message, as far as they say anything.
    pub(crate) fn summary(&self) -> String {
        let kind = self.error_type.as_deref().filter(|&kind| kind != OTHER_ERROR);
        let message = Some(&*self.message).filter(|&text| !text.is_empty() && Some(text) != kind);
        kind.into_iter().chain(message).collect::<Vec<_>>().join(": ")
    }

    pub(crate) fn read(&mut self, attribute: &impl Attribute) {
        match attribute.key() {
            attr::ERROR_TYPE => self.error_type = Some(attribute.text().into()),
            attr::EXCEPTION_TYPE if self.error_type.is_none() => {
                self.error_type = Some(attribute.text().into());
            }
            attr::EXCEPTION_MESSAGE if self.message.is_empty() => {
                self.message = attribute.text().into_owned();
            }
            key => {
                if let Some(suffix) = key.strip_prefix(attr::METADATA) {
                    let key = suffix.strip_prefix('.').unwrap_or("metadata");
                    let value = attribute.text().into_owned();
                    self.metadata.insert(key.to_owned(), value);
                }
            }
        }
    }
}

impl From<&SpanData> for Span {
    fn from(data: &SpanData) -> Self {
        let key = (data.span_context.trace_id(), data.span_context.span_id());
        let times = [data.start_time, data.end_time].map(unix_nanos);
        let error_status = match &data.status {
            Status::Error { description } => Some(&**description),
            Status::Ok | Status::Unset => None,
        };
        let exceptions = data.events.iter().filter(|e| e.name == event::EXCEPTION);
        let exceptions = exceptions.flat_map(|exception| &exception.attributes);
        let mut span = Self::new(key, data.parent_span_id, &data.name, times);
        span.describe(&data.attributes, error_status, exceptions);
        span
    }
}

impl Attribute for KeyValue {
    fn key(&self) -> &str {
        self.key.as_str()
    }

    fn text(&self) -> Cow<'_, str> {
        self.value.as_str()
    }
}
