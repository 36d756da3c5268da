//! Spans that the worker has not yet taken, in chunks that are each encoded as one request.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use opentelemetry::SpanId;
use opentelemetry_sdk::trace::SpanData;

use crate::record::export::encoder::{Encoded, encoded_len};

/// How long a chunk waits for more spans: half of the second within which a span has to leave.
const LINGER: Duration = Duration::from_millis(500);

/// Enough to make waking the worker rare, and few enough for an ordinary allocation.
const CHUNK_SPANS: usize = 256;

/// In memory. Encoded, a chunk is usually a third of this.
const CHUNK_BYTES: usize = 512 * 1024;

/// How far the worker may fall behind before the host's threads encode the chunks that they fill.
const LONGEST_LAG_BYTES: usize = 32 * 1024 * 1024;

/// A chunk that fills in this time is part of a flood.
const FLOOD: Duration = Duration::from_millis(10);

/// Consecutive spans.
pub(in crate::record) struct Chunk {
    pub(in crate::record) serials: Range<u64>,
    pub(in crate::record) content: Content,
}

pub(in crate::record) enum Content {
    /// As the SDK handed them over, which costs the host least.
    Spans { spans: Vec<SpanData>, is_flood: bool },
    /// Encoded by a host's thread, because the worker had fallen behind.
    Encoded(Encoded, Vec<SpanId>),
}

pub(in crate::record) fn ids(spans: &[SpanData]) -> Vec<SpanId> {
    spans.iter().map(|span| span.span_context.span_id()).collect()
}

/// A sealed chunk's place in the line.
struct Slot {
    serials: Range<u64>,
    bytes: usize,
    /// `None` while a host's thread is encoding it.
    content: Option<Content>,
}

/// The chunk that new spans join.
struct OpenChunk {
    first: u64,
    spans: Vec<SpanData>,
    bytes: usize,
    due: Instant,
}

/// Unlike one long vector, this never moves spans to grow.
pub(super) struct Inbox {
    sealed: VecDeque<Slot>,
    open: Option<OpenChunk>,
    bytes: usize,
    chunk_bytes: usize,
    lag_bytes: usize,
}

impl Inbox {
    pub(super) fn new(queue_limit: usize) -> Self {
        // The worker has to start on a small queue well before it is full.
        Self {
            sealed: VecDeque::new(),
            open: None,
            bytes: 0,
            chunk_bytes: CHUNK_BYTES.min(queue_limit / 8),
            lag_bytes: LONGEST_LAG_BYTES.min(queue_limit / 4),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns whether the worker has to be woken: for a new deadline, or a full chunk.
    #[inline(always)]
    pub(super) fn push(&mut self, serial: u64, span: SpanData, bytes: usize) -> bool {
        let open = self.open.get_or_insert_with(|| OpenChunk {
            first: serial,
            spans: Vec::with_capacity(CHUNK_SPANS),
            bytes: 0,
            due: Instant::now() + LINGER,
        });
        // Unlike `push`, this copies the large span only once.
        open.spans.extend(std::iter::once_with(|| span));
        open.bytes += bytes;
        self.bytes += bytes;
        if open.spans.len() == CHUNK_SPANS || open.bytes >= self.chunk_bytes {
            self.seal();
            return true;
        }
        open.spans.len() == 1 && self.sealed.is_empty()
    }

    /// Adds a whole chunk, whose first span has the serial number `first`.
    #[cfg(feature = "cli")]
    pub(super) fn push_encoded(&mut self, first: u64, request: bytes::Bytes, ids: Vec<SpanId>) {
        self.seal();
        let (serials, bytes) = (first..first + ids.len() as u64, request.len());
        self.bytes += bytes;
        self.sealed.push_back(Slot {
            serials,
            bytes,
            content: Some(Content::Encoded(Ok(request), ids)),
        });
    }

    /// Makes the open chunk ready for the worker. Later spans start a new one.
    pub(super) fn seal(&mut self) {
        if let Some(OpenChunk { first, spans, bytes, due }) = self.open.take() {
            let serials = first..first + spans.len() as u64;
            let is_flood = spans.len() == CHUNK_SPANS && Instant::now() + LINGER < due + FLOOD;
            let content = Some(Content::Spans { spans, is_flood });
            self.sealed.push_back(Slot { serials, bytes, content });
        }
    }

    /// When the open chunk should leave, full or not.
    pub(super) fn due(&self) -> Option<Instant> {
        self.open.as_ref().map(|open| open.due)
    }

    pub(super) fn first_sealed(&self) -> Option<u64> {
        self.sealed.front().map(|slot| slot.serials.start)
    }

    /// The oldest sealed chunk, and the bytes that it counted for.
    pub(super) fn pop(&mut self) -> Option<(Chunk, usize)> {
        let Slot { serials, bytes, content } =
            self.sealed.pop_front_if(|slot| slot.content.is_some())?;
        self.bytes -= bytes;
        Some((Chunk { serials, content: content? }, bytes))
    }

    /// If the worker is far behind, takes out the spans of the chunk that was just filled, with the
    /// first one's serial number. The caller has to encode them and [`put_back`](Self::put_back)
    /// the result.
    pub(super) fn take_to_encode(&mut self) -> Option<(u64, Vec<SpanData>)> {
        if self.bytes <= self.lag_bytes {
            return None;
        }
        let slot = self.sealed.back_mut()?;
        match slot.content.take() {
            Some(Content::Spans { spans, .. }) => Some((slot.serials.start, spans)),
            other => {
                slot.content = other;
                None
            }
        }
    }

    /// Does nothing if the inbox has been cleared meanwhile.
    pub(super) fn put_back(&mut self, first: u64, request: Encoded, ids: Vec<SpanId>) {
        if let Some(slot) = self.sealed.iter_mut().rfind(|slot| slot.serials.start == first) {
            let bytes = encoded_len(&request);
            self.bytes = self.bytes - std::mem::replace(&mut slot.bytes, bytes) + bytes;
            slot.content = Some(Content::Encoded(request, ids));
        }
    }

    /// Hands everything over, to be freed outside the lock.
    pub(super) fn clear(&mut self) -> impl Sized + use<> {
        self.bytes = 0;
        (std::mem::take(&mut self.sealed), self.open.take())
    }
}
