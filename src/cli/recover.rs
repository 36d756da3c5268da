//! `phasetrace recover`.

use std::sync::Arc;

use super::args::RecoverArgs;
use super::{Console, Exit};
use crate::model::anomaly::{Anomalies, happened};
use crate::record::export::Exporter;
use crate::record::journal::{self, JournalOptions};
use crate::util::text::plural;

pub(super) fn run(args: &RecoverArgs, console: &Console) -> Result<(), Exit> {
    if !args.folder.exists() {
        console.warning(format_args!("{} does not exist", args.folder.display()));
        return Ok(());
    }
    console.relay_warnings("phasetrace::export");
    let exporter = args.destination.exporter(Exporter::builder())?;
    let trouble = Arc::new(Anomalies::new());
    let options = JournalOptions {
        folder: args.folder.clone(),
        max_bytes: 0,
        service: None,
        open: None,
        anomalies: Arc::clone(&trouble),
    };
    journal::start(&exporter, options).map_err(Exit::failure)?;
    exporter.drain(args.give_up_after).map_err(Exit::failure)?;

    let spans = plural(exporter.delivery().delivered, "span");
    console.line(format_args!("Recovered {spans} to {}.", exporter.destination()));
    match happened(trouble.counts()).next() {
        None => Ok(()),
        Some(_) => Err(Exit::failure("not all of the journal could be recovered")),
    }
}
