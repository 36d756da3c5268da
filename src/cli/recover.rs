//! `phasetrace recover`.

use super::args::RecoverArgs;
use super::{Console, Exit};
use crate::export::Exporter;
use crate::render::plural;
use crate::{Anomaly, Sink};

pub(super) fn run(args: &RecoverArgs, console: &Console) -> Result<(), Exit> {
    if !args.folder.exists() {
        console.warning(format_args!("{} does not exist", args.folder.display()));
        return Ok(());
    }
    console.relay_warnings("phasetrace::export");
    let exporter = args.destination.exporter(Exporter::builder())?;
    // Any sink recovers. This one has no metrics of its own to send.
    let no_metrics = opentelemetry_sdk::metrics::SdkMeterProvider::default();
    let sink = Sink::builder().exporter(exporter.clone()).meter_provider(&no_metrics);
    let sink = sink.journal(&args.folder).build().map_err(Exit::usage)?;
    let drained = exporter.drain(args.give_up_after);
    // It has been closed, and the result is the same.
    let _ = sink.shutdown(args.give_up_after);

    drained.map_err(Exit::failure)?;
    let spans = plural(exporter.delivery().delivered, "span");
    console.line(format_args!("Recovered {spans} to {}.", exporter.destination()));
    match sink.stats().count(Anomaly::Journal) {
        0 => Ok(()),
        _ => Err(Exit::failure("not all of the journal could be recovered")),
    }
}
