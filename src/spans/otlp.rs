//! OTLP/JSON in all its dialects.
//!
//! The types of `opentelemetry-proto` reject a whole document over things that collectors and Tempo
//! write every day: empty arrays, `"NaN"`, enum names, base64 ids. These accept them.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use opentelemetry::{SpanId, TraceId};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::model::{Attribute, Defect, Span};
use crate::clock::Nanos;
use crate::names::{attr, event};

/// A span that starts at 0 and ends within this is from a clock that starts at 0 too.
const YEAR: Nanos = 365 * 86_400 * 1_000_000_000;

/// A document could not be read as OTLP/JSON.
#[derive(Debug, thiserror::Error)]
#[error("not valid OTLP/JSON: {0}")]
pub struct OtlpJsonError(serde_json::Error);

impl Span {
    /// Reads the spans of one OTLP/JSON document: an export request, a line of a collector's file,
    /// or a reply of Jaeger or Tempo. A document of metrics or logs has none.
    ///
    /// A span with an empty id or no start is among them. A [`Tally`](crate::report::Tally) sets it
    /// aside and says so.
    ///
    /// # Errors
    ///
    /// If the text is not JSON, or a span has an id or a time that cannot be read. To count the rest
    /// of such a document, use [`Tally::read_json`](crate::report::Tally::read_json).
    pub fn from_otlp_json(document: &str) -> Result<Vec<Self>, OtlpJsonError> {
        let spans = read(document)?;
        let mut defects = spans.iter().filter_map(|span| span.defect);
        match defects.find(|defect| matches!(defect, Defect::UnreadableId | Defect::UnreadableTime))
        {
            Some(defect) => Err(OtlpJsonError(Error::custom(defect))),
            None => Ok(spans),
        }
    }

    /// Whether `document` is OTLP/JSON rather than an event. It rules out most events without
    /// parsing them.
    pub fn is_otlp_json(document: &str) -> bool {
        (document.contains("\"resource") || document.contains("\"batches\""))
            && serde_json::from_str(document).is_ok_and(|shape: Shape| shape.is_otlp())
    }
}

/// All the spans of a document, those with a defect too.
pub(crate) fn read(document: &str) -> Result<Vec<Span>, OtlpJsonError> {
    serde_json::from_str(document).map(Document::into_spans).map_err(OtlpJsonError)
}

/// Just enough of a document to recognize it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shape {
    #[serde(alias = "resource_spans", alias = "resourceMetrics", alias = "resourceLogs")]
    resource_spans: Option<IgnoredAny>,
    #[serde(alias = "instrumentationLibrarySpans")]
    scope_spans: Option<IgnoredAny>,
    #[serde(alias = "trace")]
    result: Option<Box<Shape>>,
    #[serde(default)]
    batches: Vec<Shape>,
}

impl Shape {
    fn is_otlp(&self) -> bool {
        self.resource_spans.is_some()
            || self.result.as_deref().is_some_and(Self::is_otlp)
            || self.batches.iter().any(|batch| batch.scope_spans.is_some())
    }
}

/// Protobuf's JSON may leave out a list or write it as `null`.
type List<T> = Option<Vec<T>>;

fn items<T>(list: &List<T>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Document {
    #[serde(alias = "resource_spans", alias = "batches")]
    resource_spans: List<ResourceSpans>,
    /// Jaeger wraps a document in `result`, and Tempo in `trace`.
    #[serde(alias = "trace")]
    result: Option<Box<Document>>,
}

impl Document {
    pub(crate) fn into_spans(self) -> Vec<Span> {
        let mut spans = self.result.map_or_else(Vec::new, |inner| inner.into_spans());
        for group in items(&self.resource_spans) {
            let mut attributes = group.resource.iter().flat_map(|r| items(&r.attributes));
            let service = attributes.find(|a| a.key == attr::SERVICE).map(Pair::text);
            for scope in items(&group.scope_spans) {
                let read = |span: &WireSpan| span.to_span(service.as_deref());
                spans.extend(items(&scope.spans).iter().map(read));
            }
        }
        spans
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceSpans {
    resource: Option<Resource>,
    #[serde(alias = "scope_spans", alias = "instrumentationLibrarySpans")]
    scope_spans: List<ScopeSpans>,
}

#[derive(Deserialize)]
struct Resource {
    attributes: List<Pair>,
}

#[derive(Deserialize)]
struct ScopeSpans {
    spans: List<WireSpan>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireSpan {
    // Ids and times are checked later, so that a bad one costs only its span.
    #[serde(alias = "trace_id", default)]
    trace_id: Value,
    #[serde(alias = "span_id", default)]
    span_id: Value,
    #[serde(alias = "parent_span_id", default)]
    parent_span_id: Value,
    name: Option<String>,
    #[serde(alias = "start_time_unix_nano", default)]
    start_time_unix_nano: Value,
    #[serde(alias = "end_time_unix_nano", default)]
    end_time_unix_nano: Value,
    attributes: List<Pair>,
    events: List<Event>,
    status: Option<Status>,
}

impl WireSpan {
    fn to_span(&self, service: Option<&str>) -> Span {
        let trace_id = Id::of(&self.trace_id).map(TraceId::from);
        let ids = [&self.span_id, &self.parent_span_id].map(|id| Id::of(id).map(SpanId::from));
        let times = [&self.start_time_unix_nano, &self.end_time_unix_nano].map(Time::of);
        let defect = match (trace_id, ids, times) {
            _ if self.trace_id.is_null() || self.span_id.is_null() => Some(Defect::UnreadableId),
            (None, ..) | (_, [None, _] | [_, None], _) => Some(Defect::UnreadableId),
            (.., [None, _] | [_, None]) => Some(Defect::UnreadableTime),
            (Some(TraceId::INVALID), ..) | (_, [Some(SpanId::INVALID), _], _) => {
                Some(Defect::EmptyId)
            }
            (.., [Some(0), Some(0 | YEAR..)]) => Some(Defect::NoStart),
            _ => None,
        };
        let [id, parent_id] = ids.map(|id| id.unwrap_or(SpanId::INVALID));
        let key = (trace_id.unwrap_or(TraceId::INVALID), id);
        let name = self.name.as_deref().unwrap_or_default();
        let error_status = self.status.as_ref().and_then(Status::error_message);
        let exceptions = items(&self.events)
            .iter()
            .filter(|e| e.name.as_deref() == Some(event::EXCEPTION))
            .flat_map(|exception| items(&exception.attributes));

        let mut span = Span::new(key, parent_id, name, times.map(Option::unwrap_or_default));
        span.defect = defect;
        span.service = service.map(Into::into);
        span.describe(items(&self.attributes), error_status, exceptions);
        span
    }
}

#[derive(Deserialize)]
struct Event {
    name: Option<String>,
    attributes: List<Pair>,
}

#[derive(Deserialize)]
struct Status {
    #[serde(default)]
    code: Value,
    message: Option<String>,
}

impl Status {
    fn error_message(&self) -> Option<&str> {
        let is_error = self.code == 2 || self.code == "STATUS_CODE_ERROR";
        is_error.then(|| self.message.as_deref().unwrap_or_default())
    }
}

#[derive(Deserialize)]
struct Pair {
    #[serde(default)]
    key: String,
    value: Option<AnyValue>,
}

impl Attribute for Pair {
    fn key(&self) -> &str {
        &self.key
    }

    fn text(&self) -> Cow<'_, str> {
        self.value.as_ref().map(AnyValue::text).unwrap_or_default()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AnyValue {
    #[serde(alias = "string_value")]
    string_value: Option<String>,
    /// Any other scalar, whether it is written bare or in quotes.
    #[serde(rename = "boolValue", alias = "intValue", alias = "doubleValue", alias = "bytesValue")]
    #[serde(alias = "bool_value", alias = "int_value", alias = "double_value")]
    scalar: Option<Value>,
    #[serde(alias = "array_value")]
    array_value: Option<ArrayValue>,
}

#[derive(Deserialize)]
struct ArrayValue {
    values: List<AnyValue>,
}

impl AnyValue {
    /// The value as the SDK would print it, so that a span reads the same from every source.
    fn text(&self) -> Cow<'_, str> {
        match (&self.string_value, &self.scalar, &self.array_value) {
            (Some(text), ..) | (_, Some(Value::String(text)), _) => text.into(),
            (_, Some(scalar), _) => match scalar.as_f64() {
                Some(double) if scalar.is_f64() => double.to_string().into(),
                _ => scalar.to_string().into(),
            },
            (.., Some(array)) => {
                let texts: Vec<_> = items(&array.values).iter().map(Self::item_text).collect();
                format!("[{}]", texts.join(",")).into()
            }
            (None, None, None) => "".into(),
        }
    }

    fn item_text(&self) -> Cow<'_, str> {
        match &self.string_value {
            Some(text) => format!("\"{text}\"").into(),
            None => self.text(),
        }
    }
}

/// An id of `N` bytes: in hex, perhaps without its leading zeros, or in base64.
#[derive(Clone, Copy)]
pub(crate) struct Id<const N: usize>([u8; N]);

impl<const N: usize> Id<N> {
    fn of(value: &Value) -> Option<Self> {
        Self::parse(if value.is_null() { "" } else { value.as_str()? })
    }

    fn parse(text: &str) -> Option<Self> {
        // Base64 of 8 or 16 bytes ends in `=`, so it is never mistaken for hex.
        if text.ends_with('=') {
            let bytes = BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text));
            return bytes.ok()?.try_into().ok().map(Self);
        }
        let number = match text.len() {
            0 => 0,
            digits if digits <= 2 * N => u128::from_str_radix(text, 16).ok()?,
            _ => return None,
        };
        number.to_be_bytes().last_chunk().copied().map(Self)
    }
}

impl<'de, const N: usize> Deserialize<'de> for Id<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| Error::custom(format_args!("an id is not {N} bytes of hex or base64")))
    }
}

impl From<Id<16>> for TraceId {
    fn from(id: Id<16>) -> Self {
        Self::from_bytes(id.0)
    }
}

impl From<Id<8>> for SpanId {
    fn from(id: Id<8>) -> Self {
        Self::from_bytes(id.0)
    }
}

/// Nanoseconds, bare or in quotes. A float is refused: it has already lost digits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Time(pub(crate) Nanos);

impl Time {
    fn of(value: &Value) -> Option<Nanos> {
        match value {
            Value::Null => Some(0),
            Value::String(digits) => digits.parse().ok(),
            other => other.as_u64(),
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let nanos = Self::of(&Value::deserialize(deserializer)?);
        nanos.map(Self).ok_or_else(|| Error::custom(Defect::UnreadableTime))
    }
}
