//! What "Download JSON" saves in Jaeger's UI. Its times are whole microseconds.

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::loose::{Attributes, Object, Objects, Text};
use super::{OtlpJsonError, SharedResource, Time, Written};
use crate::model::names::event;
use crate::report::spans::Span;

/// A list of traces under `data`, or one by itself.
#[derive(Deserialize)]
struct Trace<S> {
    data: Option<Vec<Trace<S>>>,
    spans: Option<Vec<S>>,
    processes: Option<HashMap<String, Object<Process>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Process {
    service_name: Text,
    tags: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UiSpan {
    #[serde(rename = "traceID")]
    trace_id: Value,
    #[serde(rename = "spanID")]
    span_id: Value,
    #[serde(rename = "processID")]
    process_id: Text,
    operation_name: Text,
    references: Objects<Reference>,
    start_time: Value,
    duration: Value,
    tags: Attributes,
    logs: Objects<Log>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    #[serde(rename = "refType")]
    kind: Text,
    #[serde(rename = "spanID")]
    span_id: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Log {
    fields: Attributes,
}

pub(super) fn fits(document: &str) -> bool {
    let is_trace = |trace: &Trace<IgnoredAny>| trace.spans.is_some() && trace.processes.is_some();
    document.contains("\"processes\"")
        && serde_json::from_str(document)
            .is_ok_and(|top| is_trace(&top) || top.data.iter().flatten().any(is_trace))
}

pub(super) fn read(document: &str) -> Result<Vec<Span>, OtlpJsonError> {
    let mut top: Trace<Object<UiSpan>> = serde_json::from_str(document).map_err(OtlpJsonError)?;
    let mut spans = Vec::new();
    for trace in top.data.take().into_iter().flatten().chain([top]) {
        let resource = |(id, Object(Process { service_name, tags })): (_, Object<Process>)| {
            (id, SharedResource { service: Some(service_name.text), ..SharedResource::from(&tags) })
        };
        let resources: HashMap<_, _> =
            trace.processes.into_iter().flatten().map(resource).collect();
        let unknown = SharedResource::default();
        spans.extend(trace.spans.iter().flatten().map(|Object(span)| {
            span.to_span(resources.get(&*span.process_id.text).unwrap_or(&unknown))
        }));
    }
    Ok(spans)
}

impl UiSpan {
    fn to_span(&self, resource: &SharedResource) -> Span {
        let parent = self.references.0.iter().find(|it| it.kind.text == "CHILD_OF");
        let [start, length] =
            [&self.start_time, &self.duration].map(|micros| Time::of(micros)?.checked_mul(1_000));
        let failed = self.tags.get("otel.status_code") == Some("ERROR")
            || self.tags.get("error") == Some("true");
        let written = Written {
            ids: [&self.trace_id, &self.span_id, parent.map_or(&Value::Null, |it| &it.span_id)],
            times: [start, start.zip(length).and_then(|(start, length)| start.checked_add(length))],
            name: &self.operation_name,
            attributes: &self.tags,
            resource,
            error: failed.then(|| self.tags.get("otel.status_description").unwrap_or_default()),
        };
        let events = self.logs.0.iter().map(|log| &log.fields);
        written.into_span(events.filter(|fields| fields.get("event") == Some(event::EXCEPTION)))
    }
}
