//! `phasetrace show`.

use std::time::Duration;

use foldhash::HashSet;
use opentelemetry::TraceId;

use super::args::ShowArgs;
use super::inputs::{Inputs, Intake};
use super::{Console, Exit};
use crate::event::Reading;
use crate::replay::Audience;
use crate::report::{Filter, Span, Waterfall};

pub(super) fn run(args: &ShowArgs, console: &Console) -> Result<(), Exit> {
    let filter = args.source.filter()?;
    let (spans, intake) = match (args.source.backend()?, &args.run) {
        (Some(_), None) => return Err(Exit::usage("--run is needed with --jaeger or --tempo")),
        (Some(backend), Some(run_id)) => {
            console
                .progress("{spinner} searching, {elapsed}")
                .enable_steady_tick(Duration::from_millis(100));
            let found = backend.run(run_id, &filter).map_err(Exit::failure)?;
            for reason in found.partial {
                console.warning(format_args!("the run may be partial: {reason}"));
            }
            (found.spans, Intake::default())
        }
        (None, _) => {
            let mut traces = Traces { filter, spans: Vec::new(), selected: HashSet::default() };
            let intake = Inputs::check(&args.source.input)?.replay(console, &mut traces)?;
            traces.spans.retain(|span| traces.selected.contains(&span.trace_id()));
            (traces.spans, intake)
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
    intake.was_strict_enough()
}

/// Whole traces: one span that the filter selects brings in all of its trace.
struct Traces {
    filter: Filter,
    spans: Vec<Span>,
    selected: HashSet<TraceId>,
}

impl Audience for Traces {
    const READING: Reading = Reading { assumed_kind: None, skip_phase_metadata: false };

    fn paired(&mut self, span: Span) {
        self.stored(self.filter.adopt(span));
    }

    fn stored(&mut self, span: Span) {
        if self.filter.matches(&span) {
            self.selected.insert(span.trace_id());
        }
        self.spans.push(span);
    }
}
