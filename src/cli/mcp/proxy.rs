//! What the two relays share: the session, and the sink that it records into.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::backlog::{Backlog, Message};
use super::relay::{Line, Observer};
use crate::cli::args::McpArgs;
use crate::cli::sending::{is_standard_output, spilling};
use crate::cli::{Console, Exit};
use crate::record::export::SpanFile;
use crate::sources::mcp::{ClosedBy, Connection, Forward, ProgressFilter, RequestEditor, Session};
use crate::{Limits, Sink};

const DEFAULT_SERVICE: &str = "mcp";

const SESSION_ID: &str = "CLAUDE_CODE_SESSION_ID";

/// A machine may run many proxies, so each stays small.
const QUEUE_BYTES: usize = 8 << 20;

const REMEMBERED: usize = 256;

/// With the wait for the last answers, it stays within the 400 ms that some clients allow.
const DELIVERY: Duration = Duration::from_millis(250);

pub(super) struct Proxy {
    session: Mutex<Session>,
    backlog: Mutex<Backlog>,
    connection: Connection,
    wants_progress: bool,
    sink: Sink,
    console: Console,
    /// Set by the side that begins to close.
    pub(super) has_client_left_first: OnceLock<bool>,
    is_finished: AtomicBool,
}

impl Proxy {
    pub(super) fn new(args: &McpArgs, console: &Console) -> Result<Self, Exit> {
        let builder = spilling().queue_limit(QUEUE_BYTES);
        let exporter = match &args.destination.out {
            Some(path) if is_standard_output(path) => {
                return Err(Exit::usage("standard output is the client's: give --out a file"));
            }
            // The server has to start even if the file cannot be written.
            Some(path) => {
                builder.file_through(path, SpanFile::new(path)).build().map_err(Exit::usage)?
            }
            None => args.destination.exporter(builder)?,
        };
        let limits = args.sink.limits();
        // However long a call is silent, its end will be seen.
        let limits = Limits { remembered: REMEMBERED, unfinished_quiet: limits.marker, ..limits };
        let sink = args.sink.builder(&exporter, DEFAULT_SERVICE).limits(limits);
        // A client samples for its own backend, and has no say over a file that the user asked for.
        let sink = sink.ignore_sampling_of_parents(args.destination.out.is_some());
        let sink = sink.scrubbing(args.secrets.scrubbing()).build().map_err(Exit::usage)?;
        let session_id = std::env::var(SESSION_ID).ok().filter(|id| !id.is_empty());
        let connection = Connection::new("pipe", args.run_id.clone(), session_id);
        let patterns = (!args.no_phases).then(|| args.phase_pattern.clone());
        Ok(Self {
            session: Mutex::new(Session::new(sink.clone(), connection.clone(), patterns)),
            backlog: Mutex::default(),
            connection,
            wants_progress: !args.no_phases,
            sink,
            console: console.clone(),
            has_client_left_first: OnceLock::new(),
            is_finished: AtomicBool::new(false),
        })
    }

    /// Records the backlog, and then lends the session.
    pub(super) fn observe<T>(&self, work: impl FnOnce(&mut Session, Instant) -> T) -> Option<T> {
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

    /// Ends the open calls and delivers, once.
    pub(super) fn finish(&self, closed_by: &ClosedBy) {
        let has_had_calls = self.observe(|session, now| {
            session.close(closed_by, now);
            session.has_had_calls()
        });
        if has_had_calls != Some(false) && !self.is_finished.swap(true, Ordering::Relaxed) {
            self.sink.shutdown(DELIVERY).unwrap_or_else(|error| self.console.warning(error));
            self.console.anomalies(self.sink.stats().anomalies());
        }
    }
}

/// A fault of ours costs only what it would have recorded or changed.
fn catch_panics<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

pub(super) struct FromClient(Arc<Proxy>, RequestEditor);

impl FromClient {
    pub(super) fn new(proxy: &Arc<Proxy>) -> Self {
        let (sink, connection) = (proxy.sink.clone(), proxy.connection.clone());
        Self(Arc::clone(proxy), RequestEditor::new(sink, connection, proxy.wants_progress))
    }
}

impl Observer for FromClient {
    fn read(&mut self, line: Line<'_>) -> Forward {
        let (Self(proxy, editor), now) = (self, Instant::now());
        let Line::Whole(line) = line else {
            proxy.console.warning("a message of the client's was too long to be traced");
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

pub(super) struct FromServer(Arc<Proxy>, ProgressFilter);

impl FromServer {
    pub(super) fn new(proxy: &Arc<Proxy>) -> Self {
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
        super::close_standard_output();
    }
}
