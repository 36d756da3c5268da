//! Estimates the memory that a span holds.
//!
//! This runs on the host's thread for every span, so it only adds up lengths. It cannot tell a
//! static string from an owned one and charges for both, which errs on the safe side.

use opentelemetry::trace::{Event, Link, Status};
use opentelemetry::{Array, KeyValue, StringValue, Value};
use opentelemetry_sdk::trace::SpanData;

/// What an allocator typically adds to a small allocation.
const OVERHEAD: usize = 16;

pub(super) fn of(span: &SpanData) -> usize {
    let mut bytes = size_of::<SpanData>() + text(&span.name) + attributes(&span.attributes);
    bytes += span.events.events.capacity() * size_of::<Event>();
    for event in span.events.iter() {
        bytes += text(&event.name) + attributes(&event.attributes);
    }
    for link in span.links.iter() {
        bytes += size_of::<Link>() + attributes(&link.attributes);
    }
    if let Status::Error { description } = &span.status {
        bytes += text(description);
    }
    bytes
}

fn attributes(attributes: &Vec<KeyValue>) -> usize {
    let contents = attributes.iter().map(|pair| pair.key.as_str().len() + value(&pair.value));
    OVERHEAD + attributes.capacity() * size_of::<KeyValue>() + contents.sum::<usize>()
}

fn value(value: &Value) -> usize {
    match value {
        Value::String(string) => text(string.as_str()),
        Value::Array(Array::String(strings)) => {
            strings.iter().map(|string| size_of::<StringValue>() + text(string.as_str())).sum()
        }
        Value::Array(Array::Bool(items)) => size_of_val(items.as_slice()),
        Value::Array(Array::I64(items)) => size_of_val(items.as_slice()),
        Value::Array(Array::F64(items)) => size_of_val(items.as_slice()),
        _ => 0,
    }
}

fn text(text: &str) -> usize {
    OVERHEAD + text.len()
}
