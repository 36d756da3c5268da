//! Where the host's threads and the worker meet.
//!
//! One lock guards the spans and their counts, and nothing slow or foreign runs under it. Waiting
//! and closing happen entirely on the caller's side, so a deadline holds whatever the worker is
//! stuck on.

mod footprint;
mod inbox;
mod ledger;

use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanData;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;

use super::{Delivery, Undelivered};
use inbox::Inbox;
pub(super) use inbox::Parcel;
pub(super) use ledger::Fate;
use ledger::{Dropped, Ledger};

/// How long a drain waits for the worker to let go of its file and connections.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Queue {
    destination: String,
    limit: usize,
    resource: OnceLock<Resource>,
    state: Mutex<State>,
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

/// What the worker holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub(super) bytes: usize,
    /// Spans that were sent and not answered.
    pub(super) in_doubt: u64,
    /// Whether any request is under way or waiting its turn.
    pub(super) sending: bool,
}

/// What the queue has for the worker.
pub(super) enum Next {
    Parcel(Parcel),
    Nothing {
        until: Option<Instant>,
        urgent_below: u64,
    },
    Closed,
}

/// The host's side.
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
        let bytes = footprint::of(&span);
        let mut state = self.state.lock();
        if state.stage != Stage::Open || !self.has_room(&state, bytes) {
            self.find_room(&mut state, bytes)
                .inspect_err(|&cause| state.ledger.turn_away(cause))?;
        }
        let serial = state.ledger.admit();
        let is_news = state.inbox.push(serial, span, bytes);
        drop(state);
        if is_news {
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

    pub(super) fn stop_waiting(&self) {
        let mut state = self.state.lock();
        if let WhenFull::Wait { .. } = state.when_full {
            state.when_full = WhenFull::Drop;
            self.changed.notify_all();
        }
    }

    pub(super) fn flush(&self, timeout: Duration) -> Result<(), Undelivered> {
        let deadline = after(Instant::now(), timeout);
        let mut state = self.state.lock();
        let serial = self.hurry(&mut state);
        self.wait_until(&mut state, deadline, |state| {
            state.ledger.queued_below(serial) == 0
        });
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
        self.changed
            .wait_while_until(state, |state| !done(state), deadline);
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

/// The worker's side.
impl Queue {
    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn resource(&self) -> Option<&Resource> {
        self.resource.get()
    }

    pub(super) async fn news(&self) {
        self.news.notified().await;
    }

    pub(super) fn next(&self, now: Instant) -> Next {
        let state = &mut *self.state.lock();
        if state.stage >= Stage::Closed {
            return Next::Closed;
        }
        match state.inbox.pop(now, state.urgent_below) {
            Some(parcel) => {
                // The parcel counts in full until the worker reports what it has shrunk to.
                state.load.bytes += parcel.bytes;
                Next::Parcel(parcel)
            }
            None => Next::Nothing {
                until: state.inbox.due(),
                urgent_below: state.urgent_below,
            },
        }
    }

    /// Returns false if the books are closed, when nothing more may be sent.
    pub(super) fn report(&self, load: Load) -> bool {
        self.update(load, |_| {})
    }

    /// Notes why a request has to be tried again.
    pub(super) fn report_obstacle(&self, load: Load, detail: &str) {
        self.update(load, |state| state.ledger.note_obstacle(detail));
    }

    pub(super) fn settle(&self, load: Load, serials: Range<u64>, fate: Fate, detail: &str) {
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
    pub(super) fn worker_gone(&self) {
        let mut state = self.state.lock();
        self.advance(&mut state, Stage::WorkerGone);
        let abandoned = state.inbox.clear();
        drop(state);
        drop(abandoned);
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
