//! The columns of a report for people, and each row's cells.

use std::ops::Range;
use std::time::Duration;

use anstyle::Style;

use super::grid::{Cell, Column, Row};
use super::text::{ACCENT, DOUBT, FAILURE, FAINT, percent, short_count, short_duration};
use crate::report::analysis::{
    AgentRow, Bucket, Figures, Latency, ModelRow, PhaseRow, ToolRow, UNNAMED,
};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
pub(super) const NAME_ROOM: usize = 12;
pub(super) const SPREAD: &str = "spread";

/// The columns that all rows have, after their name and their count.
const SERIES: [Column; 7] = [
    Column::figure("failed", 8),
    Column::figure("unmeasured", 7),
    Column::figure("p50", 9),
    Column::figure("p95", 9),
    Column::figure("p99", 0),
    Column::figure("max", 2),
    Column::figure("total", 3),
];

const TOKENS: Column = Column::figure("tokens in/out", 4);

fn columns(name: &'static str, count: &'static str, last: &[Column]) -> Vec<Column> {
    [&[Column::elastic(name, NAME_ROOM), Column::figure(count, 9)], &SERIES[..], last].concat()
}

pub(super) fn agent_columns() -> Vec<Column> {
    let [model, tools, other] = ["model", "tools", "other"].map(|part| Column::figure(part, 6));
    columns("agent", "runs", &[model, tools, other, TOKENS])
}

pub(super) fn model_columns() -> Vec<Column> {
    columns("model", "calls", &[TOKENS])
}

pub(super) fn phase_columns() -> Vec<Column> {
    columns("phase", "count", &[Column::figure("share", 6), Column::text(SPREAD, 1)])
}

pub(super) fn group_columns(name: &'static str) -> Vec<Column> {
    let mut columns = columns(name, "count", &[]);
    columns.insert(1, Column::elastic("value", 2 * NAME_ROOM));
    columns
}

pub(super) fn in_group(name: &str, value: Option<&str>, figures: &Figures) -> Row {
    let counts = [figures.count, figures.failed, figures.unmeasured];
    let mut cells = series(name, counts, &figures.latency, figures.total);
    cells.insert(1, value.map_or(Cell::new("(none)", FAINT), |value| Cell::new(value, ACCENT)));
    cells
}

pub(super) fn agent_name(row: &AgentRow) -> &str {
    row.agent.as_deref().unwrap_or(UNNAMED)
}

pub(super) fn agent(row: &AgentRow) -> Row {
    let counts = [row.runs, row.failed, row.unmeasured];
    let mut cells = series(agent_name(row), counts, &row.latency, row.total);
    let share = |time: Duration| match row.total.is_zero() {
        true => "-".to_owned(),
        false => percent(time.div_duration_f64(row.total)),
    };
    cells.extend([row.model_time, row.tool_time, row.other_time].map(|time| share(time).into()));
    cells.push(tokens(row.input_tokens, row.output_tokens));
    cells
}

pub(super) fn model(row: &ModelRow) -> Row {
    let name = if row.model.is_empty() { UNNAMED } else { &row.model };
    let mut cells = series(name, [row.calls, row.failed, row.unmeasured], &row.latency, row.total);
    cells.push(tokens(row.input_tokens, row.output_tokens));
    cells
}

/// `scale` picks the buckets of its histogram.
pub(super) fn phase(row: &PhaseRow, scale: Range<usize>) -> Row {
    let counts = [row.count, row.failed, row.unmeasured];
    let mut cells = series(&row.phase, counts, &row.latency, row.total);
    if let [_, _, _, unmeasured, ..] = &mut cells[..]
        && !row.unmeasured_time.is_zero()
    {
        unmeasured.text += &format!(" ({})", short_duration(row.unmeasured_time));
    }
    let buckets = row.latency.as_ref().and_then(|latency| latency.histogram.get(scale));
    cells.push(row.share.map_or_else(|| "-".to_owned(), percent).into());
    cells.push(Cell::new(sparkline(buckets.unwrap_or_default()), ACCENT));
    cells
}

/// The time in a tool's calls that is in no phase, in the columns of its phases.
pub(super) fn no_phase(tool: &ToolRow) -> Row {
    let mut cells = vec![Cell::new("(no phase)", FAINT)];
    cells.resize(1 + SERIES.len(), Cell::default());
    let total = format!("{}{}", at_least(tool), short_duration(tool.unaccounted));
    let share = tool.share_of(tool.unaccounted).map(percent).unwrap_or_default();
    cells.extend([total, share].map(|text| Cell::new(text, FAINT)));
    cells
}

pub(super) fn at_least(tool: &ToolRow) -> &'static str {
    if tool.inferred > 0 { "≥" } else { "" }
}

fn series(name: &str, counts: [u64; 3], latency: &Option<Latency>, total: Duration) -> Row {
    let [count, failed, unmeasured] = counts;
    let warning = |count: u64, style: Style, zero: &str| match count {
        0 => Cell::new(zero, FAINT),
        _ => Cell::new(count.to_string(), style),
    };
    let mut cells = vec![
        name.to_owned().into(),
        count.to_string().into(),
        warning(failed, FAILURE, "0"),
        warning(unmeasured, DOUBT, ""),
    ];
    let times =
        latency.as_ref().map(|it| [it.p50, it.p95, it.p99, it.max, total].map(short_duration));
    cells.extend(times.unwrap_or_else(|| ["-"; 5].map(String::from)).map(Cell::from));
    cells
}

fn tokens(input: u64, output: u64) -> Cell {
    match (input, output) {
        (0, 0) => Cell::default(),
        _ => format!("{}/{}", short_count(input), short_count(output)).into(),
    }
}

/// A single attempt still gets a bar: the tail is what people look for.
fn sparkline(buckets: &[Bucket]) -> String {
    let tallest = buckets.iter().map(|bucket| bucket.count).max().unwrap_or(0);
    let bar = |bucket: &Bucket| match bucket.count {
        0 => '·',
        count => BARS[(count * BARS.len() as u64).div_ceil(tallest) as usize - 1],
    };
    buckets.iter().map(bar).collect()
}
