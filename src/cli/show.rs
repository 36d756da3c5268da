//! `phasetrace show`.

use std::time::Duration;

use foldhash::HashSet;

use super::args::ShowArgs;
use super::inputs::Inputs;
use super::reading::ReadCounts;
use super::run_spans::RunSpans;
use super::{Console, Exit};
use crate::replay::{Purpose, Replayed};
use crate::report::{Backend, Filter, Partial, Span, Waterfall};
use crate::spans::Inventory;

const READ_ONCE: &str = "it is in another run's trace, of which early spans may have been let go: \
                         name a file, which can be read twice";

pub(super) fn run(args: &ShowArgs, console: &Console) -> Result<(), Exit> {
    let (filter, run_id) = (args.source.filter()?, args.run.as_deref());
    let (spans, counts) = match (args.source.backend()?, run_id) {
        (Some(_), None) => return Err(Exit::usage("--run is needed with --jaeger or --tempo")),
        (Some(backend), Some(run_id)) => {
            (fetch(&backend, run_id, &filter, console)?, ReadCounts::default())
        }
        (None, _) => {
            let inputs = Inputs::check(&args.source.input, console)?;
            let (spans, counts) = match run_id {
                Some(run_id) => read_run(inputs, run_id, &filter, console)?,
                None => read_all(&inputs, &filter)?,
            };
            counts.warn(args.source.service.as_deref(), console);
            for reason in counts.partial() {
                console.warning(format_args!("what is shown may be partial: {reason}"));
            }
            match (select(spans, &filter), run_id) {
                (Ok(spans), _) => (spans, counts),
                (Err(why), Some(run_id)) => {
                    return Err(Exit::failure(format_args!("in run `{run_id}`, {why}")));
                }
                (Err(why), None) => {
                    console.warning(why);
                    return counts.was_strict_enough();
                }
            }
        }
    };

    let spans = spans.into_iter().filter(|span| span.is_ours() || !args.source.own_only);
    let waterfall = match run_id {
        Some(run_id) => Waterfall::of_run(spans, run_id),
        None => Waterfall::new(spans),
    };
    if waterfall.is_empty() {
        console.remark("There is no run to show.");
    } else {
        console.print(|out| write!(out, "{}", waterfall.styled(console.is_styled())))?;
    }
    counts.was_strict_enough()
}

fn fetch(
    backend: &Backend,
    run_id: &str,
    filter: &Filter,
    console: &Console,
) -> Result<Vec<Span>, Exit> {
    console
        .progress("{spinner} searching, {elapsed}")
        .enable_steady_tick(Duration::from_millis(100));
    let found = backend.run(run_id, filter).map_err(Exit::failure)?;
    let too_large = found.partial.iter().find(|reason| matches!(reason, Partial::TraceTooLarge(_)));
    if let Some(reason) = too_large.filter(|_| found.spans.is_empty()) {
        return Err(Exit::failure(format_args!("run `{run_id}` cannot be shown: {reason}")));
    }
    for reason in found.partial {
        console.warning(format_args!("the run may be partial: {reason}"));
    }
    if found.spans.is_empty() {
        return Err(Exit::failure(format_args!("run `{run_id}` was not found")));
    }
    Ok(found.spans)
}

fn read_all(inputs: &Inputs<'_>, filter: &Filter) -> Result<(Vec<Span>, ReadCounts), Exit> {
    let mut spans = Vec::new();
    let counts = inputs.replay(Purpose::Draw, |span| spans.push(adopt(span, filter)))?;
    Ok((spans, counts))
}

fn read_run(
    inputs: Inputs<'_>,
    run_id: &str,
    filter: &Filter,
    console: &Console,
) -> Result<(Vec<Span>, ReadCounts), Exit> {
    let (mut run, mut all) = (RunSpans::new(run_id), Inventory::default());
    let counts = inputs.replay(Purpose::Draw, |span| {
        let span = adopt(span, filter);
        all.add(&span);
        run.add(span);
    })?;
    if run.may_be_partial() {
        let mut again = run.restart();
        if inputs.replay_again(Purpose::Draw, |span| again.add(adopt(span, filter)))? {
            run = again;
        } else {
            console.warning(format_args!("the run may be partial: {READ_ONCE}"));
        }
    }
    let spans = run.finish();
    if spans.is_empty() {
        let others = if all.runs.is_empty() {
            String::new()
        } else {
            format!("; the runs are {}", all.runs)
        };
        return Err(Exit::failure(format_args!("run `{run_id}` was not found{others}")));
    }
    Ok((spans, counts))
}

fn adopt(span: Replayed, filter: &Filter) -> Span {
    match span {
        Replayed::Paired(span) => filter.adopt(span),
        Replayed::Stored(span) => span,
    }
}

/// One span that the filter selects brings in all of its trace. If none does, this says why.
fn select(mut spans: Vec<Span>, filter: &Filter) -> Result<Vec<Span>, String> {
    let selected: HashSet<_> =
        spans.iter().filter(|span| filter.matches(span)).map(Span::trace_id).collect();
    if selected.is_empty() {
        let mut all = Inventory::default();
        spans.iter().for_each(|span| all.add(span));
        return all.explain(filter).map_or(Ok(spans), Err);
    }
    spans.retain(|span| selected.contains(&span.trace_id));
    Ok(spans)
}
