//! What a server's messages mean.

use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;
use serde_json::json;

use super::Session;
use crate::model::event::Outcome;
use crate::sources::mcp::call::{rpc_failure, wait_name};
use crate::sources::mcp::calls::{Key, Number};
use crate::sources::mcp::json::{Id, Json, Object};
use crate::sources::mcp::request::{TOKEN, round_key};

/// Statuses that came before their task was known.
const EARLY_STATUSES: usize = 16;
const STATUS_BYTES: usize = 16 << 10;
/// The error code for a task that has expired.
const UNKNOWN_TASK: &str = "-32602";

impl Session {
    pub(super) fn read_server(&mut self, message: &Object<'_>, now: Instant) -> Option<()> {
        let (id, params) = (message.get("id").id(), message.get("params").object());
        match message.get("method").text().as_deref() {
            None => self.answer(id?, message, now)?,
            Some("notifications/progress") => {
                let token = Key::Token(params.get(TOKEN).id()?);
                // If open calls share the token, nothing says whose progress this is.
                let is_shared = self.calls.with_key(&token).nth(1).is_some();
                let (_, call) = self.calls.find(&token).filter(|_| !is_shared)?;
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
                            Some(message.get("params").0).filter(|it| it.len() < STATUS_BYTES)?;
                        self.early_statuses.push_front(status.to_owned());
                        self.early_statuses.truncate(EARLY_STATUSES);
                    }
                }
            }
            Some("notifications/cancelled") => {
                let id = params.get("requestId").id()?;
                let (_, call) = self.calls.claim(Key::ServerRequest(id.clone()))?;
                call.stop_waiting(Some(&id), &Ok(Outcome::Cancelled), None, call.marker(now));
            }
            Some(method) => {
                let number = self.call_of_server_request(wait_name(method)?, &params)?;
                self.calls.add_key(number, Key::ServerRequest(id.clone()?));
                let call = self.calls.get(number)?;
                call.wait(method, id, call.marker(now));
            }
        }
        Some(())
    }

    /// The call that a request of the server's is for. If it could be several, each of them says so.
    fn call_of_server_request(&mut self, wait: &str, params: &Object<'_>) -> Option<Number> {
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
        if self.initialize_id.take_if(|it| *it == id).is_some() {
            (self.version, server) =
                (result.get("protocolVersion").text(), result.get("serverInfo"));
        }
        self.server = server.object().get("name").text().or(self.server.take());
        if let Some((number, call)) = self.calls.claim(Key::Cancel(id.clone())) {
            if response.get("error").object().is_empty() {
                call.task.presume_cancelled(call.marker(now));
            }
            // Whenever it was asked to stop is when it stopped.
            call.task.asked_at = None;
            return self.status(number, &result, now);
        }
        if let Some((number, _)) = self.calls.claim(Key::Poll(id.clone())) {
            let error = response.get("error").object();
            return match error.get("code").0 {
                UNKNOWN_TASK => self.abandon(number, Err(rpc_failure(&error)), now),
                _ => self.status(number, &result, now),
            };
        }

        let (number, call) = self.calls.claim(Key::Request(id))?;
        let (kind, legacy_task) = (result.get("resultType"), result.get("task").object());
        if kind.is("input_required") {
            call.wait_for_input(&result, call.marker(now));
            let key = round_key(result.get("requestState"), call.digest);
            self.calls.add_key(number, Key::Round(key));
            return Some(());
        }
        let task = if kind.is("task") { &result } else { &legacy_task };
        let Some(task_id) = task.get("taskId").id() else {
            let end = call.end_from_response(&result, &response.get("error").object());
            call.task.forget_presumed_end();
            return match call.task.ended.take() {
                Some((failure @ Err(_), at)) if end.is_ok() => self.end_at(number, failure, at),
                Some((_, at)) => self.end_at(number, end, at),
                None => {
                    call.check_end_between_polls(call.marker(now), call.marker(now));
                    self.end(number, end, now)
                }
            };
        };
        call.task.begin(task, call.marker(now));
        self.calls.add_key(number, Key::Task(task_id.clone()));
        let early = self.early_statuses.clone();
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
}

static LAST_ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""id"\s*:\s*("[^"]*"|\d+)\s*(,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$"#)
        .expect("it is valid")
});

impl Session {
    /// Takes the two ends of a message that was too long to read. If it answers a call, that is over.
    pub(crate) fn server_sent_long_line(
        &mut self,
        head: &str,
        tail: &str,
        now: Instant,
    ) -> Option<()> {
        let head = Some(Json(head).object()).filter(|head| head.get("method").is_missing())?;
        let id =
            head.get("id").id().or_else(|| Json(LAST_ID.captures(tail)?.get(1)?.as_str()).id())?;
        let poll = self.calls.claim(Key::Poll(id.clone())).map(|it| it.0);
        let number = poll.or_else(|| Some(self.calls.claim(Key::Request(id))?.0))?;
        self.calls.get(number)?.span.set_unverified();
        self.end(number, Ok(Outcome::Completed), now)
    }
}
