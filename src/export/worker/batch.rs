//! Encoded requests, and the line that they wait in.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;

/// Consecutive spans as one `ExportTraceServiceRequest` in protobuf.
#[derive(Debug)]
pub(super) struct Batch {
    pub(super) serials: Range<u64>,
    pub(super) request: Bytes,
    /// Whether an earlier attempt went unanswered, and so may have arrived.
    pub(super) in_doubt: bool,
}

impl Batch {
    pub(super) fn spans(&self) -> u64 {
        self.serials.end - self.serials.start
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
        for resource in &mut request.resource_spans {
            resource.scope_spans.retain_mut(|scope| {
                scope.spans.retain(|_| all.next().is_some_and(|serial| serials.contains(&serial)));
                !scope.spans.is_empty()
            });
        }
        Self { serials, request: request.encode_to_vec().into(), in_doubt: self.in_doubt }
    }

    fn spans_in_doubt(&self) -> u64 {
        if self.in_doubt { self.spans() } else { 0 }
    }
}

/// Batches waiting to be sent, oldest first.
#[derive(Debug, Default)]
pub(super) struct Backlog {
    batches: BTreeMap<u64, Batch>,
    bytes: usize,
    in_doubt: u64,
}

impl Backlog {
    pub(super) fn insert(&mut self, batch: Batch) {
        self.bytes += batch.request.len();
        self.in_doubt += batch.spans_in_doubt();
        self.batches.insert(batch.serials.start, batch);
    }

    pub(super) fn pop(&mut self) -> Option<Batch> {
        let (_, batch) = self.batches.pop_first()?;
        self.bytes -= batch.request.len();
        self.in_doubt -= batch.spans_in_doubt();
        Some(batch)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many of the spans may have arrived already.
    pub(super) fn in_doubt(&self) -> u64 {
        self.in_doubt
    }
}
