//! What a client's messages mean.

use std::time::Instant;

use opentelemetry::KeyValue;
use opentelemetry::trace::SpanContext;
use serde_json::json;

use super::Session;
use crate::model::event::{Outcome, ToolStart};
use crate::model::names::attr;
use crate::sources::mcp::call::{Call, rpc_failure};
use crate::sources::mcp::calls::{Key, Number};
use crate::sources::mcp::json::{Id, Object};
use crate::sources::mcp::request::{Additions, METHOD, Request, TOKEN, TRACEPARENT};

/// Beyond this the oldest ends as `unfinished`.
const MAX_OPEN_CALLS: usize = 4_096;

impl Session {
    pub(super) fn read_client(
        &mut self,
        message: &Object<'_>,
        added: Option<&Additions>,
        now: Instant,
    ) -> Option<()> {
        let (id, params) = (message.get("id").id(), message.get("params"));
        let task = || params.object().get("taskId").id().map(Key::Task);
        match message.get("method").text().as_deref() {
            Some(METHOD) => self.call(id?, &Request::read(message)?, added, now),
            Some("initialize") => self.initialize_id = id,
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
                let (number, call) = self.calls.find(&task()?)?;
                call.task.asked_at = Some(call.marker(now));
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
            None => self.answer_to_server(id?, message, now),
        }
        Some(())
    }

    fn answer_to_server(&mut self, id: Id, response: &Object<'_>, now: Instant) {
        let (result, error) = (response.get("result"), response.get("error").object());
        let answer = result.value();
        let Some((_, call)) = self.calls.claim(Key::ServerRequest(id.clone())) else {
            // Any of them may have asked, and may quote it.
            return self.calls.iter().for_each(|(_, call)| call.span.learn_secrets(&answer));
        };
        let end = if error.is_empty() { Ok(Outcome::Completed) } else { Err(rpc_failure(&error)) };
        call.span.learn_secrets(&answer);
        call.stop_waiting(Some(&id), &end, result.object().get("action").text(), call.marker(now));
    }

    fn call(&mut self, id: Id, request: &Request<'_>, added: Option<&Additions>, now: Instant) {
        let number = (self.resume(request, now))
            .unwrap_or_else(|| self.start(&id, request, added.map(|it| &it.span), now));
        let token = request.meta.get(TOKEN).id().or_else(|| Some(Id::Text(added?.token.clone())));
        let request = Key::Request(id);
        let rival = self.calls.with_key(&request).next_back().filter(|&rival| rival != number);
        // Either answer may be the other's.
        for number in rival.into_iter().flat_map(|rival| [rival, number]) {
            self.calls.get(number).into_iter().for_each(|call| call.span.set_unverified());
        }
        for key in [request].into_iter().chain(token.map(Key::Token)) {
            self.calls.add_key(number, key);
        }
    }

    fn resume(&mut self, request: &Request<'_>, now: Instant) -> Option<Number> {
        let (number, call) = self.calls.claim(Key::Round(request.round_key()?))?;
        take_answers(call, &request.params, now);
        Some(number)
    }

    fn start(
        &mut self,
        id: &Id,
        request: &Request<'_>,
        span: Option<&SpanContext>,
        now: Instant,
    ) -> Number {
        if self.calls.iter().len() >= MAX_OPEN_CALLS {
            let oldest = self.calls.iter().next().map(|it| it.0);
            oldest.and_then(|oldest| self.abandon(oldest, Ok(Outcome::Unfinished), now));
        }
        let id = id.as_str();
        let call_id =
            request.call_id().unwrap_or_else(|| format!("{}{id}", self.connection.prefix));
        let mut start = ToolStart::new(self.connection.run_of(request), call_id, &request.tool)
            .with_tool_args(request.arguments());
        start.traceparent = request.meta.get(TRACEPARENT).text();
        let version = request.meta.get("io.modelcontextprotocol/protocolVersion").text();
        let mut attributes = vec![
            KeyValue::new(attr::MCP_METHOD, METHOD),
            KeyValue::new(attr::RPC_ID, id.to_owned()),
            KeyValue::new(attr::TRANSPORT, self.connection.transport),
        ];
        attributes.extend(
            version.or_else(|| self.version.clone()).map(|it| KeyValue::new(attr::MCP_VERSION, it)),
        );
        self.calls.add(Call::start(&self.sink, start, span, attributes, now))
    }
}

/// Takes the `inputResponses` among `params`. Of those, only what the user chose is recorded.
fn take_answers(call: &mut Call, params: &Object<'_>, now: Instant) {
    let answers = params.get("inputResponses");
    let action = answers.object().values().find_map(|it| it.object().get("action").text());
    call.span.learn_secrets(&answers.value());
    call.task.note_answers(&answers.object());
    call.stop_waiting(None, &Ok(Outcome::Completed), action, call.marker(now));
}
