//! `phasetrace export`.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::Key;

use super::args::ExportArgs;
use super::inputs::Inputs;
use super::reading::ReadCounts;
use super::{Console, Exit, signals, values};
use crate::Sink;
use crate::export::{Exporter, Settings};
use crate::names::attr;
use crate::render::plural;
use crate::replay::{Instants, Item, Line};
use crate::sink::replay::Replay;
use crate::timeline::Source;

const DEFAULT_SERVICE: &str = "phasetrace";

pub(super) fn run(args: &ExportArgs, console: &Console) -> Result<(), Exit> {
    let inputs = Inputs::check(&args.input, console)?;
    let finite = inputs.are_files();
    // A pipe may never get to the summary, so its anomalies are told as they come too.
    console.relay_warnings(if finite { "phasetrace::export" } else { "phasetrace" });

    let exporter = exporter(args, &inputs)?;
    let sink = Sink::builder()
        .exporter(exporter.clone())
        .service_name(args.service.clone().unwrap_or_else(service_from_env))
        .capture_arguments(args.capture_args)
        .scrubbing(args.input.secrets.scrubbing())
        .build_for(Source::Replay)
        .map_err(Exit::usage)?;
    if sink.stats().delivery.is_none() {
        console.warning("OTEL_SDK_DISABLED is set, so nothing is exported");
    }

    let signalled = Arc::new(AtomicBool::new(false));
    let (flag, abandon) = (Arc::clone(&signalled), exporter.clone());
    let on_signal = move || {
        if flag.swap(true, Ordering::Relaxed) {
            // The main thread reports what this abandons.
            let _ = abandon.close(Duration::ZERO);
        }
    };
    signals::on_stop(on_signal).map_err(Exit::failure)?;
    let is_signalled = || signalled.load(Ordering::Relaxed);
    // Files are read on to their end even so, for the count of what is lost to be whole.
    let gave_up = || !finite && exporter.has_given_up();

    let read =
        record(&inputs, &sink, &|| is_signalled() || gave_up()).and_then(
            |counts| match is_signalled() {
                true if finite => Err(Exit::failure("interrupted before the end of the input")),
                false if gave_up() => Err(Exit::failure("gave up before the end of the input")),
                _ => Ok(counts),
            },
        );
    let delivered = Replay(&sink).finish(args.give_up_after);
    console.clear_progress();
    let stats = sink.stats();
    console.anomalies(stats.anomalies());
    if let unsampled @ 1.. = stats.spans_ended.saturating_sub(exporter.delivery().ended) {
        console.warning(format_args!(
            "sampling left out {unsampled} of {} spans, as a `traceparent` or OTEL_TRACES_* asks",
            stats.spans_ended
        ));
    }

    if let Err(undelivered) = delivered {
        read.err().into_iter().for_each(|exit| console.error(exit.message));
        return Err(Exit::failure(undelivered));
    }
    let counts = read?;
    counts.found_something()?;
    let (spans, events) = (exporter.delivery().delivered, stats.events);
    let (spans, events, place) =
        (plural(spans, "span"), plural(events, "event"), exporter.destination());
    console.remark(format_args!("Exported {spans} from {events} to {place}."));
    counts.was_strict_enough()
}

fn record(
    inputs: &Inputs<'_>,
    sink: &Sink,
    must_stop: &dyn Fn() -> bool,
) -> Result<ReadCounts, Exit> {
    let replay = Replay(sink);
    let mut take = |line: Line| match line.item {
        Item::Event(event) => replay.record(event, line.arrived),
        _ => replay.wait_until(line.arrived),
    };
    let mut instants = Instants::new(replay.anomalies());
    let counts = inputs.follow(must_stop, |line| instants.push(line, &mut take));
    instants.flush(&mut take);
    counts
}

fn exporter(args: &ExportArgs, inputs: &Inputs<'_>) -> Result<Exporter, Exit> {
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
