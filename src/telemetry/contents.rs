//! What an open span gathers from its events, within the limits.
//!
//! It is held here until the end, since the SDK can neither replace an attribute nor drop an event.

use smallvec::SmallVec;

use crate::Limits;
use crate::clock::Nanos;
use crate::intake::{Detail, Metadata};

/// How much one span may gather.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    keys: usize,
    progress_events: usize,
    /// What is left for metadata of a span's size, were all its names and texts at their limits.
    metadata_bytes: usize,
}

impl Budget {
    pub(crate) fn new(limits: &Limits) -> Self {
        let names = limits.name_bytes.saturating_add(64).saturating_mul(12);
        let texts = limits.value_bytes.saturating_mul(3);
        let events = limits.progress_events.saturating_mul(32);
        let reserved = names.saturating_add(texts).saturating_add(events);
        Self {
            keys: limits.metadata_keys,
            progress_events: limits.progress_events,
            metadata_bytes: limits.span_bytes - reserved.min(limits.span_bytes / 2),
        }
    }
}

#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) detail: Detail,
    pub(crate) progress: SmallVec<[(Nanos, Metadata); 1]>,
}

impl Contents {
    #[inline]
    pub(crate) fn describe(&mut self, detail: &mut Detail, budget: Budget) {
        self.detail.absorb(detail, budget.keys);
        self.fit(budget.metadata_bytes);
    }

    /// Adds a `progress` event, and says whether that displaced another.
    pub(crate) fn add_progress(&mut self, at: Nanos, detail: &mut Detail, budget: Budget) -> bool {
        let full = self.progress.len() >= budget.progress_events;
        self.detail.truncated |= detail.truncated || full;
        if !full || self.progress.pop().is_some() {
            self.progress.push((at, std::mem::take(&mut detail.metadata)));
        }
        self.fit(budget.metadata_bytes);
        full
    }

    /// Drops metadata until the span is within its size: first that of its progress events, the
    /// oldest first.
    #[inline]
    fn fit(&mut self, metadata_bytes: usize) {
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
