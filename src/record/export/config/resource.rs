//! The resource that the variables describe.
//!
//! The SDK's own detector does not percent-decode, and lets `OTEL_RESOURCE_ATTRIBUTES` beat
//! `OTEL_SERVICE_NAME`. The specification asks for the opposite of both.

use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{SdkProvidedResourceDetector, TelemetryResourceDetector};
use percent_encoding::percent_decode_str;

use super::Env;
use crate::model::names::attr;

pub(super) fn resolve(env: &Env) -> Resource {
    let text = |name| env.first_valid(&[name], |variable| Ok(variable.value.clone()));
    let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let list = text("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
    let attributes = (list.split(',').filter_map(|entry| entry.split_once('=')))
        .map(|(key, value)| KeyValue::new(decode(key), decode(value)));
    let service = text("OTEL_SERVICE_NAME").map(|name| KeyValue::new(attr::SERVICE, name));
    Resource::builder_empty()
        .with_detector(Box::new(SdkProvidedResourceDetector))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_attributes(attributes)
        .with_attributes(service)
        .build()
}
