//! `phasetrace mcp`: stands between a client and its server, where neither must notice it.

mod relay;
mod server;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::relay::{Line, Observer, Relay};
use self::server::Server;
use super::args::McpArgs;
use super::{Console, Exit};
use crate::export::Exporter;
use crate::mcp::{Closing, Forward, Options, ServerFilter, Session};
use crate::{Limits, Sink};

const DEFAULT_SERVICE: &str = "mcp";
const SESSION_ID: &str = "CLAUDE_CODE_SESSION_ID";

/// A machine may run many proxies, so each stays small.
const QUEUE_BYTES: usize = 8 << 20;
const REMEMBERED: usize = 256;

/// Some clients kill a server 400 ms after SIGTERM. These two stay within that.
const LAST_ANSWERS: Duration = Duration::from_millis(50);
const DELIVERY: Duration = Duration::from_millis(250);

/// How long the last output of a server that has exited waits for the client to read it.
const SLOW_CLIENT: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_secs(1);

/// What the main thread waits for.
enum ServerEvent {
    Exited(io::Result<ExitStatus>),
    /// The client wants the server to end, and may soon kill it.
    Terminated,
}

struct Proxy {
    session: Mutex<Session>,
    filter: ServerFilter,
    /// A line of the server's that did not wait for the session. Whoever has that next records it.
    unread: Mutex<Option<(Vec<u8>, Instant)>>,
    sink: Sink,
    console: Console,
    /// Set by the side that begins to close.
    has_client_left_first: OnceLock<bool>,
    is_finished: AtomicBool,
}

pub(super) fn run(args: &McpArgs, console: &Console) -> Result<(), Exit> {
    console.relay_warnings("phasetrace::export");
    let proxy = Arc::new(Proxy::new(args, console)?);
    let (server, input, output) = Server::start(&args.command)?;
    let (tell, events) = mpsc::channel();
    let no_thread = |error| Exit::io("cannot start a thread", &error);

    let [requests, responses, signals] = [(); 3].map(|()| Arc::clone(&proxy));
    let answers = Relay::spawn(output, io::stdout(), FromServer(responses)).map_err(no_thread)?;
    Relay::spawn(io::stdin(), input, FromClient(requests)).map_err(no_thread)?;
    let terminated = tell.clone();
    let on_stop = move |is_final: bool| {
        signals.has_client_left_first.get_or_init(|| true);
        let _ = is_final.then(|| terminated.send(ServerEvent::Terminated));
    };
    server
        .supervise(on_stop, move |status| drop(tell.send(ServerEvent::Exited(status))))
        .map_err(no_thread)?;

    let mut is_terminated = false;
    let status = loop {
        match events.recv_timeout(if is_terminated { LAST_ANSWERS } else { TICK }) {
            Ok(ServerEvent::Exited(status)) => {
                break status.map_err(|error| Exit::io("the server", &error))?;
            }
            Ok(ServerEvent::Terminated) => is_terminated = true,
            Err(_) if is_terminated => proxy.finish(&Closing::ByClient),
            Err(_) => drop(proxy.observe(|session, now| session.advance(now))),
        }
    };
    let closing = match proxy.has_client_left_first.get_or_init(|| false) {
        true => Closing::ByClient,
        false => Closing::ByServer(format!("the server ended with {status}")),
    };
    if answers.drain(2 * LAST_ANSWERS) {
        server::close_standard_output();
    }
    proxy.finish(&closing);
    answers.drain(SLOW_CLIENT);
    server::exit_as(status)
}

impl Proxy {
    fn new(args: &McpArgs, console: &Console) -> Result<Self, Exit> {
        let builder = Exporter::builder().queue_limit(QUEUE_BYTES);
        let exporter = match &args.destination.out {
            Some(path) if is_standard_output(path) => {
                return Err(Exit::usage("standard output is the client's: give --out a file"));
            }
            Some(path) => builder.writer(Appended(path.clone())).build().map_err(Exit::usage)?,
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
    fn observe<T>(&self, work: impl FnOnce(&mut Session, Instant) -> T) -> Option<T> {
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
    fn finish(&self, closing: &Closing) {
        let has_had_calls = self.observe(|session, now| {
            session.close(closing, now);
            session.has_had_calls()
        });
        if has_had_calls != Some(false) && !self.is_finished.swap(true, Ordering::Relaxed) {
            self.sink.shutdown(DELIVERY).unwrap_or_else(|error| self.console.warning(error));
            self.console.anomalies(self.sink.stats().anomalies());
        }
    }
}

struct FromClient(Arc<Proxy>);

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

struct FromServer(Arc<Proxy>);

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

fn is_standard_output(path: &Path) -> bool {
    let identity = |path: &Path| {
        // Both may be `/dev/null`.
        let file = path.metadata().ok().filter(|it| !it.file_type().is_char_device())?;
        Some((file.dev(), file.ino()))
    };
    path == "-" || identity(path).is_some_and(|it| Some(it) == identity("/dev/stdout".as_ref()))
}

/// A file that is opened for each write, so that it is made only when there are spans, and can be
/// shared and rotated.
struct Appended(PathBuf);

impl Write for Appended {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = File::options().append(true).create(true).open(&self.0);
        file.and_then(|mut file| file.write(bytes))
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.0.display())))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
