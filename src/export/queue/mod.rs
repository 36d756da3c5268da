//! Where the host's threads and the worker meet.
//!
//! One lock guards the spans and their counts, and nothing slow or foreign runs under it. Waiting
//! and closing happen entirely on the caller's side, so a deadline holds whatever the worker is
//! stuck on.

mod entry;
mod footprint;
mod handover;
mod inbox;
mod ledger;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanData;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;

use super::{Delivery, Undelivered};
pub(super) use entry::EncodedSpan;
use entry::Entry;
pub(super) use handover::{Load, Next};
use inbox::Inbox;
pub(super) use inbox::Parcel;
pub(super) use ledger::Fate;
use ledger::{Dropped, Ledger};

/// How long a drain waits for the worker to let go of its file and connections.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Queue {
    destination: String,
    limit: usize,
    resource: OnceLock<Resource>,
    state: Mutex<State>,
    /// Whether the inbox was backed up at the last look, readable without the lock.
    backed_up: AtomicBool,
    /// Wakes the host's threads.
    changed: Condvar,
    /// Wakes the worker.
    news: Notify,
}

struct State {
    stage: Stage,
    when_full: WhenFull,
    inbox: Inbox,
    ledger: Ledger,
    load: Load,
    /// Someone is waiting for the spans below this serial number, so they do not linger.
    urgent_below: u64,
    /// Since when the worker has been trying without settling a span.
    stalled_since: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Open,
    /// Takes no more spans, and delivers those it has.
    Closing,
    /// The books are closed, and the worker is on its way out.
    Closed,
    WorkerGone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WhenFull {
    Drop,
    Wait { patience: Duration },
    GaveUp,
}

impl Queue {
    pub(super) fn new(destination: String, limit: usize, patience: Option<Duration>) -> Self {
        let state = State {
            stage: Stage::Open,
            when_full: patience.map_or(WhenFull::Drop, |patience| WhenFull::Wait { patience }),
            inbox: Inbox::new(limit),
            ledger: Ledger::new(),
            load: Load::default(),
            urgent_below: 0,
            stalled_since: None,
        };
        Self {
            destination,
            limit,
            resource: OnceLock::new(),
            state: Mutex::new(state),
            backed_up: AtomicBool::new(false),
            changed: Condvar::new(),
            news: Notify::new(),
        }
    }

    pub(super) fn destination(&self) -> &str {
        &self.destination
    }

    /// The first provider's resource stays.
    pub(super) fn set_resource(&self, resource: Resource) {
        let _ = self.resource.set(resource);
    }

    pub(super) fn delivery(&self) -> Delivery {
        self.state.lock().ledger.counts()
    }

    #[inline]
    pub(super) fn push(&self, span: SpanData) -> Result<(), Dropped> {
        // Threads can end spans faster than one worker encodes them. Sharing that work in a flood
        // keeps the queue from filling with spans at several times their encoded size.
        if self.backed_up.load(Ordering::Relaxed) {
            let encoded = EncodedSpan::from(span);
            self.push_entry(size_of::<Entry>() + encoded.bytes.capacity(), || {
                Entry::Encoded(encoded)
            })
        } else {
            self.push_entry(footprint::of(&span), || Entry::Plain(span))
        }
    }

    /// A span is large, so its entry is made only where it will stay.
    #[inline(always)]
    fn push_entry(&self, bytes: usize, entry: impl FnOnce() -> Entry) -> Result<(), Dropped> {
        let mut state = self.state.lock();
        if state.stage != Stage::Open || !self.has_room(&state, bytes) {
            self.find_room(&mut state, bytes)
                .inspect_err(|&cause| state.ledger.turn_away(cause))?;
        }
        let serial = state.ledger.admit();
        if state.inbox.push(serial, entry, bytes) {
            self.backed_up.store(state.inbox.is_backed_up(), Ordering::Relaxed);
            drop(state);
            self.news.notify_one();
        }
        Ok(())
    }

    fn has_room(&self, state: &State, bytes: usize) -> bool {
        state.inbox.bytes() + state.load.bytes + bytes <= self.limit
    }

    #[cold]
    fn find_room(&self, state: &mut MutexGuard<'_, State>, bytes: usize) -> Result<(), Dropped> {
        if bytes > self.limit {
            return Err(Dropped::TooLarge);
        }
        if let waiting @ WhenFull::Wait { patience } = state.when_full {
            let over = |state: &State| {
                self.has_room(state, bytes)
                    || state.stage != Stage::Open
                    || state.when_full != waiting
            };
            if !self.wait_while_progressing(state, patience, over) {
                state.when_full = WhenFull::GaveUp;
                self.changed.notify_all();
            }
        }
        match state.stage {
            Stage::Open if self.has_room(state, bytes) => Ok(()),
            Stage::Open => Err(Dropped::QueueFull),
            _ => Err(Dropped::AfterClose),
        }
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.state.lock().when_full == WhenFull::GaveUp
    }

    pub(super) fn flush(&self, timeout: Duration) -> Result<(), Undelivered> {
        let deadline = after(Instant::now(), timeout);
        let mut state = self.state.lock();
        let serial = self.hurry(&mut state);
        self.wait_until(&mut state, deadline, |state| state.ledger.queued_below(serial) == 0);
        state.ledger.flush_result(serial, &self.destination)
    }

    pub(super) fn close(&self, timeout: Duration) -> Result<(), Undelivered> {
        let deadline = after(Instant::now(), timeout);
        let mut state = self.state.lock();
        self.advance(&mut state, Stage::Closing);
        self.hurry(&mut state);
        self.wait_until(&mut state, deadline, State::is_empty);
        self.finish(&mut state, deadline)
    }

    pub(super) fn drain(&self, patience: Duration) -> Result<(), Undelivered> {
        let mut state = self.state.lock();
        self.advance(&mut state, Stage::Closing);
        self.wait_while_progressing(&mut state, patience, State::is_empty);
        self.finish(&mut state, Instant::now() + EXIT_GRACE)
    }

    fn finish(
        &self,
        state: &mut MutexGuard<'_, State>,
        deadline: Instant,
    ) -> Result<(), Undelivered> {
        self.advance(state, Stage::Closed);
        // A host's writer may have work to do when it is dropped, and the process may exit next.
        self.wait_until(state, deadline, |state| state.stage == Stage::WorkerGone);
        state.ledger.final_result(&self.destination)
    }

    fn advance(&self, state: &mut State, stage: Stage) {
        state.stage = state.stage.max(stage);
        if stage >= Stage::Closed {
            state.ledger.write_off(state.load.in_doubt);
        }
        self.changed.notify_all();
        self.news.notify_one();
    }

    /// Has everything queued so far sent without lingering. Returns the next serial number.
    fn hurry(&self, state: &mut State) -> u64 {
        state.urgent_below = state.ledger.next_serial();
        self.news.notify_one();
        state.urgent_below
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

    /// Returns whether `done` came true before delivery had stalled for `patience`.
    fn wait_while_progressing(
        &self,
        state: &mut MutexGuard<'_, State>,
        patience: Duration,
        done: impl Fn(&State) -> bool,
    ) -> bool {
        while !done(state) {
            self.hurry(state);
            let settled = state.ledger.settled();
            let deadline = after(state.stalled_since.unwrap_or_else(Instant::now), patience);
            if !self.wait_until(state, deadline, |state| {
                done(state) || state.ledger.settled() > settled
            }) {
                return false;
            }
        }
        true
    }
}

impl State {
    fn is_empty(&self) -> bool {
        self.ledger.counts().queued == 0
    }
}

/// `start + wait`, where a wait such as `Duration::MAX` means for ever and must not overflow.
fn after(start: Instant, wait: Duration) -> Instant {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    start + wait.min(YEAR)
}
