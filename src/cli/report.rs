//! `phasetrace report`.

use super::args::{Format, ReportArgs};
use super::inputs::Inputs;
use super::reading::ReadCounts;
use super::{Console, Exit};
use crate::replay::Purpose;
use crate::report::{Fetched, Filter, Tally};

pub(super) fn run(args: &ReportArgs, console: &Console) -> Result<(), Exit> {
    let mut tally = Tally::new(args.tool.iter().fold(args.source.filter()?, Filter::tool));
    let counts = match args.source.backend()? {
        Some(backend) => {
            let bar = console.progress("fetching {wide_bar} {pos}/{len} requests, {msg} spans");
            let show = |progress: Fetched| {
                bar.set_length(progress.total as u64);
                bar.set_position(progress.done as u64);
                bar.set_message(progress.spans.to_string());
            };
            tally.read(&backend, show).map_err(Exit::failure)?;
            ReadCounts::default()
        }
        None => Inputs::check(&args.source.input, console)?
            .replay(Purpose::Count, |span| tally.add_replayed(span))?,
    };

    counts.partial().for_each(|reason| tally.mark_partial(reason));
    counts.warn(args.source.service.as_deref(), console);

    let report = tally.finish();
    console.print(|out| match args.format {
        Format::Table => write!(out, "{}", report.table().styled(console.is_styled())),
        Format::Json => report.write_json(out),
        Format::Csv => report.write_csv(out),
    })?;
    // The table says so itself. The other formats usually go where nobody reads them.
    if !matches!(args.format, Format::Table) {
        for reason in &report.partial {
            console.warning(format_args!("the report may be partial: {reason}"));
        }
    }
    if let Some(why) = report.why_empty {
        console.warning(why);
    }
    counts.was_strict_enough()
}
