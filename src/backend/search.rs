//! What Jaeger and Tempo have in common: a search that returns only so many traces, and cannot page.

use std::fmt;
use std::ops::Range;
use std::time::SystemTime;

use opentelemetry::TraceId;

use super::http::Http;
use super::{BackendError, Partial};
use crate::clock::{Nanos, system_time};
use crate::spans::{Filter, Span};

pub(super) const MILLISECOND: Nanos = 1_000_000;
pub(super) const SECOND: Nanos = 1_000 * MILLISECOND;
pub(super) const DAY: Nanos = 86_400 * SECOND;

/// One backend's query API.
pub(super) trait Api: fmt::Debug + Sync {
    /// The finest step in which it tells times apart.
    fn tick(&self) -> Nanos;

    /// The searches that together cover what is wanted, if none of them is cut.
    fn plan(&self, http: &Http, wanted: Wanted<'_>, now: Nanos) -> Result<Plan, BackendError>;

    fn search(
        &self,
        http: &Http,
        wanted: Wanted<'_>,
        search: &Search,
    ) -> Result<Hits, BackendError>;

    /// A whole trace. It has no spans if the backend does not know it.
    fn trace(&self, http: &Http, id: TraceId) -> Result<Trace, BackendError>;
}

/// What to look for. A backend may return more.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub(super) filter: &'a Filter,
    pub(super) run_id: Option<&'a str>,
    /// How many traces to ask for at first.
    pub(super) limit: usize,
}

pub(super) struct Plan {
    pub(super) searches: Vec<Search>,
    pub(super) partial: Vec<Partial>,
}

#[derive(Clone)]
pub(super) struct Search {
    pub(super) service: Option<String>,
    /// In whole ticks.
    pub(super) window: Range<Nanos>,
    pub(super) limit: usize,
}

/// The answer to a search.
#[derive(Default)]
pub(super) struct Hits {
    /// How many traces matched. As many as the limit means that there may be more.
    pub(super) traces: usize,
    /// When the matches start, which shows where the window is crowded.
    pub(super) starts: Vec<Nanos>,
    /// The spans, from a backend whose search returns whole traces.
    pub(super) spans: Vec<Span>,
    /// The traces to fetch, from one whose search does not.
    pub(super) to_fetch: Vec<TraceId>,
    pub(super) unfinished: bool,
}

#[derive(Default)]
pub(super) struct Trace {
    pub(super) spans: Vec<Span>,
    pub(super) cut: bool,
}

impl Search {
    /// Narrower searches that cover this one, or none if narrowing would not help.
    ///
    /// It splits where the matches are. Halving the window instead would fetch the same traces
    /// some thirty times over on the way from "ever" to the one busy minute.
    pub(super) fn split(&self, mut starts: Vec<Nanos>, tick: Nanos) -> Vec<Self> {
        let Range { start, end } = self.window;
        starts.retain(|time| self.window.contains(time));
        starts.sort_unstable();
        let (Some(first), Some(median)) = (starts.first(), starts.get(starts.len() / 2)) else {
            return Vec::new();
        };
        let first = first - first % tick;
        let median = (median - median % tick).max(first.saturating_add(tick));
        let mut edges = vec![start, first, median.min(end), end];
        edges.dedup();
        if edges.len() <= 2 {
            return Vec::new();
        }
        let narrowed = |edges: &[Nanos]| Self { window: edges[0]..edges[1], ..self.clone() };
        edges.windows(2).map(narrowed).collect()
    }

    pub(super) fn start_time(&self) -> SystemTime {
        system_time(self.window.start)
    }
}

/// The smallest window of whole ticks that holds `since..until`.
pub(super) fn whole_ticks(since: Nanos, until: Nanos, tick: Nanos) -> Range<Nanos> {
    // Backends count nanoseconds in an `i64`.
    let until = until.min(i64::MAX.unsigned_abs() - tick);
    since - since % tick..until.next_multiple_of(tick)
}
