//! The JSON forms in which spans are stored.

mod jaeger_ui;
mod loose;
mod otlp;
mod python_console;
mod scalars;

use std::sync::Arc;

use compact_str::CompactString;
use opentelemetry::{SpanId, TraceId};
use serde::Deserialize;
use serde_json::Value;

use self::loose::{Attributes, Text};
pub use self::otlp::OtlpJsonError;
pub(crate) use self::otlp::{Document, read as read_otlp};
pub(crate) use self::scalars::{Id, Time};
use super::model::{Defect, Span};
use super::read::Attribute;
use crate::model::names::{attr, event};
use crate::util::clock::Nanos;

/// A span that starts at 0 and ends within this is from a clock that starts at 0 too.
const YEAR: Nanos = 365 * 86_400 * 1_000_000_000;

/// Gives all the spans of a document, those with a defect too.
pub(crate) type ReadSpans = fn(&str) -> Result<Vec<Span>, OtlpJsonError>;

struct Format {
    fits: fn(&str) -> bool,
    read: ReadSpans,
}

const FORMATS: [Format; 3] = [
    Format { fits: Span::is_otlp_json, read: otlp::read },
    Format { fits: jaeger_ui::fits, read: jaeger_ui::read },
    Format { fits: python_console::fits, read: python_console::read },
];

/// How to read a JSON object, if it holds spans.
pub(crate) fn reader_of(document: &str) -> Option<ReadSpans> {
    FORMATS.iter().find(|format| (format.fits)(document)).map(|format| format.read)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    attributes: Attributes,
}

/// A resource as its spans share it.
#[derive(Default)]
struct SharedResource {
    service: Option<CompactString>,
    rest: Option<Arc<super::Attributes>>,
}

impl From<&Attributes> for SharedResource {
    fn from(resource: &Attributes) -> Self {
        let mut rest = None::<super::Attributes>;
        for attribute in resource.0.iter().filter(|it| it.key() != attr::SERVICE) {
            rest.get_or_insert_default().add(attribute);
        }
        Self { service: resource.get(attr::SERVICE).map(Into::into), rest: rest.map(Arc::new) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    name: Text,
    attributes: Attributes,
}

impl Event {
    fn exceptions(events: &[Self]) -> impl Iterator<Item = &Attributes> {
        events.iter().filter(|it| it.name.text == event::EXCEPTION).map(|it| &it.attributes)
    }
}

/// What every format says of a span. Ids and times are checked here, so that a bad one costs only
/// its span.
struct Written<'a> {
    /// Of the trace, the span and its parent.
    ids: [&'a Value; 3],
    times: [Option<Nanos>; 2],
    name: &'a Text,
    attributes: &'a Attributes,
    resource: &'a SharedResource,
    /// The message of an Error status.
    error: Option<&'a str>,
}

impl<'a> Written<'a> {
    fn into_span(self, exceptions: impl Iterator<Item = &'a Attributes>) -> Span {
        let Self { ids: [trace, own, parent], times, .. } = self;
        let trace_id = Id::of(trace).map(TraceId::from);
        let ids = [own, parent].map(|id| Id::of(id).map(SpanId::from));
        let defect = match (trace_id, ids, times) {
            _ if trace.is_null() || own.is_null() => Some(Defect::UnreadableId),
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

        let times = times.map(Option::unwrap_or_default);
        let mut span = Span::new(key, parent_id, &self.name.text, times);
        span.defect = defect;
        (span.service, span.resource) = (self.resource.service.clone(), self.resource.rest.clone());
        span.read_attributes(&self.attributes.0, self.error, exceptions.flat_map(|event| &event.0));
        span
    }
}
