//! What to do with a request that failed and may be tried again.
//!
//! Either the receiver is failing, or the request holds a span that it can never take, and the
//! reply does not say which. Halving the request finds such a span and lets the others through. That
//! loses nothing, so it needs no evidence, only a bound. Dropping the span needs evidence: that the
//! receiver takes the very next request, time after time.

use super::backlog::Backlog;
use super::batch::Batch;

/// Fewer failures are too common to mean anything.
const FAILURES_BEFORE_HALVING: u32 = 3;

/// A receiver that fails requests at random is at least as likely to take a span as to fail it and
/// take the next request. So it drops at most one in 2^16 of the spans that are sent alone.
const FAILURES_BEFORE_DROPPING: u32 = 16;

/// Enough to get from a full request to one span. More would only fragment the backlog.
const MOST_HALVINGS: u32 = 16;

#[derive(Debug)]
pub(super) struct Retries {
    /// If the attempt that ended last failed with a single span: its serial number, and why.
    failed_alone: Option<(u64, String)>,
    /// Each success earns one back, so a receiver that limits the rate of requests cannot make them
    /// multiply.
    halvings_left: u32,
    /// Halvings beyond those since the last success.
    extra_halvings: u32,
}

pub(super) struct FailedSend<'a> {
    pub(super) detail: &'a str,
    pub(super) unanswered: bool,
    /// Every request has failed for seconds. Each may hold a span that the receiver cannot take.
    pub(super) in_outage: bool,
}

impl Retries {
    pub(super) fn new() -> Self {
        Self { failed_alone: None, halvings_left: MOST_HALVINGS, extra_halvings: 0 }
    }

    /// Puts `batch` back in the backlog. Returns whether it was halved to look for a failing span.
    pub(super) fn failed(
        &mut self,
        mut batch: Batch,
        attempt: &FailedSend<'_>,
        backlog: &mut Backlog,
    ) -> bool {
        // Its size may be why it goes unanswered.
        let unanswered_again = batch.history.in_doubt && attempt.unanswered;
        batch.history.in_doubt |= attempt.unanswered;
        batch.history.failures = batch.history.failures.saturating_add(1);
        let alone = batch.spans() == 1;
        self.failed_alone = alone.then(|| (batch.serials.start, attempt.detail.into()));

        let searching = !alone
            && batch.history.failures >= FAILURES_BEFORE_HALVING
            && self.spend_halving(attempt.in_outage);
        match (searching || unanswered_again).then(|| batch.halves()).flatten() {
            Some(halves) => backlog.retry_halves(halves),
            None => backlog.retry(batch),
        }
        searching
    }

    fn spend_halving(&mut self, in_outage: bool) -> bool {
        if self.halvings_left > 0 {
            self.halvings_left -= 1;
        } else if in_outage && self.extra_halvings < MOST_HALVINGS {
            self.extra_halvings += 1;
        } else {
            return false;
        }
        true
    }

    /// The receiver has taken a request. Returns a span to give up on, if any, and why it failed.
    pub(super) fn succeeded(&mut self, backlog: &mut Backlog) -> Option<(Batch, String)> {
        self.halvings_left = MOST_HALVINGS.min(self.halvings_left + 1);
        self.extra_halvings = 0;
        let (serial, detail) = self.failed_alone.take()?;
        let mut span = backlog.take_last_retry(serial)?;
        span.history.failures_alone += 1;
        if span.history.failures_alone >= FAILURES_BEFORE_DROPPING {
            return Some((span, detail));
        }
        backlog.retry(span);
        None
    }

    /// The receiver could not be reached, so the next success says nothing of the last failure.
    pub(super) fn unreachable(&mut self) {
        self.failed_alone = None;
    }
}
