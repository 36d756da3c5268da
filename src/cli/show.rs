//! `phasetrace show`.

use std::time::Duration;

use foldhash::HashMap;

use super::args::{ShowArgs, ShowFormat};
use super::inputs::Inputs;
use super::reading::ReadCounts;
use super::{Console, Exit};
use crate::read::replay::Purpose;
use crate::report::spans::RunSpans;
use crate::report::spans::{Inventory, Lookup, Trace};
use crate::report::{Backend, Filter, Partial, Span, Waterfall};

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
            counts.warn(&args.source.service, console);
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
                    return counts.check_strict();
                }
            }
        }
    };

    let spans = spans.into_iter().filter(|span| span.is_ours_or_notice() || !args.source.own_only);
    let waterfall = match run_id {
        Some(run_id) => Waterfall::find(spans, run_id).map_err(Exit::failure)?,
        None => Waterfall::new(spans),
    };
    if waterfall.is_empty() {
        console.remark("There is no run to show.");
    }
    let waterfall = waterfall.styled(console.is_styled()).width(console.width());
    console.print(|out| match args.format {
        ShowFormat::Table => write!(out, "{waterfall}"),
        ShowFormat::Json => waterfall.write_json(out),
        ShowFormat::Markdown => waterfall.write_markdown(out),
        ShowFormat::Html => waterfall.write_html(out),
    })?;
    counts.check_strict()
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
    let mut found = backend.find(run_id, filter).map_err(Exit::failure)?;
    let too_large = found.partial.iter().find(|reason| matches!(reason, Partial::TraceTooLarge(_)));
    if let Some(reason) = too_large.filter(|_| found.spans.is_empty()) {
        return Err(Exit::failure(format_args!("run `{run_id}` cannot be shown: {reason}")));
    }
    for reason in found.partial {
        console.warning(format_args!("the run may be partial: {reason}"));
    }
    found.spans.iter_mut().for_each(|span| span.scrub(&console.scrubber()));
    Ok(found.spans)
}

fn read_all(inputs: &Inputs<'_>, filter: &Filter) -> Result<(Vec<Span>, ReadCounts), Exit> {
    let mut spans = Vec::new();
    let counts = inputs.replay(Purpose::Draw, |span| spans.push(span.into_span(filter)))?;
    Ok((spans, counts))
}

fn read_run(
    inputs: Inputs<'_>,
    run_id: &str,
    filter: &Filter,
    console: &Console,
) -> Result<(Vec<Span>, ReadCounts), Exit> {
    let mut run = RunSpans::new(Lookup::new(run_id));
    let counts = inputs.replay(Purpose::Draw, |span| run.add(span.into_span(filter)))?;
    if run.may_be_partial() {
        let mut again = run.restart();
        if inputs.replay_again(Purpose::Draw, |span| again.add(span.into_span(filter)))? {
            run = again;
        } else {
            console.warning(format_args!("the run may be partial: {READ_ONCE}"));
        }
    }
    Ok((run.finish().map_err(Exit::failure)?, counts))
}

/// One span that the filter selects brings in all of its trace. If none does, this says why.
fn select(mut spans: Vec<Span>, filter: &Filter) -> Result<Vec<Span>, String> {
    if *filter == Filter::new() {
        return Ok(spans);
    }
    let keys = filter.keys();
    let (mut all, mut traces) = (Inventory::new(filter, &keys), HashMap::<_, Vec<_>>::default());
    for span in &spans {
        all.add(span);
        traces.entry(span.trace_id).or_default().push(span.clone());
    }
    traces.retain(|_, spans| {
        let mut trace = Trace::of_stored(std::mem::take(spans), filter.own_only);
        trace.inherit(&keys);
        trace.spans.iter().any(|span| filter.matches(span))
    });
    if traces.is_empty() {
        return all.why_empty().map_or(Ok(spans), Err);
    }
    spans.retain(|span| traces.contains_key(&span.trace_id));
    Ok(spans)
}
