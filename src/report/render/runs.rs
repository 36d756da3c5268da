//! A list of runs, in every format.

use super::Answer;
use super::csv::Sheet;
use super::grid::{Cell, Column, Row};
use super::html::Page;
use super::json::{Json, known, millis, object};
use super::section::Section;
use super::text::{DOUBT, FAILURE, FAINT, PLAIN, short_duration, utc_seconds};
use crate::model::event::Outcome;
use crate::report::analysis::{RunList, RunRow};
use crate::report::select::Caveats;
use crate::util::clock::timestamp;
use crate::util::text::plural;

const CSV: &str = "run_id,trace_id,agent,start,duration_ms,outcome,calls,failed_calls,error,exact,partial,\
    input_tokens,output_tokens";

const COLUMNS: [Column; 7] = [
    // A UUID fits.
    Column::elastic("run", 36),
    Column::text("agent", 2),
    Column::text("start (UTC)", 3),
    Column::figure("took", 9),
    Column::figure("calls", 1),
    Column::text("outcome", 8),
    Column::below("error"),
];

impl Answer for RunList {
    fn caveats(&self) -> &Caveats {
        &self.caveats
    }

    fn sections(&self) -> Vec<Section> {
        let shown = self.runs.len() as u64;
        let mut sections =
            vec![Section::grid("", COLUMNS.into(), self.runs.iter().map(row).collect())];
        if self.total == 0 {
            sections.push(Section::note("No runs were found.", PLAIN));
        } else if shown < self.total {
            let cut = format!("The first {shown} of {}.", plural(self.total, "run"));
            sections.push(Section::note(cut, FAINT));
        }
        sections
    }

    fn json(&self) -> Json {
        object! { "runs": Json::list(&self.runs, json), "total": self.total }
    }

    fn sheet(&self) -> Sheet {
        Sheet { columns: CSV.to_owned(), records: self.runs.iter().map(json).collect() }
    }

    fn page(&self) -> Page {
        let (runs, shown) = (plural(self.total, "run"), self.runs.len());
        let found = match self.query.failed {
            true => format!("{runs} in which something failed or was cut off"),
            false => runs,
        };
        let lead = match (self.total, if self.query.slowest { "slowest" } else { "newest" }) {
            (0, _) if !self.caveats.warnings.is_empty() => {
                "No run fits what was asked for.".to_owned()
            }
            (0, _) => format!("{found}."),
            (total, order) if total > shown as u64 => format!("The {order} {shown} of {found}."),
            (_, order) => format!("{found}, the {order} first."),
        };
        Page::of_runs(lead, &self.examples)
    }
}

fn json(run: &RunRow) -> Json {
    object! {
        "run_id": known(&run.run_id),
        "trace_id": format!("{:032x}", run.trace),
        "agent": known(&run.agent),
        "start": timestamp(run.start).to_string(),
        "duration_ms": run.length.map(millis),
        "outcome": run.outcome,
        "calls": run.calls,
        "failed_calls": run.failed_calls,
        "error": run.error.clone(),
        "exact": run.is_exact,
        "input_tokens": run.tokens[0].unwrap_or(0),
        "output_tokens": run.tokens[1].unwrap_or(0),
    }
}

fn row(run: &RunRow) -> Row {
    let at_least = if run.is_exact { "" } else { "≥" };
    let style = match Outcome::from_word(run.outcome) {
        Some(Outcome::Completed) => PLAIN,
        Some(Outcome::Failed) => FAILURE,
        _ => DOUBT,
    };
    let id = known(&run.run_id).map_or_else(|| format!("{:032x}", run.trace), str::to_owned);
    let error = Vec::from_iter(run.error.iter().flat_map(|error| error.lines().map(str::trim)));
    vec![
        Cell::from(id).linked(run.trace, Some(run.span_id)),
        run.agent.to_string().into(),
        Cell::new(utc_seconds(run.start), FAINT),
        run.length
            .map_or("-".to_owned(), |time| format!("{at_least}{}", short_duration(time)))
            .into(),
        match run.failed_calls {
            0 => run.calls.to_string().into(),
            failed => Cell::new(format!("{failed} of {} failed", run.calls), FAILURE),
        },
        Cell::new(run.outcome, style),
        Cell::new(error.join(" "), FAILURE),
    ]
}
