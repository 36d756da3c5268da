//! The sections of a comparison.

use super::grid::{Cell, Column, Row};
use super::section::Section;
use super::text::{ACCENT, DOUBT, FAILURE, FAINT, STRONG, percent, plural, short_duration};
use crate::report::analysis::{Change, Comparison, Figures, Kind, Verdict};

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

pub(super) fn sections(comparison: &Comparison) -> Vec<Section> {
    let method = format!(
        "Each cell is base → new. A verdict needs statistical evidence, and a change above {}%.",
        (comparison.threshold * 100.0) as f32,
    );
    vec![
        Section::note(conclusion(comparison), STRONG),
        Section::grid("", COLUMNS.into(), comparison.changes.iter().map(row).collect()),
        Section::note(method, FAINT),
    ]
}

/// What got worse, and what explains it.
fn conclusion(Comparison { changes, .. }: &Comparison) -> String {
    let with = |verdict| changes.iter().filter(move |change| change.verdict == verdict);
    let causes = with(Verdict::Slower).chain(with(Verdict::Added)).filter(|it| it.is_leaf());
    let cause = causes.max_by(|a, b| a.added_seconds().total_cmp(&b.added_seconds()));
    let is_its_tool = |it: &&Change| {
        it.kind == Kind::Tool
            && cause.is_some_and(|cause| cause.kind == Kind::Phase && cause.owner == it.owner)
    };
    let agent = with(Verdict::Slower).find(|it| it.kind == Kind::Agent);
    let whole = agent.or_else(|| with(Verdict::Slower).find(is_its_tool));

    let mut sentences = Vec::new();
    sentences.extend(match (whole.zip(cause), agent.or(with(Verdict::Slower).next())) {
        (Some((whole, cause)), _) => Some(format!(
            "{}; the {} that adds most is {} ({}).",
            verdict_clause(whole, "slower"),
            cause.kind.as_str(),
            cause.name,
            movement(cause),
        )),
        (None, slower) => slower.map(|it| verdict_clause(it, "slower") + "."),
    });
    let failing = changes.iter().filter(|it| it.fails_more).min_by_key(|it| !it.is_leaf());
    sentences.extend(failing.map(|it| format!("{} fails more ({}).", it.name, sides(it, rate))));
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
    format!("{} is {verdict} ({})", change.name, movement(change))
}

/// Such as `p50 200ms → 300ms, +50%`.
fn movement(change: &Change) -> String {
    let of = |side: &Option<Figures>| {
        Some(side.as_ref()?.latency.as_ref()?.percentile(change.percentile))
    };
    let times = sides(change, |figures| time(figures, change.percentile));
    match of(&change.base).zip(of(&change.new)).filter(|(base, _)| !base.is_zero()) {
        Some((base, new)) => {
            let by = (new.div_duration_f64(base) - 1.0) * 100.0;
            format!("p{} {times}, {by:+.0}%", change.percentile)
        }
        None => format!("p{} {times}", change.percentile),
    }
}

fn row(change: &Change) -> Row {
    let style = match change.verdict {
        Verdict::Slower | Verdict::MoreFailures => FAILURE,
        Verdict::Added | Verdict::Removed => DOUBT,
        Verdict::Faster => ACCENT,
        Verdict::Same | Verdict::TooFew => FAINT,
    };
    let has_failures = [&change.base, &change.new].into_iter().flatten().any(|it| it.failed > 0);
    let mut cells = vec![
        change.name.clone().into(),
        Cell::new(change.kind.as_str(), FAINT),
        Cell::new(change.verdict.as_str(), style),
    ];
    cells.extend([50, 95, 99].map(|percentile| sides(change, |it| time(it, percentile)).into()));
    cells.push(if has_failures { sides(change, rate).into() } else { Cell::default() });
    cells.push(sides(change, |it| it.count.to_string()).into());
    cells
}

fn sides(change: &Change, show: impl Fn(&Figures) -> String) -> String {
    [&change.base, &change.new].map(|side| side.as_ref().map_or("-".to_owned(), &show)).join(" → ")
}

fn time(figures: &Figures, percentile: u8) -> String {
    figures.latency.as_ref().map_or("-".to_owned(), |it| short_duration(it.percentile(percentile)))
}

fn rate(figures: &Figures) -> String {
    percent(figures.failure_rate())
}
