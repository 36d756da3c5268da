//! The worker's side of the queue: taking spans, and reporting what became of them.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::inbox::{Chunk, Content};
use super::{BatchResult, Queue, Stage, State};
use crate::record::export::encoder::{Encoded, encoded_len};

/// What the worker holds.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::record) struct Load {
    pub(in crate::record) bytes: usize,
    /// Spans that were sent and not answered.
    pub(in crate::record) in_doubt: u64,
    /// Whether any request is under way or waiting its turn.
    pub(in crate::record) sending: bool,
}

/// What the queue has for the worker.
pub(in crate::record) enum Next {
    /// The spans with these serial numbers, as one request.
    Request(Range<u64>, Encoded),
    /// A chunk that is not full may be `due` later.
    Nothing {
        due: Option<Instant>,
    },
    Closed,
}

impl Queue {
    pub(in crate::record) fn limit(&self) -> usize {
        self.limit
    }

    pub(in crate::record) fn has_journal(&self) -> bool {
        self.state.lock().journal.is_some()
    }

    pub(in crate::record) async fn woken(&self) {
        self.wake_worker.notified().await;
    }

    /// Takes the oldest chunk and encodes it, which makes it several times smaller.
    ///
    /// One that is not full is taken only if the worker `can_send` it at once. So in an outage
    /// chunks fill up, and the resource that each request repeats takes little of the queue.
    pub(in crate::record) fn next(&self, now: Instant, can_send: bool) -> Next {
        let mut state = self.state.lock();
        if state.stage >= Stage::Closed {
            return Next::Closed;
        }
        if let Some(journal) = &mut state.journal {
            let Some((serials, request)) = journal.pop() else {
                return Next::Nothing { due: None };
            };
            state.load.bytes += encoded_len(&request);
            return Next::Request(serials, request);
        }
        if can_send && state.inbox.due().is_some_and(|due| due <= now) {
            state.inbox.seal();
        }
        let Some((Chunk { serials, content }, bytes)) = state.inbox.pop() else {
            return Next::Nothing { due: state.inbox.due() };
        };
        // The chunk counts in full until the worker reports what it has shrunk to.
        state.load.bytes += bytes;
        let can_hand_back = state.deferred_frees.has_room();
        drop(state);
        let request = match content {
            Content::Spans { spans, is_flood } if is_flood && can_hand_back => {
                let request = self.encoder.encode(spans.clone());
                self.state.lock().deferred_frees.add(spans);
                request
            }
            Content::Spans { spans, .. } => self.encoder.encode(spans),
            Content::Encoded(request, _) => request,
        };
        Next::Request(serials, request)
    }

    /// Returns false if the queue is closed, when nothing more may be sent.
    pub(in crate::record) fn report(&self, load: Load) -> bool {
        self.update(load, |_| {})
    }

    /// Notes why a request has to be tried again, and the `pause` that the receiver asked for.
    pub(in crate::record) fn report_retry(
        &self,
        load: Load,
        detail: &str,
        pause: Duration,
        is_declined: bool,
    ) {
        self.update(load, |state| {
            state.patience.is_declined = is_declined;
            state.ledger.note_retry(detail);
            state.patience.pause_requested(Instant::now(), pause);
        });
    }

    pub(in crate::record) fn settle(
        &self,
        load: Load,
        serials: Range<u64>,
        result: BatchResult,
        detail: &str,
    ) {
        self.update(load, |state| {
            state.ledger.settle(serials, result, detail);
            state.patience.progress(Instant::now());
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
            state.patience.start(Instant::now());
        }
        self.changed.notify_all();
        true
    }

    /// Closes the queue if it is still open, so that nobody waits for a worker that has died.
    pub(in crate::record) fn worker_gone(&self) {
        let mut state = self.state.lock();
        self.advance(&mut state, Stage::WorkerGone);
        let abandoned = state.inbox.clear();
        drop(state);
        drop(abandoned);
    }
}
