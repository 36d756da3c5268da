//! Adds spans up, so that the result does not depend on their order or their source.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Read};
use std::time::Duration;
use std::{fmt, mem};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use opentelemetry::TraceId;

use super::figures::{Latency, PhaseRow, Report, ToolRow};
use super::multiset::Multiset;
use crate::Scrubbing;
use crate::backend::{Backend, BackendError, Fetched};
use crate::clock::Nanos;
use crate::names::OTHER_ERROR;
use crate::replay::{ArrivalClock, Items, Purpose, Replayed, Unopened, Window, replay};
use crate::replay::{SkipCounts, Skipped};
use crate::spans::{Filter, Inventory, Role, Span, SpanKey};

/// Takes spans one by one, and gives a [`Report`].
///
/// Only phasetrace's own spans count, and of those only the ones that the [`Filter`] selects.
#[derive(Debug, Default)]
pub struct Tally {
    filter: Filter,
    tools: Vec<Tool>,
    tool_index: HashMap<CompactString, usize>,
    phases: Vec<Phase>,
    /// The attempts of each call that has not been settled yet.
    children: HashMap<SpanKey, Children>,
    /// Calls that must wait for the end, because more of their attempts may come.
    unsettled: Vec<Call>,
    seen: HashSet<SpanKey>,
    partial: BTreeSet<String>,
    /// What the filter refused, for as long as it has selected nothing.
    refused: Inventory,
    /// Over all inputs, so that the report gives one count.
    skipped: SkipCounts,
}

#[derive(Debug, Default)]
struct Tool {
    row: ToolRow,
    phase_index: HashMap<CompactString, usize>,
}

#[derive(Debug, Default)]
struct Phase {
    tool: usize,
    name: CompactString,
    durations: Multiset,
    failed: u64,
    unmeasured: u64,
    unmeasured_time: Duration,
    total: Duration,
    /// The part of `total` that lies in measured calls.
    in_measured_calls: Duration,
    slowest: Option<(Nanos, Reverse<[u8; 16]>)>,
}

/// A measured call.
#[derive(Debug)]
struct Call {
    key: SpanKey,
    tool: usize,
    start: Nanos,
    end: Nanos,
}

#[derive(Debug, Default)]
struct Children {
    starts: Multiset,
    ends: Multiset,
    measured_by_phase: HashMap<usize, Duration>,
}

impl Tally {
    /// An empty tally of the spans that `filter` selects.
    pub fn new(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }

    /// Counts a span, unless it has been counted before. Spans may come in any order.
    ///
    /// To allow for that, it remembers each span's id and each call until [`finish`](Self::finish).
    pub fn add(&mut self, span: &Span) {
        if self.selects(span) && self.seen.insert(span.key()) {
            let call = self.count(span);
            self.unsettled.extend(call);
        }
    }

    /// Counts a span from a source that gives each span once, and a call after its attempts, as a
    /// sink does. Attempts flagged `phasetrace.late` may follow their call.
    ///
    /// Nothing stays of a call once it has come but the durations, at a few bytes an attempt.
    pub fn add_in_order(&mut self, span: &Span) {
        let call = self.selects(span).then(|| self.count(span)).flatten();
        match call {
            Some(call) => self.settle(&call),
            // A call that is filtered out or unmeasured may still have attempts waiting for it.
            None if span.role() == Role::Call => drop(self.children.remove(&span.key())),
            None => {}
        }
    }

    /// Counts what `backend` has, and notes in the report why that may not be everything.
    ///
    /// # Errors
    ///
    /// If the backend cannot be read. What was counted until then stays, marked as partial.
    pub fn read(
        &mut self,
        backend: &Backend,
        on_progress: impl FnMut(Fetched),
    ) -> Result<(), BackendError> {
        let filter = self.filter.clone();
        let add = |trace: Vec<Span>| trace.iter().for_each(|span| self.add(span));
        let outcome = backend.traces(&filter, add, on_progress);
        for reason in outcome.inspect_err(|error| self.mark_partial(error))? {
            self.mark_partial(reason);
        }
        if self.tools.is_empty() && filter.service.is_some() {
            backend.services().iter().for_each(|name| self.refused.add_service(name));
        }
        Ok(())
    }

    /// Counts what a file or a stream holds: events, which are paired as a sink would, or OTLP/JSON.
    /// It may be compressed, and in a log's prefixes and wrappers. A skipped event or span makes the
    /// report partial; a log's other lines go to `on_skip` too, but do not. A logger's time that has no
    /// zone is read as UTC.
    ///
    /// Events are put in the order of their timestamps. The time of reading is never taken for a
    /// measurement. Runs end with the input, so to read a run that is spread over several files, chain them.
    ///
    /// # Errors
    ///
    /// If `input` cannot be read. What was counted until then stays, marked as partial.
    pub fn read_json(
        &mut self,
        input: impl Read,
        mut on_skip: impl FnMut(Skipped),
    ) -> io::Result<()> {
        let (mut counts, mut read) = (self.skipped.clone(), Ok(()));
        let mut items = Items::new(input, Purpose::Count, &ArrivalClock::new());
        let batches = std::iter::from_fn(|| {
            let mut batch = items.next_batch().map_err(|error| read = Err(error)).ok()??;
            for skipped in batch.skipped.drain(..) {
                counts.add(&skipped);
                on_skip(skipped);
            }
            Some(batch)
        });
        let input = Unopened { start: None, open: Box::new(|| Window::new(batches)) };
        replay(vec![input], Scrubbing::default(), |span| self.add_replayed(span))?;
        self.skipped = counts;
        read.inspect_err(|error| self.mark_partial(error))
    }

    /// Adds a reason to [`Report::partial`], such as lines of input that could not be read.
    pub fn mark_partial(&mut self, reason: impl fmt::Display) {
        self.partial.insert(reason.to_string());
    }

    /// If the filter has selected nothing so far, says what it asks for and what there is instead.
    pub fn why_empty(&self) -> Option<String> {
        self.tools.is_empty().then(|| self.refused.explain(&self.filter))?
    }

    /// Works out the figures.
    pub fn finish(mut self) -> Report {
        self.partial.extend(self.skipped.reasons());
        for call in mem::take(&mut self.unsettled) {
            self.settle(&call);
        }
        let mut tools: Vec<_> = self.tools.into_iter().map(|tool| tool.row).collect();
        let mut phases: Vec<_> =
            (self.phases.into_iter()).map(|phase| phase.into_row(&tools)).collect();
        phases.sort_by(|a, b| (b.total, &a.tool, &a.phase).cmp(&(a.total, &b.tool, &b.phase)));
        tools.sort_by(|a, b| (b.total, &a.tool).cmp(&(a.total, &b.tool)));
        Report { phases, tools, partial: self.partial.into_iter().collect() }
    }

    pub(crate) fn add_replayed(&mut self, span: Replayed) {
        match span {
            Replayed::Paired(span) => self.add_in_order(&self.filter.adopt(span)),
            Replayed::Stored(span) => self.add(&span),
        }
    }

    fn selects(&mut self, span: &Span) -> bool {
        if let Some(defect) = span.defect {
            self.mark_partial(format_args!("a span is set aside: {defect}"));
            return false;
        }
        if matches!(span.role(), Role::Run | Role::Foreign) {
            return false;
        }
        let is_selected = self.filter.matches(span);
        if !is_selected && self.tools.is_empty() {
            self.refused.add(span);
        }
        is_selected
    }

    /// Counts a selected span. Returns it as a call, if it is a measured one.
    fn count(&mut self, span: &Span) -> Option<Call> {
        let tool = self.tool_of(span);
        if let Some(phase) = &span.phase {
            let phase = self.phase_of(tool, phase);
            self.count_attempt(phase, span);
            return None;
        }
        let row = &mut self.tools[tool].row;
        if let Some(failure) = &span.failure {
            let error_type = failure.error_type.as_deref().unwrap_or(OTHER_ERROR);
            *row.errors.entry(error_type.to_owned()).or_default() += 1;
        }
        if span.role() != Role::Call {
            return None;
        }
        row.calls += 1;
        row.failed += u64::from(span.failure.is_some());
        // Of a call known only by its error there is no length. Of one that outlasts the window,
        // the later attempts are filtered out, and their time would pass for unaccounted.
        if !span.ran_its_course()
            || span.unmatched
            || span.unverified
            || !self.filter.covers(span.end)
        {
            row.unmeasured += 1;
            return None;
        }
        row.inferred += u64::from(span.inferred);
        Some(Call { key: span.key(), tool, start: span.start, end: span.end })
    }

    fn count_attempt(&mut self, index: usize, span: &Span) {
        let measured = span.ran_its_course() && !span.inferred;
        let phase = &mut self.phases[index];
        phase.failed += u64::from(span.failure.is_some());
        if measured {
            phase.durations.insert(span.nanos());
            accrue(&mut phase.total, span.duration());
            let rank = (span.nanos(), Reverse(span.trace_id.to_bytes()));
            phase.slowest = phase.slowest.max(Some(rank));
        } else {
            phase.unmeasured += 1;
            accrue(&mut phase.unmeasured_time, span.duration());
        }

        // A late attempt comes after its call is settled in a replay, so it is left out everywhere.
        if let Some(call) = span.parent_key().filter(|_| !span.late) {
            let children = self.children.entry(call).or_default();
            children.starts.insert(span.start);
            children.ends.insert(span.end.max(span.start));
            if measured {
                accrue(children.measured_by_phase.entry(index).or_default(), span.duration());
            }
        }
    }

    /// Divides a call's time among its phases.
    fn settle(&mut self, call: &Call) {
        let mut children = self.children.remove(&call.key).unwrap_or_default();
        let row = &mut self.tools[call.tool].row;
        accrue(&mut row.total, Duration::from_nanos(call.end - call.start));
        accrue(&mut row.unaccounted, children.gaps_in(call));
        for (phase, time) in children.measured_by_phase {
            accrue(&mut self.phases[phase].in_measured_calls, time);
        }
    }

    fn tool_of(&mut self, span: &Span) -> usize {
        let name = span.tool.clone().unwrap_or_default();
        *self.tool_index.entry(name).or_insert_with_key(|name| {
            let mut tool = Tool::default();
            tool.row.tool = name.to_string();
            self.tools.push(tool);
            self.tools.len() - 1
        })
    }

    fn phase_of(&mut self, tool: usize, name: &CompactString) -> usize {
        let phases = &mut self.phases;
        *self.tools[tool].phase_index.entry(name.clone()).or_insert_with(|| {
            phases.push(Phase { tool, name: name.clone(), ..Phase::default() });
            phases.len() - 1
        })
    }
}

impl Children {
    /// The time in `call` during which no attempt was open.
    ///
    /// Which end belongs to which start does not change what is covered, so the nth start can be
    /// paired with the nth end.
    fn gaps_in(&mut self, call: &Call) -> Duration {
        let mut gaps = 0;
        let mut covered_to = call.start;
        for (start, end) in self.starts.ascending().zip(self.ends.ascending()) {
            gaps += start.min(call.end).saturating_sub(covered_to);
            covered_to = covered_to.max(end);
        }
        Duration::from_nanos(gaps + call.end.saturating_sub(covered_to))
    }
}

impl Phase {
    fn into_row(mut self, tools: &[ToolRow]) -> PhaseRow {
        let tool = &tools[self.tool];
        let slowest = self.slowest.map(|(_, Reverse(id))| TraceId::from_bytes(id));
        PhaseRow {
            tool: tool.tool.clone(),
            phase: self.name.into(),
            count: self.durations.len(),
            failed: self.failed,
            unmeasured: self.unmeasured,
            unmeasured_time: self.unmeasured_time,
            total: self.total,
            share: slowest.and(tool.share_of(self.in_measured_calls)),
            latency: slowest.map(|trace_id| Latency::of(&mut self.durations, trace_id)),
        }
    }
}

fn accrue(total: &mut Duration, more: Duration) {
    *total = total.saturating_add(more);
}
