//! The figures of a finished report.

use std::collections::BTreeMap;
use std::time::Duration;

use opentelemetry::TraceId;

use super::budget::BudgetRow;
use super::multiset::{Multiset, Sorted};
use super::runs::Example;
use super::trend::Trend;
use crate::util::clock::MILLISECOND;

/// Half-decades, so that one scale serves both a cache hit and a ten-minute build.
const BUCKET_EDGES_MS: [u64; 11] = [1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000];

/// Latency by agent, model, tool and phase. Make one with a [`Tally`](super::Tally).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The slowest total first; ties go by tool, then phase.
    pub phases: Vec<PhaseRow>,
    /// The slowest total first; ties go by name.
    pub tools: Vec<ToolRow>,
    /// Why the figures may be short. Empty if nothing is known to be missing.
    pub partial: Vec<String>,
    /// The slowest total first; ties go by name.
    pub agents: Vec<AgentRow>,
    /// The slowest total first; ties go by name.
    pub models: Vec<ModelRow>,
    /// If the filter selected nothing, what it asks for and what there is instead.
    pub why_empty: Option<String>,
    /// If it selected something, what else was asked for and is nowhere in the input.
    pub unmatched: Vec<String>,
    /// The key that was given to [`Tally::group_by`](super::Tally::group_by).
    pub grouped_by: Option<String>,
    /// By their values, then the one without a value.
    pub groups: Vec<Group>,
    /// What [`check`](Self::check) has found.
    pub budgets: Vec<BudgetRow>,
    /// The slowest runs, and the latest that failed.
    pub(crate) examples: [Vec<Example>; 2],
}

/// The spans that have one value for a key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Group {
    /// `None` where the key is missing. `_other` stands for all values after the first 100.
    pub value: Option<String>,
    /// It has the four lists, and the whole report's reasons for being partial.
    pub report: Report,
}

/// The runs of one agent.
///
/// A run is *measured* if it completed or failed, and is neither `inferred` nor `unverified`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentRow {
    /// The agent's name, if it has one.
    pub agent: Option<String>,
    /// All runs, measured or not.
    pub runs: u64,
    /// Failed runs, measured or not.
    pub failed: u64,
    /// Runs that are not measured.
    pub unmeasured: u64,
    /// `None` if no run is measured.
    pub latency: Option<Latency>,
    /// The sum of the measured runs, which the next three add up to.
    pub total: Duration,
    /// The time with any of a run's own calls open.
    pub tool_time: Duration,
    /// The remaining time with any of its own model calls open.
    pub model_time: Duration,
    /// The rest.
    pub other_time: Duration,
    /// The input tokens that were reported, measured or not.
    pub input_tokens: u64,
    /// The same for the output.
    pub output_tokens: u64,
}

/// The calls of one model. They are *measured* as [runs](AgentRow) are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelRow {
    /// The model that was asked for. Empty if it is not known.
    pub model: String,
    /// All model calls, measured or not.
    pub calls: u64,
    /// Failed model calls, measured or not.
    pub failed: u64,
    /// Model calls that are not measured.
    pub unmeasured: u64,
    /// `None` if none is measured.
    pub latency: Option<Latency>,
    /// The sum of the measured ones.
    pub total: Duration,
    /// The input tokens that were reported, measured or not.
    pub input_tokens: u64,
    /// The same for the output.
    pub output_tokens: u64,
}

/// The attempts at one phase of one tool.
///
/// An attempt is *measured* if it completed or failed, and its start was reported.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PhaseRow {
    /// The tool's name.
    pub tool: String,
    /// The phase's name.
    pub phase: String,
    /// Measured attempts.
    pub count: u64,
    /// Failed attempts, measured or not.
    pub failed: u64,
    /// Attempts that are not measured.
    pub unmeasured: u64,
    /// The sum of those attempts.
    pub unmeasured_time: Duration,
    /// The sum of the measured attempts.
    pub total: Duration,
    /// The part of [`ToolRow::total`] spent in measured attempts at this phase, from 0 to 1. `None`
    /// if there are no such attempts, or the tool has no time.
    pub share: Option<f64>,
    /// `None` if no attempt is measured.
    pub latency: Option<Latency>,
}

/// How long the measured spans of a row took. Percentiles are exact, by nearest rank.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latency {
    /// The median.
    pub p50: Duration,
    /// The 95th percentile.
    pub p95: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The slowest.
    pub max: Duration,
    /// The trace of the slowest; of several, the lowest id.
    pub slowest_trace_id: TraceId,
    /// The same buckets for every row, the fastest first.
    pub histogram: Vec<Bucket>,
    pub(crate) durations: Sorted,
    /// Empty unless charts were asked for.
    pub(crate) trend: Trend,
}

/// The spans that took longer than the previous bucket allows, and no longer than this one does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bucket {
    /// `None` for the last bucket, which has no bound.
    pub up_to: Option<Duration>,
    /// How many spans.
    pub count: u64,
}

/// The calls of one tool.
///
/// A call is *measured* if it completed or failed, and lies wholly in the report's window.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolRow {
    /// The tool's name.
    pub tool: String,
    /// All calls, measured or not.
    pub calls: u64,
    /// Failed calls, measured or not.
    pub failed: u64,
    /// Calls that are not measured.
    pub unmeasured: u64,
    /// Measured calls that are known from progress alone. Such a call ends at its last activity, so
    /// if there are any, `total` and `unaccounted` are lower bounds.
    pub inferred: u64,
    /// The sum of the measured calls.
    pub total: Duration,
    /// The part of `total` during which no phase was open.
    pub unaccounted: Duration,
    /// Tool errors by `error.type`, including those that came late or fitted several calls.
    pub errors: BTreeMap<String, u64>,
    /// `None` if no call is measured.
    pub latency: Option<Latency>,
}

impl ToolRow {
    /// `time` as a part of the tool's total.
    pub(crate) fn share_of(&self, time: Duration) -> Option<f64> {
        (!self.total.is_zero()).then(|| time.div_duration_f64(self.total))
    }
}

impl Latency {
    pub(super) fn of(durations: &mut Multiset, slowest_trace_id: TraceId, trend: Trend) -> Self {
        let ranks = [50, 95, 99, 100].map(|percent| (durations.len() * percent).div_ceil(100));
        let durations = durations.sorted();
        let mut ranked = [Duration::ZERO; 4];
        let edges = BUCKET_EDGES_MS.map(|edge| edge * MILLISECOND);
        let bounds = edges.into_iter().map(|edge| Some(Duration::from_nanos(edge))).chain([None]);
        let mut histogram: Vec<_> = bounds.map(|up_to| Bucket { up_to, count: 0 }).collect();

        let mut bucket = 0;
        for (rank, duration) in (1..).zip(durations.ascending()) {
            bucket += edges[bucket..].iter().take_while(|&&edge| edge < duration).count();
            histogram[bucket].count += 1;
            for (slot, wanted) in ranked.iter_mut().zip(ranks) {
                if rank == wanted {
                    *slot = Duration::from_nanos(duration);
                }
            }
        }
        let [p50, p95, p99, max] = ranked;
        Self { p50, p95, p99, max, slowest_trace_id, histogram, durations, trend }
    }
}

impl Latency {
    pub(crate) fn percentile(&self, percentile: u8) -> Duration {
        match percentile {
            50 => self.p50,
            95 => self.p95,
            99 => self.p99,
            _ => self.max,
        }
    }
}
