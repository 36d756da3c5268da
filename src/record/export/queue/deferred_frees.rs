//! Spans that have been encoded, on their way back to the host's threads to be freed there.
//!
//! A thread that frees another's memory takes the allocator's lock against it. In a flood that
//! holds up both, and costs a fifth of the rate. Freed one for each new span, the memory is reused at once.

use opentelemetry_sdk::trace::SpanData;

/// In chunks. The queue's limit does not count them.
const MAX_CHUNKS: usize = 4;

#[derive(Default)]
pub(super) struct DeferredFrees(Vec<Vec<SpanData>>);

impl DeferredFrees {
    pub(super) fn has_room(&self) -> bool {
        self.0.len() < MAX_CHUNKS
    }

    pub(super) fn add(&mut self, spans: Vec<SpanData>) {
        self.0.push(spans);
    }

    #[inline]
    pub(super) fn free_one(&mut self) {
        match self.0.last_mut().map(|spans| (spans.len().checked_sub(1), spans)) {
            Some((Some(fewer), spans)) => spans.truncate(fewer),
            Some((None, _)) => drop(self.0.pop()),
            None => {}
        }
    }
}
