//! An explanation, in every format.

use super::Answer;
use super::grid::{Cell, Column, Row};
use super::html::Page;
use super::json::{Json, known, millis, object, signed_millis};
use super::rows::NAME_ROOM;
use super::section::{LIST_LENGTH, Section, overflow};
use super::text::{DOUBT, FAINT, PLAIN, STRONG, percent, short_duration};
use crate::report::analysis::{Cause, Explanation, Kind, Loss, Mark, Step};
use crate::report::select::Caveats;
use crate::util::clock::Nanos;
use crate::util::text::plural;

/// Runs that take less than this much more than usual are as usual.
const NOTABLE: f64 = 0.1;

const NO_RUNS: &str =
    "No runs were found. Any calls that are in no run are in `phasetrace report`.";

const PATH: [Column; 6] = [
    Column::elastic("step", 2 * NAME_ROOM),
    Column::text("kind", 3),
    Column::figure("time", 9),
    Column::figure("share", 7),
    Column::figure("usual", 5),
    Column::figure("excess", 8),
];

const LOST: [Column; 4] = [
    Column::elastic("step", 2 * NAME_ROOM),
    Column::text("cause", 9),
    Column::figure("count", 7),
    Column::figure("time", 8),
];

impl Answer for Explanation {
    fn caveats(&self) -> &Caveats {
        &self.caveats
    }

    fn sections(&self) -> Vec<Section> {
        let steps = self.path.iter().map(|step| step_row(self, step));
        let traits = self.marks.iter().take(LIST_LENGTH).map(|it| Cell::from(mark(it)));
        let mut sections = vec![
            Section::note(answer(self), STRONG),
            Section { facts: scope(self), ..list("Critical path", &PATH, steps) },
            Section { notes: traits.collect(), ..Section::titled("What they share") },
            list("Time that gave no result", &LOST, self.lost.iter().map(loss_row)),
        ];
        let legend = match (&self.contrast, self.is_of_id) {
            (None, _) => {
                "To tell what is usual for an agent, it takes at least 6 of its runs.".to_owned()
            }
            (_, true) => "Usual is a step's median in the agent's other runs.".to_owned(),
            (Some(contrast), false) => format!(
                "Time and share cover all runs. Usual and excess are totals for the slowest {}.",
                plural(contrast.runs, "run")
            ),
        };
        sections.extend((self.runs > 0).then(|| Section::note(legend, FAINT)));
        sections.extend((self.inexact > 0).then(|| {
            let runs = plural(self.inexact, "run");
            Section::note(
                format!("≥: {runs} had no known start or end, and may have taken longer."),
                DOUBT,
            )
        }));
        sections
    }

    fn json(&self) -> Json {
        let step = |step: &Step| {
            object! {
                "kind": kind(step),
                "name": step.id.name(),
                "ms": millis(step.time),
                "usual_ms": step.usual_and_slow.map(|it| millis(it[0])),
                "excess_ms": step.excess().map(signed_millis),
            }
        };
        let mark = |mark: &Mark| {
            object! {
                "of": mark.what.0,
                "key": mark.what.2.key.as_str(),
                "value": mark.what.2.value.as_str(),
                "runs": mark.holders[0],
                "share": mark.shares()[0],
                "share_of_rest": mark.shares()[1],
                "agent": known(&mark.what.1),
            }
        };
        let loss = |loss: &Loss| {
            object! {
                "cause": loss.cause.as_str(), "name": loss.id.name(), "count": loss.count, "ms": millis(loss.time),
            }
        };
        object! {
            "total_ms": millis(self.total),
            "path": Json::list(&self.path, step),
            "traits": Json::list(&self.marks, mark),
            "lost": Json::list(&self.lost, loss),
            "partial": Json::NULL,
            "runs": self.runs,
            "exact": self.inexact == 0,
            "answer": answer(self),
        }
    }

    fn page(&self) -> Page {
        Page::of_explanation(self)
    }
}

fn list(title: &str, columns: &[Column], rows: impl ExactSizeIterator<Item = Row>) -> Section {
    let notes = Vec::from_iter(overflow(rows.len().saturating_sub(LIST_LENGTH)));
    Section { notes, ..Section::grid(title, columns.into(), rows.take(2 * LIST_LENGTH).collect()) }
}

fn kind(step: &Step) -> &'static str {
    if step.is_wait { "wait" } else { step.id.kind.as_str() }
}

fn total(it: &Explanation) -> String {
    format!("{}{}", if it.inexact > 0 { "≥" } else { "" }, short_duration(it.total))
}

fn scope(it: &Explanation) -> String {
    if it.runs == 0 {
        String::new()
    } else {
        format!("{} · {} in all", plural(it.runs, "run"), total(it))
    }
}

fn step_row(all: &Explanation, step: &Step) -> Row {
    let excess = step.excess().map(|excess| {
        let (time, sign) = (excess.unsigned_abs() as Nanos, if excess < 0 { "-" } else { "+" });
        let is_notable =
            all.contrast.as_ref().is_some_and(|it| excess as f64 > NOTABLE * it.usual as f64);
        Cell::new(format!("{sign}{}", short_duration(time)), if is_notable { DOUBT } else { PLAIN })
    });
    vec![
        step.id.name().into(),
        Cell::new(kind(step), FAINT),
        short_duration(step.time).into(),
        percent(step.time as f64 / all.total as f64).into(),
        step.usual_and_slow.map(|it| short_duration(it[0])).unwrap_or_default().into(),
        excess.unwrap_or_default(),
    ]
}

fn loss_row(loss: &Loss) -> Row {
    let cause = loss.cause.as_str().replace('_', " ");
    [loss.id.name(), cause, loss.count.to_string(), short_duration(loss.time)]
        .map(Cell::from)
        .into()
}

fn mark(mark: &Mark) -> String {
    let ((of, agent, it), [share, rest]) = (&mark.what, mark.shares().map(percent));
    let agent = known(agent).map_or(String::new(), |agent| format!(" of {agent}"));
    format!(
        "{share} of the {of} runs{agent} have {}={}, against {rest} of the rest.",
        it.key, it.value
    )
}

/// How long the runs took, which step accounts for that, and then what the slow ones share and lose.
fn answer(it: &Explanation) -> String {
    let Some(largest) = it.path.iter().max_by_key(|step| step.time) else {
        let answer = match (it.runs, it.caveats.warnings.is_empty()) {
            (0, true) => NO_RUNS,
            (0, false) => "No runs were found.",
            _ => "The runs have no length.",
        };
        return answer.to_owned();
    };
    let length = match (it.is_of_id, it.runs) {
        (true, 1) => format!("This run took {}", total(it)),
        (_, 1) => format!("The one run took {}", total(it)),
        (_, runs) => format!("The {runs} runs took {} in all", total(it)),
    };
    let of_all = blame("the time", largest, largest.time as f64 / it.total as f64, it.is_of_id);
    let is_slow =
        it.contrast.as_ref().is_some_and(|it| it.time as f64 > (1.0 + NOTABLE) * it.usual as f64);
    let first = match &it.contrast {
        None => format!("{length}. {of_all}"),
        Some(contrast) => {
            let usual = match &contrast.agents[..] {
                [agent] if !agent.is_empty() => format!("usual for {agent}"),
                _ => "usual".to_owned(),
            };
            let (excess, step) = (contrast.time.saturating_sub(contrast.usual), &it.path[0]);
            let of_excess =
                blame("that", step, step.excess().unwrap_or(0) as f64 / excess as f64, it.is_of_id);
            let [mean, more] =
                [contrast.time, excess].map(|time| short_duration(time / contrast.runs.max(1)));
            match (it.is_of_id, is_slow) {
                (true, true) => {
                    format!("{length}, {} more than {usual}. {of_excess}", short_duration(excess))
                }
                (true, false) => format!("{length}, which is not much more than {usual}. {of_all}"),
                (false, true) => format!(
                    "The slowest fifth of the runs took {mean} on average, {more} more than {usual}. {of_excess}"
                ),
                (false, false) => {
                    format!("{length}. None was much slower than {usual}. {of_all}")
                }
            }
        }
    };
    let sentences = [
        Some(first),
        it.marks.iter().find(|it| is_slow || it.what.0 != "slow").map(mark),
        waste(it),
    ];
    Vec::from_iter(sentences.into_iter().flatten()).join(" ")
}

fn blame(whole: &str, step: &Step, part: f64, has_count: bool) -> String {
    let step = in_words(step, has_count);
    match part {
        0.9.. => format!("Nearly all of {whole} is {step}."),
        0.5.. => format!("Most of {whole} is {step}."),
        _ => format!("The largest part of {whole}, {}, is {step}.", percent(part)),
    }
}

fn in_words(step: &Step, has_count: bool) -> String {
    let name = step.id.name();
    let calls = match step.spans {
        1 => "one call".to_owned(),
        count if has_count => format!("{count} calls"),
        _ => "calls".to_owned(),
    };
    match step.id.kind {
        _ if step.is_wait => format!("waiting for a person at {name}"),
        Kind::Phase => format!("the phase {name}"),
        Kind::Model => format!("{calls} to {name}"),
        Kind::Tool => format!("{calls} of {name}"),
        Kind::Agent => format!("the time of {name} outside its calls"),
    }
}

fn waste(it: &Explanation) -> Option<String> {
    let share = it.lost.iter().map(|loss| loss.time as f64).sum::<f64>() / it.total as f64;
    let most = it.lost.first().filter(|_| share >= NOTABLE)?;
    let cause = match most.cause {
        Cause::Failed => "failures of",
        Cause::CutOff => "cut-off work of",
        Cause::Backoff => "the backoff of",
        Cause::Repeated => "repeated calls of",
    };
    Some(format!(
        "{} of all the time gave no result, above all {cause} {}.",
        percent(share),
        most.id.name()
    ))
}
