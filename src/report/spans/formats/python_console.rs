//! What the `ConsoleSpanExporter` of OpenTelemetry for Python prints: an object for each span. Its
//! times are whole microseconds.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::loose::{Attributes, Object, Objects, Text};
use super::{Event, OtlpJsonError, Resource, Written};
use crate::report::spans::Span;

#[derive(Deserialize)]
struct Printed {
    context: Ids,
    start_time: Text,
    end_time: Text,
    #[serde(default)]
    parent_id: Value,
    #[serde(default)]
    name: Text,
    #[serde(default)]
    status: Object<Status>,
    #[serde(default)]
    attributes: Attributes,
    #[serde(default)]
    events: Objects<Event>,
    #[serde(default)]
    resource: Object<Resource>,
}

#[derive(Deserialize)]
struct Ids {
    trace_id: Value,
    span_id: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    status_code: Text,
    description: Text,
}

pub(super) fn fits(document: &str) -> bool {
    document.contains("\"start_time\"") && serde_json::from_str::<Printed>(document).is_ok()
}

pub(super) fn read(document: &str) -> Result<Vec<Span>, OtlpJsonError> {
    let span: Printed = serde_json::from_str(document).map_err(OtlpJsonError)?;
    let nanos = |time: &Text| time.text.parse::<Timestamp>().ok()?.as_nanosecond().try_into().ok();
    let Status { status_code, description } = &span.status.0;
    let written = Written {
        ids: [&span.context.trace_id, &span.context.span_id, &span.parent_id],
        times: [&span.start_time, &span.end_time].map(nanos),
        name: &span.name,
        attributes: &span.attributes,
        resource: &(&span.resource.0.attributes).into(),
        error: (status_code.text == "ERROR").then_some(&description.text),
    };
    Ok(vec![written.into_span(Event::exceptions(&span.events.0))])
}
