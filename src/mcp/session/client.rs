//! What a client's messages mean.

use std::time::Instant;

use opentelemetry::KeyValue;
use serde_json::json;

use super::{Deferred, Session};
use crate::event::{Outcome, ToolStart};
use crate::mcp::call::{Call, rpc_failure};
use crate::mcp::calls::{Key, Number};
use crate::mcp::json::{Id, Json, Object};
use crate::mcp::request::{Request, TOKEN, TRACEPARENT, digest, round_key};
use crate::names::attr;

/// Beyond this the oldest ends as `unfinished`.
const OPEN_CALLS: usize = 4_096;
const TOOLS_CALL: &str = "tools/call";

impl Session {
    /// Returns `line` as it is to be sent, if that differs.
    pub(super) fn read_client(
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
                self.calls.add_key(
                    number,
                    match method {
                        "tasks/get" => Key::Poll(id?),
                        "tasks/cancel" => Key::Cancel(id?),
                        _ => Key::Request(id?),
                    },
                );
            }
            Some("tasks/update") => {
                let (_, call) = self.calls.find(&task()?)?;
                take_answers(call, &params.object(), now);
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
                call.span.learn_secrets(&message.get("result").value());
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
        self.calls.add_key(number, Key::Request(id));

        let mut added = Vec::new();
        match request.meta.get(TOKEN) {
            token if token.is_given() => {
                token.id().into_iter().for_each(|it| self.calls.add_key(number, Key::Token(it)))
            }
            _ if self.namer.is_none() => {}
            _ => {
                let token = format!("{}{number}", self.prefix);
                self.calls.add_key(number, Key::Token(Id::Text(token.clone())));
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
        call.task.origin = call.marker(now);
        take_answers(call, &request.params, now);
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
}

/// Takes the `inputResponses` among `params`. Of those, only what the user chose is recorded.
fn take_answers(call: &mut Call, params: &Object<'_>, now: Instant) {
    let answers = params.get("inputResponses");
    let action = answers.object().values().find_map(|it| it.object().get("action").text());
    call.span.learn_secrets(&answers.value());
    call.stop_waiting(None, &Ok(Outcome::Completed), action, call.marker(now));
}
