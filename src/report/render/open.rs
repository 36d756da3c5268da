//! What is open now, for `top`.

use super::Table;
use super::grid::{Cell, Column, Row};
use super::section::{Answer, Section};
use super::text::{DOUBT, FAINT, PLAIN, short_duration};
use crate::OpenWork;
use crate::model::names::operation;

const COLUMNS: [Column; 5] = [
    Column::elastic("what", 20),
    Column::figure("age", 9),
    Column::figure("quiet", 8),
    Column::elastic("run", 12),
    Column::elastic("progress", 8),
];

pub(crate) fn open_table(open: &[OpenWork]) -> Table<'_> {
    Table::of(Answer::Open(open))
}

pub(super) fn sections(open: &[OpenWork]) -> Vec<Section> {
    match open {
        [] => vec![Section::note("Nothing is open.", PLAIN)],
        _ => vec![Section::grid("", COLUMNS.into(), open.iter().map(row).collect())],
    }
}

fn row(work: &OpenWork) -> Row {
    let what = match (&work.tool, &work.phase, &work.model) {
        (tool, Some(phase), _) => format!("{}/{phase}", tool.as_deref().unwrap_or_default()).into(),
        (Some(tool), ..) => tool.clone().into(),
        (.., Some(model)) => format!("{} {model}", operation::MODEL_CALL).into(),
        _ => Cell::new("(between calls)", FAINT),
    };
    let progress = match work.is_stopped {
        true => Cell::new("its process has stopped", DOUBT),
        false => Cell::new(work.progress.clone().unwrap_or_default(), FAINT),
    };
    let run = work.run_id.clone().unwrap_or_default();
    vec![
        what,
        short_duration(work.age).into(),
        short_duration(work.quiet).into(),
        run.into(),
        progress,
    ]
}
