//! Reads spans back from Jaeger or Tempo.

mod cassandra;
mod crawl;
mod error;
mod http;
mod jaeger;
mod pager;
mod search;
mod tempo;

use std::time::Duration;

use foldhash::HashSet;
use opentelemetry::TraceId;

pub use self::crawl::Fetched;
use self::crawl::{Crawler, Request};
pub use self::error::{BackendError, Partial};
use self::http::Http;
use self::jaeger::Jaeger;
use self::search::{Api, Query};
pub(crate) use self::tempo::TEMPO_DELAY;
use self::tempo::Tempo;
use crate::model::names::attr;
use crate::report::spans::{Filter, Lookup, Span, Trace};

/// As good as forever, yet safe to add to a clock.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

/// A Jaeger or Tempo to read spans from.
///
/// Reading blocks the calling thread. In async code, wrap it in `spawn_blocking`.
///
/// ```no_run
/// use phasetrace::report::{Backend, Filter, Waterfall};
///
/// let tempo = Backend::tempo("http://localhost:3200")?.header("X-Scope-OrgID", "team-a")?;
/// let run = tempo.run("run-7", &Filter::new())?;
/// println!("{}", Waterfall::of_run(run.spans, "run-7"));
/// # Ok::<(), phasetrace::report::BackendError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Backend {
    api: &'static dyn Api,
    http: Http,
    search_limit: usize,
}

/// What a backend has of one run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FoundRun {
    /// Every span of the traces that the run is in. Empty if the run was not found.
    pub spans: Vec<Span>,
    /// Why there may be more.
    pub partial: Vec<Partial>,
}

impl Backend {
    /// Jaeger v2 at a base URL such as `http://localhost:16686`.
    ///
    /// A path in the URL is kept, and a user and password in it are sent as Basic authentication.
    ///
    /// # Errors
    ///
    /// If `url` is not an HTTP or HTTPS URL.
    pub fn jaeger(url: &str) -> Result<Self, BackendError> {
        // Its search returns whole traces, so its replies are the larger ones.
        Self::new(&Jaeger, url, 200)
    }

    /// Tempo at a base URL such as `http://localhost:3200`, which is read as for [`Self::jaeger`].
    ///
    /// # Errors
    ///
    /// If `url` is not an HTTP or HTTPS URL.
    pub fn tempo(url: &str) -> Result<Self, BackendError> {
        Self::new(&Tempo, url, 1_000)
    }

    fn new(api: &'static dyn Api, url: &str, search_limit: usize) -> Result<Self, BackendError> {
        Ok(Self { api, http: Http::new(url)?, search_limit })
    }

    /// Sends a header with every request, in place of any earlier one of that name.
    ///
    /// # Errors
    ///
    /// If HTTP does not allow the name or the value.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, BackendError> {
        self.http.set_header(name, value)?;
        Ok(self)
    }

    /// How long one try of one request may take. The default is 60 seconds.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.http.timeout = timeout.min(MAX_TIMEOUT);
        self
    }

    /// How often to try a request again after a failure that may pass. The default is 3.
    #[must_use]
    pub fn retries(mut self, retries: u32) -> Self {
        self.http.retries = retries;
        self
    }

    /// How many traces a search asks for at first. It changes the size and number of requests, not
    /// the answer. The default is 200 for Jaeger and 1,000 for Tempo.
    #[must_use]
    pub fn search_limit(mut self, traces: usize) -> Self {
        self.search_limit = traces.max(1);
        self
    }

    /// Hands each of phasetrace's spans that `filter` selects to `on_span`, once and in no
    /// particular order. Returns the reasons why some may be missing: none, if the answer is whole.
    ///
    /// # Errors
    ///
    /// If a request fails for good. The spans handed over until then are not the whole answer.
    pub fn spans(
        &self,
        filter: &Filter,
        mut on_span: impl FnMut(Span),
        on_progress: impl FnMut(Fetched),
    ) -> Result<Vec<Partial>, BackendError> {
        let keys = filter.keys();
        let select = |spans: Vec<Span>| {
            let mut trace = Trace::of_stored(spans, true);
            trace.inherit(&keys);
            trace
                .spans
                .into_iter()
                .filter(|span| span.is_ours() && filter.matches(span))
                .for_each(&mut on_span);
        };
        self.traces(filter, select, on_progress)
    }

    /// Hands over the traces that `filter` may select a span of, each with all its spans: those of
    /// other times, tools and tracers too. No span comes twice, and a trace only if it has grown.
    pub(crate) fn traces(
        &self,
        filter: &Filter,
        on_trace: impl FnMut(Vec<Span>),
        on_progress: impl FnMut(Fetched),
    ) -> Result<Vec<Partial>, BackendError> {
        self.crawler(filter, None).crawl([Request::Plan], on_trace, on_progress)
    }

    /// Fetches the trace of one run.
    ///
    /// That is one request if the run has its own trace. A run that joined another trace has to be
    /// searched for, and `within` narrows that search.
    ///
    /// # Errors
    ///
    /// If a request fails for good.
    pub fn run(&self, run_id: &str, within: &Filter) -> Result<FoundRun, BackendError> {
        let own = self.fetch([Request::OptionalTrace(crate::trace_id(run_id))])?;
        if own.is_conclusive() {
            return Ok(own);
        }
        self.search_by(attr::RUN_ID, run_id, within)
    }

    /// Fetches the traces that `id` may mean, for [`Waterfall::find`](crate::report::Waterfall::find).
    ///
    /// No backend can search by a prefix, so for one, or for an id that is not there, this reads
    /// all that is `within` the filter.
    ///
    /// # Errors
    ///
    /// If a request fails for good.
    pub fn find(&self, id: &str, within: &Filter) -> Result<FoundRun, BackendError> {
        let mut lookup = Lookup::new(id);
        let direct = [crate::trace_id(id)].into_iter().chain(lookup.as_trace_id());
        let mut found = self.fetch(direct.map(Request::OptionalTrace))?;
        if found.is_conclusive() {
            return Ok(found);
        }
        for key in [attr::RUN_ID, attr::PARENT_RUN_ID] {
            found = self.search_by(key, id, within)?;
            if !found.spans.is_empty() {
                return Ok(found);
            }
        }
        let note = |trace: Vec<Span>| trace.iter().for_each(|span| _ = lookup.add(span));
        let partial = self.traces(within, note, drop)?;
        self.fetch_found(lookup.traces(), partial)
    }

    /// The traces in which a span has this attribute.
    fn search_by(&self, key: &str, value: &str, within: &Filter) -> Result<FoundRun, BackendError> {
        // An older Jaeger returns every trace it has, so only ids are kept on this pass.
        let mut traces = HashSet::default();
        let note = |trace: Vec<Span>| {
            let own = trace.iter().find(|span| span.value(key).is_some_and(|it| it == value));
            traces.extend(own.map(Span::trace_id));
        };
        let partial =
            self.crawler(within, Some((key, value))).crawl([Request::Plan], note, drop)?;
        self.fetch_found(&traces, partial)
    }

    fn fetch_found(
        &self,
        traces: &HashSet<TraceId>,
        mut partial: Vec<Partial>,
    ) -> Result<FoundRun, BackendError> {
        if !traces.is_empty() {
            // A trace is fetched whole, so the edges of the search no longer matter.
            partial.retain(|gap| !matches!(gap, Partial::Recent | Partial::Horizon(_)));
        }
        let mut found = self.fetch(traces.iter().copied().map(Request::Trace))?;
        partial.retain(|gap| !found.partial.contains(gap));
        found.partial.extend(partial);
        Ok(found)
    }

    fn fetch(&self, traces: impl IntoIterator<Item = Request>) -> Result<FoundRun, BackendError> {
        let (mut spans, all) = (Vec::new(), Filter::new());
        let partial = self.crawler(&all, None).crawl(traces, |trace| spans.extend(trace), drop)?;
        Ok(FoundRun { spans, partial })
    }

    /// The values that it has for an attribute. It is for a message, so a failure only leaves it
    /// empty.
    pub(crate) fn values(&self, key: &str) -> Vec<String> {
        self.api.values(&self.http, key).unwrap_or_default()
    }

    fn crawler<'a>(
        &'a self,
        filter: &'a Filter,
        attribute: Option<(&'a str, &'a str)>,
    ) -> Crawler<'a> {
        let query = Query { filter, attribute, limit: self.search_limit };
        Crawler { api: self.api, http: &self.http, query }
    }
}

impl FoundRun {
    /// Whether the backend has the trace, even if it could not send it.
    fn is_conclusive(&self) -> bool {
        !self.spans.is_empty() || !self.partial.is_empty()
    }
}
