//! A span as OpenTelemetry's Rust SDK hands it to a processor.

use opentelemetry::KeyValue;
use opentelemetry::trace::Event;
use opentelemetry::trace::Status::Error;
use opentelemetry_sdk::trace::SpanData;

use super::Take;
use crate::tracers::value::{Attributes, Value};
use crate::tracers::wire::{Item, Part, Parts, Status, WireSpan};
use crate::util::clock::unix_nanos;

pub(crate) fn read(data: &SpanData, take: Take<'_>) {
    let status = match &data.status {
        Error { description } => Status { code: Status::ERROR, message: description.clone() },
        _ => Status::default(),
    };
    let mut events = Parts::default();
    for Event { name, attributes: list, .. } in data.events.iter() {
        events.push(Part { name: name.clone(), attributes: attributes(list), ..Part::default() });
    }
    take(Item::Span(&WireSpan {
        trace: Some(u128::from_be_bytes(data.span_context.trace_id().to_bytes())),
        id: Some(u64::from_be_bytes(data.span_context.span_id().to_bytes())),
        parent: Some(u64::from_be_bytes(data.parent_span_id.to_bytes())),
        start: Some(unix_nanos(data.start_time)),
        end: Some(unix_nanos(data.end_time)),
        name: data.name.clone(),
        attributes: attributes(&data.attributes),
        events,
        status,
        ..WireSpan::default()
    }));
}

fn attributes(list: &[KeyValue]) -> Attributes<'_> {
    let pairs =
        list.iter().map(|it| (it.key.as_str().into(), Value::Tree(it.value.as_str().into())));
    Attributes(pairs.collect())
}
