//! `phasetrace export`.

use std::io::ErrorKind;
use std::time::Duration;

use super::args::ExportArgs;
use super::inputs::Inputs;
use super::replaced_file::ReplacedFile;
use super::sending::{is_standard_output, spilling};
use super::signals::Stop;
use super::{Console, Exit};
use crate::Limits;
use crate::pairing::timeline::Source;
use crate::read::Collector;
use crate::record::export::Exporter;
use crate::record::sink::replay::Replay;
use crate::tracers::{Copier, Keep};
use crate::util::text::plural;

const DEFAULT_SERVICE: &str = "phasetrace";

/// With memory and disk both full, a receiver that takes this long is down rather than slow.
const LONGEST_PAUSE_OF_HOST: Duration = Duration::from_secs(10);

pub(super) fn run(args: &ExportArgs, console: &Console) -> Result<(), Exit> {
    let inputs = Inputs::check(&args.input.files, console)?;
    let finite = inputs.are_files();
    if !finite {
        console.detach();
    }
    // A pipe may never get to the summary, so its anomalies are told as they come too.
    console.relay_warnings(if finite { "phasetrace::export" } else { "phasetrace" });

    let exporter = exporter(args, &inputs)?;
    let mut builder = args.sink.builder(&exporter, DEFAULT_SERVICE);
    if finite {
        builder = builder.limits(Limits { stall_after: Duration::MAX, ..Limits::default() });
    }
    let sink = builder
        .scrubbing(args.input.secrets.scrubbing())
        .build_for(Source::Replay)
        .map_err(Exit::usage)?;
    if sink.stats().delivery.is_none() {
        console.warning("OTEL_SDK_DISABLED is set, so nothing is exported");
    }

    let (stop, abandon) = (Stop::listen().map_err(Exit::failure)?, exporter.clone());
    let first = stop.clone();
    let give_up_on_a_second_signal = move || {
        first.wait();
        // The main thread reports what this abandons.
        Stop::listen().map(|second| second.wait()).map(|()| abandon.close(Duration::ZERO))
    };
    std::thread::Builder::new().spawn(give_up_on_a_second_signal).map_err(Exit::failure)?;

    let (copier, sender) = (Copier::new(console.scrubber(), Keep::Everything), exporter.clone());
    let collector =
        Collector::of_events().forwarding(copier, move |spans| sender.push_encoded(spans));
    let read = inputs.feed(collector, &sink, &stop);
    let delivered = Replay(&sink).finish(args.give_up_after);
    console.clear_progress();
    let stats = sink.stats();
    console.anomalies(stats.anomalies());
    let copied = read.as_ref().map_or(0, |account| account.spans);
    if let unsampled @ 1.. = (stats.spans_ended + copied).saturating_sub(exporter.delivery().ended)
    {
        console.warning(format_args!(
            "sampling left out {unsampled} of {} spans, as a `traceparent` or OTEL_TRACES_* asks",
            stats.spans_ended
        ));
    }

    if let Err(undelivered) = delivered {
        read.err().into_iter().for_each(|exit| console.error(exit.message));
        return Err(Exit::failure(undelivered));
    }
    let account = read?;
    let (spans, place) = (plural(exporter.delivery().delivered, "span"), exporter.destination());
    let from =
        if copied > 0 { String::new() } else { format!(" from {}", plural(stats.events, "event")) };
    console.remark(format_args!("Exported {spans}{from} to {place}."));
    if finite && args.destination.out.is_none() {
        console.remark(
            "Tempo's search finds spans that are over 15 minutes old only after about two minutes.",
        );
    }
    match account.unreadable_files {
        0 => args.input.check_strict(&account),
        files => Err(Exit::failure(format_args!("{} could not be read", plural(files, "file")))),
    }
}

fn exporter(args: &ExportArgs, inputs: &Inputs<'_>) -> Result<Exporter, Exit> {
    if let Some(out) = args.destination.out.as_ref().filter(|&it| it != "-" && inputs.include(it)) {
        return Err(Exit::usage(format_args!("--out {} would overwrite the input", out.display())));
    }
    let builder = match (args.live, inputs.are_files()) {
        (true, _) => spilling(),
        (false, true) => Exporter::builder().wait_when_full(args.give_up_after),
        (false, false) => spilling().wait_when_full(args.give_up_after.min(LONGEST_PAUSE_OF_HOST)),
    };
    match args.destination.out.as_ref().filter(|out| !is_standard_output(out)) {
        Some(out) => {
            let file = ReplacedFile::new(out).map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => {
                    Exit::usage(format_args!("--out {}: {error}", out.display()))
                }
                _ => Exit::io(format_args!("cannot write {}", out.display()), &error),
            })?;
            builder.file_through(out, file).build().map_err(Exit::failure)
        }
        None => args.destination.exporter(builder),
    }
}
