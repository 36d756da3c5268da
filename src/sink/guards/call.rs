//! The guard of a call.

use std::fmt;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use opentelemetry::Context;
use serde_json::Value;

use super::{PhaseGuard, RunGuard, Verdict, guard_methods};
use crate::Sink;
use crate::event::{RunStart, ToolStart};
use crate::telemetry::Detail;
use crate::timeline::{CallName, Hold, Report, nanos};

/// An open call. Dropped without an ending, it is `cancelled`, or `failed` in a panic.
///
/// Guards pair by identity, so calls are exact even when they overlap and share an id.
#[derive(Debug)]
#[must_use = "dropping the guard ends the call"]
pub struct CallGuard {
    phases: Phases,
    ended: bool,
}

/// Starts the phases of one call. Unlike the call's guard it can be cloned into other tasks, and
/// dropping it ends nothing.
#[derive(Clone)]
pub struct Phases(pub(super) Arc<HeldCall>);

pub(super) struct HeldCall {
    pub(super) sink: Sink,
    pub(super) name: CallName,
    pub(super) started: Instant,
    /// From its arguments, which an error may quote.
    pub(super) secrets: Vec<String>,
    /// Its run's id as the host gave it.
    run_id: String,
}

impl Sink {
    /// Starts a call with an id or arguments, or outside any run.
    pub fn call(&self, start: ToolStart) -> CallGuard {
        let ToolStart { run_id, tool_use_id, tool_name, tool_args, timestamp } = start;
        self.hold_call([run_id, tool_use_id, tool_name], &tool_args, None, timestamp)
    }

    /// Starts a call from its run id, its own id and its tool, linked to a span of the host's.
    pub(crate) fn hold_call(
        &self,
        [run_id, id, tool]: [String; 3],
        arguments: &Value,
        link: Option<Context>,
        timestamp: Option<SystemTime>,
    ) -> CallGuard {
        let engine = self.engine();
        let name =
            CallName { hold: Some(Hold::unique()), ..engine.call_name(run_id.clone(), id, tool) };
        let (mut secrets, started) = (Vec::new(), Instant::now());
        engine.contain(|| secrets = engine.tool_start(name.clone(), arguments, link, timestamp));
        let call = HeldCall { sink: self.clone(), name, started, secrets, run_id };
        CallGuard { phases: Phases(Arc::new(call)), ended: false }
    }
}

impl CallGuard {
    /// Starts the next attempt at a phase.
    pub fn phase(&self, name: impl Into<String>) -> PhaseGuard {
        self.phases.start(name)
    }

    /// A handle that starts this call's phases from elsewhere.
    pub fn phases(&self) -> Phases {
        self.phases.clone()
    }

    /// Starts a sub-agent's run under this call.
    pub fn sub_run(&self, start: impl Into<RunStart>) -> RunGuard {
        let call = &self.phases.0;
        RunGuard::start(&call.sink, start.into().with_parent_run_id(&call.run_id), call.name.hold)
    }

    /// The context of the call's span.
    pub fn context(&self) -> Context {
        self.phases.context()
    }

    fn report(&self, verdict: Verdict) {
        let call = &self.phases.0;
        let (engine, name) = (call.sink.engine(), call.name.clone());
        let length = Some(nanos(call.started.elapsed()));
        engine.contain(|| match verdict {
            Verdict::Outcome(outcome) => {
                let end = Report::CallEnd { call: name, ending: outcome.into(), length };
                engine.report(None, end, Detail::default());
            }
            Verdict::Failed(failure) => {
                let (error, detail) = engine.error(name, failure, &call.secrets, length);
                engine.report(None, Report::Error(error), detail);
            }
        });
    }
}

guard_methods!(CallGuard);

impl Phases {
    /// Starts the next attempt at a phase.
    pub fn start(&self, name: impl Into<String>) -> PhaseGuard {
        PhaseGuard::start(Arc::clone(&self.0), name.into())
    }

    /// The context of the call's span.
    pub fn context(&self) -> Context {
        self.0.sink.engine().context(|timeline| timeline.call_handle(&self.0.name))
    }

    #[cfg(feature = "entelix")]
    pub(crate) fn sink(&self) -> &Sink {
        &self.0.sink
    }

    #[cfg(feature = "entelix")]
    pub(crate) fn call_name(&self) -> &CallName {
        &self.0.name
    }
}

impl fmt::Debug for Phases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Phases").field("tool", &self.0.name.tool).finish_non_exhaustive()
    }
}
