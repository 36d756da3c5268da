//! The guard of one attempt at a phase.

use std::fmt;
use std::sync::Arc;

use opentelemetry::Context;
use parking_lot::Mutex;
use serde_json::Value;

use super::call::HeldCall;
use super::{Verdict, guard_methods};
use crate::telemetry::Detail;
use crate::timeline::{Ending, Hold, Report, Step, Transition, nanos};

/// An open attempt at a phase. Dropped without an ending, it is `cancelled`, or `failed` in a
/// panic.
#[must_use = "dropping the guard ends the phase"]
pub struct PhaseGuard {
    call: Arc<HeldCall>,
    name: String,
    hold: Option<Hold>,
    /// Goes to the span when it ends.
    metadata: Mutex<Detail>,
    ended: bool,
}

impl PhaseGuard {
    pub(super) fn start(call: Arc<HeldCall>, name: String) -> Self {
        let name = call.sink.engine().policy.name(name);
        let guard = Self {
            call,
            name,
            hold: Some(Hold::unique()),
            metadata: Mutex::default(),
            ended: false,
        };
        guard.transition(|_| Step::Started);
        guard
    }

    /// Adds to the span's metadata. Where a key comes twice, the later value wins.
    pub fn set_metadata(&self, metadata: Value) {
        let policy = &self.call.sink.engine().policy;
        policy.add_metadata(&mut self.metadata.lock(), metadata, &self.call.secrets);
    }

    /// Adds a `progress` event with this metadata.
    pub fn progress(&self, metadata: Value) {
        self.transition(|detail| {
            self.call.sink.engine().policy.add_metadata(detail, metadata, &self.call.secrets);
            Step::Running
        });
    }

    /// The context of the attempt's span.
    pub fn context(&self) -> Context {
        let engine = self.call.sink.engine();
        engine.context(|timeline| timeline.phase_handle(&self.call.name, &self.name, self.hold))
    }

    fn report(&self, verdict: Verdict) {
        self.transition(|detail| {
            *detail = std::mem::take(&mut self.metadata.lock());
            Step::Ended(match verdict {
                Verdict::Outcome(outcome) => outcome.into(),
                Verdict::Failed(failure) => {
                    let engine = self.call.sink.engine();
                    Ending::failed(engine.describe_failure(detail, failure, &self.call.secrets))
                }
            })
        });
    }

    fn transition(&self, step: impl FnOnce(&mut Detail) -> Step) {
        let marker = nanos(self.call.started.elapsed());
        let engine = self.call.sink.engine();
        engine.contain(|| {
            let mut detail = Detail::default();
            let transition = Transition {
                call: self.call.name.clone(),
                phase: self.name.clone(),
                hold: self.hold,
                marker,
                step: step(&mut detail),
            };
            engine.report(None, Report::Progress(transition), detail);
        });
    }
}

guard_methods!(PhaseGuard);

impl fmt::Debug for PhaseGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PhaseGuard").field("name", &self.name).finish_non_exhaustive()
    }
}
