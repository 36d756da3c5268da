//! Decides which searches to make, so that together they find every trace. It does no I/O.
//!
//! A search that was cut is made again in one of two ways. Splitting its window keeps replies
//! small, but Jaeger sends a trace whole for each window that it touches. Raising the limit sends
//! each trace once more, in a larger reply. So windows are split while traces are short beside
//! them, and otherwise the limit is raised.

use super::search::{Api, Hit, Hits, Maximum, Rows, Search};
use super::{BackendError, Partial, cassandra};
use crate::util::clock::Nanos;

const LIMIT_GROWTH: usize = 8;
/// More than fit in one reply.
const MAX_LIMIT: usize = 1_000_000;
/// From this many spans on, a small reply is worth more repeated downloads.
const LARGE_REPLY: usize = 50_000;

pub(super) struct Pager<'a> {
    api: &'a dyn Api,
    /// The next is last.
    pending: Vec<Search>,
    max_limit: usize,
    max_window: Nanos,
    highest_answered_limit: usize,
    may_limit_rows: bool,
    /// The most spans from outside its window that a reply has held. Any further search may cost
    /// as many again.
    overhead: usize,
    is_split_too_fine: bool,
    in_flight: usize,
}

impl<'a> Pager<'a> {
    pub(super) fn new(api: &'a dyn Api) -> Self {
        Self {
            api,
            pending: Vec::new(),
            max_limit: MAX_LIMIT,
            max_window: api.max_window(),
            highest_answered_limit: 0,
            may_limit_rows: true,
            overhead: 0,
            is_split_too_fine: false,
            in_flight: 0,
        }
    }

    pub(super) fn add(&mut self, searches: Vec<Search>) {
        self.pending.extend(searches);
    }

    /// The next search to make, within the backend's limits as far as they are known.
    /// There may be none until those in flight are answered.
    pub(super) fn pop(&mut self) -> Option<Search> {
        if self.is_split_too_fine {
            if self.in_flight > 0 {
                return None;
            }
            self.join_pending();
        }
        let mut search = self.pending.pop()?;
        if search.length() > self.max_window {
            let edge = search.window.end - self.max_window;
            self.pending.push(Search { window: search.window.start..edge, ..search.clone() });
            search.window.start = edge;
        }
        search.limit = search.limit.min(self.max_limit);
        self.in_flight += 1;
        Some(search)
    }

    /// How many more searches are known to be needed.
    pub(super) fn remaining(&self) -> usize {
        self.pending.iter().map(|search| search.length().div_ceil(self.max_window) as usize).sum()
    }

    /// Takes an answer. Returns why traces of this search will stay missing, if any will.
    pub(super) fn answered(&mut self, search: Search, hits: &Hits) -> Option<Partial> {
        self.in_flight -= 1;
        self.note_overhead(&search, &hits.traces);
        self.highest_answered_limit = self.highest_answered_limit.max(search.limit);
        self.may_limit_rows &= hits.rows != Rows::Unlimited;

        let is_full = hits.traces.len() >= search.limit;
        let may_be_cut = is_full || (self.may_limit_rows && hits.rows == Rows::MaybeAtLimit);
        if !may_be_cut {
            return hits.unfinished.then_some(Partial::SearchUnfinished(search.window.start));
        }

        let mut parts = split(&search, &hits.traces, self.api.tick());
        let can_raise = search.limit < self.max_limit;
        if !parts.is_empty() && (!can_raise || self.is_cheap(&parts, &hits.traces)) {
            parts.iter_mut().for_each(|part| self.fit_rows(part, &hits.traces));
            self.add(parts);
        } else if can_raise {
            let mut raised = Search { limit: search.limit * LIMIT_GROWTH, ..search };
            // After a full answer there are more traces, and such a leap could bring them all.
            if !is_full {
                self.fit_rows(&mut raised, &hits.traces);
            }
            self.pending.push(raised);
        } else {
            return Some(Partial::Crowded(search.window.start));
        }
        None
    }

    /// Takes a failure, and gives it back unless asking for less may help.
    pub(super) fn failed(
        &mut self,
        search: Search,
        error: BackendError,
    ) -> Result<(), BackendError> {
        self.in_flight -= 1;
        let tick = self.api.tick();
        let exceeded = match &error {
            BackendError::Refused { status, message, .. } => {
                self.api.exceeded(&search, *status, message)
            }
            _ => None,
        };
        // Each case asks for strictly less than before, so this cannot go on for ever.
        let is_lower = |limit| (1..search.limit).contains(&limit);
        let limit = match exceeded {
            Some(Maximum::Window(length)) if (tick..search.length()).contains(&length) => {
                self.max_window = self.max_window.min(length - length % tick);
                self.max_limit
            }
            Some(Maximum::Traces(limit)) if is_lower(limit) => {
                // Cassandra takes any limit.
                self.may_limit_rows = false;
                limit
            }
            _ if error.is_too_large() && is_lower(search.limit / 2) => search.limit / 2,
            // A larger reply may also time out, or fail in the store.
            _ if is_lower(self.highest_answered_limit) => self.highest_answered_limit,
            _ => return Err(error),
        };
        self.max_limit = self.max_limit.min(limit);
        self.pending.push(search);
        Ok(())
    }

    /// Long traces may show only once a window has been split for the short ones around them.
    fn note_overhead(&mut self, search: &Search, traces: &[Hit]) {
        let spans = || traces.iter().flat_map(|hit| &hit.spans);
        let outside = spans().filter(|span| !search.window.contains(&span.start)).count();
        // Only when it has doubled, or joining and splitting could take turns for ever.
        self.is_split_too_fine |= outside > 2 * self.overhead && outside > spans().count() / 2;
        self.overhead = self.overhead.max(outside);
    }

    /// Leaves one search for each service.
    fn join_pending(&mut self) {
        self.is_split_too_fine = false;
        self.pending.sort_by(|a, b| a.service.cmp(&b.service));
        self.pending.dedup_by(|next, kept| {
            let is_same_service = next.service == kept.service;
            if is_same_service {
                kept.window.start = kept.window.start.min(next.window.start);
                kept.window.end = kept.window.end.max(next.window.end);
                kept.limit = kept.limit.saturating_add(next.limit);
            }
            is_same_service
        });
    }

    /// Whether searching in `parts` would download few spans twice, to judge by these traces.
    fn is_cheap(&self, parts: &[Search], traces: &[Hit]) -> bool {
        let repeated = |hit: &Hit| {
            let touched = parts.iter().filter(|part| matches(hit, part) > 0);
            hit.spans.len() * touched.count().saturating_sub(1)
        };
        let waste = self.overhead.max(traces.iter().map(repeated).sum());
        let size: usize = traces.iter().map(|hit| hit.spans.len()).sum();
        waste <= if size < LARGE_REPLY { size / 8 } else { size / 2 }
    }

    /// Raises the limit so far that these traces alone cannot make the answer look cut again.
    fn fit_rows(&self, search: &mut Search, traces: &[Hit]) {
        if self.may_limit_rows {
            let rows = traces.iter().map(|hit| matches(hit, search)).sum();
            search.limit = search.limit.max(cassandra::limit_for(rows));
        }
    }
}

fn matches(hit: &Hit, search: &Search) -> usize {
    hit.times.iter().filter(|time| search.window.contains(time)).count()
}

/// Narrower searches that cover `search`, or none if narrowing would not help.
///
/// It splits where the traces are. Halving the window instead would fetch the same traces some
/// thirty times over on the way from "ever" to the one busy minute.
fn split(search: &Search, traces: &[Hit], tick: Nanos) -> Vec<Search> {
    let window = &search.window;
    let mut times: Vec<_> = traces.iter().flat_map(|hit| &hit.times).copied().collect();
    times.retain(|time| window.contains(time));
    times.sort_unstable();
    let (Some(first), Some(median)) = (times.first(), times.get(times.len() / 2)) else {
        return Vec::new();
    };
    let first = first - first % tick;
    let median = (median - median % tick).max(first + tick);
    let mut edges = vec![window.start, first, median, window.end];
    edges.dedup();
    if edges.len() <= 2 {
        return Vec::new();
    }
    edges.windows(2).map(|edges| Search { window: edges[0]..edges[1], ..search.clone() }).collect()
}
