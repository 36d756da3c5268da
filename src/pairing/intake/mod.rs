//! Checks, scrubs and bounds an event. It has no access to the timeline, so none of this work can
//! happen under the timeline's lock.

mod call;
mod detail;
mod ending;
mod failure;
mod intern;
mod key_cache;
mod known_secrets;
mod metadata;
mod model;
mod policy;
mod run;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use opentelemetry::trace::SpanContext;
use serde_json::Value;

pub(crate) use self::detail::{Detail, Metadata, ModelFacts, Texts};
pub(crate) use self::failure::End;
pub use self::failure::Failure;
pub(crate) use self::intern::{Interned, intern};
use self::known_secrets::{KnownSecrets, Owner};
pub(crate) use self::policy::Policy;
use crate::model::anomaly::{Anomalies, Anomaly};
use crate::model::event::Event;
use crate::model::traceparent::parse_traceparent;
use crate::pairing::timeline::{self, CallName, Certainty, Change, HostRelation};
use crate::util::clock::{Nanos, nanos, unix_nanos};

/// How many attributes a call or a phase usually has besides its metadata.
pub(crate) const OWN_ATTRIBUTES: usize = 6;

/// An event that is ready for the timeline.
pub(crate) type Input = timeline::Input<SpanContext, Detail>;

#[inline]
pub(crate) fn input(at: Option<SystemTime>, change: Change<SpanContext>, detail: Detail) -> Input {
    Input { timestamp: at.map(unix_nanos), change, detail }
}

/// Turns events into [`Input`]s. Where it gives none, it has counted the reason.
pub(crate) struct Intake {
    pub(crate) policy: Policy,
    pub(crate) anomalies: Arc<Anomalies>,
    known_secrets: KnownSecrets,
}

impl Intake {
    pub(crate) fn new(policy: Policy) -> Self {
        Self {
            policy,
            anomalies: Arc::new(Anomalies::new()),
            known_secrets: KnownSecrets::default(),
        }
    }

    /// `host` finds the span of the host's that a run starts in.
    #[inline]
    pub(crate) fn event(
        &self,
        event: Event,
        host: impl FnOnce() -> Option<HostRelation<SpanContext>>,
    ) -> Option<Input> {
        match event {
            Event::Progress(mut progress) => {
                let (at, mut detail) = (progress.timestamp, Detail::default());
                let transition = self.transition(&mut progress, None, &mut detail)?.convert();
                Some(input(at, Change::Progress(transition), detail))
            }
            Event::ToolError(error) => Some(self.tool_error(error, None)),
            Event::ToolStart(start) => {
                let call = self.call_name(start.run_id, start.tool_use_id, start.tool_name);
                let (parent, at) = (self.parent(start.traceparent), start.timestamp);
                Some(self.tool_start(call, &start.tool_args, start.metadata, parent, at).0)
            }
            Event::ToolEnd(end) => Some(self.tool_end(end)),
            Event::RunStart(start) => self.run_start(start, None, host()),
            Event::RunEnd(end) => self.run_end(end, Certainty::Reported),
            Event::ModelStart(start) => {
                let name = self.model_name(&start);
                Some(self.model_start(start, name))
            }
            Event::ModelEnd(end) => Some(self.model_end(end, None)),
        }
    }

    fn add_metadata(&self, detail: &mut Detail, metadata: Value, owner: Owner<'_>) {
        if !metadata.is_null() {
            self.policy.add_metadata(
                detail,
                metadata,
                &self.known_secrets.of_call_and_run(owner, &[]),
            );
        }
    }

    #[inline(always)]
    pub(crate) fn call_name(&self, run: String, id: String, tool: String) -> CallName {
        CallName::new([self.policy.name(run), self.policy.name(id), self.policy.name(tool)])
    }

    /// The span that an event's `traceparent` puts it under.
    pub(crate) fn parent(&self, header: Option<String>) -> Option<HostRelation<SpanContext>> {
        self.traceparent(header.filter(|header| !header.is_empty())?).map(HostRelation::Join)
    }

    pub(crate) fn traceparent(&self, header: String) -> Option<SpanContext> {
        parse_traceparent(header).or_else(|| self.reject(Anomaly::InvalidTraceparent))
    }

    fn length(&self, duration: Option<Duration>) -> Option<Nanos> {
        if duration? > self.policy.limits.marker {
            return self.reject(Anomaly::DurationTooHigh);
        }
        duration.map(nanos)
    }

    pub(crate) fn reject<T>(&self, cause: Anomaly) -> Option<T> {
        self.anomalies.note(cause);
        None
    }
}
