//! Records the calls of one connection, from its messages in the order in which they came.

mod client;
mod endings;
mod server;

use std::collections::VecDeque;
use std::time::Instant;

use opentelemetry::trace::SpanContext;
use regex::Regex;

pub(crate) use self::endings::ClosedBy;
use super::calls::{Calls, Key};
use super::json::{Id, Json};
use super::naming::Namer;
use super::{Additions, Connection};
use crate::Sink;

pub(crate) struct Session {
    sink: Sink,
    connection: Connection,
    namer: Option<Namer>,
    calls: Calls,
    early_statuses: VecDeque<String>,
    initialize_id: Option<Id>,
    version: Option<String>,
    server: Option<String>,
}

impl Session {
    /// `patterns` are the user's own for phases. Without them, progress makes no phases.
    pub(crate) fn new(sink: Sink, connection: Connection, patterns: Option<Vec<Regex>>) -> Self {
        Self {
            sink,
            connection,
            namer: patterns.map(Namer::new),
            calls: Calls::default(),
            early_statuses: VecDeque::new(),
            initialize_id: None,
            version: None,
            server: None,
        }
    }

    pub(crate) fn has_had_calls(&self) -> bool {
        self.calls.started > 0
    }

    /// The span of the call that waits for the round with this key.
    pub(crate) fn span_of_round(&mut self, key: u64) -> Option<SpanContext> {
        self.calls.find(&Key::Round(key))?.1.span.span_context()
    }

    pub(crate) fn client_sent(&mut self, text: &str, added: Option<&Additions>, at: Instant) {
        for message in Json::parse(text).into_iter().flat_map(Json::messages) {
            self.read_client(&message.object(), added, at);
        }
    }

    pub(crate) fn server_sent(&mut self, text: &str, at: Instant) {
        for message in Json::parse(text).into_iter().flat_map(Json::messages) {
            self.read_server(&message.object(), at);
        }
    }
}
