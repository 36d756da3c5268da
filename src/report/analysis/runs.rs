//! Runs one by one: the newest or the slowest few, however many go by.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use crate::model::event::Outcome;
use crate::report::spans::{Filter, Role, Span, Trace};
use crate::util::clock::{Nanos, system_time};

/// Which runs to list. The default is all of them, the newest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct RunQuery {
    failed: bool,
    slowest: bool,
    limit: Option<usize>,
}

impl RunQuery {
    /// All runs, the newest first.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the runs that failed, or have a failed call.
    pub fn failed(self) -> Self {
        Self { failed: true, ..self }
    }

    /// Puts the slowest first.
    pub fn slowest(self) -> Self {
        Self { slowest: true, ..self }
    }

    /// Keeps only the first few, and so bounds the memory.
    pub fn limit(self, runs: usize) -> Self {
        Self { limit: Some(runs), ..self }
    }
}

/// The answer to a [`RunQuery`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunList {
    /// In the query's order.
    pub runs: Vec<RunRow>,
    /// How many there would be without the query's limit.
    pub total: u64,
    /// As in a [`Report`](super::Report).
    pub partial: Vec<String>,
    /// What the filter asks for that is nowhere in the input.
    pub unmatched: Vec<String>,
}

/// One run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunRow {
    /// `None` for another tracer's run.
    pub run_id: Option<String>,
    /// In hex.
    pub trace_id: String,
    /// The agent's name, if it has one.
    pub agent: Option<String>,
    /// When it started.
    pub start: SystemTime,
    /// `None` if its events have no times.
    pub duration: Option<Duration>,
    /// Whether both its ends are known. Otherwise it may have taken longer.
    pub is_exact: bool,
    /// Such as `completed`, `failed` or `unfinished`.
    pub outcome: String,
    /// Its own calls, without those of its sub-agents.
    pub calls: u64,
    /// Those of them that failed.
    pub failed_calls: u64,
    /// Why it failed, or else why its first failed call did.
    pub error: Option<String>,
}

/// A run, and the spans of its trace with their final roles.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Example {
    pub(crate) run: Span,
    pub(crate) trace: Arc<Vec<Span>>,
}

/// What the spans of one run come to.
#[derive(Default)]
pub(super) struct RunFacts {
    calls: u64,
    failed_calls: u64,
    /// Its place in the trace.
    first_failed_call: Option<usize>,
    fits_filter: bool,
}

/// The runs of a trace that start in the filter's window, and have a span that fits the rest of it.
/// Each comes with its place in the trace.
pub(super) fn selected_runs(trace: &Trace, filter: &Filter) -> HashMap<usize, RunFacts> {
    let mut runs = HashMap::<usize, RunFacts>::default();
    for (place, span) in trace.spans.iter().enumerate().filter(|it| it.1.role != Role::Other) {
        let Some(facts) = trace.run_of(place).map(|run| runs.entry(run).or_default()) else {
            continue;
        };
        facts.fits_filter = facts.fits_filter || filter.fits(span);
        facts.calls += u64::from(span.role == Role::Call);
        if span.role == Role::Call && span.failure.is_some() {
            facts.failed_calls += 1;
            let both = facts.first_failed_call.into_iter().chain([place]);
            let order = |&it: &usize| (trace.spans[it].end, trace.spans[it].id.to_bytes());
            facts.first_failed_call = both.min_by_key(order);
        }
    }
    runs.retain(|&run, facts| facts.fits_filter && filter.covers(trace.spans[run].start));
    runs
}

/// The best first. Ids settle ties, so that the order of the input does not.
type Rank = (Reverse<Nanos>, Reverse<Nanos>, [u8; 16], [u8; 8]);

/// The first few runs by a query, each kept as a `T`.
#[derive(Debug)]
pub(super) struct Top<T> {
    query: RunQuery,
    kept: BTreeMap<Rank, T>,
    pub(super) total: u64,
}

impl<T> Top<T> {
    pub(super) fn new(query: RunQuery) -> Self {
        Self { query, kept: BTreeMap::new(), total: 0 }
    }

    pub(super) fn offer(&mut self, run: &Span, facts: &RunFacts, keep: impl FnOnce() -> T) {
        if self.query.failed && run.failure.is_none() && facts.failed_calls == 0 {
            return;
        }
        self.total += 1;
        let length = if self.query.slowest { run.nanos() } else { 0 };
        let rank =
            (Reverse(length), Reverse(run.start), run.trace_id.to_bytes(), run.id.to_bytes());
        let is_full = Some(self.kept.len()) == self.query.limit;
        if !is_full
            || self.kept.last_entry().filter(|it| *it.key() > rank).map(|it| it.remove()).is_some()
        {
            self.kept.insert(rank, keep());
        }
    }

    pub(super) fn into_kept(self) -> Vec<T> {
        self.kept.into_values().collect()
    }
}

impl RunRow {
    pub(super) fn of(run: &Span, facts: &RunFacts, trace: &[Span]) -> Self {
        let implied = if run.failure.is_some() { Outcome::Failed } else { Outcome::Completed };
        let of_call = || {
            let call = &trace[facts.first_failed_call?];
            let summary = call.failure.as_ref()?.summary();
            let parts = [call.tool.as_deref().unwrap_or_default(), &summary];
            Some(parts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(": "))
        };
        let own = run.failure.as_ref().map(|failure| failure.summary());
        Self {
            run_id: run.run_id().map(str::to_owned),
            trace_id: run.trace_id.to_string(),
            agent: run.agent.as_deref().map(str::to_owned),
            start: system_time(run.start),
            duration: (!run.unverified || run.nanos() > 0).then(|| run.duration()),
            is_exact: !run.inferred && !run.unverified && !run.is_unfinished(),
            outcome: run.outcome.as_deref().unwrap_or(implied.as_str()).to_owned(),
            calls: facts.calls,
            failed_calls: facts.failed_calls,
            error: own.filter(|summary| !summary.is_empty()).or_else(of_call),
        }
    }
}
