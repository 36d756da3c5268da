//! The counts of spans. Every change moves spans from one count to another, so the totals always agree.

use std::ops::Range;

use crate::record::export::{Delivery, Undelivered};

/// Why a span was not let into the queue.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Dropped {
    #[error("the queue is full")]
    QueueFull,
    #[error("a span is larger than the whole queue")]
    TooLarge,
    #[error("the exporter is closed")]
    AfterClose,
}

/// How a request's spans left the queue.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BatchResult {
    Accepted { rejected: u64 },
    Refused,
    TooLarge,
}

/// Each queued span has a serial number, which lets a flush tell its spans from later ones.
#[derive(Debug)]
pub(super) struct Ledger {
    counts: Delivery,
    /// The counts at the last flush.
    flushed: Delivery,
    next_serial: u64,
    /// The serial numbers not yet settled, those still to be given out included. Requests are
    /// answered out of order, but there is a gap only for each one that was overtaken.
    unsettled: Vec<Range<u64>>,
    /// The counts are final, and what is still queued is in the journal.
    is_closed: bool,
    /// Why delivery is held up at present.
    retry_cause: Option<String>,
    /// Why the worker last lost spans.
    last_loss: Option<String>,
}

impl Ledger {
    pub(super) fn new() -> Self {
        Self {
            counts: Delivery::default(),
            flushed: Delivery::default(),
            next_serial: 0,
            unsettled: Vec::from([const { 0..u64::MAX }]),
            is_closed: false,
            retry_cause: None,
            last_loss: None,
        }
    }

    pub(super) fn counts(&self) -> Delivery {
        self.counts
    }

    pub(super) fn next_serial(&self) -> u64 {
        self.next_serial
    }

    /// Counts spans in, and returns the first one's serial number.
    pub(super) fn admit(&mut self, spans: u64) -> u64 {
        self.counts.ended += spans;
        self.counts.queued += spans;
        self.next_serial += spans;
        self.next_serial - spans
    }

    /// Counts in the spans of a process that has died.
    pub(super) fn admit_recovered(&mut self, spans: u64) -> u64 {
        self.counts.recovered += spans;
        self.admit(spans)
    }

    pub(super) fn count_dropped(&mut self, cause: Dropped) {
        self.counts.ended += 1;
        match cause {
            Dropped::QueueFull => self.counts.queue_full += 1,
            Dropped::TooLarge => self.counts.too_large += 1,
            Dropped::AfterClose => self.counts.after_close += 1,
        }
    }

    pub(super) fn note_retry(&mut self, detail: &str) {
        self.retry_cause = Some(detail.into());
    }

    pub(super) fn settle(&mut self, serials: Range<u64>, result: BatchResult, detail: &str) {
        let spans = serials.end - serials.start;
        let (lost, cause) = match result {
            // A receiver may report more than it was sent.
            BatchResult::Accepted { rejected } => (rejected.min(spans), &mut self.counts.rejected),
            BatchResult::Refused => (spans, &mut self.counts.refused),
            BatchResult::TooLarge => (spans, &mut self.counts.too_large),
        };
        *cause += lost;
        self.counts.delivered += spans - lost;
        self.counts.queued -= spans;

        self.retry_cause = None;
        if lost > 0 {
            self.last_loss = Some(detail.into());
        }
        self.unsettled = (self.unsettled.iter())
            .flat_map(|gap| {
                [gap.start..gap.end.min(serials.start), gap.start.max(serials.end)..gap.end]
            })
            .filter(|gap| !gap.is_empty())
            .collect();
    }

    /// Gives up on all that is queued and not `journaled`, of which `in_doubt` spans may have arrived.
    pub(super) fn close(&mut self, in_doubt: u64, journaled: &[Range<u64>]) {
        if std::mem::replace(&mut self.is_closed, true) {
            return;
        }
        let kept = journaled.iter().map(|serials| self.unsettled_in(serials)).sum();
        let given_up = std::mem::replace(&mut self.counts.queued, kept) - kept;
        let unconfirmed = in_doubt.min(given_up);
        self.counts.unconfirmed += unconfirmed;
        self.counts.abandoned += given_up - unconfirmed;
    }

    /// How many spans with a serial number below `serial` can still be waited for.
    pub(super) fn queued_below(&self, serial: u64) -> u64 {
        if self.is_closed { 0 } else { self.unsettled_in(&(0..serial)) }
    }

    pub(super) fn unsettled_in(&self, serials: &Range<u64>) -> u64 {
        let overlap = |gap: &Range<u64>| {
            gap.end.min(serials.end).saturating_sub(gap.start.max(serials.start))
        };
        self.unsettled.iter().map(overlap).sum()
    }

    /// The result of a flush of the spans below `serial`. Each loss is in one such result.
    pub(super) fn flush_result(
        &mut self,
        serial: u64,
        destination: &str,
    ) -> Result<(), Undelivered> {
        let since = std::mem::replace(&mut self.flushed, self.counts);
        self.result(since, self.queued_below(serial), destination)
    }

    /// The result of the exporter's whole life.
    pub(super) fn final_result(&self, destination: &str) -> Result<(), Undelivered> {
        self.result(Delivery::default(), self.counts.queued, destination)
    }

    fn result(&self, since: Delivery, queued: u64, destination: &str) -> Result<(), Undelivered> {
        let unconfirmed = self.counts.unconfirmed - since.unconfirmed;
        let waiting = if self.is_closed { "kept in the journal" } else { "still queued" };
        let causes: Vec<_> = (self.counts.losses().zip(since.losses()))
            .map(|((cause, now), (_, before))| (cause, now - before))
            .chain([("unconfirmed", unconfirmed), (waiting, queued)])
            .filter(|&(_, spans)| spans > 0)
            .collect();
        if causes.is_empty() {
            return Ok(());
        }
        Err(Undelivered {
            causes,
            destination: destination.into(),
            last_failure: self.retry_cause.clone().or_else(|| self.last_loss.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flush_counts_only_its_own_spans_whatever_the_order_of_answers() {
        let mut ledger = Ledger::new();
        for _ in 0..30 {
            ledger.admit(1);
        }
        ledger.settle(20..30, BatchResult::Accepted { rejected: 0 }, "");
        ledger.settle(0..10, BatchResult::Accepted { rejected: 0 }, "");
        assert_eq!([10, 15, 30].map(|serial| ledger.queued_below(serial)), [0, 5, 10]);

        ledger.settle(10..20, BatchResult::Accepted { rejected: 0 }, "");
        assert_eq!(ledger.queued_below(30), 0);
        assert_eq!(ledger.unsettled.len(), 1);
    }
}
