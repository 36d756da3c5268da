//! Relays MCP over standard input and output. The two relays share the session, and the sink that it
//! records into.

mod backlog;
mod relay;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use regex::Regex;

use self::backlog::{Backlog, Message};
pub(crate) use self::relay::Relay;
use self::relay::{Line, Observer};
use super::{ClosedBy, Connection, Forward, ProgressFilter, RequestEditor, Session};
use crate::{FlushError, Sink};

/// With the wait for the last answers, it stays within the 400 ms that some clients allow.
const DELIVERY: Duration = Duration::from_millis(250);

pub(crate) struct Proxy {
    session: Mutex<Session>,
    backlog: Mutex<Backlog>,
    connection: Connection,
    wants_progress: bool,
    sink: Sink,
    /// Set by the side that begins to close.
    pub(crate) has_client_left_first: OnceLock<bool>,
    is_finished: AtomicBool,
}

impl Proxy {
    /// Without `patterns`, not even an empty list, it makes no phases.
    pub(crate) fn new(sink: Sink, connection: Connection, patterns: Option<Vec<Regex>>) -> Self {
        Self {
            wants_progress: patterns.is_some(),
            session: Mutex::new(Session::new(sink.clone(), connection.clone(), patterns)),
            backlog: Mutex::default(),
            connection,
            sink,
            has_client_left_first: OnceLock::new(),
            is_finished: AtomicBool::new(false),
        }
    }

    /// Records the backlog, and then lends the session.
    pub(crate) fn observe<T>(&self, work: impl FnOnce(&mut Session, Instant) -> T) -> Option<T> {
        let mut session = self.session.lock();
        let Backlog { messages, .. } = std::mem::take(&mut *self.backlog.lock());
        for (message, at) in messages {
            catch_panics(|| message.record(&mut session, at));
        }
        catch_panics(|| work(&mut session, Instant::now()))
    }

    fn record_if_full(&self) {
        let is_full = self.backlog.lock().is_full();
        if is_full {
            self.observe(|_, _| ());
        }
    }

    /// Ends the open calls and delivers. `None` if there is nothing to deliver, or no longer.
    pub(crate) fn finish(&self, closed_by: &ClosedBy) -> Option<Result<(), FlushError>> {
        let has_had_calls = self.observe(|session, now| {
            session.close(closed_by, now);
            session.has_had_calls()
        });
        let is_due =
            has_had_calls != Some(false) && !self.is_finished.swap(true, Ordering::Relaxed);
        is_due.then(|| self.sink.shutdown(DELIVERY))
    }
}

/// A fault of ours costs only what it would have recorded or changed.
fn catch_panics<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

pub(crate) struct FromClient(Arc<Proxy>, RequestEditor);

impl FromClient {
    pub(crate) fn new(proxy: &Arc<Proxy>) -> Self {
        let (sink, connection) = (proxy.sink.clone(), proxy.connection.clone());
        Self(Arc::clone(proxy), RequestEditor::new(sink, connection, proxy.wants_progress))
    }
}

impl Observer for FromClient {
    fn read(&mut self, line: Line<'_>) -> Forward {
        let (Self(proxy, editor), now) = (self, Instant::now());
        let Line::Whole(line) = line else {
            tracing::warn!(target: "phasetrace::export", "a message of the client's was too long to be traced");
            return Forward::Unchanged;
        };
        let span_of_round = |key| proxy.observe(|session, _| session.span_of_round(key))?;
        let edited = str::from_utf8(line)
            .ok()
            .and_then(|it| catch_panics(|| editor.edit(it, span_of_round)));
        let Some((forward, added)) = edited else { return Forward::Unchanged };
        // Before it is passed on, so that it is ahead of its answer.
        proxy.backlog.lock().push(Message::Client(line.to_vec(), added), now);
        forward
    }

    fn passed(&mut self) {
        catch_panics(|| self.1.prepare());
        self.0.record_if_full();
    }

    fn ended(&self) {
        self.0.has_client_left_first.get_or_init(|| true);
    }
}

pub(crate) struct FromServer(Arc<Proxy>, ProgressFilter);

impl FromServer {
    pub(crate) fn new(proxy: &Arc<Proxy>) -> Self {
        Self(Arc::clone(proxy), ProgressFilter::new(&proxy.connection))
    }
}

impl Observer for FromServer {
    fn read(&mut self, line: Line<'_>) -> Forward {
        let now = Instant::now();
        let (message, forward) = match line {
            Line::Whole(line) => {
                (Message::Server(line.to_vec()), catch_panics(|| self.1.filter(line)))
            }
            Line::TooLong { head, tail } => (Message::TooLong([head, tail].map(Vec::from)), None),
        };
        self.0.backlog.lock().push(message, now);
        forward.unwrap_or(Forward::Unchanged)
    }

    fn passed(&mut self) {
        self.0.record_if_full();
    }

    fn ended(&self) {
        self.0.has_client_left_first.get_or_init(|| false);
        close_standard_output();
    }
}

/// Lets the client see the end of it while we still deliver.
pub(crate) fn close_standard_output() {
    let _ = File::options().write(true).open("/dev/null").map(rustix::stdio::dup2_stdout);
}
