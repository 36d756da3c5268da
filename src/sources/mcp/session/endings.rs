//! When calls end, and how.

use std::time::{Duration, Instant};

use serde_json::json;

use super::Session;
use crate::Failure;
use crate::model::event::Outcome;
use crate::pairing::intake::End;
use crate::sources::mcp::call::Call;
use crate::sources::mcp::calls::Number;

/// How long a task that has ended waits for its client to fetch the result, which may be an error.
const RESULT_WAIT: Duration = Duration::from_secs(10);

/// Who has ended a connection.
pub(crate) enum ClosedBy {
    Client,
    /// With the way in which it ended.
    Server(String),
}

impl Session {
    /// Ends the tasks whose result nobody has fetched.
    pub(crate) fn advance(&mut self, now: Instant) {
        let is_due = |call: &Call| {
            call.task.ended.is_some() && call.task.end_seen_at + RESULT_WAIT < call.marker(now)
        };
        let due: Vec<_> = self.calls.iter().filter(|it| is_due(it.1)).map(|it| it.0).collect();
        for number in due {
            self.abandon(number, Ok(Outcome::Completed), now);
        }
    }

    /// Says that the answers to the open calls may have been sent, and not seen.
    pub(crate) fn mark_open_calls_unverified(&mut self) {
        self.calls.iter().for_each(|(_, call)| call.span.set_unverified());
    }

    pub(crate) fn close(&mut self, closed_by: &ClosedBy, now: Instant) {
        for number in self.calls.iter().map(|it| it.0).collect::<Vec<_>>() {
            let end = match closed_by {
                ClosedBy::Client => Ok(Outcome::Interrupted),
                ClosedBy::Server(how) => Err(Failure::new(how).with_error_type("server_exited")),
            };
            self.abandon(number, end, now);
        }
    }

    /// Ends a call that will get no response: as its task did, or else by `end`.
    pub(super) fn abandon(&mut self, number: Number, end: End, now: Instant) -> Option<()> {
        match self.calls.get(number)?.task.ended.take() {
            Some((end, at)) => self.end_at(number, end, at),
            None => self.end(number, end, now),
        }
    }

    pub(super) fn end(&mut self, number: Number, end: End, now: Instant) -> Option<()> {
        let at = self.calls.get(number)?.marker(now);
        self.end_at(number, end, at)
    }

    pub(super) fn end_at(&mut self, number: Number, end: End, at: Duration) -> Option<()> {
        let mut call = self.calls.remove(number)?;
        self.server.iter().for_each(|server| call.span.set_metadata(json!({"server": server})));
        call.end(end, at);
        Some(())
    }
}
