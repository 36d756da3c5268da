//! Takes in the events of a run.

use opentelemetry::trace::SpanContext;
use serde_json::Value;

use super::{Detail, Input, Intake, ModelFacts, Owner, input};
use crate::model::anomaly::Anomaly;
use crate::model::event::{RunEnd, RunStart, Usage};
use crate::pairing::timeline::{
    Certainty, Change, GuardId, HostRelation, Name, RunContext, RunOpening,
};

impl Intake {
    pub(crate) fn conversation(&self, run: &str, id: &str) -> Input {
        let mut detail = Detail::default();
        detail.texts().conversation = self.shown(&mut detail, Some(id.to_owned()));
        let [run, id] = [run, id].map(|name| self.policy.name(name.to_owned()));
        input(None, Change::Conversation { run, id: id.into() }, detail)
    }

    pub(crate) fn run_start(
        &self,
        start: RunStart,
        parent_call: Option<GuardId>,
        host: Option<HostRelation<SpanContext>>,
    ) -> Option<Input> {
        if start.run_id.is_empty() {
            return self.reject(Anomaly::InvalidEvent);
        }
        let name = |name: String| (!name.is_empty()).then(|| self.policy.name(name));
        let opening = RunOpening {
            run: self.policy.name(start.run_id),
            context: RunContext {
                agent: start.agent.and_then(name).map(Name::from),
                conversation: start.conversation_id.and_then(name).map(Name::from),
            },
            parent_run: start.parent_run_id.and_then(name),
            parent_call,
            host: self.parent(start.traceparent).or(host),
        };
        let mut detail = Detail::default();
        self.policy.add_metadata(&mut detail, start.metadata, &[]);
        Some(input(start.timestamp, Change::RunStart(opening), detail))
    }

    pub(crate) fn run_end(&self, end: RunEnd, certainty: Certainty) -> Option<Input> {
        if end.run_id.is_empty() {
            return self.reject(Anomaly::InvalidEvent);
        }
        let mut detail =
            Detail { unverified: certainty == Certainty::Presumed, ..Detail::default() };
        if end.usage != Usage::default() {
            detail.model = Some(ModelFacts { usage: end.usage, ..ModelFacts::default() }.into());
        }
        let run = self.policy.name(end.run_id);
        let owner = Owner { run: &run, ..Owner::default() };
        self.add_metadata(&mut detail, end.metadata, owner);
        let ending = self.ending(&mut detail, owner, end.outcome, end.error, end.error_type);
        Some(input(end.timestamp, Change::RunEnd { run, ending, certainty }, detail))
    }

    /// Adds metadata to a run, or to something in it, less the secrets that the run has passed.
    pub(crate) fn add_metadata_in_run(&self, detail: &mut Detail, metadata: Value, run: &str) {
        self.add_metadata(detail, metadata, Owner { run, ..Owner::default() });
    }
}
