//! A report as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::{JsonLatency, Millis, percentiles};
use crate::report::analysis::{
    AgentRow, Amount, BudgetRow, Kind, Latency, ModelRow, PhaseRow, Report, ToolRow,
};

impl Report {
    /// Writes one JSON object with `phases`, `tools`, `partial`, `agents` and `models`, and with
    /// `groups` and `budgets` if they were asked for.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        super::write(&Json::from(self), out)
    }
}

#[derive(Serialize)]
struct Json<'a> {
    phases: Vec<JsonPhase<'a>>,
    tools: Vec<JsonTool<'a>>,
    partial: &'a [String],
    agents: Vec<JsonAgent<'a>>,
    models: Vec<JsonModel<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Vec<JsonGroup<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    budgets: Vec<JsonBudget>,
}

#[derive(Serialize)]
struct JsonGroup<'a> {
    value: Option<&'a str>,
    #[serde(flatten)]
    lists: Json<'a>,
}

#[derive(Serialize)]
struct JsonBudget {
    budget: String,
    kind: Option<&'static str>,
    verdict: &'static str,
    actual: Option<f64>,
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

impl<'a> From<&'a Report> for Json<'a> {
    fn from(report: &'a Report) -> Self {
        let groups = report.groups.iter();
        let groups =
            groups.map(|it| JsonGroup { value: it.value.as_deref(), lists: (&it.report).into() });
        Self {
            phases: report.phases.iter().map(JsonPhase::from).collect(),
            tools: report.tools.iter().map(JsonTool::from).collect(),
            partial: &report.partial,
            agents: report.agents.iter().map(JsonAgent::from).collect(),
            models: report.models.iter().map(JsonModel::from).collect(),
            groups: report.grouped_by.as_ref().map(|_| groups.collect()),
            budgets: report.budgets.iter().map(JsonBudget::from).collect(),
        }
    }
}

impl From<&BudgetRow> for JsonBudget {
    fn from(row: &BudgetRow) -> Self {
        Self {
            budget: row.budget.to_string(),
            kind: row.kind.map(Kind::as_str),
            verdict: ["broken", "undecided", "kept"][row.gate as usize],
            actual: row.actual.map(|actual| match actual {
                Amount::Time(time) => Millis(time).as_f64(),
                Amount::Count(count) => count as f64,
                Amount::Percent(percent) => percent,
            }),
        }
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
