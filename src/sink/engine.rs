//! Runs the timeline behind its lock, and keeps foreign code from doing harm there.
//!
//! A host's sampler and processors run when a span starts, which is under the lock. They may call
//! back into the sink, so the lock is re-entrant, and such an event waits until it is released.
//! Everything else that is foreign, ending spans and warning, happens after that.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use opentelemetry::Context;
use opentelemetry::trace::{SpanContext, TraceContextExt};
use parking_lot::ReentrantMutex;

use super::clock::{Clock, unix_nanos};
use super::intake::HostSpans;
use super::stats::Counters;
use crate::Anomaly;
use crate::telemetry::{Metrics, Output, Policy, Spans};
use crate::timeline::{CallName, Input, Timeline};

/// How often foreign code may re-enter the sink from within itself. A processor that records an
/// event for every span would otherwise never return.
const MAX_REENTRY: u8 = 4;

/// Deadlines served per turn of the lock, so that the host's threads never wait for many.
const DEADLINES_PER_TURN: usize = 64;

thread_local! {
    static REENTRY: Cell<u8> = const { Cell::new(0) };
}

pub(crate) struct Engine {
    pub(crate) policy: Policy,
    pub(super) host_spans: HostSpans,
    pub(super) counters: Arc<Counters>,
    /// False if `OTEL_SDK_DISABLED` says so.
    pub(super) enabled: bool,
    metrics: Option<Metrics>,
    locked: ReentrantMutex<Locked>,
    /// Set under the lock.
    finished: AtomicBool,
    /// Threads that have taken closed spans from the timeline and not yet ended them.
    exporting: AtomicUsize,
    clock: Clock,
}

struct Locked {
    timeline: RefCell<Timeline<Spans>>,
    postponed: RefCell<Vec<Input<Spans>>>,
}

/// The timeline is in use further up this thread's stack.
pub(super) struct Reentered;

impl Engine {
    pub(super) fn new(
        timeline: Timeline<Spans>,
        policy: Policy,
        host_spans: HostSpans,
        metrics: Option<Metrics>,
        enabled: bool,
    ) -> Self {
        let locked = Locked { timeline: RefCell::new(timeline), postponed: RefCell::default() };
        Self {
            policy,
            host_spans,
            counters: Arc::default(),
            enabled,
            metrics,
            locked: ReentrantMutex::new(locked),
            finished: AtomicBool::new(false),
            exporting: AtomicUsize::new(0),
            clock: Clock::new(),
        }
    }

    /// The way in for every recording: no panic gets out of `work`, and no endless recursion.
    pub(crate) fn contain(&self, work: impl FnOnce()) {
        if !self.enabled {
            return;
        }
        let depth = REENTRY.get();
        if depth >= MAX_REENTRY {
            return self.note(Anomaly::Recursion);
        }
        REENTRY.set(depth + 1);
        let outcome = catch_unwind(AssertUnwindSafe(work));
        REENTRY.set(depth);
        if outcome.is_err() {
            self.note(Anomaly::Panic);
        }
    }

    /// Counts and warns. No lock of ours may be held.
    pub(crate) fn note(&self, anomaly: Anomaly) {
        self.counters.note(anomaly, Duration::from_nanos(self.clock.steady()));
    }

    #[inline]
    pub(super) fn submit(&self, mut input: Input<Spans>) {
        if let Err(Reentered) = self.apply(&mut input) {
            self.locked.lock().postponed.borrow_mut().push(input);
        }
    }

    fn apply(&self, input: &mut Input<Spans>) -> Result<(), Reentered> {
        let now = self.clock.now();
        self.with_timeline(|timeline| {
            if self.is_finished() {
                timeline.recorder().output.anomalies.push(Anomaly::AfterShutdown);
            } else {
                self.counters.add_event();
                timeline.apply(input, now);
            }
        })
    }

    /// Reads the timeline, unless it is in use further up this thread's stack.
    pub(crate) fn inspect<T>(&self, read: impl FnOnce(&Timeline<Spans>) -> Option<T>) -> Option<T> {
        let locked = self.locked.lock();
        read(&*locked.timeline.try_borrow().ok()?)
    }

    /// The current context, with one of our spans in it if there is such a span. So the host's
    /// baggage stays, and a sink that is turned off detaches nothing.
    pub(crate) fn context(
        &self,
        find: impl FnOnce(&Timeline<Spans>) -> Option<Context>,
    ) -> Context {
        let ids = self.inspect(find).map(|found| found.span().span_context().clone());
        Context::map_current(|current| match ids.filter(SpanContext::is_valid) {
            Some(ids) => current.with_remote_span_context(ids),
            None => current.clone(),
        })
    }

    pub(crate) fn phase_context(&self, call: &CallName, phase: &str) -> Context {
        let phase = self.policy.name(phase.to_owned());
        self.context(|timeline| {
            timeline.phase_handle(call, &phase, None).or_else(|| timeline.call_handle(call))
        })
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

    /// Ends everything, for good: at `shutdown`, or else as the end of input does.
    pub(super) fn finish(&self, shutdown: Option<SystemTime>) -> Result<(), Reentered> {
        self.with_timeline(|timeline| {
            timeline.finish(shutdown.map(unix_nanos));
            self.finished.store(true, Ordering::Relaxed);
        })
    }

    pub(super) fn is_finished(&self) -> bool {
        self.finished.load(Ordering::Relaxed)
    }

    /// Waits for other threads to end the spans that they took before the finish.
    pub(super) fn await_exports(&self, timeout: Duration) {
        let start = Instant::now();
        while self.exporting.load(Ordering::Acquire) > 0 && start.elapsed() < timeout {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn with_timeline<T>(
        &self,
        work: impl FnOnce(&mut Timeline<Spans>) -> T,
    ) -> Result<T, Reentered> {
        let locked = self.locked.lock();
        let mut timeline = locked.timeline.try_borrow_mut().map_err(|_| Reentered)?;
        let result = work(&mut timeline);
        let open_spans = timeline.open_spans();
        let output = &mut timeline.recorder().output;
        self.counters.add_spans(output.ended.len(), open_spans);
        if output.is_empty() && locked.postponed.borrow().is_empty() {
            return Ok(result);
        }

        let (output, postponed) = (std::mem::take(output), locked.postponed.take());
        self.exporting.fetch_add(1, Ordering::Relaxed);
        drop(timeline);
        drop(locked);
        self.publish(output);
        self.exporting.fetch_sub(1, Ordering::Release);
        for input in postponed {
            self.contain(|| self.submit(input));
        }
        Ok(result)
    }

    fn publish(&self, Output { ended, anomalies }: Output) {
        for span in ended {
            // One by one, so that a processor's panic costs one span at most.
            if catch_unwind(AssertUnwindSafe(|| span.export(self.metrics.as_ref()))).is_err() {
                self.note(Anomaly::Panic);
            }
        }
        for anomaly in anomalies {
            self.note(anomaly);
        }
    }
}
