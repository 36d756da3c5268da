//! What each message of a connection means for its calls.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use regex::Regex;
use serde_json::json;

use super::call::{Call, End, rpc_failure, wait_name};
use super::calls::{Calls, Key, Number};
use super::json::{Id, Json, Object};
use super::naming::Namer;
use super::request::{Request, TOKEN, TRACEPARENT, digest, round_key};
use crate::event::{Outcome, ToolStart};
use crate::names::attr;
use crate::{Failure, Sink};

/// Beyond this the oldest ends as `unfinished`.
const OPEN_CALLS: usize = 4_096;
/// Statuses that came before their task was known.
const EARLY_STATUSES: usize = 16;
/// The longest message that is copied to be read later.
const COPIED_BYTES: usize = 16 << 10;
/// How long a task that has ended waits for its client to fetch the result, which may be an error.
const RESULT_WAIT: Duration = Duration::from_secs(10);

const TOOLS_CALL: &str = "tools/call";

static LAST_ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""id"\s*:\s*("[^"]*"|\d+)\s*(,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$"#)
        .expect("it is valid")
});

pub(crate) struct Options {
    /// Beats any that the client gives.
    pub(crate) run_id: Option<String>,
    /// For calls whose client gives none.
    pub(crate) session_id: Option<String>,
    /// The user's own patterns. `None` if progress is to make no phases.
    pub(crate) phases: Option<Vec<Regex>>,
}

/// What to pass on of a message.
pub(crate) enum Forward {
    Unchanged,
    Changed(String),
    Nothing,
}

/// Why a connection is over.
pub(crate) enum Closing {
    ByClient,
    /// With the way in which it ended.
    ByServer(String),
}

/// Work that can wait until its message has been passed on.
enum Deferred {
    Arguments(Number, String),
    ServerSent(String, Instant),
}

pub(crate) struct Session {
    sink: Sink,
    run_id: Option<String>,
    session_id: String,
    /// Random. Our progress tokens and call ids begin with it.
    prefix: String,
    namer: Option<Namer>,
    calls: Calls,
    deferred: Vec<Deferred>,
    early: VecDeque<String>,
    initialize: Option<Id>,
    version: Option<String>,
    server: Option<String>,
}

impl Session {
    pub(crate) fn new(sink: Sink, options: Options) -> Self {
        let random = format!("{:016x}", fastrand::u64(..));
        Self {
            sink,
            run_id: options.run_id,
            session_id: options.session_id.unwrap_or_else(|| format!("mcp-{random}")),
            prefix: format!("phasetrace-{random}-"),
            namer: options.phases.map(Namer::new),
            calls: Calls::default(),
            deferred: Vec::new(),
            early: VecDeque::new(),
            initialize: None,
            version: None,
            server: None,
        }
    }

    pub(crate) fn has_had_calls(&self) -> bool {
        self.calls.started > 0
    }

    /// Does the work that the last message has left. Call it once that has been passed on.
    pub(crate) fn catch_up(&mut self) {
        for work in std::mem::take(&mut self.deferred) {
            match work {
                Deferred::Arguments(number, text) => self
                    .calls
                    .get(number)
                    .into_iter()
                    .for_each(|call| call.set_arguments(&Json(&text).value())),
                Deferred::ServerSent(text, now) => drop(self.read_and_filter(&text, now)),
            }
        }
    }

    pub(crate) fn client_sent(&mut self, text: &str, now: Instant) -> Forward {
        self.catch_up();
        match Json::parse(text) {
            Some(batch) if batch.is_array() => {
                batch.items().for_each(|message| drop(self.read_client(message, None, now)));
                None
            }
            message => message.and_then(|message| self.read_client(message, Some(text), now)),
        }
        .map_or(Forward::Unchanged, Forward::Changed)
    }

    pub(crate) fn server_sent(&mut self, text: &str, now: Instant) -> Forward {
        if text.len() < COPIED_BYTES && !text.contains(&self.prefix) {
            self.deferred.push(Deferred::ServerSent(text.to_owned(), now));
            return Forward::Unchanged;
        }
        self.catch_up();
        self.read_and_filter(text, now)
    }

    fn read_and_filter(&mut self, text: &str, now: Instant) -> Forward {
        let Some(whole) = Json::parse(text) else { return Forward::Unchanged };
        let messages = if whole.is_array() { whole.items().collect() } else { vec![whole] };
        let mut kept = messages.clone();
        kept.retain(|&message| {
            let message = message.object();
            self.read_server(&message, now);
            !self.is_for_us(&message)
        });
        match &kept[..] {
            _ if kept.len() == messages.len() => Forward::Unchanged,
            [] => Forward::Nothing,
            _ => Forward::Changed(format!(
                "[{}]\n",
                Vec::from_iter(kept.iter().map(|it| it.0)).join(",")
            )),
        }
    }

    /// Takes the two ends of a message that was too long to read. If it answers a call, that is over.
    pub(crate) fn server_sent_too_much(
        &mut self,
        head: &str,
        tail: &str,
        now: Instant,
    ) -> Option<()> {
        self.catch_up();
        let head = Some(Json(head).object()).filter(|head| head.get("method").is_missing())?;
        let id =
            head.get("id").id().or_else(|| Json(LAST_ID.captures(tail)?.get(1)?.as_str()).id())?;
        let (number, call) = self.calls.claim(Key::Request(id))?;
        call.span.set_unverified();
        self.end(number, Ok(Outcome::Completed), now)
    }

    /// Ends the tasks whose result nobody has fetched.
    pub(crate) fn advance(&mut self, now: Instant) {
        self.catch_up();
        let is_due = |call: &Call| {
            call.task.settled.as_ref().is_some_and(|(_, at)| *at + RESULT_WAIT < call.marker(now))
        };
        let due: Vec<_> = self.calls.iter().filter(|it| is_due(it.1)).map(|it| it.0).collect();
        for number in due {
            self.abandon(number, Ok(Outcome::Completed), now);
        }
    }

    pub(crate) fn close(&mut self, closing: &Closing, now: Instant) {
        self.catch_up();
        for number in self.calls.iter().map(|it| it.0).collect::<Vec<_>>() {
            let end = match closing {
                Closing::ByClient => Ok(Outcome::Interrupted),
                Closing::ByServer(how) => Err(Failure::new(how).with_error_type("server_exited")),
            };
            self.abandon(number, end, now);
        }
    }

    /// Returns `line` as it is to be sent, if that differs.
    fn read_client(
        &mut self,
        message: Json<'_>,
        line: Option<&str>,
        now: Instant,
    ) -> Option<String> {
        let message = message.object();
        let (id, params) = (message.get("id").id(), message.get("params"));
        let task = || params.object().get("taskId").id().map(Key::Task);
        match message.get("method").text().as_deref() {
            Some(TOOLS_CALL) => return self.call(id?, &Request::read(params)?, line, now),
            Some("initialize") => self.initialize = id,
            Some("notifications/cancelled") => {
                let params = params.object();
                let (number, call) =
                    self.calls.claim(Key::Request(params.get("requestId").id()?))?;
                // Giving up on `tasks/result` does not cancel the task.
                if !call.task.has_begun {
                    call.span.set_metadata(json!(
                        params.get("reason").text().map(|it| json!({"reason": it}))
                    ));
                    self.end(number, Ok(Outcome::Cancelled), now);
                }
            }
            Some(method @ ("tasks/get" | "tasks/cancel" | "tasks/result")) => {
                let (number, _) = self.calls.find(&task()?)?;
                self.calls.name(
                    number,
                    if method == "tasks/result" { Key::Request(id?) } else { Key::Poll(id?) },
                );
            }
            Some("tasks/update") => {
                let (_, call) = self.calls.find(&task()?)?;
                call.stop_waiting(
                    None,
                    &Ok(Outcome::Completed),
                    action(&params.object()),
                    call.marker(now),
                );
            }
            Some(_) => {}
            None => {
                let (_, call) = self.calls.claim(Key::Question(id.clone()?))?;
                let (error, action) =
                    (message.get("error").object(), message.get("result").object().get("action"));
                let end = if error.is_empty() {
                    Ok(Outcome::Completed)
                } else {
                    Err(rpc_failure(&error))
                };
                call.stop_waiting(id.as_ref(), &end, action.text(), call.marker(now));
            }
        }
        None
    }

    fn call(
        &mut self,
        id: Id,
        request: &Request<'_>,
        line: Option<&str>,
        now: Instant,
    ) -> Option<String> {
        let number = self.resume(request, now).unwrap_or_else(|| self.start(&id, request, now));
        self.calls.name(number, Key::Request(id));

        let mut added = Vec::new();
        match request.meta.get(TOKEN) {
            token if token.is_given() => {
                token.id().into_iter().for_each(|it| self.calls.name(number, Key::Token(it)))
            }
            _ if self.namer.is_none() => {}
            _ => {
                let token = format!("{}{number}", self.prefix);
                self.calls.name(number, Key::Token(Id::Text(token.clone())));
                added.push((TOKEN, token));
            }
        }
        let span = self.calls.get(number)?.span.span_context();
        added.extend(span.map(|span| (TRACEPARENT, request.traceparent_for(&span))));
        request.with_meta(line.filter(|_| !added.is_empty())?, &added)
    }

    fn resume(&mut self, request: &Request<'_>, now: Instant) -> Option<Number> {
        let digest =
            request.is_next_round().then(|| digest(&request.tool, &request.arguments().value()))?;
        let (number, call) =
            self.calls.claim(Key::Round(round_key(request.params.get("requestState"), digest)))?;
        call.stop_waiting(None, &Ok(Outcome::Completed), action(&request.params), call.marker(now));
        Some(number)
    }

    fn start(&mut self, id: &Id, request: &Request<'_>, now: Instant) -> Number {
        if self.calls.iter().len() >= OPEN_CALLS {
            let oldest = self.calls.iter().next().map(|it| it.0);
            oldest.and_then(|oldest| self.abandon(oldest, Ok(Outcome::Unfinished), now));
        }
        let run_id = self.run_id.clone().or_else(|| request.run_id());
        let call_id =
            request.call_id().unwrap_or_else(|| format!("{}{}", self.prefix, id.as_str()));
        let mut start = ToolStart::new(
            run_id.unwrap_or_else(|| self.session_id.clone()),
            call_id,
            &request.tool,
        );
        start.traceparent = request.meta.get(TRACEPARENT).text();
        let version = request.meta.get("io.modelcontextprotocol/protocolVersion").text();
        let mut attributes = vec![
            KeyValue::new(attr::MCP_METHOD, TOOLS_CALL),
            KeyValue::new(attr::RPC_ID, id.as_str().to_owned()),
            KeyValue::new(attr::TRANSPORT, "pipe"),
        ];
        attributes.extend(
            version.or_else(|| self.version.clone()).map(|it| KeyValue::new(attr::MCP_VERSION, it)),
        );
        let number = self.calls.add(Call::start(&self.sink, start, attributes, now));
        self.deferred.push(Deferred::Arguments(number, request.arguments().0.to_owned()));
        number
    }

    fn read_server(&mut self, message: &Object<'_>, now: Instant) -> Option<()> {
        let (id, params) = (message.get("id").id(), message.get("params").object());
        match message.get("method").text().as_deref() {
            None => self.answer(id?, message, now)?,
            Some("notifications/progress") => {
                let (_, call) = self.calls.find(&Key::Token(params.get(TOKEN).id()?))?;
                let numbers =
                    ["progress", "total"].map(|key| (key.into(), params.get(key).value()));
                let text = ("message".into(), params.get("message").text().into());
                let report = numbers.into_iter().chain([text]).collect();
                call.progress(report, self.namer.as_mut(), call.marker(now));
            }
            Some("notifications/tasks/status" | "notifications/tasks") => {
                match self.calls.find(&Key::Task(params.get("taskId").id()?)) {
                    Some((number, _)) => self.status(number, &params, now)?,
                    None => {
                        let status =
                            Some(message.get("params").0).filter(|it| it.len() < COPIED_BYTES)?;
                        self.early.push_front(status.to_owned());
                        self.early.truncate(EARLY_STATUSES);
                    }
                }
            }
            Some("notifications/cancelled") => {
                let id = params.get("requestId").id()?;
                let (_, call) = self.calls.claim(Key::Question(id.clone()))?;
                call.stop_waiting(Some(&id), &Ok(Outcome::Cancelled), None, call.marker(now));
            }
            Some(method) => {
                let number = self.asker(wait_name(method)?, &params)?;
                self.calls.name(number, Key::Question(id.clone()?));
                let call = self.calls.get(number)?;
                call.wait(method, id, call.marker(now));
            }
        }
        Some(())
    }

    /// The call that a request of the server's is for. If it could be several, each of them says so.
    fn asker(&mut self, wait: &str, params: &Object<'_>) -> Option<Number> {
        let task = params.get("_meta").object().get("io.modelcontextprotocol/related-task");
        if let Some(task) = task.object().get("taskId").id() {
            return self.calls.find(&Key::Task(task)).map(|it| it.0);
        }
        if self.calls.iter().len() == 1 {
            return self.calls.iter().next().map(|it| it.0);
        }
        self.calls
            .iter()
            .for_each(|(_, call)| call.span.set_metadata(json!({"may_have_waited": wait})));
        None
    }

    fn answer(&mut self, id: Id, response: &Object<'_>, now: Instant) -> Option<()> {
        let result = response.get("result").object();
        let mut server = result.get("_meta").object().get("io.modelcontextprotocol/serverInfo");
        if self.initialize.take_if(|it| *it == id).is_some() {
            (self.version, server) =
                (result.get("protocolVersion").text(), result.get("serverInfo"));
        }
        self.server = server.object().get("name").text().or(self.server.take());
        if let Some((number, _)) = self.calls.claim(Key::Poll(id.clone())) {
            return self.status(number, &result, now);
        }

        let (number, call) = self.calls.claim(Key::Request(id))?;
        let (kind, legacy_task) = (result.get("resultType"), result.get("task").object());
        if kind.is("input_required") {
            call.wait_for_input(&result, call.marker(now));
            let key = round_key(result.get("requestState"), call.digest);
            self.calls.name(number, Key::Round(key));
            return Some(());
        }
        let task = if kind.is("task") { &result } else { &legacy_task };
        let Some(task_id) = task.get("taskId").id() else {
            let end = call.end_by(&result, &response.get("error").object());
            return match call.task.settled.take() {
                Some((failure @ Err(_), at)) if end.is_ok() => self.end_at(number, failure, at),
                Some((_, at)) => self.end_at(number, end, at),
                None => self.end(number, end, now),
            };
        };
        call.task.has_begun = true;
        self.calls.name(number, Key::Task(task_id.clone()));
        let early = self.early.clone();
        let early = early.iter().rev().map(|status| Json(status).object());
        for status in early.filter(|status| status.get("taskId").id().as_ref() == Some(&task_id)) {
            self.status(number, &status, now);
        }
        self.status(number, task, now)
    }

    fn status(&mut self, number: Number, status: &Object<'_>, now: Instant) -> Option<()> {
        let call = self.calls.get(number)?;
        let (end, at) = call.take_status(status, self.namer.as_mut(), call.marker(now))?;
        self.end_at(number, end, at)
    }

    /// Whether it is progress that only we asked for. It may come long after its call's end.
    fn is_for_us(&self, message: &Object<'_>) -> bool {
        let token = || message.get("params").object().get(TOKEN).text();
        message.get("method").is("notifications/progress")
            && token().is_some_and(|it| it.starts_with(&self.prefix))
    }

    /// Ends a call that will get no response: as its task did, or else by `end`.
    fn abandon(&mut self, number: Number, end: End, now: Instant) -> Option<()> {
        match self.calls.get(number)?.task.settled.take() {
            Some((end, at)) => self.end_at(number, end, at),
            None => self.end(number, end, now),
        }
    }

    fn end(&mut self, number: Number, end: End, now: Instant) -> Option<()> {
        let at = self.calls.get(number)?.marker(now);
        self.end_at(number, end, at)
    }

    fn end_at(&mut self, number: Number, end: End, at: Duration) -> Option<()> {
        let mut call = self.calls.remove(number)?;
        self.server.iter().for_each(|server| call.span.set_metadata(json!({"server": server})));
        call.end(end, at);
        Some(())
    }
}

/// What the user chose, in the `inputResponses` among `params`.
fn action(params: &Object<'_>) -> Option<String> {
    params.get("inputResponses").object().values().find_map(|it| it.object().get("action").text())
}
