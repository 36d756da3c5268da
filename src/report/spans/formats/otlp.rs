//! OTLP/JSON in all its dialects.
//!
//! The types of `opentelemetry-proto` reject a whole document over things that collectors and Tempo
//! write every day: empty arrays, `"NaN"`, enum names, base64 ids. These accept them.

use serde::Deserialize;
use serde::de::{Error, IgnoredAny};
use serde_json::Value;

use super::loose::{Attributes, Object, Objects, Text};
use super::{Event, Resource, SharedResource, Time, Written};
use crate::report::spans::model::{Defect, Span};

/// A document could not be read as OTLP/JSON.
#[derive(Debug, thiserror::Error)]
#[error("not valid OTLP/JSON: {0}")]
pub struct OtlpJsonError(pub(super) serde_json::Error);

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
            let written = items(&group.scope_spans).iter().flat_map(|scope| items(&scope.spans));
            let source = SharedResource::from(&group.resource.0.attributes);
            spans.extend(written.map(|span| span.0.to_span(&source)));
        }
        spans
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceSpans {
    #[serde(default)]
    resource: Object<Resource>,
    #[serde(alias = "scope_spans", alias = "instrumentationLibrarySpans")]
    scope_spans: List<ScopeSpans>,
}

#[derive(Deserialize)]
struct ScopeSpans {
    spans: List<Object<WireSpan>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSpan {
    #[serde(alias = "trace_id")]
    trace_id: Value,
    #[serde(alias = "span_id")]
    span_id: Value,
    #[serde(alias = "parent_span_id")]
    parent_span_id: Value,
    name: Text,
    #[serde(alias = "start_time_unix_nano")]
    start_time_unix_nano: Value,
    #[serde(alias = "end_time_unix_nano")]
    end_time_unix_nano: Value,
    attributes: Attributes,
    events: Objects<Event>,
    status: Object<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: Text,
    message: Text,
}

impl WireSpan {
    fn to_span(&self, resource: &SharedResource) -> Span {
        let Status { code, message } = &self.status.0;
        let written = Written {
            ids: [&self.trace_id, &self.span_id, &self.parent_span_id],
            times: [&self.start_time_unix_nano, &self.end_time_unix_nano].map(Time::of),
            name: &self.name,
            attributes: &self.attributes,
            resource,
            error: (code.text == "2" || code.text.ends_with("ERROR")).then_some(&message.text),
        };
        written.into_span(Event::exceptions(&self.events.0))
    }
}
