//! One span, from its start in the SDK until it is handed back with all that it gathered.

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::trace::{Event, Span as _, Status};
use opentelemetry_sdk::trace::{Span as SdkSpan, SpanData};

use super::Contents;
use super::metrics::{Metrics, Series};
use crate::clock::{Nanos, system_time};
use crate::event::Outcome;
use crate::intake::{Detail, ModelFacts, Texts};
use crate::names::{attr, event};
use crate::timeline::{Correlation, Name, Open};

pub(crate) struct OpenSpan {
    pub(super) sdk: SdkSpan,
    pub(super) start: Nanos,
    pub(super) series: Option<Series>,
    pub(super) contents: Contents,
    /// How many `still_open` spans have been due.
    pub(super) notices: u32,
}

impl OpenSpan {
    #[inline]
    pub(super) fn new(sdk: SdkSpan, start: Nanos) -> Box<Self> {
        Box::new(Self { sdk, start, series: None, contents: Contents::default(), notices: 0 })
    }

    /// That of its latest `running` event, or else its own.
    pub(crate) fn latest_metadata(&self) -> &[KeyValue] {
        let Contents { detail, progress, .. } = &self.contents;
        &progress.last().map_or(&detail.metadata, |(_, metadata)| metadata).attributes
    }

    /// The span as it would be exported if nothing more were heard of it. `None` if it is not sampled.
    pub(crate) fn as_recovered(&self, open: Open<'_>) -> Option<SpanData> {
        let mut data = self.sdk.exported_data().filter(|data| data.span_context.is_sampled())?;
        let Contents { detail, progress, .. } = &self.contents;
        let outcome = open.outcome.unwrap_or(Outcome::Unfinished);
        data.attributes.push(KeyValue::new(attr::OUTCOME, outcome.as_str()));
        data.attributes.push(KeyValue::new(attr::RECOVERED, true));
        data.attributes.extend(gathered(detail, open.is_inferred));
        data.attributes.extend_from_slice(&detail.metadata.attributes);
        data.events.events.extend(progress.iter().map(|(at, metadata)| {
            Event::new(event::PROGRESS, system_time(*at), metadata.attributes.clone(), 0)
        }));
        if outcome == Outcome::Failed {
            let message = detail.texts.as_ref().and_then(|texts| texts.message.clone());
            data.status = Status::error(message.unwrap_or_default());
        }
        data.end_time = system_time(open.last_activity.max(self.start));
        Some(data)
    }
}

/// A span that the timeline has closed, and that has yet to end in the SDK.
pub(crate) struct Ended {
    pub(super) span: Box<OpenSpan>,
    pub(super) end: Nanos,
    pub(super) outcome: Outcome,
    /// Set exactly if it failed.
    pub(super) error_type: Option<Name>,
    pub(super) inferred: bool,
    pub(super) correlation: Option<Correlation>,
}

impl Ended {
    /// Ends the span. This runs the host's processors, so no lock of ours may be held.
    pub(crate) fn export(mut self, metrics: Option<&Metrics>) {
        if let (Some(metrics), Some(series)) = (metrics, self.span.series.take()) {
            let guessed = self.inferred || self.span.contents.detail.unverified;
            let measured = !guessed && self.outcome != Outcome::Unfinished;
            let length = Duration::from_nanos(self.end - self.span.start);
            let usage = self.span.contents.detail.model.as_ref().map(|model| &model.usage);
            metrics.record(series, measured.then_some(length), usage);
        }
        if self.span.sdk.is_recording() {
            self.complete();
            self.span.sdk.end_with_timestamp(system_time(self.end));
        }
    }

    /// Our own attributes go first: if the provider's limit is reached, it is metadata that goes.
    fn complete(&mut self) {
        let OpenSpan { sdk, contents: Contents { detail, progress, .. }, .. } = &mut *self.span;
        sdk.set_attribute(KeyValue::new(attr::OUTCOME, self.outcome.as_str()));
        let is_flagged = self.inferred || detail.truncated || detail.unverified || detail.joined;
        if is_flagged || detail.texts.is_some() || detail.model.is_some() {
            sdk.set_attributes(gathered(detail, self.inferred));
        }
        for (at, metadata) in progress.drain(..) {
            sdk.add_event_with_timestamp(
                event::PROGRESS,
                system_time(at.min(self.end)),
                metadata.attributes,
            );
        }

        if let Some(error_type) = self.error_type.take() {
            let Texts { message, is_exception, error_metadata, .. } =
                detail.texts.take().map(|texts| *texts).unwrap_or_default();
            let message = message.unwrap_or_default();
            sdk.set_attribute(KeyValue::new(attr::ERROR_TYPE, error_type.clone()));
            if self.correlation.is_some() || is_exception {
                let mut attributes = vec![
                    KeyValue::new(attr::EXCEPTION_MESSAGE, message.clone()),
                    KeyValue::new(attr::EXCEPTION_TYPE, error_type),
                ];
                attributes.extend(error_metadata.attributes);
                if let Some(correlation) = self.correlation {
                    sdk.set_attribute(KeyValue::new(attr::CORRELATION, correlation.as_str()));
                }
                sdk.add_event_with_timestamp(event::EXCEPTION, system_time(self.end), attributes);
            }
            sdk.set_status(Status::error(message));
        }
        for attribute in detail.metadata.attributes.drain(..) {
            sdk.set_attribute(attribute);
        }
    }
}

/// The attributes that few spans have.
fn gathered(detail: &Detail, is_inferred: bool) -> impl Iterator<Item = KeyValue> {
    let flags = [
        (attr::INFERRED, is_inferred),
        (attr::TRUNCATED, detail.truncated),
        (attr::UNVERIFIED, detail.unverified),
        (attr::JOINED, detail.joined),
    ];
    let flags = flags.into_iter().filter(|flag| flag.1).map(|(key, _)| KeyValue::new(key, true));
    let texts = detail.texts.iter().flat_map(|texts| {
        [(attr::ARGUMENTS, &texts.arguments), (attr::CONVERSATION_ID, &texts.conversation)]
    });
    let texts = texts.filter_map(|(key, text)| Some(KeyValue::new(key, text.clone()?)));
    flags.chain(texts).chain(detail.model.iter().flat_map(|model| model_attributes(model)))
}

pub(crate) fn model_attributes(model: &ModelFacts) -> impl Iterator<Item = KeyValue> {
    let ModelFacts { provider, response_model, first_chunk, usage } = model;
    let names = [(attr::PROVIDER, provider), (attr::RESPONSE_MODEL, response_model)];
    let counts = [
        (attr::INPUT_TOKENS, usage.input_tokens),
        (attr::OUTPUT_TOKENS, usage.output_tokens),
        (attr::CACHE_READ_TOKENS, usage.cache_read_tokens),
        (attr::CACHE_WRITE_TOKENS, usage.cache_write_tokens),
        (attr::REASONING_TOKENS, usage.reasoning_tokens),
    ];
    let names = names.into_iter().filter_map(|(key, name)| Some(KeyValue::new(key, name.clone()?)));
    let counts = (counts.into_iter())
        .filter_map(|(key, count)| Some(KeyValue::new(key, i64::try_from(count?).ok()?)));
    let first_chunk = first_chunk.map(|wait| KeyValue::new(attr::FIRST_CHUNK, wait.as_secs_f64()));
    names.chain(counts).chain(first_chunk)
}
