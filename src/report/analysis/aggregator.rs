//! Takes spans and whole traces, and keeps of them what was asked for.

use std::sync::Arc;

use super::figures::Report;
use super::groups::Groups;
use super::rollup::Rollup;
use super::runs::{Example, RunList, RunQuery, RunRow, Top, selected_runs};
use crate::report::spans::{Filter, Inventory, Span, SpanKey, Trace};

/// How many of the slowest runs, and of the failed ones, a page draws.
const EXAMPLES: usize = 5;

const JOINED_CALLS: &str =
    "calls that went under a `traceparent` are not in the calls and the tool time of their runs";

#[derive(Debug, Default)]
pub(super) struct Aggregator {
    pub(super) filter: Filter,
    /// Those of the filter and of the groups.
    pub(super) keys: Vec<String>,
    pub(super) inventory: Inventory,
    rollup: Rollup,
    groups: Groups,
    has_selected: bool,
    /// Whether a call was not in the trace of its run, whose figures then lack it.
    has_joined_calls: bool,
    /// Set if runs are wanted in place of figures.
    runs: Option<Top<RunRow>>,
    /// Set if charts are wanted.
    examples: Option<[Top<Example>; 2]>,
}

impl Aggregator {
    pub(super) fn new(filter: Filter, runs: Option<RunQuery>) -> Self {
        let keys = filter.keys();
        let inventory = Inventory::new(&filter, &keys);
        Self { filter, keys, inventory, runs: runs.map(Top::new), ..Self::default() }
    }

    pub(super) fn group_by(&mut self, key: String) {
        self.keys = self.filter.keys();
        self.keys.extend((!self.keys.contains(&key)).then(|| key.clone()));
        self.inventory = Inventory::new(&self.filter, &self.keys);
        self.groups.key = Some(key);
    }

    pub(super) fn keep_charts(&mut self) {
        let few = RunQuery::new().limit(EXAMPLES);
        self.examples = Some([few.slowest(), few.failed()].map(Top::new));
    }

    pub(super) fn lists_runs(&self) -> bool {
        self.runs.is_some()
    }

    /// Whether a span can be counted only with the rest of its trace.
    pub(super) fn needs_traces(&self) -> bool {
        !self.keys.is_empty() || self.runs.is_some() || self.examples.is_some()
    }

    /// A span that the filter refuses is still a part of its parent's time.
    pub(super) fn count(&mut self, span: &Span, parent: Option<SpanKey>) {
        self.has_joined_calls |= span.joined;
        let rolled = self.rollup.add(span, parent);
        if self.filter.matches(span) {
            self.has_selected = true;
            self.groups.of(span).add(span, rolled, &self.filter, self.examples.is_some());
        }
    }

    pub(super) fn count_trace(&mut self, mut trace: Trace) {
        trace.inherit(&self.keys);
        self.has_joined_calls |= trace.spans.iter().any(|span| span.joined);
        if self.runs.is_none() {
            self.rollup.clear();
            trace.counted().for_each(|(span, owner)| self.count(span, owner));
        }
        if self.runs.is_none() && self.examples.is_none() {
            return;
        }
        let runs = selected_runs(&trace, &self.filter);
        self.has_selected |= !runs.is_empty();
        let spans = Arc::new(trace.spans);
        for (run, facts) in runs.iter().map(|(&place, facts)| (&spans[place], facts)) {
            if let Some(top) = &mut self.runs {
                top.offer(run, facts, || RunRow::of(run, facts, &spans));
            }
            for top in self.examples.iter_mut().flatten() {
                top.offer(run, facts, || Example { run: run.clone(), trace: Arc::clone(&spans) });
            }
        }
    }

    pub(super) fn into_report(self, partial: Vec<String>) -> Report {
        let lists_runs = self.lists_runs();
        self.finish(partial, lists_runs)
    }

    fn finish(self, partial: Vec<String>, lists_runs: bool) -> Report {
        let mut report = self.groups.into_report(partial);
        let splits_runs = report.agents.iter().any(|agent| !agent.total.is_zero());
        if self.has_joined_calls && (splits_runs || lists_runs) {
            let groups = report.groups.iter_mut().map(|group| &mut group.report.partial);
            groups.chain([&mut report.partial]).for_each(|it| it.push(JOINED_CALLS.to_owned()));
        }
        if self.has_selected {
            report.unmatched = self.inventory.unmatched();
        } else {
            report.why_empty = self.inventory.why_empty();
        }
        report.examples = self.examples.map(|it| it.map(Top::into_kept)).unwrap_or_default();
        report
    }

    pub(super) fn into_runs(mut self, partial: Vec<String>) -> RunList {
        let top = self.runs.take();
        let (total, runs) = top.map(|it| (it.total, it.into_kept())).unwrap_or_default();
        let Report { partial, why_empty, mut unmatched, .. } = self.finish(partial, true);
        unmatched.extend(why_empty);
        RunList { runs, total, partial, unmatched }
    }
}
