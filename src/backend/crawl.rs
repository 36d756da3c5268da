//! Reads everything that a search should have returned, a few requests at a time.

use std::collections::{HashSet, VecDeque};
use std::time::SystemTime;
use std::{panic, thread};

use opentelemetry::TraceId;

use super::http::Http;
use super::search::{Api, Hits, Plan, Search, Trace, Wanted};
use super::{BackendError, Partial};
use crate::clock::unix_nanos;
use crate::spans::{Span, SpanKey};

const CONCURRENCY: usize = 4;
/// A search that cannot be narrowed asks for this many times more traces, up to `MAX_LIMIT`.
const LIMIT_GROWTH: usize = 4;
/// Within the defaults of both backends.
const MAX_LIMIT: usize = 100_000;

/// How far the reading of a backend has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fetched {
    /// Requests answered.
    pub done: usize,
    /// Requests known to be needed, including those done. It grows as answers come in.
    pub total: usize,
    /// Distinct spans read, before filtering.
    pub spans: usize,
}

pub(super) enum Request {
    Plan,
    Search(Search),
    /// A search again, with a limit that the backend may refuse.
    Deeper(Search),
    /// A trace that a search found.
    Found(TraceId),
    /// A trace that may not exist.
    Guess(TraceId),
}

enum Answer {
    Plan(Plan),
    Hits(Search, Hits),
    Trace(TraceId, Trace),
    Short(Partial),
}

/// One backend, and what is wanted of it.
#[derive(Clone, Copy)]
pub(super) struct Crawler<'a> {
    pub(super) api: &'a dyn Api,
    pub(super) http: &'a Http,
    pub(super) wanted: Wanted<'a>,
}

#[derive(Default)]
struct Frontier {
    requests: VecDeque<Request>,
    traces: HashSet<TraceId>,
    spans: HashSet<SpanKey>,
    partial: Vec<Partial>,
}

impl Crawler<'_> {
    /// Makes `first` and every request that follows from it, and hands over each span once.
    ///
    /// Answers are taken in the order of their requests, on the caller's thread. So the callbacks
    /// need not be `Send`, and no more answers are held than there are requests in flight.
    pub(super) fn crawl(
        self,
        first: impl IntoIterator<Item = Request>,
        mut on_span: impl FnMut(Span),
        mut on_progress: impl FnMut(Fetched),
    ) -> Result<Vec<Partial>, BackendError> {
        let mut frontier = Frontier::default();
        frontier.requests.extend(first);
        thread::scope(|scope| {
            let mut in_flight = VecDeque::new();
            for done in 1.. {
                while in_flight.len() < CONCURRENCY
                    && let Some(request) = frontier.requests.pop_front()
                {
                    in_flight.push_back(scope.spawn(move || self.ask(request)));
                }
                let Some(oldest) = in_flight.pop_front() else {
                    break;
                };
                let answer = oldest.join().unwrap_or_else(|bug| panic::resume_unwind(bug))?;
                for span in frontier.advance(answer, self.api) {
                    if frontier.spans.insert(span.key()) {
                        on_span(span);
                    }
                }
                on_progress(Fetched {
                    done,
                    total: done + in_flight.len() + frontier.requests.len(),
                    spans: frontier.spans.len(),
                });
            }
            Ok(frontier.partial)
        })
    }

    fn ask(self, request: Request) -> Result<Answer, BackendError> {
        let Self { api, http, wanted } = self;
        Ok(match request {
            Request::Plan => Answer::Plan(api.plan(http, wanted, unix_nanos(SystemTime::now()))?),
            Request::Search(search) => {
                let hits = api.search(http, wanted, &search)?;
                Answer::Hits(search, hits)
            }
            Request::Deeper(search) => match api.search(http, wanted, &search) {
                // How Tempo and Jaeger, in that order, refuse a limit.
                Err(BackendError::Refused { status: 400 | 500, .. }) => {
                    Answer::Short(Partial::Crowded(search.start_time()))
                }
                hits => Answer::Hits(search, hits?),
            },
            Request::Found(id) => match api.trace(http, id)? {
                trace if trace.spans.is_empty() => Answer::Short(Partial::TraceMissing(id)),
                trace => Answer::Trace(id, trace),
            },
            Request::Guess(id) => Answer::Trace(id, api.trace(http, id)?),
        })
    }
}

impl Frontier {
    /// Queues the requests that `answer` calls for, and returns its spans.
    fn advance(&mut self, answer: Answer, api: &dyn Api) -> Vec<Span> {
        match answer {
            Answer::Plan(plan) => {
                self.requests.extend(plan.searches.into_iter().map(Request::Search));
                self.partial.extend(plan.partial);
                Vec::new()
            }
            Answer::Hits(search, hits) => {
                if hits.traces >= search.limit {
                    let narrower = search.split(hits.starts, api.tick());
                    self.search_again(search, narrower);
                } else if hits.unfinished {
                    self.partial.push(Partial::SearchUnfinished(search.start_time()));
                }
                let new = hits.to_fetch.into_iter().filter(|id| self.traces.insert(*id));
                self.requests.extend(new.map(Request::Found));
                hits.spans
            }
            Answer::Trace(id, trace) => {
                self.partial.extend(trace.cut.then_some(Partial::TraceCut(id)));
                trace.spans
            }
            Answer::Short(reason) => {
                self.partial.push(reason);
                Vec::new()
            }
        }
    }

    fn search_again(&mut self, mut cut: Search, narrower: Vec<Search>) {
        if !narrower.is_empty() {
            self.requests.extend(narrower.into_iter().map(Request::Search));
        } else if cut.limit < MAX_LIMIT {
            cut.limit = (cut.limit * LIMIT_GROWTH).min(MAX_LIMIT);
            self.requests.push_back(Request::Deeper(cut));
        } else {
            self.partial.push(Partial::Crowded(cut.start_time()));
        }
    }
}
