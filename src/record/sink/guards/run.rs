//! The guard of a run.

use std::fmt;
use std::time::Instant;

use opentelemetry::Context;
use parking_lot::Mutex;
use serde_json::Value;

use super::{CallGuard, End, ModelGuard, guard_methods};
use crate::Sink;
use crate::model::event::{ModelStart, RunEnd, RunStart, ToolStart};
use crate::pairing::intake::Detail;
use crate::pairing::timeline::{Certainty, GuardId};
use crate::util::clock::nanos;

/// An open run. Dropped without an ending, it is `cancelled`, or `failed` in a panic.
#[must_use = "dropping the guard ends the run"]
pub struct RunGuard {
    sink: Sink,
    id: String,
    started: Instant,
    /// Goes to the span when it ends.
    metadata: Mutex<Detail>,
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
    pub(in crate::record::sink) fn start(
        sink: &Sink,
        start: RunStart,
        parent_call: Option<GuardId>,
    ) -> Self {
        let (id, started) = (start.run_id.clone(), Instant::now());
        sink.submit(|intake| intake.run_start(start, parent_call, sink.shared.host_spans.of_run()));
        Self { sink: sink.clone(), id, started, metadata: Mutex::default(), ended: false }
    }

    /// The run's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Starts a call in this run. To give it an id or arguments, use [`Sink::call`].
    pub fn call(&self, tool: impl Into<String>) -> CallGuard {
        self.sink.call(ToolStart::new(&self.id, "", tool))
    }

    /// Starts a model call in this run. To name its provider, use [`Sink::model_call`].
    pub fn model_call(&self, model: impl Into<String>) -> ModelGuard {
        self.sink.model_call(ModelStart::new(&self.id, "", model))
    }

    /// Adds to the span's metadata. Where a key comes twice, the later value wins.
    pub fn set_metadata(&self, metadata: Value) {
        let (intake, id) = (self.sink.intake(), self.id.clone());
        intake.add_metadata_in_run(&mut self.metadata.lock(), metadata, &intake.policy.name(id));
    }

    /// The context of the run's span.
    pub fn context(&self) -> Context {
        let id = self.sink.intake().policy.name(self.id.clone());
        self.sink.context(|timeline| timeline.run_handle(&id))
    }

    fn report(&mut self, end: End) {
        let length = nanos(self.started.elapsed());
        let run = RunEnd::new(std::mem::take(&mut self.id));
        let mut detail = std::mem::take(self.metadata.get_mut());
        let end = match end {
            Ok(outcome) => run.with_outcome(outcome),
            Err(failure) => failure.or_kind_in(&detail).end_run(run),
        };
        self.sink.submit(|intake| {
            let mut input = intake.run_end(end, Certainty::Timed(length))?;
            detail.absorb(&mut input.detail, intake.policy.limits.metadata_keys);
            input.detail = detail;
            Some(input)
        });
    }
}

guard_methods!(RunGuard);

impl fmt::Debug for RunGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunGuard").field("id", &self.id).finish_non_exhaustive()
    }
}
