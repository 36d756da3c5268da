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

type Rate = fn(&Row) -> f64;

const RATES: [(Verdict, &str, Rate); 2] = [
    (Verdict::MoreFailures, "fails more", Row::failure_rate),
    (Verdict::MoreCutOff, "is cut off more", Row::cut_off_rate),
];

/// A rate that rises by this much is mentioned even without evidence.
const NOTABLE_RATE: f64 = 0.05;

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

/// What got worse and what explains it, or else what the gate lets pass that a reader should know.
fn conclusion(comparison: &Comparison) -> String {
    let changes = &comparison.changes[..];
    let mut sentences = Vec::from_iter(slowdown(changes));
    sentences.extend(more_often(comparison).filter(|_| !sentences.is_empty()));
    for (verdict, words, rate) in RATES {
        let rising = changes.iter().filter(|it| it.is(verdict));
        sentences.extend(innermost(rising).map(|it| rise(it, words, rate) + "."));
    }
    if !sentences.is_empty() {
        return sentences.join(" ");
    }
    let one_sided = changes.iter().filter(|it| it.is(Verdict::Added) || it.is(Verdict::Removed));
    match one_sided.count() as u64 {
        0 => no_regression(comparison),
        count => format!(
            "{} Not judged, since only one side has each: {}.",
            no_regression(comparison),
            plural(count, "row")
        ),
    }
}

fn no_regression(Comparison { changes, threshold, .. }: &Comparison) -> String {
    let with = |verdict| changes.iter().filter(move |change| change.is(verdict));
    let most = |verdict| {
        with(verdict).max_by(|a, b| a.added_time().abs().total_cmp(&b.added_time().abs()))
    };
    let rising_rate = RATES.into_iter().find_map(|(_, words, rate)| {
        let has_risen = |it: &&Change| {
            let sides = it.base.as_ref().zip(it.new.as_ref()).filter(|_| !it.is(Verdict::TooFew));
            sides.is_some_and(|(base, new)| {
                rate(new) > rate(base) * (1.0 + threshold) + NOTABLE_RATE
            })
        };
        innermost(changes.iter().filter(has_risen)).map(|it| rise(it, words, rate))
    });
    let unclear =
        most(Verdict::Unclear).map(|it| clause(it, "unclear")).into_iter().chain(rising_rate);
    match (
        Vec::from_iter(unclear).join(", and "),
        most(Verdict::Faster),
        with(Verdict::Same).count(),
    ) {
        (doubts, ..) if !doubts.is_empty() => {
            format!(
                "No regression was shown, but {doubts}: that may be chance, and more runs would tell."
            )
        }
        (_, Some(it), _) => format!("No regression was found, and {}.", clause(it, "faster")),
        (.., 0) => "Nothing can be judged: no row is in 10 runs on both sides.".to_owned(),
        (.., same) => format!("No change was found in {}.", plural(same as u64, "row")),
    }
}

fn innermost<'a>(changes: impl Iterator<Item = &'a Change>) -> Option<&'a Change> {
    let order = [Kind::Phase, Kind::Model, Kind::Tool, Kind::Agent];
    changes.min_by_key(|it| order.iter().position(|&kind| kind == it.id.kind))
}

fn rise(change: &Change, words: &str, rate: Rate) -> String {
    format!("{} {words} ({})", change.id.name(), sides(change, |row| percent(rate(row))))
}

/// A run is also slower if it makes more calls, although none of them is.
fn more_often(Comparison { changes, runs, threshold, .. }: &Comparison) -> Option<String> {
    let calls = changes.iter().filter(|it| matches!(it.id.kind, Kind::Tool | Kind::Model));
    let each_run = calls.filter_map(|change| {
        let sides = [change.base.as_ref()?, change.new.as_ref()?];
        let [counts, times] = [Row::all, |row: &Row| row.total]
            .map(|figure| [0, 1].map(|side| figure(sides[side]) as f64 / runs[side] as f64));
        (counts[1] > counts[0] * (1.0 + 2.0 * threshold)).then_some((
            change,
            counts,
            times[1] - times[0],
        ))
    });
    let (change, [base, new], _) =
        each_run.max_by(|a, b| a.2.total_cmp(&b.2)).filter(|_| !runs.contains(&0))?;
    Some(format!("{} is called more often ({base:.1} → {new:.1} times a run).", change.id.name()))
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
