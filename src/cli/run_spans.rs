//! Picks the traces of one run out of any number of spans, in bounded memory.
//!
//! A run's own trace is known from its id. One that it joined, as a sub-agent's run does, is known
//! only from the run's first span, and spans below the run may come before that.

use std::collections::VecDeque;

use foldhash::HashSet;
use opentelemetry::TraceId;

use crate::clock::Nanos;
use crate::spans::Span;

/// How many spans wait to see whether their trace is the run's.
const MAX_UNDECIDED: usize = 20_000;

pub(super) struct RunSpans<'a> {
    run_id: &'a str,
    traces: HashSet<TraceId>,
    kept: Vec<Span>,
    undecided: VecDeque<Span>,
    /// The latest end of a span that was let go.
    dropped_until: Option<Nanos>,
    /// What that was when a joined trace was last found.
    unknown_until: Option<Nanos>,
}

impl<'a> RunSpans<'a> {
    pub(super) fn new(run_id: &'a str) -> Self {
        Self {
            run_id,
            traces: HashSet::from_iter([crate::trace_id(run_id)]),
            kept: Vec::new(),
            undecided: VecDeque::new(),
            dropped_until: None,
            unknown_until: None,
        }
    }

    pub(super) fn add(&mut self, span: Span) {
        if span.run_id() == Some(self.run_id) && self.traces.insert(span.trace_id) {
            self.unknown_until = self.dropped_until;
        }
        self.undecided.push_back(span);
        self.decide(MAX_UNDECIDED);
    }

    /// Whether a span below the run may have been let go before its trace was known. A second
    /// reading, after [`restart`](Self::restart), misses none.
    pub(super) fn may_be_partial(&mut self) -> bool {
        self.decide(0);
        let mut own = self.kept.iter().filter(|span| span.run_id() == Some(self.run_id));
        own.any(|span| Some(span.start) <= self.unknown_until)
    }

    /// Keeps only the knowledge of which traces are the run's.
    pub(super) fn restart(&self) -> Self {
        Self { traces: self.traces.clone(), ..Self::new(self.run_id) }
    }

    pub(super) fn finish(mut self) -> Vec<Span> {
        self.decide(0);
        self.kept
    }

    fn decide(&mut self, may_wait: usize) {
        for span in self.undecided.drain(..self.undecided.len().saturating_sub(may_wait)) {
            if self.traces.contains(&span.trace_id) {
                self.kept.push(span);
            } else {
                self.dropped_until = self.dropped_until.max(Some(span.end));
            }
        }
    }
}
