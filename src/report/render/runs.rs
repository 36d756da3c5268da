//! The sections of a list of runs.

use super::grid::{Cell, Column, Row};
use super::section::Section;
use super::text::{DOUBT, FAILURE, FAINT, PLAIN, short_duration, utc_seconds};
use crate::model::event::Outcome;
use crate::report::analysis::{RunList, RunRow};
use crate::util::clock::unix_nanos;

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

pub(super) fn sections(list: &RunList) -> Vec<Section> {
    let shown = list.runs.len() as u64;
    let mut sections = vec![Section::grid("", COLUMNS.into(), list.runs.iter().map(row).collect())];
    if list.total == 0 {
        sections.push(Section::note("No runs were found.", PLAIN));
    } else if shown < list.total {
        let cut = format!("The first {shown} of {} runs.", list.total);
        sections.push(Section::note(cut, FAINT));
    }
    sections
}

fn row(run: &RunRow) -> Row {
    let at_least = if run.is_exact { "" } else { "≥" };
    let style = match Outcome::from_word(&run.outcome) {
        Some(Outcome::Completed) => PLAIN,
        Some(Outcome::Failed) => FAILURE,
        _ => DOUBT,
    };
    vec![
        run.run_id.as_ref().unwrap_or(&run.trace_id).clone().into(),
        run.agent.clone().unwrap_or_default().into(),
        Cell::new(utc_seconds(unix_nanos(run.start)), FAINT),
        run.duration
            .map_or("-".to_owned(), |time| format!("{at_least}{}", short_duration(time)))
            .into(),
        match run.failed_calls {
            0 => run.calls.to_string().into(),
            failed => Cell::new(format!("{failed} of {} failed", run.calls), FAILURE),
        },
        Cell::new(&run.outcome, style),
        Cell::new(run.error.clone().unwrap_or_default(), FAILURE),
    ]
}
