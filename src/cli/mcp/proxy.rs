//! What the two relays share: the session, and the sink that it records into.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::out_file::{Appended, is_standard_output};
use super::relay::{Line, Observer};
use super::server;
use crate::cli::args::McpArgs;
use crate::cli::{Console, Exit};
use crate::export::Exporter;
use crate::mcp::{ClosedBy, Forward, Options, ServerFilter, Session};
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
    filter: ServerFilter,
    /// A line of the server's that did not wait for the session. Whoever has that next records it.
    unread: Mutex<Option<(Vec<u8>, Instant)>>,
    sink: Sink,
    console: Console,
    /// Set by the side that begins to close.
    pub(super) has_client_left_first: OnceLock<bool>,
    is_finished: AtomicBool,
}

impl Proxy {
    pub(super) fn new(args: &McpArgs, console: &Console) -> Result<Self, Exit> {
        let builder = Exporter::builder().queue_limit(QUEUE_BYTES);
        let exporter = match &args.destination.out {
            Some(path) if is_standard_output(path) => {
                return Err(Exit::usage("standard output is the client's: give --out a file"));
            }
            Some(path) => {
                // The server has to start even so.
                if path.parent().is_some_and(|folder| folder != "" && !folder.is_dir()) {
                    console.warning(format_args!("{}: there is no such folder", path.display()));
                }
                builder.writer(Appended(path.clone())).build().map_err(Exit::usage)?
            }
            None => args.destination.exporter(builder)?,
        };
        let limits = args.sink.limits();
        // However long a call is silent, its end will be seen.
        let limits = Limits { remembered: REMEMBERED, unfinished_quiet: limits.marker, ..limits };
        let sink = args.sink.builder(&exporter, DEFAULT_SERVICE).limits(limits);
        let sink = sink.scrubbing(args.secrets.scrubbing()).build().map_err(Exit::usage)?;
        let options = Options {
            run_id: args.run_id.clone(),
            session_id: std::env::var(SESSION_ID).ok().filter(|id| !id.is_empty()),
            phases: (!args.no_phases).then(|| args.phase_pattern.clone()),
            transport: "pipe",
        };
        let session = Session::new(sink.clone(), options);
        Ok(Self {
            filter: session.server_filter(),
            session: Mutex::new(session),
            unread: Mutex::default(),
            sink,
            console: console.clone(),
            has_client_left_first: OnceLock::new(),
            is_finished: AtomicBool::new(false),
        })
    }

    /// A fault of ours costs only what it would have recorded.
    pub(super) fn observe<T>(&self, work: impl FnOnce(&mut Session, Instant) -> T) -> Option<T> {
        let now = Instant::now();
        let mut session = self.session.lock();
        let unread = self.unread.lock().take();
        if let Some((line, at)) = unread {
            let text = String::from_utf8_lossy(&line);
            let _ = catch_unwind(AssertUnwindSafe(|| session.server_sent(&text, at)));
        }
        catch_unwind(AssertUnwindSafe(|| work(&mut session, now))).ok()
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

pub(super) struct FromClient(pub(super) Arc<Proxy>);

impl Observer for FromClient {
    fn read(&self, line: Line<'_>) -> Forward {
        let forward = match line {
            Line::Whole(bytes) => str::from_utf8(bytes)
                .ok()
                .and_then(|text| self.0.observe(|session, now| session.client_sent(text, now))),
            Line::TooLong { .. } => {
                self.0.console.warning("a message of the client's was too long to be traced");
                None
            }
        };
        forward.unwrap_or(Forward::Unchanged)
    }

    fn passed(&self) {
        self.0.observe(|session, _| session.do_deferred());
    }

    fn ended(&self) {
        self.0.has_client_left_first.get_or_init(|| true);
    }
}

pub(super) struct FromServer(pub(super) Arc<Proxy>);

impl Observer for FromServer {
    fn read(&self, line: Line<'_>) -> Forward {
        if let Line::Whole(bytes) = line
            && self.0.filter.lets_pass(bytes)
        {
            *self.0.unread.lock() = Some((bytes.to_vec(), Instant::now()));
            return Forward::Unchanged;
        }
        let text = String::from_utf8_lossy;
        let forward = self.0.observe(|session, now| match line {
            Line::Whole(bytes) => session.server_sent(&text(bytes), now),
            Line::TooLong { head, tail } => {
                session.server_sent_long_line(&text(head), &text(tail), now);
                Forward::Unchanged
            }
        });
        forward.unwrap_or(Forward::Unchanged)
    }

    fn passed(&self) {
        self.0.observe(|session, _| session.do_deferred());
    }

    fn ended(&self) {
        self.0.has_client_left_first.get_or_init(|| false);
        server::close_standard_output();
    }
}
