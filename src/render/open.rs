//! What is open now, for `top`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::Table;
use super::grid::{Cell, Column, Row};
use super::json::{self, Millis};
use super::section::{Answer, Section};
use super::text::{DOUBT, FAINT, PLAIN, brief};
use crate::OpenWork;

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
        (.., Some(model)) => format!("chat {model}").into(),
        _ => Cell::new("(between calls)", FAINT),
    };
    let progress = match work.is_stopped {
        true => Cell::new("its process has stopped", DOUBT),
        false => Cell::new(work.progress.clone().unwrap_or_default(), FAINT),
    };
    let run = work.run_id.clone().unwrap_or_default();
    vec![what, brief(work.age).into(), brief(work.quiet).into(), run.into(), progress]
}

#[derive(Serialize)]
struct JsonWork<'a> {
    run_id: Option<&'a str>,
    tool: Option<&'a str>,
    phase: Option<&'a str>,
    model: Option<&'a str>,
    age_ms: Millis,
    quiet_ms: Millis,
    progress: Option<&'a str>,
    stopped: bool,
}

pub(crate) fn write_open_json(open: &[OpenWork], out: impl Write) -> io::Result<()> {
    let rows = open.iter().map(|work| JsonWork {
        run_id: work.run_id.as_deref(),
        tool: work.tool.as_deref(),
        phase: work.phase.as_deref(),
        model: work.model.as_deref(),
        age_ms: Millis(work.age),
        quiet_ms: Millis(work.quiet),
        progress: work.progress.as_deref(),
        stopped: work.is_stopped,
    });
    json::write(&BTreeMap::from([("open", rows.collect::<Vec<_>>())]), out)
}
