//! A report for programs to read: JSON and CSV.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use serde::{Serialize, Serializer};

use super::figures::{Latency, PhaseRow, Report, ToolRow};
use crate::query::{is_unprintable, printable};

const CSV_HEADER: [&str; 20] = [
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
];

impl Report {
    /// Writes one JSON object with `phases`, `tools` and `partial`.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let json = serde_json::to_string_pretty(&Json {
            phases: self.phases.iter().map(JsonPhase::from).collect(),
            tools: self.tools.iter().map(JsonTool::from).collect(),
            partial: &self.partial,
        })?;
        // JSON allows C1 and bidi controls in a string as they are, but a terminal obeys them.
        let mut safe = String::with_capacity(json.len());
        for c in json.chars() {
            match c {
                '\n' => safe.push(c),
                _ if is_unprintable(c) => safe.push_str(&format!("\\u{:04x}", u32::from(c))),
                _ => safe.push(c),
            }
        }
        writeln!(out, "{safe}")
    }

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
                .chain([(!self.partial.is_empty()).to_string()]);
            csv.write_record(record)?;
        }
        csv.flush()?;
        out.write_all(csv.get_ref())
    }
}

fn phase_cells(row: &PhaseRow) -> [String; 11] {
    let latency = row.latency.as_ref();
    let [p50, p95, p99, max] = percentiles(latency).map(|ms| cell(ms.map(Millis::as_f64)));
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

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// `text` in a form that a spreadsheet shows rather than runs.
fn inert(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

fn percentiles(latency: Option<&Latency>) -> [Option<Millis>; 4] {
    latency.map_or([None; 4], |l| [l.p50, l.p95, l.p99, l.max].map(|d| Some(Millis(d))))
}

/// A duration as a number of milliseconds, with no fraction unless it has one.
#[derive(Clone, Copy)]
struct Millis(Duration);

impl Millis {
    fn as_f64(self) -> f64 {
        self.0.as_nanos() as f64 / 1e6
    }
}

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.subsec_nanos().is_multiple_of(1_000_000) {
            serializer.serialize_u128(self.0.as_millis())
        } else {
            serializer.serialize_f64(self.as_f64())
        }
    }
}

#[derive(Serialize)]
struct Json<'a> {
    phases: Vec<JsonPhase<'a>>,
    tools: Vec<JsonTool<'a>>,
    partial: &'a [String],
}

#[derive(Serialize)]
struct JsonPhase<'a> {
    tool: &'a str,
    phase: &'a str,
    count: u64,
    failed: u64,
    unmeasured: u64,
    p50_ms: Option<Millis>,
    p95_ms: Option<Millis>,
    p99_ms: Option<Millis>,
    max_ms: Option<Millis>,
    total_ms: Millis,
    slowest_trace_id: Option<String>,
    share: Option<f64>,
    histogram: Option<Vec<JsonBucket>>,
}

#[derive(Serialize)]
struct JsonBucket {
    above_ms: Option<Millis>,
    up_to_ms: Option<Millis>,
    count: u64,
}

#[derive(Serialize)]
struct JsonTool<'a> {
    tool: &'a str,
    calls: u64,
    failed: u64,
    unmeasured: u64,
    inferred: u64,
    total_ms: Millis,
    unaccounted_ms: Millis,
    errors: &'a BTreeMap<String, u64>,
}

impl<'a> From<&'a PhaseRow> for JsonPhase<'a> {
    fn from(row: &'a PhaseRow) -> Self {
        let latency = row.latency.as_ref();
        let [p50_ms, p95_ms, p99_ms, max_ms] = percentiles(latency);
        Self {
            tool: &row.tool,
            phase: &row.phase,
            count: row.count,
            failed: row.failed,
            unmeasured: row.unmeasured,
            p50_ms,
            p95_ms,
            p99_ms,
            max_ms,
            total_ms: Millis(row.total),
            slowest_trace_id: latency.map(|latency| latency.slowest_trace_id.to_string()),
            share: row.share,
            histogram: latency.map(filled_buckets),
        }
    }
}

fn filled_buckets(latency: &Latency) -> Vec<JsonBucket> {
    let buckets = &latency.histogram;
    let lower_bounds = [None].into_iter().chain(buckets.iter().map(|bucket| bucket.up_to));
    (buckets.iter().zip(lower_bounds))
        .filter(|(bucket, _)| bucket.count > 0)
        .map(|(bucket, above)| JsonBucket {
            above_ms: above.map(Millis),
            up_to_ms: bucket.up_to.map(Millis),
            count: bucket.count,
        })
        .collect()
}

impl<'a> From<&'a ToolRow> for JsonTool<'a> {
    fn from(row: &'a ToolRow) -> Self {
        Self {
            tool: &row.tool,
            calls: row.calls,
            failed: row.failed,
            unmeasured: row.unmeasured,
            inferred: row.inferred,
            total_ms: Millis(row.total),
            unaccounted_ms: Millis(row.unaccounted),
            errors: &row.errors,
        }
    }
}
