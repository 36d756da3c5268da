//! Works out which run or trace an id means, from spans that go by one at a time.

use foldhash::HashSet;
use opentelemetry::TraceId;

use super::{Span, Suggestions};

const TRACE_DIGITS: usize = 32;

/// Tempo prints a trace id without its leading zeros.
const FEWEST_TRACE_DIGITS: usize = 28;

/// An id means no run, or is the beginning of several.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LookupError(String);

/// How well an id fits a span, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Prefix,
    ParentRun,
    Trace,
    Run,
}

#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    id: String,
    /// By this a run is found even if its id was cut short for being long.
    own_trace: TraceId,
    /// The id as a number, if it could be the beginning of a trace id.
    digits: Option<u128>,
    best: Option<Fit>,
    /// The traces that fit best.
    traces: HashSet<TraceId>,
    /// The whole ids that it is a prefix of.
    completions: Suggestions,
    runs: Suggestions,
}

impl Lookup {
    pub(crate) fn new(id: &str) -> Self {
        let is_hex = id.len() <= TRACE_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        Self {
            id: id.to_owned(),
            own_trace: crate::trace_id(id),
            digits: u128::from_str_radix(id, 16).ok().filter(|_| is_hex),
            best: None,
            traces: HashSet::default(),
            completions: Suggestions::new(id),
            runs: Suggestions::new(id),
        }
    }

    /// The id as a whole trace id.
    pub(crate) fn as_trace_id(&self) -> Option<TraceId> {
        self.digits.filter(|_| self.id.len() >= FEWEST_TRACE_DIGITS).map(TraceId::from)
    }

    /// Returns whether the span shows a trace to be wanted whose earlier spans could not.
    pub(crate) fn add(&mut self, span: &Span) -> bool {
        let fit = self.fit(span);
        if self.best.is_none() {
            span.run_id().inspect(|run| self.runs.add(run));
        }
        if fit.is_none() || fit < self.best {
            return false;
        }
        if std::mem::replace(&mut self.best, fit) != fit {
            self.traces.clear();
        }
        if fit == Some(Fit::Prefix) {
            let known = self.completions.len();
            match span.run_id().filter(|run| run.starts_with(&self.id)) {
                Some(run) => self.completions.add(run),
                None => self.completions.add(&span.trace_id.to_string()),
            }
            if known > 1 && known == self.completions.len() {
                return false;
            }
        }
        let is_by_trace = span.trace_id == self.own_trace || self.begins(span.trace_id);
        self.traces.insert(span.trace_id) && !is_by_trace
    }

    pub(crate) fn traces(&self) -> &HashSet<TraceId> {
        &self.traces
    }

    /// Whether the span is what the id means, once all have been added.
    pub(crate) fn means(&self, span: &Span) -> bool {
        self.best.is_some() && self.fit(span) == self.best
    }

    pub(crate) fn check(&self) -> Result<(), LookupError> {
        let Self { id, completions, runs, .. } = self;
        Err(LookupError(match self.best {
            None => format!("run `{id}` was not found{}", runs.offer("runs")),
            Some(Fit::Prefix) if completions.len() > 1 => {
                format!("`{id}` is the beginning of several ids: {completions}")
            }
            Some(_) => return Ok(()),
        }))
    }

    fn fit(&self, span: &Span) -> Option<Fit> {
        let run = span.run_id().unwrap_or_default();
        if span.trace_id == self.own_trace || span.run_id() == Some(&self.id) {
            Some(Fit::Run)
        } else if self.as_trace_id() == Some(span.trace_id) {
            Some(Fit::Trace)
        } else if span.parent_run_id.as_deref() == Some(&self.id) {
            Some(Fit::ParentRun)
        } else {
            (run.starts_with(&self.id) || self.begins(span.trace_id)).then_some(Fit::Prefix)
        }
    }

    fn begins(&self, trace: TraceId) -> bool {
        let beginning =
            || u128::from_be_bytes(trace.to_bytes()) >> (4 * (TRACE_DIGITS - self.id.len()));
        self.digits.is_some_and(|digits| digits == beginning())
    }
}
