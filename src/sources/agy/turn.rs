//! A turn as a run.
//!
//! It holds no [`RunGuard`](crate::RunGuard), because a guard links to the span that is current and
//! ends at the present time. A turn starts on another thread than its caller's, and that it was
//! abandoned shows only long afterwards.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator};
use parking_lot::Mutex;
use serde_json::json;

use crate::Sink;
use crate::model::event::{Outcome, RunEnd, RunStart, Usage};
use crate::record::sink::adapter::{Adapter, Certainty, HostSpan};
use crate::util::clock::nanos;

/// What a turn's run takes from whoever asks for the turn.
pub(super) struct Origin {
    pub(super) run_id: String,
    host_span: HostSpan,
}

impl Origin {
    /// A new run id, and the span that is current on this thread.
    pub(super) fn here(sink: &Sink) -> Self {
        Self {
            // Random, because turn numbers repeat and a resumed conversation keeps its id.
            run_id: format!("turn-{}", RandomIdGenerator::default().new_trace_id()),
            host_span: Adapter(sink).host_span(),
        }
    }
}

pub(super) struct Turn {
    run_id: String,
    started: Instant,
    /// Wrapped calls that have not returned: they are still running, or they panicked.
    unanswered: AtomicUsize,
    /// From the latest `Stop`. A turn has several if a hook tells it to go on.
    error: Mutex<Option<String>>,
    end: Mutex<End>,
}

/// The end of a turn, which may wait for its tokens.
#[derive(Default)]
struct End {
    is_held: bool,
    seen: Option<(RunEnd, Duration)>,
    usage: Usage,
    /// Whether the turn went on after they were counted.
    is_usage_partial: bool,
}

impl Turn {
    pub(super) fn start(sink: &Sink, agent: &str, origin: Origin) -> Self {
        let Origin { run_id, host_span } = origin;
        let start = RunStart::new(&run_id).with_agent(agent);
        let started = Instant::now();
        Adapter(sink).start_run(start, None, host_span);
        let (error, end) = Default::default();
        Self { run_id, started, unanswered: AtomicUsize::new(0), error, end }
    }

    pub(super) fn run_id(&self) -> &str {
        &self.run_id
    }

    pub(super) fn call_started(&self) {
        self.unanswered.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn call_returned(&self) {
        self.unanswered.fetch_sub(1, Ordering::Relaxed);
    }

    pub(super) fn stopped(&self, error: &str) {
        *self.error.lock() = (!error.is_empty()).then(|| error.to_owned());
    }

    pub(super) fn end(&self, sink: &Sink) {
        // No hook names a cancel, but nothing else ends a turn that is waiting for a tool.
        let outcome = match self.unanswered.load(Ordering::Relaxed) {
            0 => Outcome::Completed,
            _ => Outcome::Cancelled,
        };
        self.report(sink, outcome, self.started.elapsed());
    }

    pub(super) fn abandon(&self, sink: &Sink) {
        // A run ends no earlier than what is in it, so this ends it at its last activity.
        self.report(sink, Outcome::Unfinished, Duration::ZERO);
    }

    fn report(&self, sink: &Sink, unless_failed: Outcome, length: Duration) {
        let end = RunEnd::new(&self.run_id);
        let end = match self.error.lock().take() {
            Some(error) => end.with_error(error),
            None => end.with_outcome(unless_failed),
        };
        self.settle(sink, |known| known.seen = Some((end, length)));
    }

    pub(super) fn hold(&self) {
        self.end.lock().is_held = true;
    }

    pub(super) fn count(&self, usage: Usage) {
        let mut end = self.end.lock();
        (end.usage, end.is_usage_partial) = (usage, end.seen.is_none());
    }

    pub(super) fn release(&self, sink: &Sink) {
        self.settle(sink, |end| end.is_held = false);
    }

    /// Makes a change, and records the end if nothing is left to wait for.
    fn settle(&self, sink: &Sink, change: impl FnOnce(&mut End)) {
        let mut known = self.end.lock();
        change(&mut known);
        let End { is_held, usage, is_usage_partial, .. } = *known;
        let Some((mut end, length)) = known.seen.take_if(|_| !is_held) else { return };
        drop(known);
        if is_usage_partial {
            end.metadata = json!({"usage_is_partial": true});
        }
        Adapter(sink).end_run(end.with_usage(usage), Certainty::Timed(nanos(length)));
    }
}
