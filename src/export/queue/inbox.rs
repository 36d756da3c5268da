//! Spans that the worker has not yet seen.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::entry::Entry;

/// How long a span waits for company: half of the second within which it has to leave.
const LINGER: Duration = Duration::from_millis(500);

/// Enough to make waking the worker rare, and few enough for an ordinary allocation.
const PARCEL_SPANS: usize = 256;

/// How far the worker may fall behind before the host's threads encode their own spans.
const LONGEST_LAG_BYTES: usize = 32 * 1024 * 1024;

/// Consecutive spans, handed to the worker together.
pub(crate) struct Parcel {
    /// The serial number of the first span.
    pub(crate) first: u64,
    pub(crate) spans: Vec<Entry>,
    /// When the first span should be on its way.
    pub(crate) due: Instant,
    pub(super) bytes: usize,
}

impl Parcel {
    fn is_full(&self, byte_limit: usize) -> bool {
        self.spans.len() == PARCEL_SPANS || self.bytes >= byte_limit
    }
}

/// A line of parcels. Unlike one long vector, it never moves spans to grow.
pub(super) struct Inbox {
    parcels: VecDeque<Parcel>,
    bytes: usize,
    parcel_bytes: usize,
    lag_bytes: usize,
}

impl Inbox {
    pub(super) fn new(queue_limit: usize) -> Self {
        // The worker has to start on a small queue well before it is full.
        Self {
            parcels: VecDeque::new(),
            bytes: 0,
            parcel_bytes: queue_limit / 8,
            lag_bytes: LONGEST_LAG_BYTES.min(queue_limit / 4),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn is_backed_up(&self) -> bool {
        self.bytes > self.lag_bytes
    }

    /// Returns whether the worker has news: a full parcel, or a first deadline.
    #[inline(always)]
    pub(super) fn push(&mut self, serial: u64, span: impl FnOnce() -> Entry, bytes: usize) -> bool {
        let is_first = self.parcels.is_empty();
        let parcel = match self.parcels.back_mut() {
            Some(parcel) if !parcel.is_full(self.parcel_bytes) => parcel,
            _ => {
                let (spans, due) = (Vec::with_capacity(PARCEL_SPANS), Instant::now() + LINGER);
                self.parcels.push_back_mut(Parcel { first: serial, spans, due, bytes: 0 })
            }
        };
        parcel.spans.extend(std::iter::once_with(span));
        parcel.bytes += bytes;
        self.bytes += bytes;
        is_first || parcel.is_full(self.parcel_bytes)
    }

    /// The oldest parcel, if it is full, due, or starts below the serial number `urgent_below`.
    pub(super) fn pop(&mut self, now: Instant, urgent_below: u64) -> Option<Parcel> {
        let parcel = self.parcels.pop_front_if(|parcel| {
            parcel.is_full(self.parcel_bytes) || parcel.due <= now || parcel.first < urgent_below
        })?;
        self.bytes -= parcel.bytes;
        Some(parcel)
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.parcels.front().map(|parcel| parcel.due)
    }

    /// Hands everything over, to be freed outside the lock.
    pub(super) fn clear(&mut self) -> VecDeque<Parcel> {
        self.bytes = 0;
        std::mem::take(&mut self.parcels)
    }
}
