//! Fills in a span from its attributes.

use std::borrow::Cow;

use compact_str::CompactString;
use opentelemetry::KeyValue;
use opentelemetry::trace::Status;
use opentelemetry_sdk::trace::SpanData;

use super::{Span, SpanError};
use crate::model::event::Outcome;
use crate::model::names::{attr, event};
use crate::pairing::timeline::Correlation;
use crate::util::clock::unix_nanos;

/// An attribute, in the SDK's form or in OTLP/JSON's.
pub(crate) trait Attribute {
    fn key(&self) -> &str;
    fn text(&self) -> Cow<'_, str>;
}

impl Span {
    /// Fills in the rest from the span's attributes, the message of an Error status, and the
    /// attributes of its `exception` events.
    pub(super) fn read_attributes<'a, A: Attribute + 'a>(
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
                self.ambiguous = attribute.text() == Correlation::Ambiguous.as_str();
                self.unmatched = attribute.text() == Correlation::Unmatched.as_str();
                self.attributes.add(attribute);
            }
            _ => self.attributes.add(attribute),
        }
    }
}

impl SpanError {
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
        span.read_attributes(&data.attributes, error_status, exceptions);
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
