//! `phasetrace record`.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::args::RecordArgs;
use super::child::{Child, exit_as};
use super::sending::{is_standard_output, span_file};
use super::signals::Stop;
use super::switches::point_at;
use super::{Console, Exit};
use crate::library::Source;
use crate::read::{Collector, Needs};
use crate::record::export::{LineWriter, SpanFile};
use crate::report::analysis::ReportQuery;
use crate::report::{Filter, Report};
use crate::sources::otlp::{Counts, Receiver, Recording, listen};
use crate::tracers::{Copier, Keep};
use crate::util::text::plural;

/// How long the end waits for requests that are under way. A command's children may outlive it.
const LAST_REQUESTS: Duration = Duration::from_secs(2);

const REFRESH: Duration = Duration::from_millis(100);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

const WHAT_TO_CHECK: &str = "Check that the program has tracing turned on, that its OTLP exporter \
    takes the endpoint from the OTEL_* variables, and that it flushes before it exits. \
    docs/recording.md has the few lines for each framework.";

pub(super) fn run(args: &RecordArgs, console: &Console) -> Result<(), Exit> {
    let command = args.command.split_first();
    if command.is_some() && is_standard_output(&args.out) {
        return Err(Exit::usage("standard output is the command's: give --out a file"));
    }
    let default = if command.is_some() { "127.0.0.1:0" } else { "localhost:4318" };
    let address = args.listen.as_deref().unwrap_or(default);
    let cannot_listen = |error| Exit::io(format_args!("cannot listen on {address}"), &error);
    let listeners = listen(address).map_err(cannot_listen)?;
    let bound = listeners
        .first()
        .ok_or(io::ErrorKind::AddrNotAvailable.into())
        .and_then(|it| it.local_addr());
    let bound = bound.map_err(cannot_listen)?;
    let file = match is_standard_output(&args.out) {
        true => SpanFile::new(Path::new("/dev/stdout")),
        false => span_file(&args.out)?,
    };
    let had_spans = args.out.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);

    // Others may write to the file too, so what a command sends is also kept apart for its report.
    let own = command.and_then(|_| tempfile::tempfile().ok());
    let file = Both { file, own: own.as_ref().and_then(|own| own.try_clone().ok()) };
    let keep = if args.capture_args { Keep::OfTools } else { Keep::Nothing };
    let recording = Arc::new(Recording::new(Copier::new(console.scrubber(), keep), file));
    let receiver = Receiver::start(listeners, Arc::clone(&recording)).map_err(cannot_listen)?;

    let Some((program, arguments)) = command else {
        until_a_signal(&recording, bound, &args.out, console)?;
        receiver.finish(LAST_REQUESTS);
        tell(&recording.counts(), &args.out, had_spans, console);
        return Ok(());
    };
    let mut command = Command::new(program);
    point_at(command.args(arguments), bound);
    let status = Child::start_in_terminal(&mut command)?.wait(drop);
    let status = status.map_err(|error| Exit::io("the command", &error))?;
    receiver.finish(LAST_REQUESTS);
    let counts = recording.counts();
    if counts.spans > 0 {
        report(own, &counts, console);
    }
    tell(&counts, &args.out, had_spans, console);
    exit_as(status)
}

fn until_a_signal(
    recording: &Recording,
    bound: SocketAddr,
    out: &Path,
    console: &Console,
) -> Result<(), Exit> {
    let stop = Stop::listen().map_err(Exit::failure)?;
    console
        .line(format_args!("Listening for OTLP on {bound}, and appending to {}.", out.display()));
    if !io::stderr().is_terminal() {
        console.detach();
    }
    let (bar, mut warned) = (console.progress("{msg}"), (0, None::<Instant>));
    while !stop.is_asked() {
        let Counts { spans, refused, last_refusal, .. } = recording.counts();
        bar.set_message(format!("{} so far. Ctrl-C ends the recording.", plural(spans, "span")));
        if refused > warned.0 && warned.1.is_none_or(|at| at.elapsed() > BETWEEN_WARNINGS) {
            console.warning(format_args!("a request was refused: {last_refusal}"));
            warned = (refused, Some(Instant::now()));
        }
        std::thread::sleep(REFRESH);
    }
    console.clear_progress();
    Ok(())
}

fn report(own: Option<File>, counts: &Counts, console: &Console) {
    let mut collector = Collector::new(Needs::default(), console.scrubber());
    let read = own.map(|mut own| own.rewind().and_then(|()| collector.read(own, false, |_, _| {})));
    if !matches!(read, Some(Ok(()))) || collector.account.spans < counts.spans {
        collector
            .account
            .mark_partial("a temporary file failed: the recording itself has all spans");
    }
    if counts.refused > 0 {
        collector
            .account
            .mark_partial("some requests were refused, and may not have been sent again");
    }
    console.aside(&Report::of(&Source::new(collector, &Filter::new()), &ReportQuery::default()));
}

fn tell(counts: &Counts, out: &Path, had_spans: bool, console: &Console) {
    if counts.refused > 0 {
        let requests = plural(counts.refused, "request");
        console.warning(format_args!(
            "refused {requests}, in whole or in part. The last: {}",
            counts.last_refusal
        ));
    }
    match counts {
        Counts { spans: 0, refused: 0, left_out: 0, .. } => {
            console.warning(format_args!("nothing came. {WHAT_TO_CHECK}"))
        }
        Counts { spans: 0, refused: 0, .. } => console
            .warning(format_args!("only metrics or logs came, and no spans. {WHAT_TO_CHECK}")),
        Counts { spans, .. } => {
            let earlier =
                if had_spans { " The file also has what was recorded before." } else { "" };
            console.line(format_args!(
                "Recorded {} in {}.{earlier}",
                plural(*spans, "span"),
                out.display()
            ))
        }
    }
}

/// The recording, and a copy of what this process has written to it.
struct Both {
    file: SpanFile,
    own: Option<File>,
}

impl LineWriter for Both {
    fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        self.file.write_line(line)?;
        self.own.take_if(|own| own.write_all(line).and_then(|()| own.write_all(b"\n")).is_err());
        Ok(())
    }
}
