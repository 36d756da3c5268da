//! Encoded requests that wait to be sent.

use std::collections::VecDeque;

use super::batch::Batch;

/// A receiver that refuses everything for a while must not leave us sending spans one by one.
const SMALLEST_TARGET: usize = 8 * 1024;

/// Two queues, so that a request that keeps failing cannot hold up those behind it.
#[derive(Debug)]
pub(super) struct Backlog {
    /// Not yet seen by the receiver, oldest first. They are joined or halved as they leave.
    unsent: Batches,
    /// Sent before, or halves of a batch that was. They leave as they are.
    retries: Batches,
    /// The size of request to aim for, in bytes.
    target: usize,
}

impl Backlog {
    pub(super) fn new(target: usize) -> Self {
        Self { unsent: Batches::default(), retries: Batches::default(), target }
    }

    /// Adds a newly encoded request. Every span enters the backlog here.
    pub(super) fn push(&mut self, batch: Batch) {
        self.unsent.push_back(batch);
    }

    /// Takes back a batch that did not reach the receiver.
    pub(super) fn put_back(&mut self, batch: Batch) {
        match batch.history.failures {
            0 => self.unsent.push_front(batch),
            _ => self.retries.push_front(batch),
        }
    }

    /// Takes back a batch that failed. It goes behind the other retries.
    pub(super) fn retry(&mut self, batch: Batch) {
        self.retries.push_back(batch);
    }

    /// Takes back a batch as its halves, which go ahead of the other retries.
    pub(super) fn retry_halves(&mut self, [first, second]: [Batch; 2]) {
        self.retries.push_front(second);
        self.retries.push_front(first);
    }

    /// Takes out the last of the retries, if its first serial number is `first`.
    pub(super) fn take_last_retry(&mut self, first: u64) -> Option<Batch> {
        let batch = self.retries.batches.pop_back_if(|batch| batch.serials.start == first)?;
        Some(self.retries.count_out(batch))
    }

    /// The next batch to send. Retries go first, unless the batch is to `probe` a failing receiver:
    /// either queue may then be the one that fails. A fixed order could fall in step with a
    /// receiver's rate limit, and have the same batch refused each time.
    pub(super) fn pop(&mut self, probe: bool) -> Option<Batch> {
        if probe && fastrand::bool() {
            self.pop_unsent().or_else(|| self.retries.pop_front())
        } else {
            self.retries.pop_front().or_else(|| self.pop_unsent())
        }
    }

    fn pop_unsent(&mut self) -> Option<Batch> {
        let mut batch = self.unsent.pop_front()?;
        while batch.request.len() > self.target
            && let Some([first, second]) = batch.halves()
        {
            self.unsent.push_front(second);
            batch = first;
        }
        let (mut bytes, mut end, mut following) = (batch.request.len(), batch.serials.end, vec![]);
        while let Some(next) = self.unsent.batches.pop_front_if(|next| {
            next.serials.start == end && bytes + next.request.len() <= self.target
        }) {
            (bytes, end) = (bytes + next.request.len(), next.serials.end);
            following.push(self.unsent.count_out(next));
        }
        Some(batch.join(&following))
    }

    /// Learns from a request that proved too large, so that later ones are not refused too.
    pub(super) fn stay_below(&mut self, bytes: usize) {
        self.target = self.target.min((bytes / 2).max(SMALLEST_TARGET));
    }

    pub(super) fn has_unsent(&self) -> bool {
        !self.unsent.batches.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.has_unsent() && self.retries.batches.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.unsent.bytes + self.retries.bytes
    }

    /// How many of the spans may have arrived already.
    pub(super) fn in_doubt(&self) -> u64 {
        self.retries.in_doubt
    }
}

/// Batches, with their totals.
#[derive(Debug, Default)]
struct Batches {
    batches: VecDeque<Batch>,
    bytes: usize,
    in_doubt: u64,
}

impl Batches {
    fn push_front(&mut self, batch: Batch) {
        self.count_in(&batch);
        self.batches.push_front(batch);
    }

    fn push_back(&mut self, batch: Batch) {
        self.count_in(&batch);
        self.batches.push_back(batch);
    }

    fn pop_front(&mut self) -> Option<Batch> {
        self.batches.pop_front().map(|batch| self.count_out(batch))
    }

    fn count_in(&mut self, batch: &Batch) {
        self.bytes += batch.request.len();
        self.in_doubt += batch.spans_in_doubt();
    }

    fn count_out(&mut self, batch: Batch) -> Batch {
        self.bytes -= batch.request.len();
        self.in_doubt -= batch.spans_in_doubt();
        batch
    }
}
