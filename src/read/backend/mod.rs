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
use crate::model::span::Span;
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
        if self.fetch([own_trace].into_iter().chain(trace), collector)? {
            return Ok(());
        }
        for key in [attr::RUN_ID, attr::PARENT_RUN_ID] {
            // An older Jaeger ignores the attribute, and returns every trace that it has.
            let mut found = BTreeSet::new();
            let add = |trace: Vec<Span>| {
                if let Some(span) =
                    trace.iter().find(|span| span.value(key).is_some_and(|it| it == id))
                {
                    found.insert(span.trace);
                    trace.iter().for_each(|span| collector.add(span));
                }
            };
            let mut partial = self.crawler(within, Some((key, id))).crawl(
                [Request::Plan],
                add,
                &mut on_progress,
            )?;
            if !found.is_empty() {
                // A trace is fetched whole, so the edges of the search no longer matter.
                partial.retain(|gap| !matches!(gap, Partial::Recent | Partial::Horizon(_)));
                partial.iter().for_each(|reason| collector.account.mark_partial(reason));
                // Elasticsearch's search leaves out spans far from its window.
                return self.fetch(found, collector).map(drop);
            }
        }
        self.read(within, collector, on_progress)
    }

    /// Says whether the backend has any of the traces, even if it could not send it.
    fn fetch(
        &self,
        traces: impl IntoIterator<Item = u128>,
        collector: &mut Collector,
    ) -> Result<bool, BackendError> {
        let (requests, all) = (traces.into_iter().map(Request::OptionalTrace), Filter::new());
        let add = |trace: Vec<Span>| trace.iter().for_each(|span| collector.add(span));
        let partial = self.crawler(&all, None).crawl(requests, add, drop)?;
        partial.iter().for_each(|reason| collector.account.mark_partial(reason));
        Ok(collector.account.spans > 0 || !partial.is_empty())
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
