//! The sections of a report.

use std::fmt::{self, Formatter};
use std::ops::Range;

use foldhash::HashMap;

use super::grid::{Cell, Column, Row};
use super::rows::{self, NAME_ROOM, SPREAD, at_least};
use super::section::{LIST_LENGTH, Section, overflow};
use super::text::{DOUBT, FAILURE, FAINT, PLAIN, plural, short_duration};
use crate::report::analysis::{
    AgentRow, Amount, Bucket, BudgetRow, Gate, Kind, Latency, Report, ToolRow,
};

pub(super) const NOTHING: &str = "No calls or phases were found.";

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let mut sections = vec![budgets(report)];
    if agents(report).is_empty() && report.models.is_empty() && report.tools.is_empty() {
        sections.push(Section::note(NOTHING, PLAIN));
    } else if let Some(key) = &report.grouped_by {
        sections.extend(groups(report, key));
    } else {
        let agents = agents(report).iter().map(rows::agent).collect();
        sections.push(Section::grid("Agents", rows::agent_columns(), agents));
        let models = report.models.iter().map(rows::model).collect();
        sections.push(Section::grid("Models", rows::model_columns(), models));
        sections.extend(tools(report));
        sections.push(slowest(report, "Slowest runs", Kind::Agent));
        sections.push(slowest(report, "Slowest attempts", Kind::Phase));
        sections.extend(spread_legend(report));
    }
    if report.tools.iter().any(|tool| tool.inferred > 0) {
        let meaning = "≥: some calls reported no end, and count up to their last activity";
        sections.push(Section::note(meaning, FAINT));
    }
    sections
}

/// Runs that are known only from progress have nothing to show.
fn agents(report: &Report) -> &[AgentRow] {
    let tells = |row: &AgentRow| {
        row.latency.is_some() || row.agent.is_some() || row.failed > 0 || row.input_tokens > 0
    };
    if report.agents.iter().any(tells) { &report.agents } else { &[] }
}

fn budgets(report: &Report) -> Section {
    let note =
        |row: &BudgetRow| Cell::new(row.to_string(), [FAILURE, DOUBT, PLAIN][row.gate as usize]);
    Section { notes: report.budgets.iter().map(note).collect(), ..Section::titled("Budgets") }
}

impl fmt::Display for BudgetRow {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { budget, others, .. } = self;
        let actual = match (self.kind, self.actual) {
            (None, _) => return write!(f, "{budget} names no row{others}"),
            (_, None) => return write!(f, "{budget} has nothing measured to judge"),
            (_, Some(Amount::Time(time))) => short_duration(time),
            (_, Some(Amount::Count(count))) => count.to_string(),
            (_, Some(Amount::Percent(percent))) => format!("{percent:.2}%"),
        };
        let verdict = if self.gate == Gate::Passed { "kept" } else { "broken" };
        write!(f, "{budget} is {verdict}, at {actual}")
    }
}

/// Each row with its groups below each other, so that one that differs stands out.
fn groups(report: &Report, key: &str) -> impl Iterator<Item = Section> {
    let mut by_row = HashMap::<_, Vec<Row>>::default();
    let lower_bounds: Vec<_> = report.tools.iter().filter(|tool| tool.inferred > 0).collect();
    for group in &report.groups {
        for (id, figures) in group.report.rows() {
            let is_bound =
                id.kind == Kind::Tool && lower_bounds.iter().any(|it| it.tool == id.owner);
            let name = id.name() + if is_bound { " ≥" } else { "" };
            by_row.entry(id).or_default().push(rows::in_group(
                &name,
                group.value.as_deref(),
                &figures,
            ));
        }
    }
    let kinds = [
        (Kind::Agent, "Agents"),
        (Kind::Model, "Models"),
        (Kind::Tool, "Tools"),
        (Kind::Phase, "Phases"),
    ];
    let shown = kinds.into_iter().skip(agents(report).is_empty().into());
    shown.map(move |(kind, title)| {
        let ids = report.rows().map(|(id, _)| id).filter(|id| id.kind == kind);
        let rows = ids.filter_map(|id| by_row.remove(&id)).flatten().collect();
        Section::grid(&format!("{title} by {key}"), rows::group_columns(kind.as_str()), rows)
    })
}

fn tools(report: &Report) -> impl Iterator<Item = Section> {
    let (mut phases, scale) = (HashMap::<&str, Vec<Row>>::default(), scale(report));
    for row in &report.phases {
        phases.entry(&row.tool).or_default().push(rows::phase(row, scale.clone()));
    }
    report.tools.iter().map(move |tool| {
        let mut rows = phases.remove(&*tool.tool).unwrap_or_default();
        rows.extend(
            (!rows.is_empty() && !tool.unaccounted.is_zero()).then(|| rows::no_phase(tool)),
        );
        let notes = call_latency(tool).into_iter().chain(errors(tool)).collect();
        Section {
            facts: facts(tool),
            notes,
            ..Section::grid(&tool.tool, rows::phase_columns(), rows)
        }
    })
}

fn facts(tool: &ToolRow) -> String {
    // A filter may select phases without their calls.
    let mut facts = Vec::from_iter((tool.calls > 0).then(|| plural(tool.calls, "call")));
    facts.extend((tool.failed > 0).then(|| format!("{} failed", tool.failed)));
    facts.extend((tool.unmeasured > 0).then(|| format!("{} unmeasured", tool.unmeasured)));
    if tool.calls > tool.unmeasured {
        facts.push(format!("{}{} in all", at_least(tool), short_duration(tool.total)));
    }
    facts.join(" · ")
}

fn call_latency(tool: &ToolRow) -> Option<Cell> {
    let &Latency { p50, p95, p99, max, .. } = tool.latency.as_ref()?;
    let figures = [("p50", p50), ("p95", p95), ("p99", p99), ("max", max)];
    let figures =
        figures.map(|(name, time)| format!("{name} {}{}", at_least(tool), short_duration(time)));
    Some(format!("a call: {}", figures.join(" · ")).into())
}

fn errors(tool: &ToolRow) -> Option<Cell> {
    let mut errors: Vec<_> = tool.errors.iter().collect();
    errors.sort_by(|a, b| b.1.cmp(a.1));
    let errors: Vec<_> = errors.iter().map(|(kind, n)| format!("{kind} ×{n}")).collect();
    (!errors.is_empty()).then(|| Cell::new(format!("errors: {}", errors.join(", ")), FAILURE))
}

/// The slowest span of each row that has one, with its trace.
fn slowest(report: &Report, title: &str, kind: Kind) -> Section {
    let rows = report.rows().filter(|(id, _)| id.kind == kind);
    let mut rows: Vec<_> = rows.filter_map(|(id, it)| Some((id, it.latency?))).collect();
    rows.sort_by_key(|(_, latency)| std::cmp::Reverse(latency.max));
    let listed = rows.iter().take(LIST_LENGTH).map(|(id, latency)| {
        let trace = Cell::new(latency.slowest_trace_id.to_string(), FAINT);
        vec![id.name().into(), short_duration(latency.max).into(), trace]
    });
    let name = Column::elastic(kind.as_str(), NAME_ROOM);
    let columns = vec![name, Column::figure("took", 1), Column::text("trace", 2)];
    let facts = overflow(rows.len()).map(|more| more.text).unwrap_or_default();
    Section { facts, ..Section::grid(title, columns, listed.collect()) }
}

fn histograms(report: &Report) -> impl Iterator<Item = &[Bucket]> {
    let latencies = report.phases.iter().filter_map(|row| row.latency.as_ref());
    latencies.map(|latency| &latency.histogram[..])
}

/// The buckets from the first to the last that any phase uses.
fn scale(report: &Report) -> Range<usize> {
    let used = || {
        let buckets = histograms(report).flat_map(|buckets| buckets.iter().enumerate());
        buckets.filter(|(_, bucket)| bucket.count > 0).map(|(index, _)| index)
    };
    used().min().unwrap_or(0)..used().max().map_or(0, |last| last + 1)
}

fn spread_legend(report: &Report) -> Option<Section> {
    let buckets = histograms(report).next()?.get(scale(report))?;
    let bounds: Vec<_> =
        buckets.iter().map(|it| it.up_to.map_or("more".to_owned(), short_duration)).collect();
    let meaning = format!("{SPREAD}: attempts up to {}", bounds.join(", "));
    Some(Section { is_terminal_only: true, ..Section::note(meaning, FAINT) })
}
