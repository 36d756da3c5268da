//! Runs the timeline behind its lock, and keeps foreign code from doing harm there.
//!
//! A host's sampler and processors run when a span starts, which is under the lock. They may call
//! back into the sink, so the lock is re-entrant, and such an event waits until it is released.
//! Everything else that is foreign, ending spans and warning, happens after that.

use std::cell::{Cell, RefCell};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use super::notices::Notices;
use super::stats::Counters;
use super::timer;
use crate::model::anomaly::{Anomalies, Anomaly};
use crate::pairing::intake::{Detail, Input};
use crate::pairing::timeline::{Change, Cursor, OpenView, Recorder, Source, Timeline, Transition};
use crate::record::telemetry::{Metrics, OpenSpan, Output, Route, SdkRecorder};
use crate::util::clock::{Clock, Nanos, Now, countdown, unix_nanos};

pub(super) type SdkTimeline = Timeline<SdkRecorder>;

/// How often foreign code may re-enter the sink from within itself. A processor that records an
/// event for every span would otherwise never return.
const MAX_REENTRY: u8 = 4;

/// Deadlines served per turn of the lock, so that the host's threads never wait for many.
const DEADLINES_PER_TURN: usize = 64;

/// Only a host's processor can hold the lock for this long.
const STUCK: Duration = Duration::from_secs(1);

/// Passing a span on takes about a microsecond, unless its thread has lost its core.
const LONGEST_SPIN: Duration = Duration::from_micros(50);

thread_local! {
    static REENTRY: Cell<u8> = const { Cell::new(0) };
    /// This thread's share of an engine's `ending_spans`.
    static ENDING_SPANS: Cell<usize> = const { Cell::new(0) };
}

pub(super) struct Engine {
    pub(super) counters: Counters,
    anomalies: Arc<Anomalies>,
    route: Route,
    metrics: Option<Metrics>,
    locked: ReentrantMutex<Locked>,
    finished: AtomicBool,
    /// Threads that have taken closed spans from the timeline and not yet ended them.
    ending_spans: AtomicUsize,
    clock: Clock,
    source: Source,
    stop_timer: mpsc::Sender<()>,
}

struct Locked {
    timeline: RefCell<SdkTimeline>,
    postponed: RefCell<Vec<Input>>,
}

/// The timeline is in use further up this thread's stack.
struct Reentered;

impl Engine {
    pub(super) fn start(
        timeline: SdkTimeline,
        route: Route,
        source: Source,
        notices: Notices,
        metrics: Option<Metrics>,
        anomalies: Arc<Anomalies>,
    ) -> io::Result<Arc<Self>> {
        let shortest_wait =
            (source == Source::Live).then(|| Duration::from_nanos(timeline.shortest_wait()));
        let locked = Locked { timeline: RefCell::new(timeline), postponed: RefCell::default() };
        let (stop_timer, stop) = mpsc::channel();
        let engine = Arc::new(Self {
            counters: Counters::default(),
            anomalies,
            route,
            metrics,
            locked: ReentrantMutex::new(locked),
            finished: AtomicBool::new(false),
            ending_spans: AtomicUsize::new(0),
            clock: Clock::new(),
            source,
            stop_timer,
        });
        timer::spawn(Arc::clone(&engine), shortest_wait, notices, stop)?;
        Ok(engine)
    }

    /// Lets no panic out of `work`, and allows it no endless recursion.
    #[inline]
    pub(super) fn catch_panics<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let depth = REENTRY.get();
        if depth >= MAX_REENTRY {
            self.anomalies.note(Anomaly::Recursion);
            return None;
        }
        REENTRY.set(depth + 1);
        let outcome = catch_unwind(AssertUnwindSafe(work));
        REENTRY.set(depth);
        outcome.map_err(|_| self.anomalies.note(Anomaly::Panic)).ok()
    }

    #[inline]
    pub(super) fn now(&self) -> Now {
        self.clock.now()
    }

    /// The input is borrowed, as it is large. It is taken only if it has to wait.
    pub(super) fn submit(&self, input: &mut Option<Input>, now: Now) {
        let apply = |input| self.apply(|timeline| timeline.apply(input, now));
        if let Some(Err(Reentered)) = input.as_mut().map(apply) {
            self.postpone(input.take());
        }
    }

    /// Applies a transition. Its names are copied only if it has to wait.
    #[inline(always)]
    pub(super) fn submit_transition(
        &self,
        transition: &Transition<&str>,
        timestamp: Option<Nanos>,
        detail: &mut Detail,
        now: Now,
    ) {
        let applied = self.apply(|it| it.apply_transition(transition, timestamp, detail, now));
        if let Err(Reentered) = applied {
            let change = Change::Progress(transition.convert());
            self.postpone(Some(Input { timestamp, change, detail: std::mem::take(detail) }));
        }
    }

    #[inline(always)]
    fn apply(&self, event: impl FnOnce(&mut SdkTimeline)) -> Result<(), Reentered> {
        self.with_timeline(|timeline| {
            if self.is_finished() {
                timeline.recorder().count(Anomaly::AfterShutdown);
            } else {
                self.counters.add_event();
                event(timeline);
            }
        })
    }

    #[cold]
    fn postpone(&self, input: Option<Input>) {
        self.locked.lock().postponed.borrow_mut().extend(input);
    }

    /// Reads the timeline, unless it is in use further up this thread's stack.
    pub(super) fn inspect<T>(&self, read: impl FnOnce(&SdkTimeline) -> Option<T>) -> Option<T> {
        let locked = self.locked.lock();
        read(&*locked.timeline.try_borrow().ok()?)
    }

    /// Goes through the open spans, and lets other threads have the lock between its turns. `None` if
    /// it has to give up, as the timeline is in use further up the stack, or a processor is stuck.
    pub(super) fn visit_open(
        &self,
        first: Cursor,
        visit: &mut dyn FnMut(&mut OpenSpan, OpenView<'_>),
    ) -> Option<()> {
        let mut next = Some(first);
        while let Some(cursor) = next {
            let locked = self.locked.try_lock_for(STUCK)?;
            let mut timeline = locked.timeline.try_borrow_mut().ok()?;
            let now = self.steady_time(&timeline);
            next = timeline.visit_open(cursor, now, &mut |span, open| visit(span, open));
            drop(timeline);
            ReentrantMutexGuard::unlock_fair(locked);
        }
        Some(())
    }

    /// Visits the spans that have changed and calls `then`, all at one instant at which no thread is
    /// still passing a closed span on. If a processor is so slow that no such instant comes, it does
    /// without that.
    pub(super) fn visit_changes_at_rest(
        &self,
        visit: &mut dyn FnMut(&mut OpenSpan, OpenView<'_>),
        then: &mut dyn FnMut(),
    ) -> Option<()> {
        let is_at_rest = || self.ending_spans.load(Ordering::Acquire) == 0;
        let left = countdown(STUCK);
        let locked = loop {
            let (locked, spinning) = (self.locked.try_lock_for(STUCK)?, countdown(LONGEST_SPIN));
            while !is_at_rest() && !spinning().is_zero() {
                std::hint::spin_loop();
            }
            if is_at_rest() || left().is_zero() {
                break locked;
            }
            drop(locked);
            std::thread::sleep(Duration::from_millis(1));
        };
        let mut timeline = locked.timeline.try_borrow_mut().ok()?;
        let (now, mut next) = (self.steady_time(&timeline), Some(Cursor::changes()));
        while let Some(cursor) = next {
            next = timeline.visit_open(cursor, now, &mut |span, open| visit(span, open));
        }
        then();
        Some(())
    }

    fn steady_time(&self, timeline: &SdkTimeline) -> Nanos {
        if self.source == Source::Live { self.clock.steady() } else { timeline.now() }
    }

    pub(super) fn uptime(&self) -> Duration {
        Duration::from_nanos(self.clock.steady())
    }

    /// Ends what has been quiet for too long, and says how soon more may be due.
    pub(super) fn serve_deadlines(&self) -> Option<Duration> {
        let now = self.clock.steady();
        let next = self.with_timeline(|timeline| {
            for _ in 0..DEADLINES_PER_TURN {
                timeline.advance(now);
            }
            timeline.next_deadline()
        });
        Some(Duration::from_nanos(next.ok()??.saturating_sub(now)))
    }

    /// Ends what has timed out in a replay, which brings its own clock.
    pub(super) fn catch_up(&self, steady: Nanos) {
        let _ = self.with_timeline(|timeline| timeline.catch_up(steady));
    }

    /// Whether the caller is a sampler or a processor's `on_start`.
    pub(super) fn is_starting_a_span(&self) -> bool {
        self.locked.is_owned_by_current_thread()
    }

    /// Takes no more events. Returns the rest of the work, which runs the host's processors and may
    /// be done on another thread: it ends everything, at `shutdown` or else as the end of input
    /// does, and waits up to `timeout` for the spans that other threads are ending.
    pub(super) fn finish(
        self: &Arc<Self>,
        shutdown: Option<SystemTime>,
        timeout: Duration,
    ) -> impl FnOnce() + use<> {
        self.finished.store(true, Ordering::Relaxed);
        // It fails only if the thread is gone already.
        let _ = self.stop_timer.send(());
        // A processor's `on_end` must not wait for itself.
        let (engine, own, left) = (Arc::clone(self), ENDING_SPANS.get(), countdown(timeout));
        move || {
            let _ = engine.with_timeline(|timeline| timeline.finish(shutdown.map(unix_nanos)));
            while engine.ending_spans.load(Ordering::Acquire) > own && !left().is_zero() {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.finished.load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn with_timeline<T>(&self, work: impl FnOnce(&mut SdkTimeline) -> T) -> Result<T, Reentered> {
        let locked = self.locked.lock();
        let mut timeline = locked.timeline.try_borrow_mut().map_err(|_| Reentered)?;
        let result = work(&mut timeline);
        let open_spans = timeline.open_spans();
        let recorder = timeline.recorder();
        self.counters.add_spans(recorder.ended.len(), open_spans);
        if recorder.has_output() || !locked.postponed.borrow().is_empty() {
            drop(timeline);
            self.unlock_and_publish(locked);
        }
        Ok(result)
    }

    fn unlock_and_publish(&self, locked: ReentrantMutexGuard<'_, Locked>) {
        let output = locked.timeline.borrow_mut().recorder().take_output();
        let postponed = locked.postponed.take();
        self.ending_spans.fetch_add(1, Ordering::Relaxed);
        drop(locked);
        ENDING_SPANS.set(ENDING_SPANS.get() + 1);
        self.publish(output);
        ENDING_SPANS.set(ENDING_SPANS.get() - 1);
        self.ending_spans.fetch_sub(1, Ordering::Release);
        for input in postponed {
            self.catch_panics(|| self.submit(&mut Some(input), self.now()));
        }
    }

    fn publish(&self, Output { mut ended, anomalies }: Output) {
        for span in &mut ended {
            // One by one, so that a processor's panic costs one span at most.
            if catch_unwind(AssertUnwindSafe(|| span.export(&self.route, self.metrics.as_ref())))
                .is_err()
            {
                self.anomalies.note(Anomaly::Panic);
            }
        }
        for anomaly in anomalies {
            self.anomalies.note(anomaly);
        }
    }
}
