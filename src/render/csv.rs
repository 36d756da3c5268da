//! A report as CSV, for a spreadsheet.

use std::io::{self, Write};

use foldhash::{HashMap, HashSet};

use super::json::{Millis, percentiles};
use crate::analysis::{Latency, PhaseRow, Report, ToolRow};
use crate::printable::printable;

const CSV_HEADER: [&str; 25] = [
    "tool",
    "phase",
    "count",
    "failed",
    "unmeasured",
    "p50_ms",
    "p95_ms",
    "p99_ms",
    "max_ms",
    "total_ms",
    "slowest_trace_id",
    "share",
    "tool_calls",
    "tool_failed",
    "tool_unmeasured",
    "tool_inferred",
    "tool_total_ms",
    "tool_unaccounted_ms",
    "tool_errors",
    "partial",
    "unmeasured_ms",
    "tool_p50_ms",
    "tool_p95_ms",
    "tool_p99_ms",
    "tool_max_ms",
];

impl Report {
    /// Writes a header, then a record for each phase with its tool's figures beside it, then one
    /// for each tool that has no phases.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        let tools: HashMap<_, _> = self.tools.iter().map(|tool| (&tool.tool, tool)).collect();
        let with_phases: HashSet<_> = self.phases.iter().map(|row| &row.tool).collect();
        let phases =
            (self.phases.iter()).map(|row| (&row.tool, Some(row), tools.get(&row.tool).copied()));
        let bare_tools = (self.tools.iter())
            .filter(|tool| !with_phases.contains(&tool.tool))
            .map(|tool| (&tool.tool, None, Some(tool)));

        // Built in memory, since `csv` would hide the kind of an error such as a closed pipe.
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(CSV_HEADER)?;
        for (name, phase, tool) in phases.chain(bare_tools) {
            let record = [inert(name)]
                .into_iter()
                .chain(phase.map(phase_cells).unwrap_or_default())
                .chain(tool.map(tool_cells).unwrap_or_default())
                .chain([(!self.partial.is_empty()).to_string()])
                .chain([cell(phase.map(|row| Millis(row.unmeasured_time).as_f64()))])
                .chain(latency_cells(tool.and_then(|tool| tool.latency.as_ref())));
            csv.write_record(record)?;
        }
        csv.flush()?;
        out.write_all(csv.get_ref())
    }
}

fn phase_cells(row: &PhaseRow) -> [String; 11] {
    let latency = row.latency.as_ref();
    let [p50, p95, p99, max] = latency_cells(latency);
    [
        inert(&row.phase),
        row.count.to_string(),
        row.failed.to_string(),
        row.unmeasured.to_string(),
        p50,
        p95,
        p99,
        max,
        Millis(row.total).as_f64().to_string(),
        cell(latency.map(|latency| latency.slowest_trace_id)),
        cell(row.share),
    ]
}

fn tool_cells(row: &ToolRow) -> [String; 7] {
    let errors: Vec<_> = row.errors.iter().map(|(kind, n)| format!("{kind}={n}")).collect();
    [
        row.calls.to_string(),
        row.failed.to_string(),
        row.unmeasured.to_string(),
        row.inferred.to_string(),
        Millis(row.total).as_f64().to_string(),
        Millis(row.unaccounted).as_f64().to_string(),
        inert(&errors.join("; ")),
    ]
}

fn latency_cells(latency: Option<&Latency>) -> [String; 4] {
    percentiles(latency).map(|ms| cell(ms.map(Millis::as_f64)))
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// `text` in a form that a spreadsheet shows rather than runs.
fn inert(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
