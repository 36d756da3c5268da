//! Picks the traces of one run out of any number of spans, in bounded memory.
//!
//! A run's own trace is known from its id. One that it joined, as a sub-agent's run does, is known
//! only from the run's first span, and spans below the run may come before that.

use std::collections::VecDeque;

use super::{Lookup, LookupError, Span};
use crate::util::clock::Nanos;

/// How many spans wait to see whether their trace is the run's.
const MAX_UNDECIDED: usize = 20_000;

pub(crate) struct RunSpans {
    lookup: Lookup,
    kept: Vec<Span>,
    undecided: VecDeque<Span>,
    /// The latest end of a span that was let go.
    dropped_until: Option<Nanos>,
    /// What that was when a joined trace was last found.
    unknown_until: Option<Nanos>,
}

impl RunSpans {
    pub(crate) fn new(lookup: Lookup) -> Self {
        Self {
            lookup,
            kept: Vec::new(),
            undecided: VecDeque::new(),
            dropped_until: None,
            unknown_until: None,
        }
    }

    pub(crate) fn add(&mut self, span: Span) {
        if self.lookup.add(&span) {
            self.unknown_until = self.dropped_until;
        }
        self.undecided.push_back(span);
        self.decide(MAX_UNDECIDED);
    }

    /// Whether a span below the run may have been let go before its trace was known. A second
    /// reading, after [`restart`](Self::restart), misses none.
    pub(crate) fn may_be_partial(&mut self) -> bool {
        self.decide(0);
        let mut own = self.kept.iter().filter(|span| self.lookup.means(span));
        self.lookup.check().is_ok() && own.any(|span| Some(span.start) <= self.unknown_until)
    }

    /// Keeps only the knowledge of which traces are the run's.
    pub(crate) fn restart(&self) -> Self {
        Self::new(self.lookup.clone())
    }

    pub(crate) fn finish(mut self) -> Result<Vec<Span>, LookupError> {
        self.decide(0);
        self.kept.retain(|span| self.lookup.traces().contains(&span.trace_id));
        self.lookup.check().map(|()| self.kept)
    }

    fn decide(&mut self, may_wait: usize) {
        for span in self.undecided.drain(..self.undecided.len().saturating_sub(may_wait)) {
            if self.lookup.traces().contains(&span.trace_id) {
                self.kept.push(span);
            } else {
                self.dropped_until = self.dropped_until.max(Some(span.end));
            }
        }
    }
}
