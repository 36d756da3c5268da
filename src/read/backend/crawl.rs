//! Makes the requests, a few at a time, and hands over the traces that they bring.

use std::collections::{HashSet, VecDeque};
use std::time::SystemTime;
use std::{panic, thread};

use super::http::Http;
use super::pager::Pager;
use super::search::{Api, Hits, Plan, Query, Search, Trace};
use super::{BackendError, Partial};
use crate::model::span::Span;
use crate::util::clock::unix_nanos;

const CONCURRENCY: usize = 4;

/// How far the reading of a backend has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fetched {
    /// Requests answered.
    pub(crate) done: usize,
    /// Requests known to be needed, including those done. It grows as answers come in.
    pub(crate) total: usize,
    /// Spans read, with their repeats.
    pub(crate) spans: usize,
}

pub(super) enum Request {
    Plan,
    Search(Search),
    /// A trace that a search found.
    Trace(u128),
    /// A trace that may not exist.
    OptionalTrace(u128),
}

enum Answer {
    Plan(Plan),
    Search(Search, Result<Hits, BackendError>),
    Trace(u128, Trace),
    Partial(Partial),
}

/// One backend, and what to read from it.
#[derive(Clone, Copy)]
pub(super) struct Crawler<'a> {
    pub(super) api: &'a dyn Api,
    pub(super) http: &'a Http,
    pub(super) query: Query<'a>,
}

struct State<'a> {
    /// These go before further searches, which would only lengthen the queue.
    requests: VecDeque<Request>,
    pager: Pager<'a>,
    requested_traces: HashSet<u128>,
    partial: Vec<Partial>,
}

impl Crawler<'_> {
    /// Makes `first` and every request that follows from it, and hands over each trace's spans
    /// together. A trace may come again, with the same spans or with others.
    ///
    /// Answers are taken in the order of their requests, on the caller's thread. So the callbacks
    /// need not be `Send`, and no more answers are held than there are requests in flight.
    pub(super) fn crawl(
        self,
        first: impl IntoIterator<Item = Request>,
        mut on_trace: impl FnMut(Vec<Span>),
        mut on_progress: impl FnMut(Fetched),
    ) -> Result<Vec<Partial>, BackendError> {
        let mut state = State {
            requests: first.into_iter().collect(),
            pager: Pager::new(self.api),
            requested_traces: HashSet::new(),
            partial: Vec::new(),
        };
        thread::scope(|scope| {
            let (mut in_flight, mut spans) = (VecDeque::new(), 0);
            for done in 1.. {
                while in_flight.len() < CONCURRENCY
                    && let Some(request) = state.next_request()
                {
                    in_flight.push_back(scope.spawn(move || self.ask(request)));
                }
                let Some(oldest) = in_flight.pop_front() else {
                    break;
                };
                let answer = oldest.join().unwrap_or_else(|bug| panic::resume_unwind(bug))?;
                for trace in state.take(answer)? {
                    spans += trace.len();
                    on_trace(trace);
                }
                on_progress(Fetched {
                    done,
                    total: done + in_flight.len() + state.requests.len() + state.pager.remaining(),
                    spans,
                });
            }
            Ok(state.partial)
        })
    }

    fn ask(self, request: Request) -> Result<Answer, BackendError> {
        let Self { api, http, query } = self;
        Ok(match request {
            Request::Plan => Answer::Plan(api.plan(http, query, unix_nanos(SystemTime::now()))?),
            Request::Search(search) => {
                let hits = api.search(http, query, &search);
                Answer::Search(search, hits)
            }
            Request::Trace(id) | Request::OptionalTrace(id) => match api.trace(http, query, id) {
                Err(error) if error.is_too_large() => Answer::Partial(Partial::TraceTooLarge(id)),
                Ok(trace)
                    if trace.spans.is_empty()
                        && trace.damage.is_none()
                        && matches!(request, Request::Trace(_)) =>
                {
                    Answer::Partial(Partial::TraceMissing(id))
                }
                trace => Answer::Trace(id, trace?),
            },
        })
    }
}

impl State<'_> {
    fn next_request(&mut self) -> Option<Request> {
        self.requests.pop_front().or_else(|| self.pager.pop().map(Request::Search))
    }

    fn note_damage(&mut self, damage: Option<String>) {
        if !self.partial.iter().any(|reason| matches!(reason, Partial::DamagedSpan(_))) {
            self.partial.extend(damage.map(Partial::DamagedSpan));
        }
    }

    /// Queues the requests that `answer` calls for, and returns its traces.
    fn take(&mut self, answer: Answer) -> Result<Vec<Vec<Span>>, BackendError> {
        let mut traces = Vec::new();
        match answer {
            Answer::Plan(plan) => {
                self.pager.add(plan.searches);
                self.partial.extend(plan.partial);
            }
            Answer::Search(search, Ok(hits)) => {
                self.partial.extend(self.pager.answered(search, &hits));
                self.note_damage(hits.damage);
                for hit in hits.traces {
                    if !hit.spans.is_empty() {
                        traces.push(hit.spans);
                    } else if self.requested_traces.insert(hit.id) {
                        self.requests.push_back(Request::Trace(hit.id));
                    }
                }
            }
            Answer::Search(search, Err(error)) => self.pager.failed(search, error)?,
            Answer::Trace(id, trace) => {
                self.partial.extend(trace.cut.then_some(Partial::TraceCut(id)));
                self.note_damage(trace.damage);
                traces.push(trace.spans);
            }
            Answer::Partial(reason) => self.partial.push(reason),
        }
        Ok(traces)
    }
}
