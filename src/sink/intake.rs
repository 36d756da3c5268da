//! Checks, scrubs and bounds an event, all before the timeline's lock is taken.

use std::time::{Duration, SystemTime};

use opentelemetry::Context;
use opentelemetry::trace::TraceContextExt;
use serde_json::Value;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use xxhash_rust::xxh3::xxh3_64;

use super::Failure;
use super::clock::unix_nanos;
use super::engine::Engine;
use crate::Anomaly;
use crate::event::{Event, Outcome, Progress, RunEnd, RunStart, Status, ToolEnd, ToolError};
use crate::telemetry::{Detail, parse_traceparent};
use crate::timeline::{
    CallName, Certainty, Ending, ErrorReport, Hold, Host, Input, Name, Nanos, Report, RunOpening,
    Step, Transition, nanos,
};

/// How runs relate to the host's own spans.
#[derive(Default)]
pub(super) struct HostSpans {
    pub(super) join: bool,
    pub(super) traceparent: Option<Box<dyn Fn() -> Option<String> + Send + Sync>>,
}

impl Engine {
    pub(crate) fn record(&self, event: Event) {
        match event {
            Event::Progress(progress) => self.progress(progress, None),
            Event::ToolError(error) => self.tool_error(error, None, false),
            Event::ToolStart(start) => {
                let call = self.call_name(start.run_id, start.tool_use_id, start.tool_name);
                self.tool_start(call, &start.tool_args, None, start.timestamp);
            }
            Event::ToolEnd(end) => self.tool_end(end),
            Event::RunStart(start) => self.run_start(start, None, self.host_span()),
            Event::RunEnd(end) => self.run_end(end, Certainty::Reported),
        }
    }

    /// `held` names its call in place of its own ids.
    pub(crate) fn progress(&self, progress: Progress, held: Option<&CallName>) {
        if progress.dispatch_elapsed > self.policy.limits.marker {
            return self.note(Anomaly::MarkerTooHigh);
        }
        let mut detail = Detail::default();
        let step = match progress.status {
            Status::Started => Step::Started,
            Status::Running => Step::Running,
            Status::Completed => Step::Ended(Outcome::Completed.into()),
            Status::Failed => {
                let error_type = self.policy.error_type(&mut detail, None, &progress.metadata);
                Step::Ended(Ending::failed(error_type))
            }
            Status::Unknown => {
                self.note(Anomaly::UnknownStatus);
                Step::Running
            }
        };
        let secrets = match progress.status {
            Status::Failed => self.policy.secrets_for_error(&[]),
            _ => Vec::new(),
        };
        self.policy.add_metadata(&mut detail, progress.metadata, &secrets);
        let transition = Transition {
            call: held.cloned().unwrap_or_else(|| {
                self.call_name(progress.run_id, progress.tool_use_id, progress.tool_name)
            }),
            phase: self.policy.name(progress.phase),
            hold: None,
            marker: nanos(progress.dispatch_elapsed),
            step,
        };
        self.report(progress.timestamp, Report::Progress(transition), detail);
    }

    /// A fresh `hold` says that the error is about none of the calls that are open. `unverified`
    /// says that the host may have given it another call's metadata and arguments.
    pub(crate) fn tool_error(&self, error: ToolError, hold: Option<Hold>, unverified: bool) {
        let (run_known, id_known) = (error.run_id.is_some(), error.tool_use_id.is_some());
        let (run, id) = (error.run_id.unwrap_or_default(), error.tool_use_id.unwrap_or_default());
        let failure = Failure {
            message: error.error,
            error_type: error.error_type,
            metadata: error.metadata,
        };
        let (report, mut detail) = self.error(
            CallName { hold, ..self.call_name(run, id, error.tool_name) },
            failure,
            &self.policy.learn_secrets(&error.tool_args),
            self.length(error.duration),
        );
        self.policy.add_arguments(&mut detail, &error.tool_args);
        detail.unverified = unverified;
        let report = Report::Error(ErrorReport { run_known, id_known, ..report });
        self.report(error.timestamp, report, detail);
    }

    /// The failure of a call that is known by its run and its id.
    pub(super) fn error(
        &self,
        call: CallName,
        failure: Failure,
        secrets: &[String],
        length: Option<Nanos>,
    ) -> (ErrorReport, Detail) {
        let mut detail = Detail::default();
        let message = xxh3_64(failure.message.as_bytes());
        let error_type = self.describe_failure(&mut detail, failure, secrets);
        (ErrorReport { call, run_known: true, id_known: true, error_type, message, length }, detail)
    }

    /// Puts a failure's message and metadata into `detail`, and returns its type.
    pub(super) fn describe_failure(
        &self,
        detail: &mut Detail,
        failure: Failure,
        secrets: &[String],
    ) -> Name {
        let error_type = self.policy.error_type(detail, failure.error_type, &failure.metadata);
        let secrets = self.policy.secrets_for_error(secrets);
        self.policy.add_message(detail, failure.message, &secrets);
        self.policy.add_metadata(detail, failure.metadata, &secrets);
        error_type
    }

    /// Returns the secrets among its arguments.
    pub(crate) fn tool_start(
        &self,
        call: CallName,
        arguments: &Value,
        link: Option<Context>,
        timestamp: Option<SystemTime>,
    ) -> Vec<String> {
        let mut detail = Detail::default();
        self.policy.add_arguments(&mut detail, arguments);
        self.report(timestamp, Report::CallStart { call, link }, detail);
        self.policy.learn_secrets(arguments)
    }

    fn tool_end(&self, end: ToolEnd) {
        let call = self.call_name(end.run_id, end.tool_use_id, end.tool_name.unwrap_or_default());
        let report = Report::CallEnd {
            call,
            ending: end.outcome.unwrap_or(Outcome::Completed).into(),
            length: self.length(end.duration),
        };
        self.report(end.timestamp, report, Detail::default());
    }

    pub(crate) fn run_start(
        &self,
        start: RunStart,
        parent_call: Option<Hold>,
        host: Option<Context>,
    ) {
        if start.run_id.is_empty() {
            return self.note(Anomaly::InvalidEvent);
        }
        let given = start.traceparent.filter(|header| !header.is_empty()).map(parse_traceparent);
        if let Some(None) = given {
            self.note(Anomaly::InvalidTraceparent);
        }
        let current = host.map(if self.host_spans.join { Host::Join } else { Host::Link });
        let name = |name: String| (!name.is_empty()).then(|| self.policy.name(name));
        let opening = RunOpening {
            run: self.policy.name(start.run_id),
            agent: start.agent.and_then(name),
            parent_run: start.parent_run_id.and_then(name),
            parent_call,
            host: given.flatten().map(Host::Join).or(current),
        };
        self.report(start.timestamp, Report::RunStart(opening), Detail::default());
    }

    pub(crate) fn run_end(&self, end: RunEnd, certainty: Certainty) {
        if end.run_id.is_empty() {
            return self.note(Anomaly::InvalidEvent);
        }
        let mut detail = Detail::default();
        detail.unverified = certainty == Certainty::Presumed;
        let implied = if end.error.is_some() { Outcome::Failed } else { Outcome::Completed };
        let ending = match end.outcome.unwrap_or(implied) {
            Outcome::Failed => {
                let failure = Failure {
                    error_type: end.error_type,
                    ..Failure::new(end.error.unwrap_or_default())
                };
                Ending::failed(self.describe_failure(&mut detail, failure, &[]))
            }
            other => other.into(),
        };
        let run = self.policy.name(end.run_id);
        self.report(end.timestamp, Report::RunEnd { run, ending, certainty }, detail);
    }

    #[inline(always)]
    pub(crate) fn call_name(&self, run: String, id: String, tool: String) -> CallName {
        let policy = &self.policy;
        CallName { run: policy.name(run), id: policy.name(id), tool: policy.name(tool), hold: None }
    }

    /// The span of the host's that is current on this thread, if any.
    pub(crate) fn host_span(&self) -> Option<Context> {
        // Only the ids are kept: holding the host's span would keep it from ending.
        let ids = |context: &Context| {
            let ids = context.span().span_context().clone();
            ids.is_valid().then(|| Context::new().with_remote_span_context(ids))
        };
        Context::map_current(ids)
            // A `tracing` layer may have been told not to activate contexts.
            .or_else(|| ids(&tracing::Span::current().context()))
            .or_else(|| parse_traceparent(self.host_spans.traceparent.as_ref()?()?))
    }

    fn length(&self, duration: Option<Duration>) -> Option<Nanos> {
        if duration? > self.policy.limits.marker {
            self.note(Anomaly::DurationTooHigh);
            return None;
        }
        duration.map(nanos)
    }

    #[inline]
    pub(super) fn report(
        &self,
        timestamp: Option<SystemTime>,
        report: Report<Context>,
        detail: Detail,
    ) {
        self.submit(Input { timestamp: timestamp.map(unix_nanos), report, detail });
    }
}
