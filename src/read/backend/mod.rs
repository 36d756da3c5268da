//! Reads spans back from Jaeger or Tempo.

mod cassandra;
mod crawl;
mod error;
mod http;
mod jaeger;
mod pager;
mod search;
mod tempo;

use std::collections::BTreeSet;

pub(crate) use self::crawl::Fetched;
use self::crawl::{Crawler, Request};
pub(crate) use self::error::BackendError;
use self::error::Partial;
use self::http::Http;
use self::jaeger::Jaeger;
use self::search::{Api, Query};
pub(crate) use self::tempo::TEMPO_DELAY;
use self::tempo::Tempo;
use super::Collector;
use crate::model::filter::Filter;
use crate::model::names::attr;
use crate::model::span::{Role, Span};
use crate::tracers::SpanReader;

/// A Jaeger or Tempo to read spans from.
#[derive(Clone, Debug)]
pub(crate) struct Backend {
    api: &'static dyn Api,
    pub(crate) http: Http,
    reader: SpanReader,
    /// How many traces a search asks for at first. It changes the size and number of requests, not
    /// the answer.
    pub(crate) search_limit: usize,
}

impl Backend {
    pub(crate) fn jaeger(url: &str, reader: SpanReader) -> Result<Self, BackendError> {
        // Its search returns whole traces, so its replies are the larger ones.
        Ok(Self { api: &Jaeger, http: Http::new(url)?, reader, search_limit: 200 })
    }

    pub(crate) fn tempo(url: &str, reader: SpanReader) -> Result<Self, BackendError> {
        Ok(Self { api: &Tempo, http: Http::new(url)?, reader, search_limit: 1_000 })
    }

    /// Collects the traces that `filter` may select a span of, each with all its spans.
    pub(crate) fn read(
        &self,
        filter: &Filter,
        collector: &mut Collector,
        on_progress: impl FnMut(Fetched),
    ) -> Result<(), BackendError> {
        let add = |trace: Vec<Span>| trace.iter().for_each(|span| collector.add(span));
        let partial = self.crawler(filter, None).crawl([Request::Plan], add, on_progress)?;
        partial.iter().for_each(|reason| collector.account.mark_partial(reason));
        Ok(())
    }

    /// Collects the traces that `id` may mean. `trace` is its value, if it is a whole trace id.
    ///
    /// Jaeger and Tempo cannot search by an id prefix. So for one, or for an id that is not there, this
    /// reads all that is `within` the filter.
    pub(crate) fn read_run(
        &self,
        id: &str,
        trace: Option<u128>,
        within: &Filter,
        collector: &mut Collector,
        mut on_progress: impl FnMut(Fetched),
    ) -> Result<(), BackendError> {
        let own_trace = u128::from_be_bytes(crate::trace_id(id).to_bytes());
        let ours = self.fetch([own_trace].into_iter().chain(trace), collector)?;
        if collector.account.spans > 0 || !collector.account.partial().is_empty() {
            // Some of its calls may have joined other traces.
            let Some(run) = ours else { return Ok(()) };
            let (filter, key) = (during(&run), (attr::RUN_ID, run.run_id()));
            let (mut found, partial) = self.search(&filter, key, collector, on_progress)?;
            found.remove(&run.trace);
            partial.iter().for_each(|reason| collector.account.mark_partial(reason));
            return self.fetch(found, collector).map(drop);
        }
        for key in [attr::RUN_ID, attr::PARENT_RUN_ID] {
            let (found, mut partial) =
                self.search(within, (key, id), collector, &mut on_progress)?;
            if !found.is_empty() {
                // A trace is fetched whole, so the edges of the search no longer matter.
                partial.retain(|gap| !matches!(gap, Partial::Recent | Partial::Horizon(_)));
                partial.iter().for_each(|reason| collector.account.mark_partial(reason));
                return self.fetch(found, collector).map(drop);
            }
        }
        self.read(within, collector, on_progress)
    }

    /// Collects the traces in which a span has this attribute, and names them. They have to be
    /// fetched too, since Elasticsearch's search leaves out spans far from its window.
    fn search(
        &self,
        filter: &Filter,
        (key, value): (&str, &str),
        collector: &mut Collector,
        on_progress: impl FnMut(Fetched),
    ) -> Result<(BTreeSet<u128>, Vec<Partial>), BackendError> {
        // An older Jaeger ignores the attribute, and returns every trace that it has.
        let has_it = |span: &&Span| span.value(key).is_some_and(|it| it == value);
        let mut found = BTreeSet::new();
        let add = |trace: Vec<Span>| {
            if let Some(span) = trace.iter().find(has_it) {
                found.insert(span.trace);
                trace.iter().for_each(|span| collector.add(span));
            }
        };
        let crawler = self.crawler(filter, Some((key, value)));
        crawler.crawl([Request::Plan], add, on_progress).map(|partial| (found, partial))
    }

    /// Collects those of the traces that the backend has. Returns their first span of ours in a run.
    fn fetch(
        &self,
        traces: impl IntoIterator<Item = u128>,
        collector: &mut Collector,
    ) -> Result<Option<Span>, BackendError> {
        let (requests, mut first) = (traces.into_iter().map(Request::OptionalTrace), None);
        let add = |trace: Vec<Span>| {
            trace.iter().for_each(|span| collector.add(span));
            let ours = trace.into_iter().filter(|it| it.is_ours() && !it.run_id().is_empty());
            first = ours.chain(first.take()).min_by_key(|it| (it.start, it.parent != 0));
        };
        let partial = self.crawler(&Filter::new(), None).crawl(requests, add, drop)?;
        partial.iter().for_each(|reason| collector.account.mark_partial(reason));
        Ok(first)
    }

    /// The values that it has for an attribute. It is for a message, so a failure only leaves it
    /// empty.
    pub(crate) fn values(&self, key: &str) -> Vec<String> {
        let values = self.api.values(&self.http, key).unwrap_or_default();
        values.iter().map(|value| self.reader.scrubber.value(key, value).into()).collect()
    }

    fn crawler<'a>(
        &'a self,
        filter: &'a Filter,
        attribute: Option<(&'a str, &'a str)>,
    ) -> Crawler<'a> {
        let query = Query { filter, attribute, limit: self.search_limit, reader: &self.reader };
        Crawler { api: self.api, http: &self.http, query }
    }
}

/// Where the rest of a run can be, given its first span.
fn during(first: &Span) -> Filter {
    let has_ended = first.role == Role::Run;
    let (since, until) = (Some(first.start), has_ended.then_some(first.end.saturating_add(1)));
    Filter { since, until, ..Filter::new() }
        .services(Some(first.service()).filter(|it| !it.is_empty()))
}
