//! The rows of a report: one for each agent, model, tool and phase.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use compact_str::CompactString;
use foldhash::HashMap;
use indexmap::{Equivalent, IndexMap};

use super::ReportQuery;
use super::latency::Latency;
use super::multiset::{Multiset, Sorted};
use super::trend::Trend;
use crate::model::event::Outcome;
use crate::model::span::{Flags, Role, Span, Tokens, add_tokens};
use crate::report::tree::{RunSplit, Tree};
use crate::util::clock::Nanos;
use crate::util::words::words;

words! {
    /// What a row is about.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub(crate) enum Kind {
        #[default]
        Agent = "agent",
        Model = "model",
        Tool = "tool",
        Phase = "phase",
    }
}

/// It hashes as its [`parts`](Self::parts) do, so a span finds its row without making one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId {
    pub(crate) kind: Kind,
    /// The name of its agent, model or tool. It is empty if that is not known.
    pub(crate) owner: CompactString,
    pub(crate) phase: CompactString,
}

impl RowId {
    pub(crate) fn of(span: &Span) -> Self {
        let (kind, owner, phase) = Self::parts(span);
        Self { kind, owner: owner.into(), phase: phase.into() }
    }

    #[inline]
    fn parts(span: &Span) -> (Kind, &str, &str) {
        match span.role {
            Role::Run => (Kind::Agent, span.agent(), ""),
            Role::ModelCall => (Kind::Model, span.model(), ""),
            Role::Attempt => (Kind::Phase, span.tool(), span.phase()),
            _ => (Kind::Tool, span.tool(), ""),
        }
    }

    /// For a phase, the id of its tool.
    pub(crate) fn tool(&self) -> Self {
        Self { kind: Kind::Tool, owner: self.owner.clone(), phase: "".into() }
    }

    /// Such as `search` or `search/query`.
    pub(crate) fn name(&self) -> String {
        let owner = if self.owner.is_empty() { "(unnamed)" } else { &self.owner };
        if self.kind == Kind::Phase { format!("{owner}/{}", self.phase) } else { owner.to_owned() }
    }
}

struct RowOf<'a>(&'a Span);

impl Hash for RowOf<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        RowId::parts(self.0).hash(state);
    }
}

impl Equivalent<RowId> for RowOf<'_> {
    fn equivalent(&self, id: &RowId) -> bool {
        RowId::parts(self.0) == (id.kind, &id.owner, &id.phase)
    }
}

/// A value for each row, in the order in which the rows were first seen.
pub(super) type ByRow<T> = IndexMap<RowId, T, foldhash::fast::RandomState>;

/// The index of a span's row, which is added if it is new.
#[inline]
pub(super) fn index_of<T: Default>(rows: &mut ByRow<T>, span: &Span) -> usize {
    rows.get_index_of(&RowOf(span))
        .unwrap_or_else(|| rows.insert_full(RowId::of(span), T::default()).0)
}

/// docs/figures.md says what each figure means. Times are of measured spans unless it says otherwise.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    pub(crate) id: RowId,
    pub(crate) measured: u64,
    pub(crate) unmeasured: u64,
    pub(crate) failed: u64,
    /// A tool's errors that fitted several of its calls, and so failed none.
    pub(crate) unplaced_errors: u64,
    /// Whether some of a tool's calls may have failed unseen.
    pub(crate) may_hide_failures: bool,
    pub(crate) cut_off: u64,
    pub(crate) cut_off_time: Nanos,
    /// The lengths that cut-off work reached: that which was stopped, and that which is unfinished.
    pub(crate) cut_off_lengths: [Sorted; 2],
    /// Whether it is a phase in which calls wait for a person.
    pub(crate) is_wait: bool,
    /// Measured calls that are known from progress alone, and so may have taken longer.
    pub(crate) inferred: u64,
    pub(crate) total: Nanos,
    pub(crate) unmeasured_time: Nanos,
    /// The parts of an agent's total.
    pub(crate) in_tools: Nanos,
    pub(crate) in_models: Nanos,
    /// The part of the rest in which it waited for a person.
    pub(crate) waited: Nanos,
    /// The time in no step under its spans. It is 0 unless it is charted or compared.
    pub(crate) innermost: Nanos,
    /// For a tool, the part of its total with any attempt open. For a phase, its time in that total.
    pub(crate) in_phases: Nanos,
    /// For a phase, that time as a part of its tool's total.
    pub(crate) share: Option<f64>,
    pub(crate) tokens: Tokens,
    /// A tool's errors by their type, with those that came late or fitted several calls.
    pub(crate) errors: BTreeMap<String, u64>,
    pub(crate) latency: Option<Latency>,
    /// The length and the trace of the slowest span. Of several, it has the lowest id.
    pub(crate) slowest: Option<(Nanos, Reverse<u128>)>,
    /// Empty unless it is charted.
    pub(crate) trend: Trend,
}

impl Row {
    pub(crate) fn all(&self) -> u64 {
        self.measured + self.unmeasured
    }

    /// From 0 to 1.
    pub(crate) fn failure_rate(&self) -> f64 {
        self.failed as f64 / self.all().max(1) as f64
    }

    pub(crate) fn cut_off_rate(&self) -> f64 {
        self.cut_off as f64 / self.all().max(1) as f64
    }

    /// The part of an agent's or a tool's total that no work under it accounts for.
    pub(crate) fn own_time(&self) -> Nanos {
        [self.in_tools, self.in_models, self.in_phases]
            .into_iter()
            .fold(self.total, Nanos::saturating_sub)
    }

    /// `time` as a part of its total.
    pub(crate) fn share_of(&self, time: Nanos) -> Option<f64> {
        (self.total > 0).then(|| time as f64 / self.total as f64)
    }

    pub(crate) fn slowest_trace(&self) -> Option<String> {
        self.slowest.map(|(_, Reverse(trace))| format!("{trace:032x}"))
    }
}

/// By their kinds, then the highest total first, and then by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows(pub(crate) Vec<Row>);

impl Rows {
    pub(crate) fn of(&self, kind: Kind) -> &[Row] {
        let start = self.0.partition_point(|row| row.id.kind < kind);
        &self.0[start..self.0.partition_point(|row| row.id.kind <= kind)]
    }

    /// Each tool with its phases.
    pub(crate) fn tools(&self) -> impl Iterator<Item = (&Row, Vec<&Row>)> {
        let mut phases = HashMap::<_, Vec<_>>::default();
        self.of(Kind::Phase)
            .iter()
            .for_each(|row| phases.entry(&row.id.owner).or_default().push(row));
        let tools = self.of(Kind::Tool).iter();
        tools.map(move |tool| (tool, phases.remove(&tool.id.owner).unwrap_or_default()))
    }
}

/// Rows while spans are added to them. The result does not depend on the order of the spans.
#[derive(Debug, Default)]
pub(super) struct Totals(ByRow<(Row, Lengths)>);

#[derive(Debug, Default)]
struct Lengths {
    measured: Multiset,
    cut_off: [Multiset; 2],
}

impl Totals {
    #[inline]
    fn of(&mut self, span: &Span) -> &mut (Row, Lengths) {
        let index = index_of(&mut self.0, span);
        &mut self.0[index]
    }

    pub(super) fn add(&mut self, tree: &Tree, index: usize, query: &ReportQuery) {
        let span = &tree.spans[index];
        let row = self.count(span, tree.duration(index), query.has_charts);
        let split = (span.role == Role::Run).then(|| tree.split(index));
        add_tokens(&mut row.tokens, split.as_ref().map_or(span.tokens, |split| split.tokens));
        if span.role == Role::Error || !span.is_measured() {
            return;
        }
        if query.has_charts || query.has_samples || query.by.is_some() {
            accrue(&mut row.innermost, tree.own_time(index));
        }
        if let Some(RunSplit { in_tools, in_models, .. }) = split {
            accrue(&mut row.in_tools, in_tools);
            accrue(&mut row.in_models, in_models);
            // An agent's total is wall time.
            accrue(&mut row.waited, tree.waited(index));
            accrue(&mut row.total, tree.waited(index));
        } else if span.role == Role::Call {
            accrue(&mut row.in_phases, tree.covered(index, tree.attempts_of(index)));
            for attempt in tree.attempts_of(index).filter(|&it| tree.spans[it].is_measured()) {
                accrue(&mut self.of(&tree.spans[attempt]).0.in_phases, tree.duration(attempt));
            }
        }
    }

    /// Adds what a span says by itself.
    #[inline]
    pub(super) fn count(&mut self, span: &Span, duration: Nanos, has_trend: bool) -> &mut Row {
        let (row, lengths) = self.of(span);
        if let (Role::Call | Role::Error, Some(failure)) = (span.role, &span.failure) {
            *row.errors.entry(failure.error_type().to_owned()).or_default() += 1;
        }
        if span.role == Role::Error {
            row.unplaced_errors += u64::from(span.has(Flags::AMBIGUOUS));
            return row;
        }
        row.failed += u64::from(span.failure.is_some());
        row.may_hide_failures |= span.may_hide_failure();
        row.is_wait |= span.is_wait();
        if span.is_cut_off() {
            row.cut_off += 1;
            accrue(&mut row.cut_off_time, duration);
            lengths.cut_off[usize::from(span.outcome == Outcome::Unfinished)].insert(duration);
        }
        if !span.is_measured() {
            row.unmeasured += 1;
            accrue(&mut row.unmeasured_time, duration);
            return row;
        }

        row.measured += 1;
        row.inferred += u64::from(span.has(Flags::INFERRED));
        accrue(&mut row.total, duration);
        lengths.measured.insert(duration);
        row.slowest = row.slowest.max(Some((duration, Reverse(span.trace))));
        if has_trend {
            row.trend.add(span.start, duration);
        }
        row
    }

    pub(super) fn finish(mut self) -> Rows {
        // A filter may select a call without its attempts, and attempts without their call.
        self.0.retain(|id, (row, _)| id.kind != Kind::Phase || row.all() > 0);
        let phases: Vec<_> = self.0.keys().filter(|id| id.kind == Kind::Phase).cloned().collect();
        for id in phases {
            let total = self.0.entry(id.tool()).or_default().0.total;
            self.0.entry(id).and_modify(|(row, _)| {
                row.share = (total > 0 && row.measured > 0 && !row.is_wait)
                    .then(|| row.in_phases as f64 / total as f64);
            });
        }
        let finish = |(id, (row, Lengths { measured, cut_off }))| Row {
            id,
            latency: Latency::of(measured),
            cut_off_lengths: cut_off.map(|it| it.sorted()),
            ..row
        };
        let mut rows: Vec<_> = self.0.into_iter().map(finish).collect();
        rows.sort_by(|a, b| (a.id.kind, b.total, &a.id).cmp(&(b.id.kind, a.total, &b.id)));
        Rows(rows)
    }
}

fn accrue(total: &mut Nanos, more: Nanos) {
    *total = total.saturating_add(more);
}
