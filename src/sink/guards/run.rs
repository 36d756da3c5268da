//! The guard of a run.

use std::time::Instant;

use opentelemetry::Context;

use super::{CallGuard, Verdict, guard_methods};
use crate::Sink;
use crate::event::{RunEnd, RunStart, ToolStart};
use crate::timeline::{Certainty, Hold, nanos};

/// An open run. Dropped without an ending, it is `cancelled`, or `failed` in a panic.
#[derive(Debug)]
#[must_use = "dropping the guard ends the run"]
pub struct RunGuard {
    sink: Sink,
    id: String,
    started: Instant,
    ended: bool,
}

impl Sink {
    /// Starts a run, from its id or from a [`RunStart`] that says more.
    pub fn run(&self, start: impl Into<RunStart>) -> RunGuard {
        RunGuard::start(self, start.into(), None)
    }
}

impl From<&str> for RunStart {
    fn from(run_id: &str) -> Self {
        Self::new(run_id)
    }
}

impl From<String> for RunStart {
    fn from(run_id: String) -> Self {
        Self::new(run_id)
    }
}

impl RunGuard {
    pub(super) fn start(sink: &Sink, start: RunStart, parent_call: Option<Hold>) -> Self {
        let (engine, id, started) = (sink.engine(), start.run_id.clone(), Instant::now());
        engine.contain(|| engine.run_start(start, parent_call, engine.host_span()));
        Self { sink: sink.clone(), id, started, ended: false }
    }

    /// The run's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Starts a call in this run. To give it an id or arguments, use [`Sink::call`].
    pub fn call(&self, tool: impl Into<String>) -> CallGuard {
        self.sink.call(ToolStart::new(&self.id, "", tool))
    }

    /// The context of the run's span.
    pub fn context(&self) -> Context {
        let engine = self.sink.engine();
        let id = engine.policy.name(self.id.clone());
        engine.context(|timeline| timeline.run_handle(&id))
    }

    fn report(&mut self, verdict: Verdict) {
        let length = nanos(self.started.elapsed());
        let end = RunEnd::new(std::mem::take(&mut self.id));
        let end = match verdict {
            Verdict::Outcome(outcome) => end.with_outcome(outcome),
            Verdict::Failed(failure) => failure.ending(end),
        };
        let engine = self.sink.engine();
        engine.contain(|| engine.run_end(end, Certainty::Timed(length)));
    }
}

guard_methods!(RunGuard);
