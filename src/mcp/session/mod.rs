//! One connection: what to pass on of each message.

mod client;
mod endings;
mod server;

use std::collections::VecDeque;
use std::time::Instant;

use memchr::memmem::Finder;
use regex::Regex;

pub(crate) use self::endings::ClosedBy;
use super::calls::Calls;
use super::json::{Id, Json, Object};
use super::naming::Namer;
use super::request::{Additions, Request, TOKEN};
use crate::Sink;

/// The longest message that is copied to be read later.
const COPIED_BYTES: usize = 1 << 20;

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
    next_additions: Option<(String, Additions)>,
    transport: &'static str,
    namer: Option<Namer>,
    calls: Calls,
    /// A message of the client's that is passed on first, and recorded afterwards.
    deferred: Option<(String, Option<Additions>, Instant)>,
    early_statuses: VecDeque<String>,
    initialize_id: Option<Id>,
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
            next_additions: None,
            transport: options.transport,
            namer: options.phases.map(Namer::new),
            calls: Calls::default(),
            deferred: None,
            early_statuses: VecDeque::new(),
            initialize_id: None,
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
            .and_then(|(request, added)| request.with_additions(text, added, self.namer.is_some()));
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

    /// Whether it is progress that only we asked for. It may come long after its call's end.
    fn is_for_us(&self, message: &Object<'_>) -> bool {
        let token = || message.get("params").object().get(TOKEN).text();
        message.get("method").is("notifications/progress")
            && token().is_some_and(|it| it.starts_with(&self.prefix))
    }
}
