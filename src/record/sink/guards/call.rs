//! The guard of a call.

use std::fmt;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use opentelemetry::Context;
use opentelemetry::trace::SpanContext;
use parking_lot::Mutex;
use serde_json::Value;

use super::{End, ModelGuard, PhaseGuard, RunGuard, guard_methods};
use crate::Sink;
use crate::model::event::{ModelStart, RunStart};
use crate::pairing::intake::Detail;
use crate::pairing::scrub::Secret;
use crate::pairing::timeline::{CallName, GuardId, HostRelation};
use crate::util::clock::nanos;

/// An open call. Dropped without an ending, it is `cancelled`, or `failed` in a panic.
///
/// Guards pair by identity, so calls are exact even when they overlap and share an id.
#[must_use = "dropping the guard ends the call"]
pub struct CallGuard {
    phases: Phases,
    /// Goes to the span when it ends.
    metadata: Mutex<Detail>,
    ended: bool,
}

/// Starts the phases of one call. Unlike the call's guard it can be cloned into other tasks, and
/// dropping it ends nothing.
#[derive(Clone)]
pub struct Phases(pub(in crate::record::sink) Arc<GuardedCall>);

pub(in crate::record::sink) struct GuardedCall {
    pub(in crate::record::sink) sink: Sink,
    pub(in crate::record::sink) name: CallName,
    pub(in crate::record::sink) started: Instant,
    /// From its arguments, which an error may quote.
    pub(super) secrets: Vec<Secret>,
    /// Its run's id as the host gave it.
    pub(in crate::record::sink) run_id: String,
}

impl CallGuard {
    pub(in crate::record::sink) fn start(
        sink: &Sink,
        CallName { run: run_id, id, tool, .. }: CallName,
        arguments: &Value,
        metadata: Value,
        host: Option<HostRelation<SpanContext>>,
        timestamp: Option<SystemTime>,
    ) -> Self {
        let guard = Some(GuardId::unique());
        let name = CallName { guard, ..sink.intake().call_name(run_id.clone(), id, tool) };
        let (mut secrets, started) = (Vec::new(), Instant::now());
        sink.submit(|intake| {
            let start;
            (start, secrets) =
                intake.tool_start(name.clone(), arguments, metadata, host, timestamp);
            Some(start)
        });
        let call = GuardedCall { sink: sink.clone(), name, started, secrets, run_id };
        Self { phases: Phases(Arc::new(call)), metadata: Mutex::default(), ended: false }
    }

    /// Starts the next attempt at a phase.
    pub fn phase(&self, name: impl Into<String>) -> PhaseGuard {
        self.phases.start(name)
    }

    /// Starts a phase in which the call waits for a person. That is no part of the call's time.
    pub fn wait_for_user(&self, name: impl Into<String>) -> PhaseGuard {
        self.phases.wait_for_user(name)
    }

    /// A handle that starts this call's phases from elsewhere.
    pub fn phases(&self) -> Phases {
        self.phases.clone()
    }

    /// Starts a sub-agent's run under this call.
    pub fn sub_run(&self, start: impl Into<RunStart>) -> RunGuard {
        let call = &self.phases.0;
        RunGuard::start(&call.sink, start.into().with_parent_run_id(&call.run_id), call.name.guard)
    }

    /// Starts a model call that this call makes.
    pub fn model_call(&self, model: impl Into<String>) -> ModelGuard {
        let call = &self.phases.0;
        ModelGuard::start(&call.sink, ModelStart::new(&call.run_id, "", model), Some(&call.name))
    }

    /// Adds to the span's metadata. Where a key comes twice, the later value wins.
    pub fn set_metadata(&self, metadata: Value) {
        let call = &self.phases.0;
        call.sink.intake().policy.add_metadata(&mut self.metadata.lock(), metadata, &call.secrets);
    }

    /// The context of the call's span.
    pub fn context(&self) -> Context {
        self.phases.context()
    }

    fn report(&self, end: End) {
        let call = &self.phases.0;
        let (name, length) = (call.name.clone(), nanos(call.started.elapsed()));
        call.sink.submit(|it| {
            Some(it.guarded_end(name, end, &mut self.metadata.lock(), &call.secrets, length))
        });
    }
}

guard_methods!(CallGuard);

impl fmt::Debug for CallGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallGuard").field("tool", &self.phases.0.name.tool).finish_non_exhaustive()
    }
}

impl Phases {
    /// Starts the next attempt at a phase.
    pub fn start(&self, name: impl Into<String>) -> PhaseGuard {
        PhaseGuard::start(Arc::clone(&self.0), name.into(), false)
    }

    /// Starts a phase in which the call waits for a person. That is no part of the call's time.
    pub fn wait_for_user(&self, name: impl Into<String>) -> PhaseGuard {
        PhaseGuard::start(Arc::clone(&self.0), name.into(), true)
    }

    /// The context of the call's span.
    pub fn context(&self) -> Context {
        self.0.sink.context(|timeline| timeline.call_handle(&self.0.name))
    }

    /// The W3C `traceparent` of the call's span.
    pub fn traceparent(&self) -> Option<String> {
        crate::traceparent(&self.context())
    }
}

impl fmt::Debug for Phases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Phases").field("tool", &self.0.name.tool).finish_non_exhaustive()
    }
}
