//! `phasetrace mcp`: stands between a client and its server, where neither must notice it.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::args::McpArgs;
use super::child::{Child, exit_as};
use super::sending::{is_standard_output, spilling};
use super::{Console, Exit};
use crate::record::export::SpanFile;
use crate::sources::mcp::stdio::{FromClient, FromServer, Proxy, Relay, close_standard_output};
use crate::sources::mcp::{ClosedBy, Connection};
use crate::{Limits, Sink};

const DEFAULT_SERVICE: &str = "mcp";

const SESSION_ID: &str = "CLAUDE_CODE_SESSION_ID";

/// A machine may run many proxies, so each stays small.
const QUEUE_BYTES: usize = 8 << 20;
const REMEMBERED: usize = 256;

/// Some clients kill a server 400 ms after SIGTERM. This and delivery stay within that.
const LAST_ANSWERS: Duration = Duration::from_millis(50);

/// How long the last output of a server that has exited waits for the client to read it.
const SLOW_CLIENT: Duration = Duration::from_secs(5);

/// How often messages are recorded. With the journal's own period, a crash still loses under 200 ms.
const TICK: Duration = Duration::from_millis(50);

/// What the main thread waits for.
enum ServerEvent {
    Exited(io::Result<ExitStatus>),
    /// The client wants the server to end, and may soon kill it.
    Terminated,
}

pub(super) fn run(args: &McpArgs, console: &Console) -> Result<(), Exit> {
    console.detach();
    console.relay_warnings("phasetrace::export");
    let session_id = std::env::var(SESSION_ID).ok().filter(|id| !id.is_empty());
    let (sink, connection) =
        (sink(args)?, Connection::new("pipe", args.run_id.clone(), session_id));
    let patterns = (!args.no_phases).then(|| args.phase_pattern.clone());
    let proxy = Arc::new(Proxy::new(sink.clone(), connection, patterns));
    let finish = |closed_by: &ClosedBy| {
        if let Some(delivered) = proxy.finish(closed_by) {
            delivered.unwrap_or_else(|error| console.warning(error));
            console.anomalies(sink.stats().anomalies());
        }
    };
    let (program, arguments) =
        args.command.split_first().ok_or_else(|| Exit::usage("name a server"))?;
    let mut command = Command::new(program);
    let mut server =
        Child::start(command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()))?;
    let pipes = server.process.stdin.take().zip(server.process.stdout.take());
    let (input, output) = pipes.ok_or_else(|| Exit::failure("the server has no pipes"))?;
    let (tell, events) = mpsc::channel();
    let no_thread = |error| Exit::io("cannot start a thread", &error);

    let signals = Arc::clone(&proxy);
    let answers = Relay::spawn(output, io::stdout(), FromServer::new(&proxy)).map_err(no_thread)?;
    Relay::spawn(io::stdin(), input, FromClient::new(&proxy)).map_err(no_thread)?;
    let terminated = tell.clone();
    let on_signal = move |signal| {
        if matches!(signal, SIGINT | SIGTERM) {
            signals.has_client_left_first.get_or_init(|| true);
        }
        if signal == SIGTERM {
            let _ = terminated.send(ServerEvent::Terminated);
        }
    };
    let supervise = move || tell.send(ServerEvent::Exited(server.wait(on_signal)));
    std::thread::Builder::new().spawn(supervise).map_err(no_thread)?;

    let mut deadline: Option<Instant> = None;
    let status = loop {
        let time_left = deadline.map(|at| at.checked_duration_since(Instant::now()));
        match time_left {
            Some(None) => finish(&ClosedBy::Client),
            _ => drop(proxy.observe(|session, now| session.advance(now))),
        }
        match events.recv_timeout(time_left.flatten().unwrap_or(TICK)) {
            Ok(ServerEvent::Exited(status)) => {
                break status.map_err(|error| Exit::io("the server", &error))?;
            }
            Ok(ServerEvent::Terminated) => {
                deadline.get_or_insert(Instant::now() + LAST_ANSWERS);
            }
            Err(_) => {}
        }
    };
    let closed_by = match proxy.has_client_left_first.get_or_init(|| false) {
        true => ClosedBy::Client,
        false => ClosedBy::Server(format!("the server ended with {status}")),
    };
    if answers.drain(2 * LAST_ANSWERS) {
        close_standard_output();
    } else {
        proxy.observe(|session, _| session.mark_open_calls_unverified());
    }
    finish(&closed_by);
    answers.drain(SLOW_CLIENT);
    console.flush(2 * LAST_ANSWERS);
    exit_as(status)
}

fn sink(args: &McpArgs) -> Result<Sink, Exit> {
    let builder = spilling().queue_limit(QUEUE_BYTES);
    let exporter = match &args.destination.out {
        Some(path) if is_standard_output(path) => {
            return Err(Exit::usage("standard output is the client's: give --out a file"));
        }
        // The server has to start even if the file cannot be written.
        Some(path) => {
            builder.file_through(path, SpanFile::typed(path)).build().map_err(Exit::usage)?
        }
        None => args.destination.exporter(builder)?,
    };
    let limits = args.sink.limits();
    // However long a call is silent, its end will be seen.
    let limits = Limits { remembered: REMEMBERED, unfinished_quiet: limits.marker, ..limits };
    let sink = args.sink.builder(&exporter, DEFAULT_SERVICE).limits(limits);
    // A client samples for its own backend, and has no say over a file that the user asked for.
    let sink = sink.ignore_sampling_of_parents(args.destination.out.is_some());
    sink.scrubbing(args.secrets.scrubbing()).build().map_err(Exit::usage)
}
