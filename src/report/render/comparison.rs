//! A comparison, in every format.

use super::csv::Sheet;
use super::grid::{Cell, Column};
use super::html::Page;
use super::json::{Json, object};
use super::section::Section;
use super::text::{ACCENT, DOUBT, FAILURE, FAINT, STRONG, percent, short_duration};
use super::{Answer, rows};
use crate::report::analysis::{Change, Comparison, Kind, Row, Trait, Verdict};
use crate::report::select::Caveats;
use crate::util::text::plural;

const SIDE: &str = "count failed unmeasured p50_ms p95_ms p99_ms max_ms slowest_trace_id total_ms \
    cut_off cut_off_ms";

const CSV: &str = "kind,name,verdict,\
    base_count,base_failed,base_unmeasured,base_p50_ms,base_p95_ms,base_p99_ms,base_max_ms,\
    new_count,new_failed,new_unmeasured,new_p50_ms,new_p95_ms,new_p99_ms,new_max_ms,partial,\
    base_cut_off,base_cut_off_ms,new_cut_off,new_cut_off_ms,only_for";

const COLUMNS: [Column; 10] = [
    Column::elastic("name", 16),
    Column::text("kind", 4),
    Column::text("verdict", 9),
    Column::figure("p50", 8),
    Column::figure("p95", 7),
    Column::figure("p99", 0),
    Column::figure("failed", 6),
    Column::figure("cut off", 6),
    Column::figure("count", 3),
    Column::below("note"),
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
        Sheet {
            columns: CSV.to_owned(),
            records: self
                .changes
                .iter()
                .map(|it| json(it).with("only_for", only_for(it)))
                .collect(),
        }
    }

    fn page(&self) -> Page {
        Page::of_comparison(self)
    }
}

fn json(change: &Change) -> Json {
    let side = |row: &Option<Row>| row.as_ref().map_or(Json::NULL, |row| rows::fields(row, SIDE));
    let pair = |it: &Trait| object! { "key": it.key.as_str(), "value": it.value.as_str() };
    object! {
        "kind": change.id.kind.as_str(),
        "name": change.id.name(),
        "base": side(&change.base),
        "new": side(&change.new),
        "verdict": change.verdict().as_str(),
        "only_for": Json::list(&change.only_for, pair),
    }
}

/// What got worse, and what explains it.
fn conclusion(Comparison { changes, .. }: &Comparison) -> String {
    let with = |verdict| changes.iter().filter(move |change| change.is(verdict));
    let mut sentences = Vec::from_iter(slowdown(changes));
    let rates = [
        (Verdict::MoreFailures, "fails more", Row::failure_rate as fn(&Row) -> f64),
        (Verdict::MoreCutOff, "is cut off more", Row::cut_off_rate),
    ];
    for (verdict, words, rate) in rates {
        let innermost = with(verdict).min_by_key(|it| [3, 1, 2, 0][it.id.kind as usize]);
        let sentence = |it: &Change| {
            format!("{} {words} ({}).", it.id.name(), sides(it, |row| percent(rate(row))))
        };
        sentences.extend(innermost.map(sentence));
    }
    if !sentences.is_empty() {
        return sentences.join(" ");
    }
    let most = |verdict| {
        with(verdict).max_by(|a, b| a.added_time().abs().total_cmp(&b.added_time().abs()))
    };
    match (most(Verdict::Unclear), most(Verdict::Faster), with(Verdict::Same).count()) {
        (Some(it), ..) => format!(
            "No regression was shown, but {} is unclear ({}): that may be chance, and more runs would tell.",
            it.id.name(),
            movement(it)
        ),
        (_, Some(it), _) => format!("No regression was found, and {}.", clause(it, "faster")),
        (.., 0) => "Nothing can be judged: no row is in 10 runs on both sides.".to_owned(),
        (.., same) => format!("No change was found in {}.", plural(same as u64, "row")),
    }
}

/// It names the innermost step that adds most, and the agent that this slows.
fn slowdown(changes: &[Change]) -> Option<String> {
    let slower = || changes.iter().filter(|it| it.is(Verdict::Slower));
    let first = slower().next()?;
    let suspects = changes.iter().filter(|it| it.is(Verdict::Slower) || it.is(Verdict::Added));
    let cause = suspects.max_by(|a, b| a.added_time().total_cmp(&b.added_time()))?;
    let agent = slower().find(|it| it.id.kind == Kind::Agent && it.id != cause.id);
    if !cause.is(Verdict::Slower) {
        let (whole, kind) = (clause(agent.unwrap_or(first), "slower"), cause.id.kind.as_str());
        return Some(format!(
            "{whole}; what adds most is the new {kind} {} ({}).",
            cause.id.name(),
            movement(cause)
        ));
    }
    let only = only_for(cause).map_or(String::new(), |it| format!(", only for {it}"));
    let agent =
        agent.map_or(String::new(), |it| format!(" So is {} ({}).", it.id.name(), movement(it)));
    Some(format!("{}{only}.{agent}", clause(cause, "slower")))
}

/// Such as `tenant=acme or globex`.
fn only_for(change: &Change) -> Option<String> {
    let values: Vec<_> = change.only_for.iter().map(|it| it.value.as_str()).collect();
    Some(format!("{}={}", change.only_for.first()?.key, values.join(" or ")))
}

fn clause(change: &Change, verdict: &str) -> String {
    format!("{} is {verdict} ({})", change.id.name(), movement(change))
}

/// Such as `p50 200ms → 300ms`.
fn movement(change: &Change) -> String {
    format!("p{} {}", change.percentile, sides(change, |row| time(row, change.percentile)))
}

fn row(change: &Change) -> Vec<Cell> {
    let style = match change.verdict() {
        Verdict::Slower | Verdict::MoreFailures | Verdict::MoreCutOff => FAILURE,
        Verdict::Added | Verdict::Removed | Verdict::Unclear => DOUBT,
        Verdict::Faster => ACCENT,
        Verdict::Same | Verdict::TooFew => FAINT,
    };
    let mut cells = vec![
        change.id.name().into(),
        Cell::new(change.id.kind.as_str(), FAINT),
        Cell::new(change.verdict().as_str(), style),
    ];
    cells.extend([50, 95, 99].map(|percentile| sides(change, |it| time(it, percentile)).into()));
    cells.extend([Row::failure_rate, Row::cut_off_rate].map(|rate| {
        let has_any = [&change.base, &change.new].into_iter().flatten().any(|it| rate(it) > 0.0);
        if has_any { sides(change, |it| percent(rate(it))).into() } else { Cell::default() }
    }));
    cells.push(sides(change, |it| it.measured.to_string()).into());
    cells.push(
        only_for(change).map(|it| Cell::new(format!("only for {it}"), FAILURE)).unwrap_or_default(),
    );
    cells
}

fn sides(change: &Change, show: impl Fn(&Row) -> String) -> String {
    [&change.base, &change.new].map(|side| side.as_ref().map_or("-".to_owned(), &show)).join(" → ")
}

fn time(figures: &Row, percentile: u8) -> String {
    figures.latency.as_ref().map_or("-".to_owned(), |it| short_duration(it.percentile(percentile)))
}
