//! What an open span gathers from its events, within the limits.
//!
//! It is held here until the end, since the SDK can neither replace an attribute nor drop an event.

use opentelemetry::trace::Event;

use crate::Limits;
use crate::model::names::event;
use crate::pairing::intake::{Detail, Metadata};
use crate::util::clock::{Nanos, system_time};

/// How much one span may gather, and all of them together.
pub(crate) struct Allowance {
    keys: usize,
    progress_events: usize,
    /// What is left for metadata of a span's size, were all its names and texts at their limits.
    metadata_bytes: usize,
    /// What is left of [`Limits::open_bytes`].
    free_bytes: usize,
}

impl Allowance {
    pub(crate) fn new(limits: &Limits) -> Self {
        let names = limits.name_bytes.saturating_add(64).saturating_mul(12);
        let texts = limits.value_bytes.saturating_mul(3);
        let events = limits.progress_events.saturating_mul(32);
        let reserved = names.saturating_add(texts).saturating_add(events);
        Self {
            keys: limits.metadata_keys,
            progress_events: limits.progress_events,
            metadata_bytes: limits.span_bytes - reserved.min(limits.span_bytes / 2),
            free_bytes: limits.open_bytes,
        }
    }

    /// Takes back what a span that has ended was charged.
    pub(crate) fn refund(&mut self, contents: &Contents) {
        self.free_bytes += contents.charged;
    }
}

#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) detail: Detail,
    pub(crate) progress: Vec<Event>,
    /// Of the metadata of those.
    progress_bytes: usize,
    charged: usize,
}

impl Contents {
    #[inline]
    pub(crate) fn add_detail(&mut self, detail: &mut Detail, allowance: &mut Allowance) {
        self.detail.absorb(detail, allowance.keys);
        self.fit(allowance);
    }

    /// Adds a `progress` event, and says whether that displaced another.
    pub(crate) fn add_progress(
        &mut self,
        at: Nanos,
        detail: &mut Detail,
        allowance: &mut Allowance,
    ) -> bool {
        let full = self.progress.len() >= allowance.progress_events;
        self.detail.truncated |= detail.truncated || full;
        self.detail.waiting |= detail.waiting;
        if full && let Some(latest) = self.progress.pop() {
            self.progress_bytes -= Metadata::bytes_of(&latest.attributes);
        }
        if allowance.progress_events > 0 {
            let attributes = std::mem::take(&mut detail.metadata.attributes);
            self.progress_bytes += detail.metadata.bytes;
            if self.progress.capacity() == 0 {
                self.progress = Vec::with_capacity(1);
            }
            self.progress.push(Event::new(event::PROGRESS, system_time(at), attributes, 0));
        }
        self.fit(allowance);
        full
    }

    /// Drops metadata until the span is within the allowance, first that of its oldest progress
    /// events, and charges for the rest.
    #[inline]
    fn fit(&mut self, allowance: &mut Allowance) {
        let available = allowance.free_bytes + self.charged;
        let allowed = allowance.metadata_bytes.min(available);
        if self.detail.metadata.bytes + self.progress_bytes > allowed {
            self.detail.truncated = true;
            for event in &mut self.progress {
                if self.detail.metadata.bytes + self.progress_bytes > allowed {
                    self.progress_bytes -=
                        Metadata::bytes_of(&std::mem::take(&mut event.attributes));
                }
            }
            self.detail.metadata.shrink_to(allowed);
        }
        if let Some(texts) = &mut self.detail.texts {
            // It comes with the span's end, so it is never held.
            let room = allowance.metadata_bytes.saturating_sub(self.detail.metadata.bytes);
            self.detail.truncated |= texts.error_metadata.bytes > room;
            texts.error_metadata.shrink_to(room);
        }
        self.charged = self.detail.metadata.bytes + self.progress_bytes;
        allowance.free_bytes = available - self.charged;
    }
}
