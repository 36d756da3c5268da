//! `phasetrace export`.

use std::io::{self, ErrorKind, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use opentelemetry::Key;

use super::args::ExportArgs;
use super::inputs::Inputs;
use super::{Console, Exit, signals, values};
use crate::Sink;
use crate::export::{Exporter, Settings};
use crate::names::attr;
use crate::replay::{Item, Purpose};
use crate::timeline::Source;

const DEFAULT_SERVICE: &str = "phasetrace";

pub(super) fn run(args: &ExportArgs, console: &Console) -> Result<(), Exit> {
    let inputs = Inputs::check(&args.input)?;
    let finite = inputs.are_files();
    // A pipe may never get to the summary, so its anomalies are told as they come too.
    console.relay_warnings(if finite { "phasetrace::export" } else { "phasetrace" });

    let exporter = exporter(args, &inputs)?;
    let sink = Sink::builder()
        .exporter(exporter.clone())
        .service_name(args.service.clone().unwrap_or_else(service_from_env))
        .capture_arguments(args.capture_args)
        .build_for(Source::Replay)
        .map_err(Exit::usage)?;
    if sink.stats().delivery.is_none() {
        console.warning("OTEL_SDK_DISABLED is set, so nothing is exported");
    }

    let job = Arc::new(Job { inputs, sink, exporter, signalled: AtomicBool::new(false) });
    let stop = job.run(console)?;
    let (sink, exporter, counts) = (&job.sink, &job.exporter, job.inputs.counts());
    let delivered = sink.drain(args.give_up_after);
    console.clear_progress();
    let stats = sink.stats();
    console.anomalies(stats.anomalies());
    if let unsampled @ 1.. = stats.spans_ended.saturating_sub(exporter.delivery().ended) {
        console.warning(format_args!(
            "sampling left out {unsampled} of {} spans, as a `traceparent` or OTEL_TRACES_* asks",
            stats.spans_ended
        ));
    }

    let cut_short = match stop {
        Stop::End => Ok(()),
        Stop::Signal if !finite => Ok(()),
        Stop::Signal => Err(Exit::failure("interrupted before the end of the input")),
        Stop::Failure(exit) => Err(exit),
    };
    if let Err(undelivered) = delivered {
        cut_short.unwrap_or_else(|exit| console.error(exit.message));
        return Err(Exit::failure(undelivered));
    }
    cut_short?;
    counts.found_something()?;
    console.remark(format_args!("Exported {} spans.", exporter.delivery().delivered));
    counts.was_strict_enough()
}

/// Why reading stopped.
enum Stop {
    End,
    Signal,
    Failure(Exit),
}

/// What the reading thread and the signal handler share with the main thread.
struct Job {
    inputs: Inputs,
    sink: Sink,
    exporter: Exporter,
    signalled: AtomicBool,
}

impl Job {
    /// Records the input until it ends or a signal comes. It is read on a thread of its own, since
    /// a read from a quiet pipe cannot be interrupted.
    fn run(self: &Arc<Self>, console: &Console) -> Result<Stop, Exit> {
        let (stop, stopped) = mpsc::channel();
        let (job, signal) = (Arc::clone(self), stop.clone());
        signals::on_stop(move || drop(signal.send(job.on_signal()))).map_err(Exit::failure)?;
        let (job, console) = (Arc::clone(self), console.clone());
        std::thread::Builder::new()
            .spawn(move || stop.send(job.read(&console)))
            .map_err(Exit::failure)?;
        stopped.recv().map_err(Exit::failure)
    }

    fn on_signal(&self) -> Stop {
        if self.signalled.swap(true, Ordering::Relaxed) {
            // The main thread reports what this abandons.
            let _ = self.exporter.close(Duration::ZERO);
        }
        Stop::Signal
    }

    fn read(&self, console: &Console) -> Stop {
        let record = |items: Vec<Item>| {
            for item in items {
                if self.signalled.load(Ordering::Relaxed) || self.gave_up() {
                    return ControlFlow::Break(());
                }
                if let Item::Event(event) = item {
                    self.sink.record(event);
                }
            }
            ControlFlow::Continue(())
        };
        match self.inputs.read(console, Purpose::Export, record) {
            Err(exit) => Stop::Failure(exit),
            Ok(()) if self.signalled.load(Ordering::Relaxed) => Stop::Signal,
            Ok(()) if self.gave_up() => {
                Stop::Failure(Exit::failure("gave up before the end of the input"))
            }
            Ok(()) => Stop::End,
        }
    }

    /// Files are read on to their end even so, for the count of what is lost to be whole.
    fn gave_up(&self) -> bool {
        !self.inputs.are_files() && self.exporter.has_given_up()
    }
}

fn exporter(args: &ExportArgs, inputs: &Inputs) -> Result<Exporter, Exit> {
    let mut builder = Exporter::builder();
    if !args.live {
        builder = builder.wait_when_full(args.give_up_after);
    }
    if let Some(endpoint) = &args.endpoint {
        builder = builder.endpoint(endpoint);
    }
    if let Some(protocol) = args.protocol {
        builder = builder.protocol(protocol);
    }
    for header in &args.header {
        let (name, value) = values::header(header, "--header")?;
        builder = builder.header(name, value);
    }
    match &args.out {
        Some(path) if path == "-" => builder.writer(StandardOutput),
        Some(path) if inputs.include(path) => {
            return Err(Exit::usage(format_args!(
                "--out {} would overwrite the input",
                path.display()
            )));
        }
        Some(path) => return builder.file(path).build().map_err(Exit::failure),
        None => builder,
    }
    .build()
    .map_err(Exit::usage)
}

/// What the `OTEL_*` variables say. The SDK's own default names this program as an unknown service.
fn service_from_env() -> String {
    let name = Settings::from_env()
        .and_then(|settings| settings.resource.get(&Key::from_static_str(attr::SERVICE)));
    let name =
        name.map(|name| name.to_string()).filter(|name| !name.starts_with("unknown_service"));
    name.unwrap_or_else(|| DEFAULT_SERVICE.to_owned())
}

/// Ends the process quietly when its reader has had enough, as `head` does.
struct StandardOutput;

impl StandardOutput {
    fn unless_closed<T>(result: io::Result<T>) -> io::Result<T> {
        match result {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
            result => result,
        }
    }
}

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Self::unless_closed(io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Self::unless_closed(io::stdout().flush())
    }
}
