//! What a page says first.

use std::time::Duration;

use super::name;
use crate::report::analysis::{Gate, Report, RunList};
use crate::report::render::report::NOTHING;
use crate::report::render::rows::agent_name;
use crate::report::render::span_text::{axis, label};
use crate::report::render::text::{percent, plural, short_count, short_duration};
use crate::report::spans::{Node, Role};

/// One large figure.
pub(super) struct Tile {
    pub(super) label: &'static str,
    pub(super) value: String,
}

pub(super) fn of_report(report: &Report) -> String {
    let broken = report.budgets.iter().find(|row| row.gate == Gate::Failed);
    let broken = broken.map(|row| format!("The budget {}.", name(&row.to_string())));
    let agent = report.agents.first().filter(|agent| !agent.total.is_zero()).map(|agent| {
        let [model, tools] =
            [agent.model_time, agent.tool_time].map(|it| percent(it.div_duration_f64(agent.total)));
        format!(
            "{} spends {model} of its time in models and {tools} in tools.",
            name(agent_name(agent))
        )
    });
    let phase =
        report.phases.first().map(|it| ("phase", format!("{}/{}", it.tool, it.phase), &it.latency));
    let tool = || report.tools.first().map(|it| ("tool", it.tool.clone(), &it.latency));
    let costliest = phase.or_else(tool).and_then(|(kind, title, latency)| {
        let p95 = short_duration(latency.as_ref()?.p95);
        Some(format!("The {kind} that takes most is {}, with a p95 of {p95}.", name(&title)))
    });
    let sentences: Vec<_> = [broken, agent, costliest].into_iter().flatten().collect();
    match (sentences.is_empty(), report.rows().next()) {
        (true, None) => NOTHING.to_owned(),
        (true, Some(_)) => "No run or tool has a measured time.".to_owned(),
        (false, _) => sentences.join(" "),
    }
}

pub(super) fn tiles(Report { agents, tools, .. }: &Report) -> Vec<Tile> {
    let counts: [(_, u64); 5] = [
        ("runs", agents.iter().map(|it| it.runs).sum()),
        ("failed runs", agents.iter().map(|it| it.failed).sum()),
        ("tool calls", tools.iter().map(|it| it.calls).sum()),
        ("failed calls", tools.iter().map(|it| it.failed).sum()),
        (
            "tokens",
            agents
                .iter()
                .flat_map(|it| [it.input_tokens, it.output_tokens])
                .fold(0, u64::saturating_add),
        ),
    ];
    let known = counts.into_iter().filter(|&(label, count)| label != "tokens" || count > 0);
    known.map(|(label, count)| Tile { label, value: short_count(count) }).collect()
}

pub(super) fn of_runs(list: &RunList) -> String {
    format!("{} found.", plural(list.total, "run"))
}

pub(super) fn of_traces(traces: &[Vec<Node>], drawn: usize) -> String {
    let [nodes] = traces else {
        let cut = if drawn < traces.len() {
            format!(", of which the first {drawn} are drawn")
        } else {
            String::new()
        };
        return format!("{}{cut}.", plural(traces.len() as u64, "trace"));
    };
    let axis = axis(nodes);
    let length = short_duration(Duration::from_nanos(axis.end.saturating_sub(axis.start)));
    let mut lead = format!("This trace spans {length}.");
    let steps = nodes.iter().filter(|it| matches!(it.span.role, Role::Attempt | Role::ModelCall));
    if let Some(longest) = steps.max_by_key(|node| node.span.nanos()) {
        let time = short_duration(longest.span.duration());
        lead += &format!(" Its longest step is {}, at {time}.", name(&label(longest)));
    }
    match nodes.iter().filter(|node| node.span.failure.is_some()).count() {
        0 => lead,
        failed => format!("{lead} {} failed.", plural(failed as u64, "span")),
    }
}
