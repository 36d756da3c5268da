//! Adds spans up, so that the result does not depend on their order or their source.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::{fmt, mem};

use super::figures::Report;
use super::rollup::Rollup;
use super::totals::Totals;
use crate::Scrubbing;
use crate::backend::{Backend, BackendError, Fetched};
use crate::replay::{ArrivalClock, Items, Purpose, Replayed, Unopened, Window, replay};
use crate::replay::{SkipCounts, Skipped};
use crate::spans::{Filter, Inventory, Role, Span, Spool, arrange, assign_roles, counted};

/// Takes spans one by one, and gives a [`Report`].
///
/// Our spans count, and the runs, calls and model calls of other tracers, if the [`Filter`] selects
/// them.
#[derive(Debug, Default)]
pub struct Tally {
    filter: Filter,
    /// Spans that wait for the rest of their trace.
    spool: Spool,
    rollup: Rollup,
    totals: Totals,
    partial: BTreeSet<String>,
    /// What the filter refused, for as long as it has selected nothing.
    refused: Inventory,
    /// Over all inputs, so that the report gives one count.
    skipped: SkipCounts,
}

impl Tally {
    /// An empty tally of the spans that `filter` selects.
    pub fn new(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }

    /// Counts a span, unless it has been counted before. Spans may come in any order.
    ///
    /// To allow for that, it keeps them until [`finish`](Self::finish): past 8 MiB, in a temporary
    /// file.
    pub fn add(&mut self, span: &Span) {
        self.store(span.clone());
    }

    /// Counts a span from a source that gives each span once, and each after those under it, as a
    /// sink does. Spans flagged `phasetrace.late` may follow their parent. Only our own spans count.
    ///
    /// Nothing stays of a run once it has come but the durations, at a few bytes a span.
    pub fn add_in_order(&mut self, span: &Span) {
        if span.is_ours() && self.is_sound(span) {
            self.count(span);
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
        let mut has_found = false;
        let add = |trace: Vec<Span>| {
            has_found = true;
            trace.into_iter().for_each(|span| self.store(span));
        };
        let outcome = backend.traces(&filter, add, on_progress);
        for reason in outcome.inspect_err(|error| self.mark_partial(error))? {
            self.mark_partial(reason);
        }
        if !has_found && filter.service.is_some() {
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

    /// Works out the figures.
    pub fn finish(mut self) -> Report {
        if let Err(error) = mem::take(&mut self.spool).drain(|trace| self.count_trace(trace)) {
            self.mark_partial(format_args!("a temporary file could not be read back: {error}"));
        }
        self.partial.extend(self.skipped.reasons());
        let why_empty = self.totals.is_empty().then(|| self.refused.explain(&self.filter));
        Report {
            partial: self.partial.into_iter().collect(),
            why_empty: why_empty.flatten(),
            ..self.totals.into_report()
        }
    }

    pub(crate) fn add_replayed(&mut self, span: Replayed) {
        match span {
            Replayed::Paired(span) => self.count(&self.filter.adopt(span)),
            Replayed::Stored(span) => self.store(span),
        }
    }

    fn store(&mut self, span: Span) {
        if self.is_sound(&span) {
            self.spool.push(span);
        }
    }

    fn is_sound(&mut self, span: &Span) -> bool {
        span.defect
            .inspect(|it| self.mark_partial(format_args!("a span is set aside: {it}")))
            .is_none()
    }

    fn count_trace(&mut self, spans: Vec<Span>) {
        self.rollup.clear();
        for mut nodes in arrange(spans, |_| true) {
            if self.filter.own_only {
                let others = nodes.iter_mut().filter(|node| !node.span.is_ours());
                others.for_each(|node| node.span.role = Role::Other);
            } else {
                assign_roles(&mut nodes);
            }
            counted(nodes).iter().for_each(|span| self.count(span));
        }
    }

    /// A span that the filter refuses is still a part of its parent's time.
    fn count(&mut self, span: &Span) {
        let rolled = self.rollup.add(span);
        if self.filter.matches(span) {
            self.totals.add(span, rolled, &self.filter);
        } else if self.totals.is_empty() {
            self.refused.add(span);
        }
    }
}
