//! Ends a span with all that it has gathered, once the timeline's lock is released.

use std::mem::{replace, take};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::trace::{Event, Span as _, Status};

use super::Route;
use super::metrics::{Metrics, Series};
use super::span::{Body, OpenSpan};
use crate::model::event::Outcome;
use crate::model::names::{attr, event};
use crate::pairing::draft::{Conclusion, Contents};
use crate::pairing::intake::{OWN_ATTRIBUTES, Texts};
use crate::util::clock::system_time;

/// A span that the timeline has closed.
pub(crate) struct ClosedSpan {
    pub(super) span: Box<OpenSpan>,
    pub(super) conclusion: Conclusion,
    /// Set if anyone records metrics.
    pub(super) series: Option<Series>,
}

impl ClosedSpan {
    /// This runs the host's processors, so no lock of ours may be held.
    #[inline]
    pub(crate) fn export(&mut self, route: &Route, metrics: Option<&Metrics>) {
        let body = replace(&mut self.span.body, Body::Unrecorded);
        if let (Some(metrics), Some(series)) = (metrics, self.series.take()) {
            let guessed = self.conclusion.inferred || self.span.draft.contents.detail.unverified;
            let measured = !guessed && self.conclusion.outcome != Outcome::Unfinished;
            let length = Duration::from_nanos(self.conclusion.end - self.span.draft.start);
            let usage = self.span.draft.contents.detail.model.as_ref().map(|model| &model.usage);
            metrics.record(series, measured.then_some(length), usage);
        }
        let end = system_time(self.conclusion.end);
        for event in &mut self.span.draft.contents.progress {
            event.timestamp = event.timestamp.min(end);
        }
        let mut attributes = take(&mut self.span.draft.contents.detail.metadata.attributes);
        match (body, route) {
            (Body::Sdk(mut span), _) => {
                let status = self.conclude(|attribute| span.set_attribute(attribute));
                // Last, so that it is metadata that goes if the provider's limit is reached.
                span.set_attributes(attributes);
                for event in self.span.draft.contents.progress.drain(..) {
                    span.add_event_with_timestamp(event.name, event.timestamp, event.attributes);
                }
                span.set_status(status);
                span.end_with_timestamp(end);
            }
            (Body::Direct(ancestry), Route::Direct(_, exporter)) => {
                let has_digest = self.span.draft.contents.detail.arguments_digest.is_some();
                attributes.reserve_exact(OWN_ATTRIBUTES + usize::from(has_digest));
                self.span.draft.description.move_attributes_to(&mut attributes);
                let status = self.conclude(|attribute| attributes.push(attribute));
                let mut data = self.span.data(ancestry, attributes);
                data.events.events = take(&mut self.span.draft.contents.progress);
                (data.end_time, data.status) = (end, status);
                exporter.on_end(data);
            }
            _ => {}
        }
    }

    /// Gives the attributes that tell how it ended, and its status. An error adds an event.
    #[inline]
    fn conclude(&mut self, add: impl FnMut(KeyValue)) -> Status {
        let Contents { detail, progress, .. } = &mut self.span.draft.contents;
        self.conclusion.add_attributes(detail, add);
        let Some(error_type) = self.conclusion.error_type.take() else { return Status::Unset };

        let Texts { message, is_exception, error_metadata, .. } =
            detail.texts.take().map(|texts| *texts).unwrap_or_default();
        let message = message.unwrap_or_default();
        if self.conclusion.correlation.is_some() || is_exception {
            let mut attributes = vec![
                KeyValue::new(attr::EXCEPTION_MESSAGE, message.clone()),
                KeyValue::new(attr::EXCEPTION_TYPE, error_type),
            ];
            attributes.extend(error_metadata.attributes);
            progress.push(Event::new(
                event::EXCEPTION,
                system_time(self.conclusion.end),
                attributes,
                0,
            ));
        }
        Status::error(message)
    }
}
