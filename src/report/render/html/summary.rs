//! What a page says first.

use super::name;
use crate::model::span::Role;
use crate::report::analysis::{Gate, Kind, Report, Row, RowId};
use crate::report::render::report::NOTHING;
use crate::report::render::span_text::{Path, length};
use crate::report::render::text::{percent, short_count, short_duration};
use crate::report::tree::Tree;
use crate::util::text::plural;

/// One large figure.
pub(super) struct Tile {
    pub(super) label: &'static str,
    pub(super) value: String,
}

pub(super) fn of_report(report: &Report) -> String {
    let broken = report.budgets.iter().find(|row| row.gate == Gate::Failed);
    let broken = broken.map(|row| format!("The budget {}.", name(&row.to_string())));
    if report.grouped_by.is_some() && !report.rows.0.is_empty() {
        // The groups give the answer.
        return broken.unwrap_or_default();
    }
    let first = |kind| report.rows.of(kind).first();
    let agent = first(Kind::Agent).and_then(|agent| {
        let [model, tools] =
            [agent.share_of(agent.in_models)?, agent.share_of(agent.in_tools)?].map(percent);
        let agent = name(&agent.id.name());
        Some(format!("{agent} spends {model} of its time in models and {tools} in tools."))
    });
    let steps = report.rows.0.iter().filter(|it| it.id.kind != Kind::Agent && !it.is_wait);
    let costliest =
        steps.rev().max_by_key(|it| it.innermost).and_then(|Row { id, latency, .. }| {
            let (kind, p95) = (id.kind.as_str(), short_duration(latency.as_ref()?.p95));
            Some(format!(
                "The step that takes most is the {kind} {}, with a p95 of {p95}.",
                name(&id.name())
            ))
        });
    let sentences: Vec<_> = [broken, agent, costliest].into_iter().flatten().collect();
    match (sentences.is_empty(), report.rows.0.first()) {
        (true, None) => NOTHING.to_owned(),
        (true, Some(_)) => "No run or tool has a measured time.".to_owned(),
        (false, _) => sentences.join(" "),
    }
}

pub(super) fn tiles(report: &Report) -> Vec<Tile> {
    let sum = |kind, figure: fn(&Row) -> u64| {
        report.rows.of(kind).iter().map(figure).fold(0, u64::saturating_add)
    };
    let counts = [
        ("runs", sum(Kind::Agent, Row::all)),
        ("failed runs", sum(Kind::Agent, |it| it.failed)),
        ("tool calls", sum(Kind::Tool, Row::all)),
        ("failed calls", sum(Kind::Tool, |it| it.failed)),
        (
            "tokens",
            sum(Kind::Agent, |it| {
                it.tokens[0].unwrap_or(0).saturating_add(it.tokens[1].unwrap_or(0))
            }),
        ),
    ];
    let known = counts.into_iter().filter(|&(label, count)| label != "tokens" || count > 0);
    known.map(|(label, count)| Tile { label, value: short_count(count) }).collect()
}

pub(super) fn of_trees(trees: &[Tree], drawn: usize) -> String {
    let tree = match trees {
        [] => return "There is no run to show.".to_owned(),
        [tree] => tree,
        _ => {
            let cut =
                (drawn < trees.len()).then(|| format!(", of which the first {drawn} are drawn"));
            return format!("{}{}.", plural(trees.len() as u64, "trace"), cut.unwrap_or_default());
        }
    };
    let (mut lead, path) = (format!("This trace spans {}.", length(tree)), Path::of(tree));
    if let Some(longest) = path.longest {
        let (step, time) = (RowId::of(&tree.spans[longest]), short_duration(path.times[longest]));
        let kind = if tree.spans[longest].is_wait() { "wait" } else { step.kind.as_str() };
        let step = name(&step.name());
        lead +=
            &format!(" The longest step on its critical path is the {kind} {step}, with {time}.");
    }
    match tree
        .spans
        .iter()
        .filter(|span| span.failure.is_some() && span.role != Role::Other)
        .count()
    {
        0 => lead,
        failed => format!("{lead} {} failed.", plural(failed as u64, "span")),
    }
}
