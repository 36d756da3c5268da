//! The guard of a model call.

use std::time::Instant;

use opentelemetry::Context;
use parking_lot::Mutex;

use super::{End, guard_methods};
use crate::Sink;
use crate::model::event::{ModelEnd, ModelStart, Usage};
use crate::pairing::timeline::{CallName, GuardId, ModelName};

/// An open request to a model. Dropped without an ending, it is `cancelled`, or `failed` in a panic.
#[derive(Debug)]
#[must_use = "dropping the guard ends the model call"]
pub struct ModelGuard {
    sink: Sink,
    name: ModelName,
    started: Instant,
    /// What its end will say.
    end: Mutex<ModelEnd>,
    ended: bool,
}

impl ModelGuard {
    pub(in crate::record::sink) fn start(
        sink: &Sink,
        start: ModelStart,
        caller: Option<&CallName>,
    ) -> Self {
        let mut name = sink.intake().model_name(&start);
        name.call.guard = Some(GuardId::unique());
        name.caller = caller.cloned().map(Box::new).or(name.caller);
        let started = Instant::now();
        sink.submit(|intake| Some(intake.model_start(start, name.clone())));
        let end = Mutex::new(ModelEnd::new("", ""));
        Self { sink: sink.clone(), name, started, end, ended: false }
    }

    /// Notes that a chunk of a streamed reply has come. Only the first is timed.
    pub fn chunk(&self) {
        self.end.lock().first_chunk.get_or_insert_with(|| self.started.elapsed());
    }

    /// Sets its tokens, in place of any set before.
    pub fn set_usage(&self, usage: Usage) {
        self.end.lock().usage = usage;
    }

    /// Names the model that answered, which may be more exact than the one that was asked for.
    pub fn set_response_model(&self, model: impl Into<String>) {
        self.end.lock().model = Some(model.into());
    }

    /// The context of the model call's span.
    pub fn context(&self) -> Context {
        self.sink.context(|timeline| timeline.model_handle(&self.name))
    }

    fn report(&mut self, how: End) {
        let end = self.end.get_mut().clone().with_duration(self.started.elapsed());
        let end = match how {
            Ok(outcome) => end.with_outcome(outcome),
            Err(failure) => failure.end_model_call(end),
        };
        self.sink.submit(|intake| Some(intake.model_end(end, Some(self.name.clone()))));
    }
}

guard_methods!(ModelGuard);
