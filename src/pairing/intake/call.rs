//! Takes in the events of a call and of its phases.

use std::time::SystemTime;

use opentelemetry::trace::SpanContext;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{Detail, Failure, Input, Intake, OWN_ATTRIBUTES, input};
use crate::model::anomaly::Anomaly;
use crate::model::event::{Outcome, Progress, Status, ToolEnd, ToolError};
use crate::pairing::scrub::Secret;
use crate::pairing::timeline::{
    CallName, Change, Ending, ErrorReport, GuardId, HostRelation, Step, Transition,
};
use crate::util::clock::nanos;

impl Intake {
    /// Also returns the secrets among its arguments.
    pub(crate) fn tool_start(
        &self,
        call: CallName,
        arguments: &Value,
        metadata: Value,
        host: Option<HostRelation<SpanContext>>,
        timestamp: Option<SystemTime>,
    ) -> (Input, Vec<Secret>) {
        let joined = matches!(host, Some(HostRelation::Join(_))) && !call.run.is_empty();
        let mut detail = Detail { joined, ..Detail::default() };
        let secrets = self.learn_secrets(&call, arguments);
        self.policy.add_arguments(&mut detail, arguments, &secrets);
        self.policy.add_metadata(&mut detail, metadata, &secrets);
        (input(timestamp, Change::CallStart { call, host }, detail), secrets)
    }

    pub(crate) fn learn_secrets(&self, call: &CallName, arguments: &Value) -> Vec<Secret> {
        let secrets = self.policy.scrubber.secrets_in(arguments);
        self.known_secrets.learn(call.into(), &secrets);
        secrets
    }

    /// `guarded` names its call in place of its own ids. What else it carries goes into `detail`.
    #[inline(always)]
    pub(crate) fn transition<'a>(
        &self,
        progress: &'a mut Progress,
        guarded: Option<&'a CallName>,
        detail: &mut Detail,
    ) -> Option<Transition<&'a str>> {
        if progress.dispatch_elapsed > self.policy.limits.marker {
            return self.reject(Anomaly::MarkerTooHigh);
        }
        let (marker, phase_id) = (progress.marker().map(nanos), progress.own_id_digest());
        detail.waiting = progress.waiting_for_user;
        let Progress { run_id, tool_use_id, tool_name, phase, metadata, .. } = progress;
        let shorten = |name| self.policy.shorten(name);
        let call = match guarded {
            Some(call) => call.convert(),
            None => CallName::new([shorten(run_id), shorten(tool_use_id), shorten(tool_name)]),
        };
        let step = match progress.status {
            Status::Started => {
                if let Value::Object(fields) = metadata {
                    // This list becomes the span's, and its end will bring about as much again.
                    let keys = (2 * fields.len()).min(self.policy.limits.metadata_keys);
                    detail.metadata.attributes = Vec::with_capacity(keys + OWN_ATTRIBUTES);
                }
                Step::Started
            }
            Status::Running => Step::Running,
            Status::Completed => Step::Ended(Outcome::Completed.into()),
            Status::Failed => {
                let has_message = progress.error.is_some();
                let failure = Failure {
                    message: progress.error.take().unwrap_or_default(),
                    error_type: progress.error_type.take(),
                    metadata: metadata.take(),
                };
                let error_type = self.describe_failure(detail, failure, (&call).into(), &[]);
                detail.texts().is_exception = has_message;
                Step::Ended(Ending::failed(error_type))
            }
            Status::Unknown => {
                self.anomalies.note(Anomaly::UnknownStatus);
                Step::Running
            }
        };
        match self.known_secrets.of_call((&call).into()) {
            Some(secrets) => self.policy.add_metadata(detail, metadata.take(), &secrets),
            None => self.policy.add_metadata(detail, metadata.take(), &[]),
        }
        let (phase, phase_id) = (shorten(phase), phase_id.or(detail.phase_id));
        Some(Transition { call, phase, guard: None, phase_id, marker, step, can_retry: true })
    }

    pub(super) fn tool_end(&self, end: ToolEnd) -> Input {
        let mut detail = Detail::default();
        let message = end.error.as_ref().map(|error| xxh3_64(error.as_bytes()));
        let call = self.call_name(end.run_id, end.tool_use_id, end.tool_name.unwrap_or_default());
        self.add_metadata(&mut detail, end.metadata, (&call).into());
        let ending =
            self.ending(&mut detail, (&call).into(), end.outcome, end.error, end.error_type);
        let change = Change::CallEnd {
            call,
            message_digest: message.filter(|_| ending.outcome == Outcome::Failed),
            ending,
            length: self.length(end.duration),
        };
        input(end.timestamp, change, detail)
    }

    /// A fresh `guard` says that the error is about none of the calls that are open.
    pub(crate) fn tool_error(&self, error: ToolError, guard: Option<GuardId>) -> Input {
        let (run_known, id_known) = (error.run_id.is_some(), error.tool_use_id.is_some());
        let (run, id) = (error.run_id.unwrap_or_default(), error.tool_use_id.unwrap_or_default());
        let call = CallName { guard, ..self.call_name(run, id, error.tool_name) };
        let secrets = self.learn_secrets(&call, &error.tool_args);
        let (report, mut detail) = self.error(
            call,
            Failure {
                message: error.error,
                error_type: error.error_type,
                metadata: error.metadata,
            },
            &secrets,
            self.length(error.duration),
        );
        self.policy.add_arguments(&mut detail, &error.tool_args, &secrets);
        input(error.timestamp, Change::Error(ErrorReport { run_known, id_known, ..report }), detail)
    }
}
