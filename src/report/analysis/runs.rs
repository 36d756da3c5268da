//! Runs one by one: the newest or the slowest few, however many go by.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use compact_str::CompactString;

use crate::model::event::Outcome;
use crate::model::filter::Filter;
use crate::model::span::{Flags, Role, Span};
use crate::report::select::{self, Caveats};
use crate::report::tree::{Forest, Tree};
use crate::util::clock::Nanos;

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
#[derive(Clone, Debug)]
pub struct RunList {
    /// In the query's order.
    pub(crate) runs: Vec<RunRow>,
    /// How many there would be without the query's limit.
    pub(crate) total: u64,
    pub(crate) caveats: Caveats,
}

#[derive(Clone, Debug)]
pub(crate) struct RunRow {
    /// Empty for another tracer's run.
    pub(crate) run_id: CompactString,
    pub(crate) trace: u128,
    pub(crate) agent: CompactString,
    pub(crate) start: Nanos,
    /// `None` if its events have no times.
    pub(crate) length: Option<Nanos>,
    /// Whether both its ends are known. Otherwise it may have taken longer.
    pub(crate) is_exact: bool,
    pub(crate) outcome: &'static str,
    /// Its own calls, without those of its sub-agents.
    pub(crate) calls: u64,
    pub(crate) failed_calls: u64,
    /// Why it failed, or else why its first failed call did.
    pub(crate) error: Option<String>,
}

impl RunList {
    pub(crate) fn of(forest: &dyn Forest, filter: &Filter, query: RunQuery) -> Self {
        let mut top = Top::new(query);
        let caveats = select::for_each(forest, filter, None, |selection| {
            let tree = selection.tree;
            let offer = |&run: &usize| top.offer(tree, run, || RunRow::of(tree, run));
            selection.runs().inspect(offer).count() > 0
        });
        Self { total: top.total, runs: top.into_kept(), caveats }
    }
}

fn calls(tree: &Tree, run: usize) -> impl Iterator<Item = &Span> {
    tree.work_of(run).map(|index| &tree.spans[index]).filter(|span| span.role == Role::Call)
}

impl RunRow {
    fn of(tree: &Tree, index: usize) -> Self {
        let (run, failed) =
            (&tree.spans[index], || calls(tree, index).filter(|it| it.failure.is_some()));
        let of_call = || {
            let call = failed().min_by_key(|call| (call.end, call.id))?;
            let parts = [call.tool(), &call.failure.as_ref()?.summary()];
            Some(parts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(": "))
        };
        let own = run.failure.as_ref().map(|failure| failure.summary());
        Self {
            run_id: run.run_id().into(),
            trace: run.trace,
            agent: run.agent().into(),
            start: run.start,
            length: Some(run.length()).filter(|&length| length > 0 || !run.has(Flags::UNVERIFIED)),
            is_exact: !run.has(Flags::INFERRED | Flags::UNVERIFIED)
                && run.outcome != Outcome::Unfinished,
            outcome: run.outcome_word(),
            calls: calls(tree, index).count() as u64,
            failed_calls: failed().count() as u64,
            error: own.filter(|summary| !summary.is_empty()).or_else(of_call),
        }
    }
}

/// The first few runs by a query, each kept as a `T`.
#[derive(Debug)]
pub(super) struct Top<T> {
    query: RunQuery,
    /// By length, start and ids. Those settle ties, so that the order of the input does not.
    kept: BTreeMap<(Reverse<Nanos>, Reverse<Nanos>, u128, u64), T>,
    total: u64,
}

impl<T> Top<T> {
    pub(super) fn new(query: RunQuery) -> Self {
        Self { query, kept: BTreeMap::new(), total: 0 }
    }

    pub(super) fn offer(&mut self, tree: &Tree, index: usize, keep: impl FnOnce() -> T) {
        let run = &tree.spans[index];
        if self.query.failed && calls(tree, index).chain([run]).all(|it| it.failure.is_none()) {
            return;
        }
        self.total += 1;
        let length = if self.query.slowest { run.length() } else { 0 };
        let rank = (Reverse(length), Reverse(run.start), run.trace, run.id);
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
