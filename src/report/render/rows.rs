//! A report's row: its cells for people, and its fields for programs.

use std::ops::Range;

use serde_json::Value;

use super::grid::{Cell, Column};
use super::json::{Json, known, millis, object};
use super::text::{ACCENT, DOUBT, FAILURE, FAINT, percent, short_count, short_duration};
use crate::report::analysis::{BUCKET_EDGES, Kind, Latency, Row};
use crate::util::clock::Nanos;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
pub(super) const NAME_ROOM: usize = 12;
pub(super) const SPREAD: &str = "spread";

/// The fields of each [`Kind`] in JSON.
const FIELDS: [&str; 4] = [
    "agent runs failed unmeasured p50_ms p95_ms p99_ms max_ms slowest_trace_id total_ms tool_ms \
     model_ms other_ms input_tokens output_tokens wait_ms cut_off cut_off_ms",
    "model calls failed unmeasured p50_ms p95_ms p99_ms max_ms slowest_trace_id total_ms \
     input_tokens output_tokens cache_read_tokens cut_off cut_off_ms",
    "tool calls failed unmeasured inferred total_ms unaccounted_ms errors p50_ms p95_ms p99_ms max_ms \
     slowest_trace_id cut_off cut_off_ms",
    "tool phase count failed unmeasured p50_ms p95_ms p99_ms max_ms total_ms slowest_trace_id share \
     histogram unmeasured_ms wait cut_off cut_off_ms",
];

/// The columns that all rows have, after their name and their count.
const SERIES: [Column; 8] = [
    Column::figure("failed", 8),
    Column::figure("cut off", 8),
    Column::figure("unmeasured", 7),
    Column::figure("p50", 9),
    Column::figure("p95", 9),
    Column::figure("p99", 0),
    Column::figure("max", 2),
    Column::figure("total", 3),
];

const TOKENS: Column = Column::figure("tokens in/out", 4);

pub(super) fn json(row: &Row) -> Json {
    fields(row, FIELDS[row.id.kind as usize])
}

/// An object with the fields that `names` lists.
pub(super) fn fields(row: &Row, names: &'static str) -> Json {
    let percentile = |rank| row.latency.as_ref().map(|it| millis(it.percentile(rank))).into();
    let field = |name| match name {
        "agent" => known(&row.id.owner).into(),
        "model" | "tool" => row.id.owner.as_str().into(),
        "phase" => row.id.phase.as_str().into(),
        "runs" | "calls" => row.all().into(),
        "count" => row.measured.into(),
        "failed" => row.failed.into(),
        "unmeasured" => row.unmeasured.into(),
        "inferred" => row.inferred.into(),
        "p50_ms" => percentile(50),
        "p95_ms" => percentile(95),
        "p99_ms" => percentile(99),
        "max_ms" => percentile(100),
        "slowest_trace_id" => row.slowest_trace().into(),
        "total_ms" => millis(row.total).into(),
        "tool_ms" => millis(row.in_tools).into(),
        "model_ms" => millis(row.in_models).into(),
        "other_ms" | "unaccounted_ms" => millis(row.own_time()).into(),
        "unmeasured_ms" => millis(row.unmeasured_time).into(),
        "input_tokens" => row.tokens[0].unwrap_or(0).into(),
        "output_tokens" => row.tokens[1].unwrap_or(0).into(),
        "cache_read_tokens" => row.tokens[2].unwrap_or(0).into(),
        "wait_ms" => millis(row.waited).into(),
        "wait" => row.is_wait.into(),
        "cut_off" => row.cut_off.into(),
        "cut_off_ms" => millis(row.cut_off_time).into(),
        "errors" => Value::from_iter(row.errors.clone()).into(),
        "share" => row.share.into(),
        "histogram" => row.latency.as_ref().map_or(Json::NULL, filled_buckets),
        _ => Json::NULL,
    };
    Json::Object(names.split(' ').map(|name| (name, field(name))).collect())
}

fn filled_buckets(latency: &Latency) -> Json {
    let edge = |index: usize| BUCKET_EDGES.get(index).copied().map(millis);
    Json::list(latency.histogram.into_iter().enumerate().filter(|it| it.1 > 0), |(index, count)| {
        object! { "above_ms": edge(index.wrapping_sub(1)), "up_to_ms": edge(index), "count": count }
    })
}

fn columns(name: &'static str, count: &'static str, last: &[Column]) -> Vec<Column> {
    [&[Column::elastic(name, NAME_ROOM), Column::figure(count, 9)], &SERIES[..], last].concat()
}

pub(super) fn agent_columns() -> Vec<Column> {
    let [model, tools, other] = ["model", "tools", "other"].map(|part| Column::figure(part, 6));
    columns("agent", "runs", &[model, tools, other, Column::figure("waiting", 7), TOKENS])
}

pub(super) fn model_columns() -> Vec<Column> {
    columns("model", "calls", &[TOKENS])
}

pub(super) fn phase_columns() -> Vec<Column> {
    columns("phase", "count", &[Column::figure("share", 6), Column::text(SPREAD, 1)])
}

pub(super) fn group_columns(kind: Kind) -> Vec<Column> {
    let mut columns = columns(kind.as_str(), "count", &[]);
    columns.insert(1, Column::elastic("value", 2 * NAME_ROOM));
    columns
}

pub(super) fn in_group(row: &Row, value: Option<&str>) -> Vec<Cell> {
    let name = format!("{} {}", row.id.name(), at_least(row));
    let mut cells = series(name.trim_end(), row.measured, row);
    cells.insert(1, value.map_or(Cell::new("(none)", FAINT), |value| Cell::new(value, ACCENT)));
    cells
}

pub(super) fn agent(row: &Row) -> Vec<Cell> {
    let mut cells = series(&row.id.name(), row.all(), row);
    cells.extend([row.in_models, row.in_tools, row.own_time()].map(|it| share(row.share_of(it))));
    cells.push(if row.waited > 0 { share(row.share_of(row.waited)) } else { Cell::default() });
    cells.push(tokens(row));
    cells
}

pub(super) fn model(row: &Row) -> Vec<Cell> {
    [series(&row.id.name(), row.all(), row), vec![tokens(row)]].concat()
}

/// `scale` picks the buckets of its histogram.
pub(super) fn phase(row: &Row, scale: Range<usize>) -> Vec<Cell> {
    let mut cells = series(&row.id.phase, row.measured, row);
    let share = if row.is_wait { Cell::new("wait", FAINT) } else { share(row.share) };
    let buckets = row.latency.as_ref().and_then(|latency| latency.histogram.get(scale));
    cells.extend([share, Cell::new(sparkline(buckets.unwrap_or_default()), ACCENT)]);
    cells
}

/// The time in a tool's calls that is in no phase, in the columns of its phases.
pub(super) fn no_phase(tool: &Row) -> Vec<Cell> {
    let mut cells = vec![Cell::new("(no phase)", FAINT)];
    cells.resize(1 + SERIES.len(), Cell::default());
    let total = format!("{}{}", at_least(tool), short_duration(tool.own_time()));
    let share = share(tool.share_of(tool.own_time())).text;
    cells.extend([total, share].map(|text| Cell::new(text, FAINT)));
    cells
}

pub(super) fn at_least(tool: &Row) -> &'static str {
    if tool.inferred > 0 { "≥" } else { "" }
}

fn series(name: &str, count: u64, row: &Row) -> Vec<Cell> {
    let apart = |count: u64, time: Nanos| match (count, time) {
        (0, _) => Cell::default(),
        (_, 0) => Cell::new(count.to_string(), DOUBT),
        _ => Cell::new(format!("{count} ({})", short_duration(time)), DOUBT),
    };
    let mut cells = vec![
        name.to_owned().into(),
        count.to_string().into(),
        Cell::new(row.failed.to_string(), if row.failed > 0 { FAILURE } else { FAINT }),
        apart(row.cut_off, row.cut_off_time),
        // Work that is cut off is unmeasured too, and has its own column.
        apart(row.unmeasured - row.cut_off, row.unmeasured_time - row.cut_off_time),
    ];
    let times = row.latency.as_ref().map(|it| [it.p50, it.p95, it.p99, it.max, row.total]);
    let times = times.map_or_else(|| ["-"; 5].map(String::from), |it| it.map(short_duration));
    cells.extend(times.map(Cell::from));
    cells
}

fn share(share: Option<f64>) -> Cell {
    share.map_or_else(|| "-".to_owned(), percent).into()
}

fn tokens(row: &Row) -> Cell {
    match row.tokens.map(Option::unwrap_or_default) {
        [0, 0, _] => Cell::default(),
        [input, output, _] => format!("{}/{}", short_count(input), short_count(output)).into(),
    }
}

/// A single attempt still gets a bar: the tail is what people look for.
fn sparkline(buckets: &[u64]) -> String {
    let tallest = buckets.iter().copied().max().unwrap_or(0);
    let bar = |&count: &u64| match count {
        0 => '·',
        _ => BARS[(count * BARS.len() as u64).div_ceil(tallest) as usize - 1],
    };
    buckets.iter().map(bar).collect()
}
