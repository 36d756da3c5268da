//! Answers as CSV, for a spreadsheet.

use std::io::{self, Write};

use foldhash::{HashMap, HashSet};

use super::json::{Millis, percentiles};
use crate::report::analysis::{Comparison, Figures, Latency, PhaseRow, Report, RunList, ToolRow};
use crate::util::clock::{timestamp, unix_nanos};
use crate::util::printable::printable;

const REPORT_HEADER: &str = "tool,phase,count,failed,unmeasured,p50_ms,p95_ms,p99_ms,max_ms,total_ms,\
    slowest_trace_id,share,tool_calls,tool_failed,tool_unmeasured,tool_inferred,tool_total_ms,\
    tool_unaccounted_ms,tool_errors,partial,unmeasured_ms,tool_p50_ms,tool_p95_ms,tool_p99_ms,\
    tool_max_ms";
const RUNS_HEADER: &str =
    "run_id,trace_id,agent,start,duration_ms,outcome,calls,failed_calls,error,exact,partial";
const CHANGES_HEADER: &str = "kind,name,verdict,\
    base_count,base_failed,base_unmeasured,base_p50_ms,base_p95_ms,base_p99_ms,base_max_ms,\
    new_count,new_failed,new_unmeasured,new_p50_ms,new_p95_ms,new_p99_ms,new_max_ms,partial";

fn write(
    header: &str,
    records: impl Iterator<Item = Vec<String>>,
    mut out: impl Write,
) -> io::Result<()> {
    // Built in memory, since `csv` would hide the kind of an error such as a closed pipe.
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(header.split(','))?;
    for record in records {
        csv.write_record(record)?;
    }
    csv.flush()?;
    out.write_all(csv.get_ref())
}

impl Report {
    /// Writes a header, then a record for each phase with its tool's figures beside it, then one
    /// for each tool that has no phases. With groups, it writes those of each, with a last column `group`.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        if self.grouped_by.is_none() {
            return write(REPORT_HEADER, self.records().into_iter(), out);
        }
        let records = self.groups.iter().flat_map(|group| {
            let value = cell(group.value.as_deref().map(escape_formula));
            group.report.records().into_iter().map(move |it| [it, vec![value.clone()]].concat())
        });
        write(&format!("{REPORT_HEADER},group"), records, out)
    }

    fn records(&self) -> Vec<Vec<String>> {
        let tools: HashMap<_, _> = self.tools.iter().map(|tool| (&tool.tool, tool)).collect();
        let with_phases: HashSet<_> = self.phases.iter().map(|row| &row.tool).collect();
        let phases =
            (self.phases.iter()).map(|row| (&row.tool, Some(row), tools.get(&row.tool).copied()));
        let bare_tools = (self.tools.iter())
            .filter(|tool| !with_phases.contains(&tool.tool))
            .map(|tool| (&tool.tool, None, Some(tool)));

        let record = |(name, phase, tool): (&String, Option<&PhaseRow>, Option<&ToolRow>)| {
            [escape_formula(name)]
                .into_iter()
                .chain(phase.map(phase_cells).unwrap_or_default())
                .chain(tool.map(tool_cells).unwrap_or_default())
                .chain([(!self.partial.is_empty()).to_string()])
                .chain([cell(phase.map(|row| Millis(row.unmeasured_time).as_f64()))])
                .chain(latency_cells(tool.and_then(|tool| tool.latency.as_ref())))
                .collect()
        };
        phases.chain(bare_tools).map(record).collect()
    }
}

impl RunList {
    /// Writes a header, then a record for each run.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let text = |text: &Option<String>| cell(text.as_deref().map(escape_formula));
        let records = self.runs.iter().map(|run| {
            vec![
                text(&run.run_id),
                run.trace_id.clone(),
                text(&run.agent),
                timestamp(unix_nanos(run.start)).to_string(),
                cell(run.duration.map(|time| Millis(time).as_f64())),
                escape_formula(&run.outcome),
                run.calls.to_string(),
                run.failed_calls.to_string(),
                text(&run.error),
                run.is_exact.to_string(),
                (!self.partial.is_empty()).to_string(),
            ]
        });
        write(RUNS_HEADER, records, out)
    }
}

impl Comparison {
    /// Writes a header, then a record for each change.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let side = |side: Option<&Figures>| {
            let counts = side.map(|it| [it.count, it.failed, it.unmeasured].map(|n| n.to_string()));
            let latency = latency_cells(side.and_then(|it| it.latency.as_ref()));
            counts.unwrap_or_default().into_iter().chain(latency)
        };
        let records = self.changes.iter().map(|change| {
            let names =
                [change.kind.as_str(), &change.name, change.verdict.as_str()].map(escape_formula);
            let sides = side(change.base.as_ref()).chain(side(change.new.as_ref()));
            names.into_iter().chain(sides).chain([(!self.partial.is_empty()).to_string()]).collect()
        });
        write(CHANGES_HEADER, records, out)
    }
}

fn phase_cells(row: &PhaseRow) -> [String; 11] {
    let latency = row.latency.as_ref();
    let [p50, p95, p99, max] = latency_cells(latency);
    [
        escape_formula(&row.phase),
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
        escape_formula(&errors.join("; ")),
    ]
}

fn latency_cells(latency: Option<&Latency>) -> [String; 4] {
    percentiles(latency).map(|ms| cell(ms.map(Millis::as_f64)))
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// `text` in a form that a spreadsheet shows rather than runs.
fn escape_formula(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
