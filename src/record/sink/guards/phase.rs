//! The guard of one attempt at a phase.

use std::fmt;
use std::sync::Arc;

use opentelemetry::Context;
use parking_lot::Mutex;
use serde_json::Value;

use super::call::GuardedCall;
use super::{End, guard_methods};
use crate::pairing::intake::Detail;
use crate::pairing::timeline::{GuardId, Step, Transition};
use crate::util::clock::nanos;

/// An open attempt at a phase. Dropped without an ending, it is `cancelled`, or `failed` in a
/// panic.
#[must_use = "dropping the guard ends the phase"]
pub struct PhaseGuard {
    call: Arc<GuardedCall>,
    name: String,
    guard: Option<GuardId>,
    /// Goes to the span when it ends.
    metadata: Mutex<Detail>,
    ended: bool,
}

impl PhaseGuard {
    pub(super) fn start(call: Arc<GuardedCall>, name: String, is_wait: bool) -> Self {
        let name = call.sink.intake().policy.name(name);
        let guard = Self {
            call,
            name,
            guard: Some(GuardId::unique()),
            metadata: Mutex::default(),
            ended: false,
        };
        guard.transition(|detail| {
            detail.waiting = is_wait;
            Step::Started
        });
        guard
    }

    /// Adds to the span's metadata. Where a key comes twice, the later value wins.
    pub fn set_metadata(&self, metadata: Value) {
        let policy = &self.call.sink.intake().policy;
        policy.add_metadata(&mut self.metadata.lock(), metadata, &self.call.secrets);
    }

    /// Adds a `progress` event with this metadata.
    pub fn progress(&self, metadata: Value) {
        self.transition(|detail| {
            self.call.sink.intake().policy.add_metadata(detail, metadata, &self.call.secrets);
            Step::Running
        });
    }

    /// The context of the attempt's span.
    pub fn context(&self) -> Context {
        self.call
            .sink
            .context(|timeline| timeline.phase_handle(&self.call.name, &self.name, self.guard))
    }

    fn report(&self, end: End) {
        self.transition(|detail| {
            *detail = std::mem::take(&mut self.metadata.lock());
            let GuardedCall { sink, name, secrets, .. } = &*self.call;
            Step::Ended(sink.intake().phase_ending(detail, end, name, secrets))
        });
    }

    fn transition(&self, step: impl FnOnce(&mut Detail) -> Step) {
        let marker = nanos(self.call.started.elapsed());
        self.call.sink.submit_transition(None, |_, detail| {
            Some(Transition {
                call: self.call.name.convert(),
                phase: &self.name,
                guard: self.guard,
                phase_id: None,
                marker: Some(marker),
                step: step(detail),
                can_retry: true,
            })
        });
    }
}

guard_methods!(PhaseGuard);

impl fmt::Debug for PhaseGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PhaseGuard").field("name", &self.name).finish_non_exhaustive()
    }
}
