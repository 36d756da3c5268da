//! One span, from its start in the SDK until it is handed back with all that it gathered.
//!
//! Metadata and events are held here until the end, since the SDK can neither replace an
//! attribute nor drop an event.

use std::time::{Duration, SystemTime};

use opentelemetry::KeyValue;
use opentelemetry::trace::{Span as _, Status};
use opentelemetry_sdk::trace::Span as SdkSpan;
use smallvec::SmallVec;

use super::detail::{Detail, Metadata, Texts};
use super::metrics::{Metrics, Series};
use crate::Limits;
use crate::event::Outcome;
use crate::names::{attr, event};
use crate::timeline::{Correlation, Name, Nanos};

pub(super) fn system_time(time: Nanos) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(time)
}

pub(crate) struct OpenSpan {
    pub(super) sdk: SdkSpan,
    pub(super) start: Nanos,
    pub(super) series: Option<Series>,
    pub(super) detail: Detail,
    pub(super) progress: SmallVec<[(Nanos, Metadata); 1]>,
}

impl OpenSpan {
    #[inline]
    pub(super) fn new(sdk: SdkSpan, start: Nanos) -> Box<Self> {
        Box::new(Self {
            sdk,
            start,
            series: None,
            detail: Detail::default(),
            progress: SmallVec::new(),
        })
    }

    /// Adds a `progress` event, and says whether that displaced another.
    pub(super) fn add_progress(&mut self, at: Nanos, detail: &mut Detail, limit: usize) -> bool {
        let full = self.progress.len() >= limit;
        self.detail.truncated |= detail.truncated || full;
        if !full || self.progress.pop().is_some() {
            self.progress.push((at, std::mem::take(&mut detail.metadata)));
        }
        full
    }

    /// Drops metadata until the span is within its size: first that of its progress events, the
    /// oldest first.
    #[inline]
    pub(super) fn fit(&mut self, metadata_bytes: usize) {
        let progress = self.progress.iter().map(|(_, metadata)| metadata.bytes);
        let mut bytes = self.detail.metadata.bytes + progress.sum::<usize>();
        if bytes <= metadata_bytes {
            return;
        }
        self.detail.truncated = true;
        for (_, metadata) in &mut self.progress {
            if bytes > metadata_bytes {
                bytes -= std::mem::take(metadata).bytes;
            }
        }
        self.detail.metadata.shrink_to(metadata_bytes);
    }
}

/// What is left for metadata of a span's size, were all its names and texts at their limits.
pub(super) fn metadata_bytes(limits: &Limits) -> usize {
    let names = limits.name_bytes.saturating_add(64).saturating_mul(12);
    let texts = limits.value_bytes.saturating_mul(3);
    let events = limits.progress_events.saturating_mul(32);
    let reserved = names.saturating_add(texts).saturating_add(events);
    limits.span_bytes - reserved.min(limits.span_bytes / 2)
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
            let guessed = self.inferred || self.span.detail.unverified;
            let measured = !guessed && self.outcome != Outcome::Unfinished;
            let length = Duration::from_nanos(self.end - self.span.start);
            metrics.record(series, measured.then_some(length));
        }
        if self.span.sdk.is_recording() {
            self.complete();
            self.span.sdk.end_with_timestamp(system_time(self.end));
        }
    }

    /// Our own attributes go first: if the provider's limit is reached, it is metadata that goes.
    fn complete(&mut self) {
        let OpenSpan { sdk, detail, progress, .. } = &mut *self.span;
        let Texts { message, arguments } =
            detail.texts.take().map(|texts| *texts).unwrap_or_default();
        sdk.set_attribute(KeyValue::new(attr::OUTCOME, self.outcome.as_str()));
        let flags = [
            (attr::INFERRED, self.inferred),
            (attr::TRUNCATED, detail.truncated),
            (attr::UNVERIFIED, detail.unverified),
        ];
        for (flag, is_set) in flags {
            if is_set {
                sdk.set_attribute(KeyValue::new(flag, true));
            }
        }
        if let Some(arguments) = arguments {
            sdk.set_attribute(KeyValue::new(attr::ARGUMENTS, arguments));
        }
        for (at, metadata) in progress.drain(..) {
            sdk.add_event_with_timestamp(
                event::PROGRESS,
                system_time(at.min(self.end)),
                metadata.attributes,
            );
        }

        let mut metadata = std::mem::take(&mut detail.metadata.attributes);
        if let Some(error_type) = self.error_type.take() {
            let message = message.unwrap_or_default();
            sdk.set_attribute(KeyValue::new(attr::ERROR_TYPE, error_type.clone()));
            if let Some(correlation) = self.correlation {
                sdk.set_attribute(KeyValue::new(attr::CORRELATION, correlation.as_str()));
                let mut attributes = vec![
                    KeyValue::new(attr::EXCEPTION_MESSAGE, message.clone()),
                    KeyValue::new(attr::EXCEPTION_TYPE, error_type),
                ];
                attributes.append(&mut metadata);
                sdk.add_event_with_timestamp(event::EXCEPTION, system_time(self.end), attributes);
            }
            sdk.set_status(Status::error(message));
        }
        for attribute in metadata {
            sdk.set_attribute(attribute);
        }
    }
}
