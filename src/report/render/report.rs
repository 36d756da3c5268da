//! A report, in every format.

use std::cmp::Reverse;
use std::fmt::{self, Formatter};
use std::ops::Range;

use foldhash::HashMap;

use super::csv::Sheet;
use super::grid::{Cell, Column};
use super::html::Page;
use super::json::{Json, millis, object};
use super::rows::{self, NAME_ROOM, SPREAD, at_least};
use super::section::{LIST_LENGTH, Section, overflow};
use super::text::{DOUBT, FAILURE, FAINT, PLAIN, short_duration};
use super::{Answer, groups};
use crate::report::analysis::{Amount, BUCKET_EDGES, BudgetRow, Kind, Report, Row, Rows};
use crate::report::select::Caveats;
use crate::util::text::plural;

pub(super) const NOTHING: &str = "No calls or phases were found.";

/// Of a budget, for each gate.
const VERDICTS: [&str; 3] = ["broken", "undecided", "kept"];

const CSV: &str = "tool,phase,count,failed,unmeasured,p50_ms,p95_ms,p99_ms,max_ms,total_ms,\
    slowest_trace_id,share,tool_calls,tool_failed,tool_unmeasured,tool_inferred,tool_total_ms,\
    tool_unaccounted_ms,tool_errors,partial,unmeasured_ms,tool_p50_ms,tool_p95_ms,tool_p99_ms,\
    tool_max_ms";

/// These follow `group`, which is older.
const CSV_END: &str = "wait,cut_off,cut_off_ms,tool_cut_off,tool_cut_off_ms";

impl Answer for Report {
    fn caveats(&self) -> &Caveats {
        &self.caveats
    }

    fn sections(&self) -> Vec<Section> {
        let (rows, agents) = (&self.rows, agents(&self.rows));
        let note = |row: &BudgetRow| {
            Cell::new(row.to_string(), [FAILURE, DOUBT, PLAIN][row.gate as usize])
        };
        let notes = self.budgets.iter().map(note).collect();
        let mut sections = vec![Section { notes, ..Section::titled("Budgets") }];
        if agents.is_empty() && rows.0.iter().all(|row| row.id.kind == Kind::Agent) {
            sections.push(Section::note(NOTHING, PLAIN));
        } else if let Some(key) = &self.grouped_by {
            sections.extend(groups::sections(self, key, !agents.is_empty()));
        } else {
            let models = rows.of(Kind::Model).iter().map(rows::model).collect();
            sections.push(Section::grid(
                "Agents",
                rows::agent_columns(),
                agents.iter().map(rows::agent).collect(),
            ));
            sections.push(Section::grid("Models", rows::model_columns(), models));
            sections.extend(tools(rows));
            sections.push(slowest(rows, "Slowest runs", Kind::Agent));
            sections.push(slowest(rows, "Slowest attempts", Kind::Phase));
            sections.extend(spread_legend(rows));
        }
        if rows.of(Kind::Tool).iter().any(|tool| tool.inferred > 0) {
            let meaning = "≥: some calls reported no end, and count up to their last activity";
            sections.push(Section::note(meaning, FAINT));
        }
        sections
    }

    fn json(&self) -> Json {
        let lists = |start: Json, rows: &Rows| {
            let list = |kind| Json::list(rows.of(kind), rows::json);
            (start.with("phases", list(Kind::Phase)).with("tools", list(Kind::Tool)))
                .with("partial", self.partial())
                .with("agents", list(Kind::Agent))
                .with("models", list(Kind::Model))
        };
        let mut json = lists(object! {}, &self.rows);
        if self.grouped_by.is_some() {
            let group = |(value, rows): &(Option<String>, _)| {
                lists(object! { "value": value.clone() }, rows)
            };
            json = json.with("groups", Json::list(&self.groups, group));
        }
        if self.budgets.is_empty() {
            json
        } else {
            json.with("budgets", Json::list(&self.budgets, budget))
        }
    }

    /// A record for each phase with its tool beside it, and then one for each tool that has no phases.
    fn sheet(&self) -> Sheet {
        let records = |rows: &Rows, group: &Option<String>| -> Vec<Json> {
            let tools: HashMap<_, _> =
                rows.of(Kind::Tool).iter().map(|it| (&it.id.owner, it)).collect();
            let phases =
                rows.of(Kind::Phase).iter().map(|it| (rows::json(it), tools[&it.id.owner]));
            let bare = rows.tools().filter(|(_, phases)| phases.is_empty());
            let all = phases.chain(bare.map(|(tool, _)| (rows::fields(tool, "tool"), tool)));
            all.map(
                |(own, tool)| object! { "": own, "tool": rows::json(tool), "group": group.clone() },
            )
            .collect()
        };
        match self.grouped_by {
            None => {
                Sheet { columns: format!("{CSV},{CSV_END}"), records: records(&self.rows, &None) }
            }
            Some(_) => Sheet {
                columns: format!("{CSV},group,{CSV_END}"),
                records: self
                    .groups
                    .iter()
                    .flat_map(|(value, rows)| records(rows, value))
                    .collect(),
            },
        }
    }

    fn page(&self) -> Page {
        Page::of_report(self)
    }
}

/// Runs that are known only from progress have nothing to show.
fn agents(rows: &Rows) -> &[Row] {
    let tells = |row: &Row| {
        row.measured + row.failed + row.cut_off > 0
            || !row.id.owner.is_empty()
            || row.tokens[0] > Some(0)
    };
    Some(rows.of(Kind::Agent)).filter(|agents| agents.iter().any(tells)).unwrap_or_default()
}

fn budget(row: &BudgetRow) -> Json {
    object! {
        "budget": row.budget.to_string(),
        "kind": row.kind.map(Kind::as_str),
        "verdict": VERDICTS[row.gate as usize],
        "actual": row.actual.and_then(|actual| match actual {
            Amount::Time(time) => millis(time).as_f64(),
            Amount::Count(count) => Some(count as f64),
            Amount::Percent(percent) => Some(percent),
        }),
    }
}

impl fmt::Display for BudgetRow {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { budget, remark, .. } = self;
        let actual = match (self.kind, self.actual) {
            (None, _) => return write!(f, "{budget} names no row{remark}"),
            (_, None) => return write!(f, "{budget} has nothing measured to judge{remark}"),
            (_, Some(Amount::Time(time))) => short_duration(time),
            (_, Some(Amount::Count(count))) => count.to_string(),
            (_, Some(Amount::Percent(percent))) => format!("{percent:.2}%"),
        };
        write!(f, "{budget} is {}, at {actual}{remark}", VERDICTS[self.gate as usize])
    }
}

fn tools(all: &Rows) -> impl Iterator<Item = Section> {
    let scale = scale(all);
    all.tools().map(move |(tool, phases)| {
        let mut rows: Vec<_> = phases.iter().map(|row| rows::phase(row, scale.clone())).collect();
        rows.extend((!rows.is_empty() && tool.own_time() > 0).then(|| rows::no_phase(tool)));
        let notes = call_latency(tool).into_iter().chain(errors(tool)).collect();
        Section {
            facts: facts(tool),
            notes,
            ..Section::grid(&tool.id.name(), rows::phase_columns(), rows)
        }
    })
}

fn facts(tool: &Row) -> String {
    let facts = [
        // A filter may select phases without their calls.
        (tool.all(), plural(tool.all(), "call")),
        (tool.failed, format!("{} failed", tool.failed)),
        (tool.cut_off, format!("{} cut off ({})", tool.cut_off, short_duration(tool.cut_off_time))),
        (tool.unmeasured - tool.cut_off, format!("{} unmeasured", tool.unmeasured - tool.cut_off)),
        (tool.measured, format!("{}{} in all", at_least(tool), short_duration(tool.total))),
    ];
    facts.into_iter().filter(|fact| fact.0 > 0).map(|fact| fact.1).collect::<Vec<_>>().join(" · ")
}

fn call_latency(tool: &Row) -> Option<Cell> {
    let latency = tool.latency.as_ref()?;
    let figures = [("p50", 50), ("p95", 95), ("p99", 99), ("max", 100)].map(|(name, rank)| {
        format!("{name} {}{}", at_least(tool), short_duration(latency.percentile(rank)))
    });
    Some(format!("a call: {}", figures.join(" · ")).into())
}

fn errors(tool: &Row) -> Option<Cell> {
    let mut errors: Vec<_> = tool.errors.iter().collect();
    errors.sort_by(|a, b| b.1.cmp(a.1));
    let errors: Vec<_> = errors.iter().map(|(kind, n)| format!("{kind} ×{n}")).collect();
    (!errors.is_empty()).then(|| Cell::new(format!("errors: {}", errors.join(", ")), FAILURE))
}

/// The slowest span of each row that has one, with its trace.
fn slowest(rows: &Rows, title: &str, kind: Kind) -> Section {
    let mut rows: Vec<_> = rows
        .of(kind)
        .iter()
        .filter(|it| !it.is_wait)
        .filter_map(|it| Some((it, it.slowest?)))
        .collect();
    rows.sort_by_key(|&(_, (length, _))| Reverse(length));
    let listed = rows.iter().take(LIST_LENGTH).map(|&(row, (length, Reverse(trace)))| {
        let trace = Cell::new(format!("{trace:032x}"), FAINT).linked(trace, None);
        vec![row.id.name().into(), short_duration(length).into(), trace]
    });
    let name = Column::elastic(kind.as_str(), NAME_ROOM);
    let columns = vec![name, Column::figure("took", 1), Column::text("trace", 2)];
    let facts = overflow(rows.len()).map(|more| more.text).unwrap_or_default();
    Section { facts, ..Section::grid(title, columns, listed.collect()) }
}

/// The buckets from the first to the last that any phase uses.
fn scale(rows: &Rows) -> Range<usize> {
    let latencies = || rows.of(Kind::Phase).iter().filter_map(|row| row.latency.as_ref());
    let used =
        || (0..=BUCKET_EDGES.len()).filter(|&it| latencies().any(|row| row.histogram[it] > 0));
    used().min().unwrap_or(0)..used().max().map_or(0, |last| last + 1)
}

fn spread_legend(rows: &Rows) -> Option<Section> {
    let bound = |index| BUCKET_EDGES.get(index).copied().map_or("more".to_owned(), short_duration);
    let bounds: Vec<_> = scale(rows).map(bound).collect();
    let meaning = format!("{SPREAD}: attempts up to {}", bounds.join(", "));
    (!bounds.is_empty())
        .then(|| Section { is_terminal_only: true, ..Section::note(meaning, FAINT) })
}
