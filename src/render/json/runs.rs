//! A list of runs, and the spans of a waterfall, as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::Millis;
use crate::analysis::{RunList, RunRow};
use crate::clock::{timestamp, unix_nanos};
use crate::render::Waterfall;
use crate::render::span_text::flags;
use crate::spans::Node;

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

impl Waterfall {
    /// Writes one JSON object with `spans`, in the order in which they are drawn.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let spans: Vec<_> = self.traces.iter().flatten().map(JsonSpan::from).collect();
        super::write(&BTreeMap::from([("spans", spans)]), out)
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

#[derive(Serialize)]
struct JsonSpan<'a> {
    trace_id: String,
    span_id: String,
    parent_id: Option<String>,
    run_id: Option<&'a str>,
    name: &'a str,
    start: String,
    duration_ms: Millis,
    outcome: Option<&'a str>,
    flags: Vec<String>,
    error: Option<String>,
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

impl<'a> From<&'a Node> for JsonSpan<'a> {
    fn from(node: &'a Node) -> Self {
        let span = &node.span;
        Self {
            trace_id: span.trace_id.to_string(),
            span_id: span.id.to_string(),
            parent_id: span.parent_key().map(|(_, id)| id.to_string()),
            run_id: span.run_id(),
            name: &span.name,
            start: timestamp(span.start).to_string(),
            duration_ms: Millis(span.duration()),
            outcome: span.outcome.as_deref(),
            flags: flags(node),
            error: span.failure.as_ref().map(|failure| failure.summary()),
        }
    }
}
