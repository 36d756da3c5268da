//! Adds spans up, so that the result does not depend on their order or their source.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::{fmt, mem};

use super::aggregator::Aggregator;
use super::figures::Report;
use super::runs::{RunList, RunQuery};
use crate::Scrubbing;
use crate::read::backend::{Backend, BackendError, Fetched};
use crate::read::replay::{ArrivalClock, Items, Purpose, Replayed, Unopened, Window, replay};
use crate::read::replay::{SkipCounts, Skipped};
use crate::report::spans::{Filter, Span, Spool, Trace, TraceAssembler, add_running};

const ORPHANED_LATE_SPANS: &str =
    "late spans came so long after their run that they count without it";

/// Takes spans one by one, and gives a [`Report`].
///
/// Our spans count, and the runs, calls and model calls of other tracers, if the [`Filter`] selects
/// them.
#[derive(Debug, Default)]
pub struct Tally {
    aggregator: Aggregator,
    /// Stored spans wait here for the rest of their trace.
    spool: Spool,
    /// So do spans that come in order, if whole traces are needed.
    assembler: TraceAssembler,
    /// Whether those have become too many, and go to the spool too.
    is_spooling: bool,
    partial: BTreeSet<String>,
    /// Over all inputs, so that the report gives one count.
    skipped: SkipCounts,
    pub(crate) scrubber: std::sync::OnceLock<std::sync::Arc<crate::pairing::scrub::Scrubber>>,
}

impl Tally {
    /// An empty tally of the spans that `filter` selects.
    pub fn new(filter: Filter) -> Self {
        Self { aggregator: Aggregator::new(filter, None), ..Self::default() }
    }

    /// Also gives the figures for each value of `key`, which is looked up as for
    /// [`Filter::matching`]. Call it before any span is added.
    #[must_use]
    pub fn group_by(mut self, key: impl Into<String>) -> Self {
        self.aggregator.group_by(key.into());
        self
    }

    /// Also keeps what [`Report::write_html`] needs to draw latency over time, and the slowest and
    /// the failed runs. Call it before any span is added.
    #[must_use]
    pub fn with_charts(mut self) -> Self {
        self.aggregator.keep_charts();
        self
    }

    /// Counts a span, unless it has been counted before. Spans may come in any order.
    ///
    /// To allow for that, it keeps them until [`finish`](Self::finish): past 8 MiB, in a temporary
    /// file.
    pub fn add(&mut self, span: &Span) {
        let mut span = span.clone();
        span.scrub(self.scrubber.get_or_init(Default::default));
        self.store(span);
    }

    /// Counts a span from a source that gives each span once, and each after those under it, as a
    /// sink does. Spans flagged `phasetrace.late` may follow their parent. Only our own spans count.
    ///
    /// Nothing stays of a run once it has come but the durations, at a few bytes a span.
    pub fn add_in_order(&mut self, span: &Span) {
        if span.is_ours() && self.is_sound(span) {
            self.count_in_order(span.clone());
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
        let filter = self.aggregator.filter.clone();
        let add = |trace: Vec<Span>| trace.iter().for_each(|span| self.add(span));
        let outcome = backend.traces(&filter, add, on_progress);
        for reason in outcome.inspect_err(|error| self.mark_partial(error))? {
            self.mark_partial(reason);
        }
        self.aggregator.inventory.add_backend_values(|key| {
            backend
                .values(key)
                .iter()
                .map(|it| self.scrubber.get_or_init(Default::default).value(key, it).into_owned())
                .collect()
        });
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
        let keys = self.keys();
        let purpose = Purpose::Count(&keys);
        let mut items = Items::new(input, purpose, &ArrivalClock::new());
        let batches = std::iter::from_fn(|| {
            let mut batch = items.next_batch().map_err(|error| read = Err(error)).ok()??;
            for skipped in batch.skipped.drain(..) {
                counts.add(&skipped);
                on_skip(skipped);
            }
            Some(batch)
        });
        let input = Unopened { start: None, open: Box::new(|| Window::new(batches)) };
        replay(vec![input], purpose, Scrubbing::default(), |span| self.add_replayed(span))?;
        self.skipped = counts;
        read.inspect_err(|error| self.mark_partial(error))
    }

    /// Adds a reason to [`Report::partial`], such as lines of input that could not be read.
    pub fn mark_partial(&mut self, reason: impl fmt::Display) {
        self.partial.insert(reason.to_string());
    }

    /// Works out the figures.
    pub fn finish(self) -> Report {
        let (aggregator, partial) = self.count_the_rest();
        aggregator.into_report(partial)
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        self.aggregator.keys.clone()
    }

    pub(crate) fn add_replayed(&mut self, span: Replayed) {
        match span {
            Replayed::Paired(_) => self.count_in_order(span.into_span(&self.aggregator.filter)),
            Replayed::Stored(span) => self.store(span),
        }
    }

    fn store(&mut self, mut span: Span) {
        if self.is_sound(&span) {
            self.admit(&mut span);
            self.spool.push(span);
        }
    }

    fn count_in_order(&mut self, mut span: Span) {
        self.admit(&mut span);
        if !self.aggregator.needs_traces() {
            return self.aggregator.count(&span, span.parent_key().filter(|_| !span.joined));
        }
        if self.is_spooling {
            return self.spool.push(span);
        }
        self.assembler.push(span);
        while let Some(spans) = self.assembler.pop() {
            self.count_gathered(spans);
        }
        if self.assembler.is_overfull() {
            self.is_spooling = true;
            mem::take(&mut self.assembler)
                .into_traces()
                .flatten()
                .for_each(|it| self.spool.push(it));
        }
    }

    fn count_gathered(&mut self, spans: Vec<Span>) {
        let trace = Trace::of_ended(spans);
        if trace.has_orphaned_late_spans() && !self.aggregator.keys.is_empty() {
            self.mark_partial(ORPHANED_LATE_SPANS);
        }
        self.aggregator.count_trace(trace);
    }

    fn count_the_rest(mut self) -> (Aggregator, Vec<String>) {
        mem::take(&mut self.assembler).into_traces().for_each(|spans| self.count_gathered(spans));
        let own_only = self.aggregator.filter.own_only;
        let count = |mut spans| {
            if self.aggregator.lists_runs() {
                add_running(&mut spans);
            }
            self.aggregator.count_trace(Trace::of_stored(spans, own_only));
        };
        if let Err(error) = mem::take(&mut self.spool).drain(count) {
            self.mark_partial(format_args!("a temporary file could not be read back: {error}"));
        }
        self.partial.extend(self.skipped.reasons());
        (self.aggregator, self.partial.into_iter().collect())
    }

    fn admit(&mut self, span: &mut Span) {
        self.aggregator.inventory.add(span);
        span.keep_only(&self.aggregator.keys);
    }

    fn is_sound(&mut self, span: &Span) -> bool {
        span.defect
            .inspect(|it| self.mark_partial(format_args!("a span is set aside: {it}")))
            .is_none()
    }
}

/// Takes spans as a [`Tally`] does, and gives a list of runs.
#[derive(Debug)]
pub struct Runs(Tally);

impl Runs {
    /// A run is listed if it starts in the filter's window, and it or one of its spans fits the
    /// rest of the filter.
    pub fn new(filter: Filter, query: RunQuery) -> Self {
        Self(Tally { aggregator: Aggregator::new(filter, Some(query)), ..Tally::default() })
    }

    /// What to add the spans to.
    pub fn tally(&mut self) -> &mut Tally {
        &mut self.0
    }

    /// Makes the list.
    pub fn finish(self) -> RunList {
        let (aggregator, partial) = self.0.count_the_rest();
        aggregator.into_runs(partial)
    }
}
