//! A comparison, in every format.

use super::csv::Sheet;
use super::grid::{Cell, Column};
use super::html::Page;
use super::json::{Json, object};
use super::section::Section;
use super::text::{ACCENT, DOUBT, FAILURE, FAINT, STRONG, percent, short_duration};
use super::{Answer, rows};
use crate::report::analysis::{Change, Comparison, Kind, Row, Verdict};
use crate::report::select::Caveats;
use crate::util::text::plural;

const SIDE: &str = "count failed unmeasured p50_ms p95_ms p99_ms max_ms slowest_trace_id total_ms";

const CSV: &str = "kind,name,verdict,\
    base_count,base_failed,base_unmeasured,base_p50_ms,base_p95_ms,base_p99_ms,base_max_ms,\
    new_count,new_failed,new_unmeasured,new_p50_ms,new_p95_ms,new_p99_ms,new_max_ms,partial";

const COLUMNS: [Column; 8] = [
    Column::elastic("name", 16),
    Column::text("kind", 4),
    Column::text("verdict", 9),
    Column::figure("p50", 8),
    Column::figure("p95", 7),
    Column::figure("p99", 0),
    Column::figure("failed", 6),
    Column::figure("count", 3),
];

impl Answer for Comparison {
    fn caveats(&self) -> &Caveats {
        &self.caveats
    }

    fn sections(&self) -> Vec<Section> {
        let method = format!(
            "Each cell is base → new. A verdict needs statistical evidence, and a change above {}%.",
            (self.threshold * 100.0) as f32,
        );
        vec![
            Section::note(conclusion(self), STRONG),
            Section::grid("", COLUMNS.into(), self.changes.iter().map(row).collect()),
            Section::note(method, FAINT),
        ]
    }

    fn json(&self) -> Json {
        object! { "changes": Json::list(&self.changes, json) }
    }

    fn sheet(&self) -> Sheet {
        Sheet { columns: CSV.to_owned(), records: self.changes.iter().map(json).collect() }
    }

    fn page(&self) -> Page {
        Page::of_comparison(self)
    }
}

fn json(change: &Change) -> Json {
    let side = |row: &Option<Row>| row.as_ref().map_or(Json::NULL, |row| rows::fields(row, SIDE));
    object! {
        "kind": change.id.kind.as_str(),
        "name": change.id.name(),
        "base": side(&change.base),
        "new": side(&change.new),
        "verdict": change.verdict.as_str(),
    }
}

/// What got worse, and what explains it.
fn conclusion(Comparison { changes, .. }: &Comparison) -> String {
    let with = |verdict| changes.iter().filter(move |change| change.verdict == verdict);
    let causes = with(Verdict::Slower).chain(with(Verdict::Added)).filter(|it| it.is_leaf());
    let cause = causes.max_by(|a, b| a.added_time().total_cmp(&b.added_time()));
    let is_its_tool = |it: &&Change| {
        it.id.kind == Kind::Tool
            && cause
                .is_some_and(|cause| cause.id.kind == Kind::Phase && cause.id.owner == it.id.owner)
    };
    let agent = with(Verdict::Slower).find(|it| it.id.kind == Kind::Agent);
    let whole = agent.or_else(|| with(Verdict::Slower).find(is_its_tool));

    let mut sentences = Vec::new();
    sentences.extend(match (whole.zip(cause), agent.or(with(Verdict::Slower).next())) {
        (Some((whole, cause)), _) => Some(format!(
            "{}; the {} that adds most is {} ({}).",
            verdict_clause(whole, "slower"),
            cause.id.kind.as_str(),
            cause.id.name(),
            movement(cause),
        )),
        (None, slower) => slower.map(|it| verdict_clause(it, "slower") + "."),
    });
    let failing = changes.iter().filter(|it| it.fails_more).min_by_key(|it| !it.is_leaf());
    sentences
        .extend(failing.map(|it| format!("{} fails more ({}).", it.id.name(), sides(it, rate))));
    if sentences.is_empty() {
        sentences.push(match (with(Verdict::Faster).next_back(), with(Verdict::Same).count()) {
            (Some(faster), _) => {
                format!("No regression was found, and {}.", verdict_clause(faster, "faster"))
            }
            (None, 0) => "Nothing can be judged: no row has 10 spans on both sides.".to_owned(),
            (None, same) => format!("No change was found in {}.", plural(same as u64, "row")),
        });
    }
    sentences.join(" ")
}

fn verdict_clause(change: &Change, verdict: &str) -> String {
    format!("{} is {verdict} ({})", change.id.name(), movement(change))
}

/// Such as `p50 200ms → 300ms, +50%`.
fn movement(change: &Change) -> String {
    let of =
        |side: &Option<Row>| Some(side.as_ref()?.latency.as_ref()?.percentile(change.percentile));
    let times = sides(change, |figures| time(figures, change.percentile));
    match of(&change.base).zip(of(&change.new)).filter(|(base, _)| *base > 0) {
        Some((base, new)) => {
            let by = (new as f64 / base as f64 - 1.0) * 100.0;
            format!("p{} {times}, {by:+.0}%", change.percentile)
        }
        None => format!("p{} {times}", change.percentile),
    }
}

fn row(change: &Change) -> Vec<Cell> {
    let style = match change.verdict {
        Verdict::Slower | Verdict::MoreFailures => FAILURE,
        Verdict::Added | Verdict::Removed => DOUBT,
        Verdict::Faster => ACCENT,
        Verdict::Same | Verdict::TooFew => FAINT,
    };
    let has_failures = [&change.base, &change.new].into_iter().flatten().any(|it| it.failed > 0);
    let mut cells = vec![
        change.id.name().into(),
        Cell::new(change.id.kind.as_str(), FAINT),
        Cell::new(change.verdict.as_str(), style),
    ];
    cells.extend([50, 95, 99].map(|percentile| sides(change, |it| time(it, percentile)).into()));
    cells.push(if has_failures { sides(change, rate).into() } else { Cell::default() });
    cells.push(sides(change, |it| it.measured.to_string()).into());
    cells
}

fn sides(change: &Change, show: impl Fn(&Row) -> String) -> String {
    [&change.base, &change.new].map(|side| side.as_ref().map_or("-".to_owned(), &show)).join(" → ")
}

fn time(figures: &Row, percentile: u8) -> String {
    figures.latency.as_ref().map_or("-".to_owned(), |it| short_duration(it.percentile(percentile)))
}

fn rate(figures: &Row) -> String {
    percent(figures.failure_rate())
}
