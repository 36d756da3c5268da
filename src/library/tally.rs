//! The commands that read, for programs in Rust.

use std::fmt;
use std::io::{self, Read};

use super::{Skipped, Source, needs};
use crate::read::Collector;
use crate::report::analysis::ReportQuery;
use crate::report::{Filter, LookupError, Report, RunList, RunQuery, Span, Waterfall};

/// Reads events and spans, and gives a [`Report`] of those that its [`Filter`] selects.
///
/// It keeps what it reads until [`finish`](Self::finish): past 4 MiB, in a temporary file.
#[derive(Default)]
pub struct Tally {
    query: ReportQuery,
    /// Made for the first input, when it is known what to keep of it.
    collector: Option<Collector>,
}

impl Tally {
    /// An empty tally.
    pub fn new(filter: Filter) -> Self {
        Self { query: ReportQuery { filter, ..ReportQuery::default() }, collector: None }
    }

    /// Also gives the figures for each value of `key`, which is looked up as for
    /// [`Filter::matching`]. Call it before anything is read.
    #[must_use]
    pub fn group_by(mut self, key: impl Into<String>) -> Self {
        self.query.by = Some(key.into());
        self
    }

    /// Reads a file or a stream of events or spans, as the commands do. Several may be read, in any
    /// order. `on_skip` gets each line that cannot be used.
    ///
    /// # Errors
    ///
    /// If `input` cannot be read. What was read until then stays, and the report is partial.
    pub fn read_json(
        &mut self,
        input: impl Read,
        mut on_skip: impl FnMut(Skipped),
    ) -> io::Result<()> {
        let collector = self.collector();
        let read = collector.read(input, false, |skipped, _| on_skip(skipped));
        read.inspect_err(|error| collector.account.mark_partial(error))
    }

    /// Works out the figures.
    pub fn finish(self) -> Report {
        let query = ReportQuery { has_charts: true, has_samples: true, ..self.query.clone() };
        Report::of(&self.into_source(), &query)
    }

    fn collector(&mut self) -> &mut Collector {
        let needs = needs(&self.query.filter, self.query.by.as_deref()).with_traits();
        self.collector.get_or_insert_with(|| Collector::new(needs, Default::default()))
    }

    fn into_source(mut self) -> Source {
        let empty = || Collector::new(Default::default(), Default::default());
        Source::new(self.collector.take().unwrap_or_else(empty), &self.query.filter)
    }
}

impl fmt::Debug for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tally").field("query", &self.query).finish_non_exhaustive()
    }
}

/// Reads as a [`Tally`] does, and gives a list of runs.
#[derive(Debug)]
pub struct Runs(Tally, RunQuery);

impl Runs {
    /// A run is listed if it starts in the filter's window, and it or one of its spans fits the
    /// rest of the filter.
    pub fn new(filter: Filter, query: RunQuery) -> Self {
        Self(Tally::new(filter), query)
    }

    /// What to read the input with.
    pub fn tally(&mut self) -> &mut Tally {
        &mut self.0
    }

    /// Makes the list.
    pub fn finish(self) -> RunList {
        let filter = self.0.query.filter.clone();
        RunList::of(&self.0.into_source(), &filter, self.1, true)
    }
}

fn source_of(spans: impl IntoIterator<Item = Span>) -> Source {
    let mut tally = Tally::default();
    spans.into_iter().for_each(|span| tally.collector().add(&span));
    tally.into_source()
}

impl Waterfall {
    /// Draws all of `spans`, which may come in any order and more than once.
    pub fn new(spans: impl IntoIterator<Item = Span>) -> Self {
        Self::of_all(&source_of(spans), &Filter::new())
    }

    /// Draws what `id` means: a run's id, a trace's, the parent id of some runs, or the beginning of
    /// one run's or trace's id. An exact id beats a beginning.
    ///
    /// # Errors
    ///
    /// If it means nothing, or is the beginning of several ids. The error names those that there are.
    pub fn find(spans: impl IntoIterator<Item = Span>, id: &str) -> Result<Self, LookupError> {
        Self::of_id(&source_of(spans), &Filter::new(), id)
    }
}
