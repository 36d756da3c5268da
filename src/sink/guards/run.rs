//! The guard of a run.

use std::time::Instant;

use opentelemetry::Context;

use super::{CallGuard, GuardEnd, guard_methods};
use crate::Sink;
use crate::clock::nanos;
use crate::event::{RunEnd, RunStart, ToolStart};
use crate::timeline::{Certainty, GuardId};

/// An open run. Dropped without an ending, it is `cancelled`, or `failed` in a panic.
#[derive(Debug)]
#[must_use = "dropping the guard ends the run"]
pub struct RunGuard {
    sink: Sink,
    id: String,
    started: Instant,
    ended: bool,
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
    pub(in crate::sink) fn start(
        sink: &Sink,
        start: RunStart,
        parent_call: Option<GuardId>,
    ) -> Self {
        let (id, started) = (start.run_id.clone(), Instant::now());
        sink.submit(|intake| intake.run_start(start, parent_call, sink.shared.host_spans.of_run()));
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
        let id = self.sink.intake().policy.name(self.id.clone());
        self.sink.context(|timeline| timeline.run_handle(&id))
    }

    fn report(&mut self, end: GuardEnd) {
        let length = nanos(self.started.elapsed());
        let run = RunEnd::new(std::mem::take(&mut self.id));
        let end = match end {
            GuardEnd::Outcome(outcome) => run.with_outcome(outcome),
            GuardEnd::Failed(failure) => failure.ending(run),
        };
        self.sink.submit(|intake| intake.run_end(end, Certainty::Timed(length)));
    }
}

guard_methods!(RunGuard);
