//! Checks, scrubs and bounds an event. It has no access to the timeline, so none of this work can
//! happen under the timeline's lock.

mod detail;
mod failure;
mod intern;
mod key_cache;
mod known_secrets;
mod metadata;
mod model;
mod policy;

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use opentelemetry::trace::SpanContext;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::detail::{Detail, Metadata, ModelFacts, Texts};
pub use self::failure::Failure;
pub(crate) use self::intern::{Interned, intern};
use self::known_secrets::{KnownSecrets, Owner};
pub(crate) use self::policy::Policy;
use crate::anomaly::{Anomalies, Anomaly};
use crate::clock::{Nanos, nanos, unix_nanos};
use crate::event::{Event, Outcome, Progress, RunEnd, RunStart, Status, ToolEnd, ToolError, Usage};
use crate::scrub::Secret;
use crate::timeline::{
    self, CallKind, CallName, Certainty, Change, Ending, ErrorReport, GuardId, Host, Name,
    RunContext, RunOpening, Step, Transition,
};
use crate::traceparent::parse_traceparent;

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
        host: impl FnOnce() -> Option<Host<SpanContext>>,
    ) -> Option<Input> {
        match event {
            Event::Progress(mut progress) => self.progress(&mut progress, None),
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

    /// `guarded` names its call in place of its own ids.
    #[inline]
    pub(crate) fn progress(
        &self,
        progress: &mut Progress,
        guarded: Option<&CallName>,
    ) -> Option<Input> {
        if progress.dispatch_elapsed > self.policy.limits.marker {
            return self.reject(Anomaly::MarkerTooHigh);
        }
        let (marker, mut detail) = (progress.marker().map(nanos), Detail::default());
        let phase_id = progress.own_id_digest();
        let call = guarded.cloned().unwrap_or_else(|| {
            let Progress { run_id, tool_use_id, tool_name, .. } = progress;
            self.call_name(take(run_id), take(tool_use_id), take(tool_name))
        });
        let mut metadata = progress.metadata.take();
        let step = match progress.status {
            Status::Started => {
                if let Value::Object(fields) = &metadata {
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
                let error_type = self.describe_failure(&mut detail, failure, (&call).into(), &[]);
                detail.texts().is_exception = has_message;
                Step::Ended(Ending::failed(error_type))
            }
            Status::Unknown => {
                self.anomalies.note(Anomaly::UnknownStatus);
                Step::Running
            }
        };
        match self.known_secrets.of_call(&call) {
            Some(secrets) => self.policy.add_metadata(&mut detail, metadata, &secrets),
            None => self.policy.add_metadata(&mut detail, metadata, &[]),
        }
        let transition = Transition {
            call,
            phase: self.policy.name(take(&mut progress.phase)),
            guard: None,
            phase_id: phase_id.or(detail.phase_id),
            marker,
            step,
            can_retry: true,
        };
        Some(input(progress.timestamp, Change::Progress(transition), detail))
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

    /// The end of a call that pairs by identity, with the detail that it has `gathered`.
    pub(crate) fn guarded_end(
        &self,
        call: CallName,
        end: Result<Outcome, Failure>,
        gathered: &mut Detail,
        secrets: &[Secret],
        length: Nanos,
    ) -> Input {
        let length = Some(length);
        let (change, mut detail) = match end {
            Ok(outcome) => (
                Change::CallEnd { call, ending: outcome.into(), message: None, length },
                Detail::default(),
            ),
            Err(failure) => {
                let (error, detail) = self.error(call, failure, secrets, length);
                (Change::Error(error), detail)
            }
        };
        detail.absorb(gathered, self.policy.limits.metadata_keys);
        input(None, change, detail)
    }

    /// How a phase of such a call ends. A failure's message and metadata go into `detail`.
    pub(crate) fn phase_ending(
        &self,
        detail: &mut Detail,
        end: Result<Outcome, Failure>,
        call: &CallName,
        secrets: &[Secret],
    ) -> Ending {
        match end {
            Ok(outcome) => outcome.into(),
            Err(failure) => {
                Ending::failed(self.describe_failure(detail, failure, call.into(), secrets))
            }
        }
    }

    /// The failure of a call that is known by its run and its id.
    fn error(
        &self,
        call: CallName,
        failure: Failure,
        secrets: &[Secret],
        length: Option<Nanos>,
    ) -> (ErrorReport, Detail) {
        let mut detail = Detail::default();
        let message = xxh3_64(failure.message.as_bytes());
        let error_type = self.describe_failure(&mut detail, failure, (&call).into(), secrets);
        detail.texts().error_metadata = take(&mut detail.metadata);
        (ErrorReport { call, run_known: true, id_known: true, error_type, message, length }, detail)
    }

    /// Puts a failure's message and metadata into `detail`, and returns its type.
    pub(crate) fn describe_failure(
        &self,
        detail: &mut Detail,
        failure: Failure,
        owner: Owner<'_>,
        secrets: &[Secret],
    ) -> Name {
        let secrets = self.known_secrets.of_error(owner, secrets);
        let error_type =
            self.policy.error_type(detail, failure.error_type, &failure.metadata, &secrets);
        self.policy.add_message(detail, failure.message, &secrets);
        self.policy.add_metadata(detail, failure.metadata, &secrets);
        error_type
    }

    /// Also returns the secrets among its arguments.
    pub(crate) fn tool_start(
        &self,
        call: CallName,
        arguments: &Value,
        metadata: Value,
        host: Option<Host<SpanContext>>,
        timestamp: Option<SystemTime>,
    ) -> (Input, Vec<Secret>) {
        let joined = matches!(host, Some(Host::Join(_))) && !call.run.is_empty();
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

    /// Adds metadata to a run, or to something in it, less the secrets that the run has passed.
    pub(crate) fn add_metadata_in_run(&self, detail: &mut Detail, metadata: Value, run: &str) {
        self.add_metadata(detail, metadata, Owner { run, ..Owner::default() });
    }

    fn add_metadata(&self, detail: &mut Detail, metadata: Value, owner: Owner<'_>) {
        if !metadata.is_null() {
            self.policy.add_metadata(detail, metadata, &self.known_secrets.of_error(owner, &[]));
        }
    }

    fn tool_end(&self, end: ToolEnd) -> Input {
        let mut detail = Detail::default();
        let message = end.error.as_ref().map(|error| xxh3_64(error.as_bytes()));
        let call = self.call_name(end.run_id, end.tool_use_id, end.tool_name.unwrap_or_default());
        self.add_metadata(&mut detail, end.metadata, (&call).into());
        let ending =
            self.ending(&mut detail, (&call).into(), end.outcome, end.error, end.error_type);
        let change = Change::CallEnd {
            call,
            message: message.filter(|_| ending.outcome == Outcome::Failed),
            ending,
            length: self.length(end.duration),
        };
        input(end.timestamp, change, detail)
    }

    /// Reads the fields that all end events share.
    fn ending(
        &self,
        detail: &mut Detail,
        owner: Owner<'_>,
        outcome: Option<Outcome>,
        error: Option<String>,
        error_type: Option<String>,
    ) -> Ending {
        let implied = if error.is_some() { Outcome::Failed } else { Outcome::Completed };
        match outcome.unwrap_or(implied) {
            Outcome::Failed => {
                let failure = Failure { error_type, ..Failure::new(error.unwrap_or_default()) };
                Ending::failed(self.describe_failure(detail, failure, owner, &[]))
            }
            other => other.into(),
        }
    }

    pub(crate) fn run_start(
        &self,
        start: RunStart,
        parent_call: Option<GuardId>,
        host: Option<Host<SpanContext>>,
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

    #[inline(always)]
    pub(crate) fn call_name(&self, run: String, id: String, tool: String) -> CallName {
        let [run, id, tool] = [self.policy.name(run), self.policy.name(id), self.policy.name(tool)];
        CallName { run, id, tool, guard: None, kind: CallKind::Tool, span_id: None }
    }

    /// The span that an event's `traceparent` puts it under.
    pub(crate) fn parent(&self, header: Option<String>) -> Option<Host<SpanContext>> {
        self.traceparent(header.filter(|header| !header.is_empty())?).map(Host::Join)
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
