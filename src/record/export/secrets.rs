//! Scrubs what reaches the exporter without passing through a sink: a host's own spans, and the
//! resource.

use std::borrow::Cow;

use opentelemetry::trace::Status;
use opentelemetry::{Array, KeyValue, StringValue, Value};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanData;

use crate::pairing::scrub::Scrubber;

pub(super) fn scrub_span(scrubber: &Scrubber, span: &mut SpanData) {
    let scrub_text = |text: &mut Cow<'static, str>| {
        if let Cow::Owned(clean) = scrubber.text(text) {
            *text = clean.into();
        }
    };
    scrub_text(&mut span.name);
    if let Status::Error { description } = &mut span.status {
        scrub_text(description);
    }
    // `tracing` puts a log message into the name of an event.
    span.events.events.iter_mut().for_each(|event| scrub_text(&mut event.name));
    let of_events = span.events.events.iter_mut().flat_map(|event| &mut event.attributes);
    let of_links = span.links.links.iter_mut().flat_map(|link| &mut link.attributes);
    for attribute in span.attributes.iter_mut().chain(of_events).chain(of_links) {
        scrub_attribute(scrubber, attribute);
    }
}

pub(crate) fn scrubbed_resource(scrubber: &Scrubber, resource: &Resource) -> Resource {
    let pairs = resource.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let mut attributes: Vec<_> = pairs.collect();
    attributes.iter_mut().for_each(|attribute| scrub_attribute(scrubber, attribute));
    match resource.schema_url() {
        Some(url) => Resource::builder_empty().with_schema_url(attributes, url.to_owned()),
        None => Resource::builder_empty().with_attributes(attributes),
    }
    .build()
}

fn scrub_attribute(scrubber: &Scrubber, KeyValue { key, value, .. }: &mut KeyValue) {
    let key = key.as_str();
    match value {
        Value::Array(Array::String(items)) => {
            let texts = items.iter().map(StringValue::as_str);
            *items = scrubber.values(key, texts).into_iter().map(Into::into).collect();
        }
        Value::String(_) | Value::I64(_) => {
            if let Cow::Owned(clean) = scrubber.value(key, &value.as_str()) {
                *value = clean.into();
            }
        }
        _ => {}
    }
}
