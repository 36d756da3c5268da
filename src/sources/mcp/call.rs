//! One tool call, with the phases that its messages suggest and those in which it waits.

use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use opentelemetry::trace::SpanContext;
use serde_json::{Map, Value, json};

use super::json::{Id, Object};
use super::naming::{Meaning, Namer, argument_texts, first_word};
use super::request;
use super::task::Task;
use crate::model::event::{Outcome, ToolStart};
use crate::model::names::attr;
use crate::pairing::intake::End;
use crate::record::sink::observed::{ObservedCall, ObservedPhase};
use crate::{Failure, Sink};

/// The most that one call has open.
const MAX_WAITS: usize = 128;

/// The phase in which the server waits for the user.
const ELICITATION: &str = "elicitation";

/// Past this many guessed phases in one call, messages are only signs of life.
const MAX_DERIVED: usize = 1_000;

pub(super) struct Call {
    pub(super) span: ObservedCall,
    pub(super) digest: u64,
    pub(super) task: Task,
    started: Instant,
    tool: String,
    argument_texts: Vec<String>,
    derived: Option<Derived>,
    derived_count: usize,
    /// When the server last said anything new.
    last_message: Duration,
    /// Each with the id of the server's request, if it made one.
    waits: Vec<(Option<Id>, ObservedPhase)>,
}

struct Derived {
    span: ObservedPhase,
    name: String,
    /// Whether its messages tell of work that is over, so that it ends with the last of them.
    is_past: bool,
    last_step: Duration,
    steps: u64,
}

impl Call {
    pub(super) fn start(
        sink: &Sink,
        start: ToolStart,
        reserved: Option<&SpanContext>,
        attributes: Vec<KeyValue>,
        now: Instant,
    ) -> Self {
        Self {
            digest: request::digest(&start.tool_name, &start.tool_args),
            task: Task::default(),
            started: now,
            tool: start.tool_name.clone(),
            argument_texts: argument_texts(&start.tool_args),
            derived: None,
            derived_count: 0,
            last_message: Duration::ZERO,
            waits: Vec::new(),
            span: ObservedCall::start(sink, start, reserved, attributes, now),
        }
    }

    pub(super) fn marker(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.started)
    }

    /// Takes a report of progress. Without a `namer` it is only a sign of life.
    pub(super) fn progress(
        &mut self,
        mut report: Map<String, Value>,
        namer: Option<&mut Namer>,
        at: Duration,
    ) {
        let at = at.max(self.last_message);
        let before = std::mem::replace(&mut self.last_message, at);
        let message = report.get("message").and_then(Value::as_str);
        let meaning = message.zip(namer).map_or(Meaning::Continues, |(message, namer)| {
            namer.read(&self.tool, &self.span.scrubbed(message), &self.argument_texts)
        });
        report.retain(|_, value| !value.is_null());
        let report = Value::Object(report);
        let open = self.derived.as_ref().map(|open| (open.name.as_str(), open.is_past));
        match (meaning, open) {
            (Meaning::Continues, _) => self.step(report, at),
            (Meaning::Begins(name), Some((open, _))) if name == open => self.step(report, at),
            (Meaning::Begins(name), _) => self.begin(name, false, report, at),
            (Meaning::Finished { is_counted: true, .. }, Some((_, false))) => self.step(report, at),
            (Meaning::Finished { name, .. }, Some((open, true)))
                if first_word(&name) == first_word(open) =>
            {
                self.step(report, at);
            }
            (Meaning::Fails, Some((_, false))) => {
                let message = report["message"].as_str().unwrap_or_default();
                self.end_derived(&Err(Failure::new(message)), at);
                self.step(report, at);
            }
            (Meaning::Ends | Meaning::Fails, _) | (Meaning::Finished { .. }, Some((_, false))) => {
                self.end_derived(&Ok(Outcome::Completed), at);
                self.step(report, at);
            }
            (Meaning::Finished { name, .. }, _) => self.begin(name, true, report, before),
        }
    }

    fn step(&mut self, report: Value, at: Duration) {
        match &mut self.derived {
            Some(open) => {
                (open.last_step, open.steps) = (at, open.steps + 1);
                self.span.phase_progress(&open.span, report, at);
            }
            None => self.span.progress(report, at),
        }
    }

    fn begin(&mut self, name: String, is_past: bool, report: Value, at: Duration) {
        self.end_derived(&Ok(Outcome::Completed), at);
        if self.derived_count == MAX_DERIVED {
            self.span.set_truncated();
            return self.span.progress(report, at);
        }
        self.derived_count += 1;
        let span = self.span.start_phase(
            &name,
            report,
            vec![KeyValue::new(attr::DERIVED, true)],
            false,
            at,
        );
        self.derived =
            Some(Derived { span, name, is_past, last_step: self.last_message, steps: 1 });
    }

    fn end_derived(&mut self, end: &End, at: Duration) {
        let Some(Derived { span, is_past, last_step, steps, .. }) = self.derived.take() else {
            return;
        };
        let (end, at) = if is_past { (&Ok(Outcome::Completed), last_step) } else { (end, at) };
        self.span.end_phase(span, end, json!({"steps": steps}), at);
    }

    /// Starts a wait, if `method` asks for the user or for a model.
    pub(super) fn wait(&mut self, method: &str, request: Option<Id>, at: Duration) {
        if let Some(phase) = wait_name(method).filter(|_| self.waits.len() < MAX_WAITS) {
            let span =
                self.span.start_phase(phase, Value::Null, Vec::new(), phase == ELICITATION, at);
            self.waits.push((request, span));
        }
    }

    /// Starts the waits for the `inputRequests` of a result, unless they have begun.
    pub(super) fn wait_for_input(&mut self, result: &Object<'_>, at: Duration) {
        if self.waits.iter().all(|wait| wait.0.is_some()) {
            let requests = result.get("inputRequests").object();
            let open = requests.members().filter(|(key, _)| !self.task.is_answered(key));
            let mut methods: Vec<_> =
                open.filter_map(|(_, it)| it.object().get("method").text()).collect();
            methods.sort();
            methods.dedup();
            methods.iter().for_each(|method| self.wait(method, None, at));
        }
    }

    /// Ends the wait for a request of the server's, or else those for `inputRequests`.
    pub(super) fn stop_waiting(
        &mut self,
        request: Option<&Id>,
        end: &End,
        action: Option<String>,
        at: Duration,
    ) {
        for (_, span) in self.waits.extract_if(.., |wait| wait.0.as_ref() == request) {
            let metadata = action.as_ref().map(|action| json!({"action": action}));
            self.span.end_phase(span, end, metadata.unwrap_or_default(), at);
            self.last_message = self.last_message.max(at);
        }
    }

    pub(super) fn end(mut self, end: End, at: Duration) {
        let at = at.max(self.last_message);
        self.end_derived(&end, at);
        // The answer never came.
        let cut_off = Ok(match end {
            Ok(Outcome::Interrupted) => Outcome::Interrupted,
            _ => Outcome::Cancelled,
        });
        let is_asking = self.waits.iter().any(|(_, span)| span.name == ELICITATION);
        self.span.set_waiting(is_asking && matches!(end, Ok(Outcome::Interrupted)));
        for (_, span) in self.waits {
            self.span.end_phase(span, &cut_off, Value::Null, at);
        }
        self.span.end(end, at);
    }

    /// How a response ends it.
    pub(super) fn end_from_response(&mut self, result: &Object<'_>, error: &Object<'_>) -> End {
        if let Some(code) = error.get("code").id() {
            self.span
                .set_attribute(KeyValue::new(attr::RPC_STATUS, self.span.scrubbed(code.as_str())));
        }
        if !error.is_empty() {
            return Err(rpc_failure(error));
        }
        if !result.get("isError").is_true() {
            return Ok(Outcome::Completed);
        }
        let texts = result.get("content").items().filter_map(|it| it.object().get("text").text());
        Err(Failure::new(texts.collect::<Vec<_>>().join("\n")).with_error_type("tool_error"))
    }
}

pub(super) fn rpc_failure(error: &Object<'_>) -> Failure {
    let code = error.get("code").id();
    Failure::new(error.get("message").text().unwrap_or_default())
        .with_error_type(code.as_ref().map_or("", Id::as_str))
}

pub(super) fn wait_name(method: &str) -> Option<&'static str> {
    match method {
        "elicitation/create" => Some(ELICITATION),
        "sampling/createMessage" => Some("sampling"),
        _ => None,
    }
}
