//! What is open now, as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::Millis;
use crate::OpenWork;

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
    super::write(&BTreeMap::from([("open", rows.collect::<Vec<_>>())]), out)
}
