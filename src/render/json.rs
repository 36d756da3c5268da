//! A report as JSON, for programs.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::analysis::{AgentRow, Latency, ModelRow, PhaseRow, Report, ToolRow};
use crate::printable::is_unprintable;

impl Report {
    /// Writes one JSON object with `phases`, `tools`, `partial`, `agents` and `models`.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let json = serde_json::to_string_pretty(&Json {
            phases: self.phases.iter().map(JsonPhase::from).collect(),
            tools: self.tools.iter().map(JsonTool::from).collect(),
            partial: &self.partial,
            agents: self.agents.iter().map(JsonAgent::from).collect(),
            models: self.models.iter().map(JsonModel::from).collect(),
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
}

pub(super) fn percentiles(latency: Option<&Latency>) -> [Option<Millis>; 4] {
    latency.map_or([None; 4], |l| [l.p50, l.p95, l.p99, l.max].map(|d| Some(Millis(d))))
}

/// A duration as a number of milliseconds, with no fraction unless it has one.
#[derive(Clone, Copy)]
pub(super) struct Millis(pub(super) Duration);

impl Millis {
    pub(super) fn as_f64(self) -> f64 {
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
    agents: Vec<JsonAgent<'a>>,
    models: Vec<JsonModel<'a>>,
}

#[derive(Serialize)]
struct JsonLatency {
    p50_ms: Option<Millis>,
    p95_ms: Option<Millis>,
    p99_ms: Option<Millis>,
    max_ms: Option<Millis>,
    slowest_trace_id: Option<String>,
}

#[derive(Serialize)]
struct JsonAgent<'a> {
    agent: Option<&'a str>,
    runs: u64,
    failed: u64,
    unmeasured: u64,
    #[serde(flatten)]
    latency: JsonLatency,
    total_ms: Millis,
    tool_ms: Millis,
    model_ms: Millis,
    other_ms: Millis,
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Serialize)]
struct JsonModel<'a> {
    model: &'a str,
    calls: u64,
    failed: u64,
    unmeasured: u64,
    #[serde(flatten)]
    latency: JsonLatency,
    total_ms: Millis,
    input_tokens: u64,
    output_tokens: u64,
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
    unmeasured_ms: Millis,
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
    #[serde(flatten)]
    latency: JsonLatency,
}

impl From<&Option<Latency>> for JsonLatency {
    fn from(latency: &Option<Latency>) -> Self {
        let [p50_ms, p95_ms, p99_ms, max_ms] = percentiles(latency.as_ref());
        let slowest_trace_id = latency.as_ref().map(|it| it.slowest_trace_id.to_string());
        Self { p50_ms, p95_ms, p99_ms, max_ms, slowest_trace_id }
    }
}

impl<'a> From<&'a AgentRow> for JsonAgent<'a> {
    fn from(row: &'a AgentRow) -> Self {
        Self {
            agent: row.agent.as_deref(),
            runs: row.runs,
            failed: row.failed,
            unmeasured: row.unmeasured,
            latency: (&row.latency).into(),
            total_ms: Millis(row.total),
            tool_ms: Millis(row.tool_time),
            model_ms: Millis(row.model_time),
            other_ms: Millis(row.other_time),
            input_tokens: row.input_tokens,
            output_tokens: row.output_tokens,
        }
    }
}

impl<'a> From<&'a ModelRow> for JsonModel<'a> {
    fn from(row: &'a ModelRow) -> Self {
        Self {
            model: &row.model,
            calls: row.calls,
            failed: row.failed,
            unmeasured: row.unmeasured,
            latency: (&row.latency).into(),
            total_ms: Millis(row.total),
            input_tokens: row.input_tokens,
            output_tokens: row.output_tokens,
        }
    }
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
            unmeasured_ms: Millis(row.unmeasured_time),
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
            latency: (&row.latency).into(),
        }
    }
}
