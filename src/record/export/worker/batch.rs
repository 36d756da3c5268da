//! An encoded request, and how it is joined to another or halved.

use std::ops::Range;

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;

/// Consecutive spans as one `ExportTraceServiceRequest` in protobuf.
#[derive(Debug)]
pub(super) struct Batch {
    /// Given to the spans in the request's order. Within a chunk that may not be the order in which
    /// they ended, but a flush waits for whole chunks, so it cannot tell.
    pub(super) serials: Range<u64>,
    pub(super) request: Bytes,
    pub(super) history: History,
}

/// How earlier attempts went. Halves inherit it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct History {
    /// Attempts that reached the receiver and failed.
    pub(super) failures: u32,
    /// Failures as a single span, after which the receiver took the very next request.
    pub(super) failures_alone: u32,
    /// Whether an attempt went unanswered, and so may have arrived.
    pub(super) in_doubt: bool,
}

impl Batch {
    pub(super) fn new(serials: Range<u64>, request: Bytes) -> Self {
        Self { serials, request, history: History::default() }
    }

    pub(super) fn spans(&self) -> u64 {
        self.serials.end - self.serials.start
    }

    pub(super) fn spans_in_doubt(&self) -> u64 {
        if self.history.in_doubt { self.spans() } else { 0 }
    }

    /// Appends the batches that directly follow this one. In protobuf, messages that are written
    /// one after the other read as one, with their repeated fields joined.
    pub(super) fn join(self, following: &[Self]) -> Self {
        let Some(last) = following.last() else {
            return self;
        };
        let parts: Vec<_> = [&self].into_iter().chain(following).map(|b| &*b.request).collect();
        Self::new(self.serials.start..last.serials.end, parts.concat().into())
    }

    /// `None` for a single span.
    pub(super) fn halves(&self) -> Option<[Self; 2]> {
        if self.spans() < 2 {
            return None;
        }
        let Range { start, end } = self.serials;
        let middle = start + self.spans() / 2;
        let whole = ExportTraceServiceRequest::decode(self.request.clone()).ok()?;
        Some([self.part(whole.clone(), start..middle), self.part(whole, middle..end)])
    }

    fn part(&self, mut request: ExportTraceServiceRequest, serials: Range<u64>) -> Self {
        let mut all = self.serials.clone();
        request.resource_spans.retain_mut(|resource| {
            resource.scope_spans.retain_mut(|scope| {
                scope.spans.retain(|_| all.next().is_some_and(|serial| serials.contains(&serial)));
                !scope.spans.is_empty()
            });
            !resource.scope_spans.is_empty()
        });
        Self { serials, request: request.encode_to_vec().into(), history: self.history }
    }
}
