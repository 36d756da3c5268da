//! `phasetrace show`.

use std::time::Duration;

use foldhash::HashSet;

use super::args::ShowArgs;
use super::inputs::{Inputs, ReadCounts};
use super::{Console, Exit};
use crate::replay::{Purpose, Replayed};
use crate::report::Waterfall;

pub(super) fn run(args: &ShowArgs, console: &Console) -> Result<(), Exit> {
    let filter = args.source.filter()?;
    let (spans, counts) = match (args.source.backend()?, &args.run) {
        (Some(_), None) => return Err(Exit::usage("--run is needed with --jaeger or --tempo")),
        (Some(backend), Some(run_id)) => {
            console
                .progress("{spinner} searching, {elapsed}")
                .enable_steady_tick(Duration::from_millis(100));
            let found = backend.run(run_id, &filter).map_err(Exit::failure)?;
            for reason in found.partial {
                console.warning(format_args!("the run may be partial: {reason}"));
            }
            (found.spans, ReadCounts::default())
        }
        (None, _) => {
            // One span that the filter selects brings in all of its trace.
            let (mut spans, mut selected) = (Vec::new(), HashSet::default());
            let counts =
                Inputs::check(&args.source.input, console)?.replay(Purpose::Draw, |span| {
                    let span = match span {
                        Replayed::Paired(span) => filter.adopt(span),
                        Replayed::Stored(span) => span,
                    };
                    selected.extend(filter.matches(&span).then(|| span.trace_id()));
                    spans.push(span);
                })?;
            spans.retain(|span| selected.contains(&span.trace_id()));
            (spans, counts)
        }
    };

    let waterfall = match &args.run {
        Some(run_id) => Waterfall::of_run(spans, run_id),
        None => Waterfall::new(spans),
    };
    match &args.run {
        Some(run_id) if waterfall.is_empty() => {
            return Err(Exit::failure(format_args!("run `{run_id}` was not found")));
        }
        None if waterfall.is_empty() => console.remark("There is no run to show."),
        _ => console.print(|out| write!(out, "{}", waterfall.styled(console.is_styled())))?,
    }
    counts.was_strict_enough()
}
