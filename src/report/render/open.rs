//! What is open now, for `top`.

use super::Answer;
use super::grid::{Cell, Column, Row};
use super::json::{Json, millis, object};
use super::section::Section;
use super::text::{DOUBT, FAINT, PLAIN, short_duration};
use crate::OpenWork;
use crate::model::names::operation;
use crate::report::select::Caveats;
use crate::util::clock::nanos;

const COLUMNS: [Column; 5] = [
    Column::elastic("what", 20),
    Column::figure("age", 9),
    Column::figure("quiet", 8),
    Column::elastic("run", 12),
    Column::elastic("progress", 8),
];

#[derive(Debug)]
pub(crate) struct OpenList {
    pub(crate) open: Vec<OpenWork>,
    pub(crate) caveats: Caveats,
}

impl Answer for OpenList {
    fn caveats(&self) -> &Caveats {
        &self.caveats
    }

    fn sections(&self) -> Vec<Section> {
        match &self.open[..] {
            [] => vec![Section::note("Nothing is open.", PLAIN)],
            open => vec![Section::grid("", COLUMNS.into(), open.iter().map(row).collect())],
        }
    }

    fn json(&self) -> Json {
        object! {
            "open": Json::list(&self.open, |work| object! {
                "run_id": work.run_id.clone(),
                "tool": work.tool.clone(),
                "phase": work.phase.clone(),
                "model": work.model.clone(),
                "age_ms": millis(nanos(work.age)),
                "quiet_ms": millis(nanos(work.quiet)),
                "progress": work.progress.clone(),
                "stopped": work.is_stopped,
            }),
        }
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
        short_duration(nanos(work.age)).into(),
        short_duration(nanos(work.quiet)).into(),
        run.into(),
        progress,
    ]
}
