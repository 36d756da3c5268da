//! The worker's side of the queue: taking spans, and reporting what became of them.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Instant;

use opentelemetry_sdk::Resource;

use super::{Fate, Parcel, Queue, Stage, State};

/// What the worker holds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    pub(crate) bytes: usize,
    /// Spans that were sent and not answered.
    pub(crate) in_doubt: u64,
    /// Whether any request is under way or waiting its turn.
    pub(crate) sending: bool,
}

/// What the queue has for the worker.
pub(crate) enum Next {
    Parcel(Parcel),
    Nothing { until: Option<Instant>, urgent_below: u64 },
    Closed,
}

impl Queue {
    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn resource(&self) -> Option<&Resource> {
        self.resource.get()
    }

    pub(crate) async fn news(&self) {
        self.news.notified().await;
    }

    pub(crate) fn next(&self, now: Instant) -> Next {
        let state = &mut *self.state.lock();
        if state.stage >= Stage::Closed {
            return Next::Closed;
        }
        match state.inbox.pop(now, state.urgent_below) {
            Some(parcel) => {
                // The parcel counts in full until the worker reports what it has shrunk to.
                state.load.bytes += parcel.bytes;
                self.backed_up.store(state.inbox.is_backed_up(), Ordering::Relaxed);
                Next::Parcel(parcel)
            }
            None => Next::Nothing { until: state.inbox.due(), urgent_below: state.urgent_below },
        }
    }

    /// Returns false if the books are closed, when nothing more may be sent.
    pub(crate) fn report(&self, load: Load) -> bool {
        self.update(load, |_| {})
    }

    /// Notes why a request has to be tried again.
    pub(crate) fn report_obstacle(&self, load: Load, detail: &str) {
        self.update(load, |state| state.ledger.note_obstacle(detail));
    }

    pub(crate) fn settle(&self, load: Load, serials: Range<u64>, fate: Fate, detail: &str) {
        self.update(load, |state| {
            state.ledger.settle(serials, fate, detail);
            state.stalled_since = None;
        });
    }

    fn update(&self, load: Load, change: impl FnOnce(&mut State)) -> bool {
        let mut state = self.state.lock();
        if state.stage >= Stage::Closed {
            return false;
        }
        change(&mut state);
        state.load = load;
        if load.sending {
            state.stalled_since.get_or_insert_with(Instant::now);
        }
        self.changed.notify_all();
        true
    }

    /// Closes the books if they are still open, so that nobody waits for a worker that has died.
    pub(crate) fn worker_gone(&self) {
        let mut state = self.state.lock();
        self.advance(&mut state, Stage::WorkerGone);
        let abandoned = state.inbox.clear();
        drop(state);
        drop(abandoned);
    }
}
