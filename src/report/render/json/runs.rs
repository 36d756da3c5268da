//! A list of runs as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::Millis;
use crate::report::analysis::{RunList, RunRow};
use crate::util::clock::{timestamp, unix_nanos};

impl RunList {
    /// Writes one JSON object with `runs`, `total` and `partial`.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let runs = self.runs.iter().map(JsonRun::from).collect();
        super::write(&Json { runs, total: self.total, partial: &self.partial }, out)
    }
}

#[derive(Serialize)]
struct Json<'a> {
    runs: Vec<JsonRun<'a>>,
    total: u64,
    partial: &'a [String],
}

#[derive(Serialize)]
struct JsonRun<'a> {
    run_id: Option<&'a str>,
    trace_id: &'a str,
    agent: Option<&'a str>,
    start: String,
    duration_ms: Option<Millis>,
    outcome: &'a str,
    calls: u64,
    failed_calls: u64,
    error: Option<&'a str>,
    exact: bool,
}

impl<'a> From<&'a RunRow> for JsonRun<'a> {
    fn from(run: &'a RunRow) -> Self {
        Self {
            run_id: run.run_id.as_deref(),
            trace_id: &run.trace_id,
            agent: run.agent.as_deref(),
            start: timestamp(unix_nanos(run.start)).to_string(),
            duration_ms: run.duration.map(Millis),
            outcome: &run.outcome,
            calls: run.calls,
            failed_calls: run.failed_calls,
            error: run.error.as_deref(),
            exact: run.is_exact,
        }
    }
}
