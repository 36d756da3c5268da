//! Where the host's threads and the worker meet.
//!
//! One lock guards the spans and their counts, and nothing slow or foreign runs under it. Waiting
//! and closing happen entirely on the caller's side, so a deadline holds whatever the worker is
//! stuck on.

mod deferred_frees;
mod footprint;
mod inbox;
mod journal_side;
mod ledger;
mod patience;
mod worker_side;

use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry_sdk::trace::SpanData;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;

use super::encoder::SpanEncoder;
use super::{Delivery, Undelivered};
use crate::model::names::attr;
use deferred_frees::DeferredFrees;
use inbox::Inbox;
pub(in crate::record) use journal_side::EncodedChunk;
use journal_side::Journaled;
pub(super) use ledger::BatchResult;
use ledger::{Dropped, Ledger};
use patience::PatienceTimer;
pub(super) use worker_side::{Load, Next};

/// How long a drain waits for the worker to let go of its file and connections.
const EXIT_GRACE: Duration = Duration::from_secs(1);

/// However late it is, a journal gets this long to forget what has been delivered.
const JOURNAL_GRACE: Duration = Duration::from_millis(100);

pub(crate) struct Queue {
    destination: String,
    limit: usize,
    /// Phases may fill this much, so that a flood of them cannot crowd out their call and its run.
    limit_for_phases: usize,
    /// Set if a caller waits for room while delivery makes progress.
    patience: Option<Duration>,
    encoder: SpanEncoder,
    state: Mutex<State>,
    /// Wakes the host's threads.
    changed: Condvar,
    wake_worker: Notify,
}

struct State {
    stage: Stage,
    inbox: Inbox,
    deferred_frees: DeferredFrees,
    /// Set if spans go from the inbox to the worker by way of a journal.
    journal: Option<Journaled>,
    ledger: Ledger,
    load: Load,
    patience: PatienceTimer,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Open,
    /// Takes no more spans, and delivers those it has.
    Closing,
    /// The counts are final, and the worker is exiting.
    Closed,
    WorkerGone,
}

impl Queue {
    pub(super) fn new(
        destination: String,
        limit: usize,
        patience: Option<Duration>,
        encoder: SpanEncoder,
    ) -> Self {
        let state = State {
            stage: Stage::Open,
            inbox: Inbox::new(limit),
            deferred_frees: DeferredFrees::default(),
            journal: None,
            ledger: Ledger::new(),
            load: Load::default(),
            patience: PatienceTimer::default(),
        };
        Self {
            destination,
            limit,
            limit_for_phases: limit - limit / 8,
            patience,
            encoder,
            state: Mutex::new(state),
            changed: Condvar::new(),
            wake_worker: Notify::new(),
        }
    }

    pub(super) fn destination(&self) -> &str {
        &self.destination
    }

    pub(super) fn encoder(&self) -> &SpanEncoder {
        &self.encoder
    }

    pub(in crate::record) fn delivery(&self) -> Delivery {
        self.state.lock().ledger.counts()
    }

    #[inline]
    pub(super) fn push(&self, span: SpanData) -> Result<(), Dropped> {
        let bytes = footprint::of(&span);
        let mut state = self.state.lock();
        if state.stage != Stage::Open || state.bytes() + bytes > self.limit_for_phases {
            let is_phase = span.attributes.iter().any(|it| it.key.as_str() == attr::PHASE);
            self.find_room(
                &mut state,
                bytes,
                if is_phase { self.limit_for_phases } else { self.limit },
            )
            .inspect_err(|&cause| state.ledger.count_dropped(cause))?;
        }
        let serial = state.ledger.admit(1);
        state.deferred_frees.free_one();
        if state.inbox.push(serial, span, bytes) {
            self.hand_over(state);
        }
        Ok(())
    }

    #[cfg(feature = "cli")]
    pub(super) fn push_encoded(&self, request: bytes::Bytes, ids: Vec<opentelemetry::SpanId>) {
        let mut state = self.state.lock();
        if let Err(cause) = self.find_room(&mut state, request.len(), self.limit) {
            return ids.iter().for_each(|_| state.ledger.count_dropped(cause));
        }
        let first = state.ledger.admit(ids.len() as u64);
        state.inbox.push_encoded(first, request, ids);
        self.wake_worker.notify_one();
    }

    /// Wakes the worker, and encodes a chunk for it if it is far behind.
    ///
    /// Threads can end spans faster than one worker encodes them. Sharing that work keeps the queue
    /// from filling with spans at several times their encoded size.
    #[cold]
    fn hand_over(&self, mut state: MutexGuard<'_, State>) {
        let to_encode = state.inbox.take_to_encode();
        drop(state);
        if let Some((first, spans)) = to_encode {
            let (ids, request) = (inbox::ids(&spans), self.encoder.encode(spans));
            self.state.lock().inbox.put_back(first, request, ids);
            self.changed.notify_all();
        }
        self.wake_worker.notify_one();
    }

    #[cold]
    fn find_room(
        &self,
        state: &mut MutexGuard<'_, State>,
        bytes: usize,
        limit: usize,
    ) -> Result<(), Dropped> {
        if bytes > limit {
            return Err(Dropped::TooLarge);
        }
        let has_room = |state: &State| state.bytes() + bytes <= limit;
        if let Some(patience) = self.patience {
            let is_over = |state: &State| has_room(state) || state.stage != Stage::Open;
            self.wait_while_progressing(state, patience, is_over);
        }
        match state.stage {
            Stage::Open if has_room(state) => Ok(()),
            Stage::Open => Err(Dropped::QueueFull),
            _ => Err(Dropped::AfterClose),
        }
    }

    pub(super) fn flush(&self, timeout: Duration) -> Result<(), Undelivered> {
        let deadline = after(Instant::now(), timeout);
        let mut state = self.state.lock();
        let serial = self.send_now(&mut state);
        self.wait_until(&mut state, deadline, |state| state.ledger.queued_below(serial) == 0);
        state.ledger.flush_result(serial, &self.destination)
    }

    pub(super) fn close(&self, timeout: Duration) -> Result<(), Undelivered> {
        let deadline = after(Instant::now(), timeout);
        let mut state = self.state.lock();
        self.advance(&mut state, Stage::Closing);
        self.send_now(&mut state);
        self.wait_until(&mut state, deadline, State::is_empty);
        self.finish(&mut state, deadline, JOURNAL_GRACE)
    }

    pub(super) fn wait_until_empty(&self, patience: Duration) -> bool {
        let mut state = self.state.lock();
        // The receiver may have come back a moment ago, after an outage longer than the patience.
        state.patience.restart(Instant::now());
        self.wait_while_progressing(&mut state, patience, State::is_empty)
    }

    pub(super) fn drain(&self, patience: Duration) -> Result<(), Undelivered> {
        let mut state = self.state.lock();
        self.advance(&mut state, Stage::Closing);
        self.wait_while_progressing(&mut state, patience, State::is_empty);
        self.finish(&mut state, Instant::now() + EXIT_GRACE, patience.max(EXIT_GRACE))
    }

    fn finish(
        &self,
        state: &mut MutexGuard<'_, State>,
        deadline: Instant,
        journal_grace: Duration,
    ) -> Result<(), Undelivered> {
        self.advance(state, Stage::Closed);
        // A host's writer may have work to do when it is dropped, and the process may exit next.
        self.wait_until(state, deadline, |state| state.stage == Stage::WorkerGone);
        let is_journal_closed =
            |state: &State| state.journal.as_ref().is_none_or(|it| it.is_closed);
        self.wait_until(
            state,
            deadline.max(after(Instant::now(), journal_grace)),
            is_journal_closed,
        );
        state.ledger.final_result(&self.destination)
    }

    fn advance(&self, state: &mut State, stage: Stage) {
        state.stage = state.stage.max(stage);
        if stage >= Stage::Closed {
            let journaled = state.journal.as_ref().map_or(&[][..], |journal| &journal.stored);
            state.ledger.close(state.load.in_doubt, journaled);
        }
        state.wake_journal();
        self.changed.notify_all();
        self.wake_worker.notify_one();
    }

    /// Has everything queued so far sent without lingering. Returns the next serial number, which
    /// starts a new chunk: a flush must not end inside one, since encoding reorders its spans.
    fn send_now(&self, state: &mut State) -> u64 {
        state.inbox.seal();
        state.wake_journal();
        self.wake_worker.notify_one();
        state.ledger.next_serial()
    }

    /// Returns whether `done` came true in time.
    fn wait_until(
        &self,
        state: &mut MutexGuard<'_, State>,
        deadline: Instant,
        done: impl Fn(&State) -> bool,
    ) -> bool {
        self.changed.wait_while_until(state, |state| !done(state), deadline);
        done(state)
    }

    /// Returns whether `done` came true before delivery had been stuck for `patience`.
    fn wait_while_progressing(
        &self,
        state: &mut MutexGuard<'_, State>,
        patience: Duration,
        done: impl Fn(&State) -> bool,
    ) -> bool {
        while !done(state) {
            self.send_now(state);
            let limit = state.patience.deadline(patience);
            let deadline = limit.unwrap_or_else(|| after(Instant::now(), patience));
            let timer_moved = |state: &State| state.patience.deadline(patience) != limit;
            if !self.wait_until(state, deadline, |state| done(state) || timer_moved(state)) {
                return false;
            }
        }
        true
    }
}

impl State {
    fn is_empty(&self) -> bool {
        let is_recovering = self.journal.as_ref().is_some_and(|journal| journal.is_starting);
        self.stage >= Stage::Closed || (self.ledger.counts().queued == 0 && !is_recovering)
    }

    fn bytes(&self) -> usize {
        self.inbox.bytes() + self.bytes_to_send()
    }

    fn bytes_to_send(&self) -> usize {
        self.load.bytes + self.journal.as_ref().map_or(0, |journal| journal.ready_bytes)
    }

    fn wake_journal(&self) {
        self.journal.iter().for_each(|journal| journal.thread.unpark());
    }
}

/// Tells the queue that a thread has ended, even by a panic.
pub(in crate::record) struct OnExit(
    pub(in crate::record) Arc<Queue>,
    pub(in crate::record) fn(&Queue),
);

impl Drop for OnExit {
    fn drop(&mut self) {
        self.1(&self.0);
    }
}

/// `start + wait`, where a wait such as `Duration::MAX` means for ever and must not overflow.
fn after(start: Instant, wait: Duration) -> Instant {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    start + wait.min(YEAR)
}
