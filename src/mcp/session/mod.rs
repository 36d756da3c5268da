//! One connection: what to pass on of each message, and when its calls end.

mod client;
mod server;

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use memchr::memmem::Finder;
use regex::Regex;
use serde_json::json;

use super::call::{Call, End};
use super::calls::{Calls, Key, Number};
use super::json::{Id, Json, Object};
use super::naming::Namer;
use super::request::{Additions, Request, TOKEN};
use crate::event::Outcome;
use crate::{Failure, Sink};

/// The longest message that is copied to be read later.
const COPIED_BYTES: usize = 1 << 20;
/// How long a task that has ended waits for its client to fetch the result, which may be an error.
const RESULT_WAIT: Duration = Duration::from_secs(10);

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
    /// The value of `network.transport`.
    pub(crate) transport: &'static str,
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

/// Tells, without the session, which of a server's messages can be passed on before they are read.
pub(crate) struct ServerFilter(Finder<'static>);

impl ServerFilter {
    pub(crate) fn lets_pass(&self, message: &[u8]) -> bool {
        message.len() < COPIED_BYTES && self.0.find(message).is_none()
    }
}

pub(crate) struct Session {
    sink: Sink,
    run_id: Option<String>,
    session_id: String,
    /// Random. Our progress tokens and call ids begin with it.
    prefix: String,
    /// For the next call of this run.
    spare: Option<(String, Additions)>,
    transport: &'static str,
    namer: Option<Namer>,
    calls: Calls,
    /// A message of the client's that is passed on first, and recorded afterwards.
    deferred: Option<(String, Option<Additions>, Instant)>,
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
            spare: None,
            transport: options.transport,
            namer: options.phases.map(Namer::new),
            calls: Calls::default(),
            deferred: None,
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
    pub(crate) fn do_deferred(&mut self) {
        if let Some((text, added, now)) = self.deferred.take() {
            self.read_requests(&text, added.as_ref(), now);
        }
    }

    pub(crate) fn server_filter(&self) -> ServerFilter {
        ServerFilter(Finder::new(&self.prefix).into_owned())
    }

    pub(crate) fn client_sent(&mut self, text: &str, now: Instant) -> Forward {
        self.do_deferred();
        let request = Json::parse(text).and_then(|message| Request::read(&message.object()));
        let added = request.as_ref().and_then(|request| self.additions_to(request));
        let changed = (request.zip(added.as_ref()))
            .and_then(|(request, added)| request.with(text, added, self.namer.is_some()));
        if text.len() < COPIED_BYTES {
            self.deferred = Some((text.to_owned(), added, now));
        } else {
            self.read_requests(text, added.as_ref(), now);
        }
        changed.map_or(Forward::Unchanged, Forward::Changed)
    }

    fn read_requests(&mut self, text: &str, added: Option<&Additions>, now: Instant) {
        for message in Json::parse(text).into_iter().flat_map(Json::messages) {
            self.read_client(&message.object(), added, now);
        }
    }

    pub(crate) fn server_sent(&mut self, text: &str, now: Instant) -> Forward {
        self.do_deferred();
        let messages: Vec<_> = Json::parse(text).into_iter().flat_map(Json::messages).collect();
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
    pub(crate) fn server_sent_long_line(
        &mut self,
        head: &str,
        tail: &str,
        now: Instant,
    ) -> Option<()> {
        self.do_deferred();
        let head = Some(Json(head).object()).filter(|head| head.get("method").is_missing())?;
        let id =
            head.get("id").id().or_else(|| Json(LAST_ID.captures(tail)?.get(1)?.as_str()).id())?;
        let poll = self.calls.claim(Key::Poll(id.clone())).map(|it| it.0);
        let number = poll.or_else(|| Some(self.calls.claim(Key::Request(id))?.0))?;
        self.calls.get(number)?.span.set_unverified();
        self.end(number, Ok(Outcome::Completed), now)
    }

    /// Ends the tasks whose result nobody has fetched.
    pub(crate) fn advance(&mut self, now: Instant) {
        self.do_deferred();
        let is_due = |call: &Call| {
            call.task.settled.is_some() && call.task.seen_settled + RESULT_WAIT < call.marker(now)
        };
        let due: Vec<_> = self.calls.iter().filter(|it| is_due(it.1)).map(|it| it.0).collect();
        for number in due {
            self.abandon(number, Ok(Outcome::Completed), now);
        }
    }

    pub(crate) fn close(&mut self, closing: &Closing, now: Instant) {
        self.do_deferred();
        for number in self.calls.iter().map(|it| it.0).collect::<Vec<_>>() {
            let end = match closing {
                Closing::ByClient => Ok(Outcome::Interrupted),
                Closing::ByServer(how) => Err(Failure::new(how).with_error_type("server_exited")),
            };
            self.abandon(number, end, now);
        }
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
