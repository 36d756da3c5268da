//! Runs one by one: the newest or the slowest few, however many go by.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use compact_str::CompactString;

use super::rows::RowId;
use crate::model::filter::Filter;
use crate::model::span::{Flags, Role, Span, Tokens};
use crate::report::select::{self, Caveats};
use crate::report::tree::{Forest, Tree};
use crate::util::clock::Nanos;

/// How many runs a page may draw.
const EXAMPLES: usize = 100;

/// Which runs to list. The default is all of them, the newest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct RunQuery {
    pub(crate) failed: bool,
    pub(crate) slowest: bool,
    limit: Option<usize>,
}

impl RunQuery {
    /// All runs, the newest first.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the runs in which anything failed or was cut off.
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
    pub(crate) query: RunQuery,
    /// The first of them, for a page to draw.
    pub(crate) examples: Vec<Tree>,
    pub(crate) caveats: Caveats,
}

#[derive(Clone, Debug)]
pub(crate) struct RunRow {
    /// Empty for another tracer's run.
    pub(crate) run_id: CompactString,
    pub(crate) trace: u128,
    pub(crate) span_id: u64,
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
    pub(crate) tokens: Tokens,
    /// Why it failed, or else why its first failed call did, or anything else in it.
    pub(crate) error: Option<String>,
}

impl RunList {
    pub(crate) fn of(
        forest: &dyn Forest,
        filter: &Filter,
        query: RunQuery,
        has_examples: bool,
    ) -> Self {
        let drawn = if has_examples { query.limit.unwrap_or(EXAMPLES).min(EXAMPLES) } else { 0 };
        let (mut top, mut examples) = (Top::new(query), Top::new(query.limit(drawn)));
        let caveats = select::for_each(forest, filter, None, |selection| {
            let tree = selection.tree;
            let offer = |&run: &usize| {
                top.offer(tree, run, || RunRow::of(tree, run));
                examples.offer(tree, run, || tree.branch(run));
            };
            selection.runs().inspect(offer).count() > 0
        });
        Self {
            total: top.total,
            runs: top.into_kept(),
            query,
            examples: examples.into_kept(),
            caveats,
        }
    }
}

/// Whether a run, or anything under it, failed or was cut off.
pub(super) fn has_trouble(tree: &Tree, run: usize) -> bool {
    let mut counted = tree.spans[tree.subtree(run)].iter().filter(|span| span.is_counted());
    counted.any(|span| span.failure.is_some() || span.is_cut_off())
}

fn calls(tree: &Tree, run: usize) -> impl Iterator<Item = &Span> {
    tree.work_of(run).map(|index| &tree.spans[index]).filter(|span| span.role == Role::Call)
}

impl RunRow {
    fn of(tree: &Tree, index: usize) -> Self {
        let run = &tree.spans[index];
        let of_work = || {
            let failed = tree.spans[tree.subtree(index)][1..]
                .iter()
                .filter(|it| it.is_counted() && it.failure.is_some());
            let first = failed.min_by_key(|it| (it.role != Role::Call, it.end, it.id))?;
            let parts =
                [&*RowId::of(first).owner, &first.failure.as_ref()?.summary()].map(str::to_owned);
            Some(parts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(": "))
        };
        let own = run.failure.as_ref().map(|failure| failure.summary());
        Self {
            run_id: run.run_id().into(),
            trace: run.trace,
            span_id: run.id,
            agent: run.agent().into(),
            start: run.start,
            length: Some(run.length()).filter(|&length| length > 0 || !run.has(Flags::UNVERIFIED)),
            is_exact: run.is_exact(),
            outcome: run.outcome_word(),
            calls: calls(tree, index).count() as u64,
            failed_calls: calls(tree, index).filter(|it| it.failure.is_some()).count() as u64,
            tokens: tree.tokens(index),
            error: own.filter(|summary| !summary.is_empty()).or_else(of_work),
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
        if self.query.failed && !has_trouble(tree, index) {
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
