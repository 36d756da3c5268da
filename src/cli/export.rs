//! `phasetrace export`.

use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use opentelemetry::Key;
use opentelemetry_sdk::Resource;
use parking_lot::Mutex;

use super::args::ExportArgs;
use super::inputs::{Inputs, Reading};
use super::{Console, Exit, values};
use crate::Sink;
use crate::export::Exporter;
use crate::names::attr;
use crate::replay::{Item, Skipped};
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

    let (reading, stop) = feed(inputs, &sink, &exporter, console)?;
    sink.end_input();
    let delivered = sink.drain(args.give_up_after);
    console.clear_progress();
    console.anomalies(&sink.stats());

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
    reading.found_something()?;
    console.remark(format_args!("Exported {} spans.", exporter.delivery().delivered));
    reading.was_strict_enough()
}

/// Why reading stopped.
enum Stop {
    End,
    Signal,
    Failure(Exit),
}

/// Records the input until it ends or a signal comes. It is read on a thread of its own, since a
/// read from a quiet pipe cannot be interrupted.
fn feed(
    inputs: Inputs,
    sink: &Sink,
    exporter: &Exporter,
    console: &Console,
) -> Result<(Reading, Stop), Exit> {
    let (stop, stopped) = mpsc::channel();
    let signalled = Arc::new(AtomicBool::new(false));
    let so_far = Arc::new(Mutex::new(Reading::default()));

    let on_signal = {
        let (stop, signalled, exporter) = (stop.clone(), Arc::clone(&signalled), exporter.clone());
        move || {
            if signalled.swap(true, Ordering::Relaxed) {
                // The main thread reports what this abandons.
                let _ = exporter.close(std::time::Duration::ZERO);
            }
            let _ = stop.send(Stop::Signal);
        }
    };
    ctrlc::set_handler(on_signal).map_err(Exit::failure)?;

    let read = {
        let (sink, exporter, console, so_far) =
            (sink.clone(), exporter.clone(), console.clone(), Arc::clone(&so_far));
        move || {
            let record = |item| match item {
                Item::Event(event) => {
                    sink.record(event);
                    Ok(())
                }
                Item::Spans { line, .. } => Err(Skipped::new(
                    line,
                    "OTLP/JSON is for `show` and `report`; `export` reads events",
                )),
            };
            // Files are read on to their end, so that the count of what is lost is whole.
            let finite = inputs.are_files();
            let gave_up = || !finite && exporter.has_given_up();
            let read = inputs.read(&console, record, |reading| {
                *so_far.lock() = reading;
                !signalled.load(Ordering::Relaxed) && !gave_up()
            });
            let _ = stop.send(match read {
                Err(exit) => Stop::Failure(exit),
                Ok(_) if signalled.load(Ordering::Relaxed) => Stop::Signal,
                Ok(_) if gave_up() => {
                    Stop::Failure(Exit::failure("gave up before the end of the input"))
                }
                Ok(_) => Stop::End,
            });
        }
    };
    std::thread::Builder::new().spawn(read).map_err(Exit::failure)?;

    let stop = stopped.recv().map_err(Exit::failure)?;
    Ok((*so_far.lock(), stop))
}

fn exporter(args: &ExportArgs, inputs: &Inputs) -> Result<Exporter, Exit> {
    let mut builder = Exporter::builder().wait_when_full(args.give_up_after);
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
        Some(path) => builder
            .writer(std::fs::File::create(path).map_err(|error| Exit::io(path.display(), &error))?),
        None => builder,
    }
    .build()
    .map_err(Exit::usage)
}

/// What the `OTEL_*` variables say. The SDK's own default names this program as an unknown service.
fn service_from_env() -> String {
    let name = Resource::builder().build().get(&Key::from_static_str(attr::SERVICE));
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
