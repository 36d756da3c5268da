//! Gathers our spans into whole traces as they end, in bounded memory and with no sorting.

use std::collections::VecDeque;

use compact_str::CompactString;
use foldhash::HashMap;
use opentelemetry::TraceId;
use smallvec::SmallVec;

use super::{Role, Span};

/// A whole trace waits for its `late` spans until this many other spans are waiting too.
const MAX_WAITING: usize = 8_000;

/// With more spans in open traces, the input does not end its runs soon enough for this.
const MAX_OPEN: usize = 80_000;

#[derive(Debug, Default)]
pub(crate) struct TraceAssembler {
    traces: HashMap<TraceId, PendingTrace>,
    spans: usize,
    /// The traces that look whole, each with the number of spans that it had then.
    waiting: VecDeque<(TraceId, usize)>,
    waiting_spans: usize,
}

#[derive(Debug, Default)]
struct PendingTrace {
    spans: Vec<Span>,
    /// The runs that its spans name, and whose own spans have yet to come.
    open_runs: SmallVec<[CompactString; 1]>,
    is_waiting: bool,
}

impl TraceAssembler {
    pub(crate) fn push(&mut self, span: Span) {
        let (id, is_root) = (span.trace_id, span.parent_key().is_none());
        let trace = self.traces.entry(id).or_default();
        let awaited = match span.role {
            Role::Run => span.parent_run_id.as_ref().filter(|_| !is_root),
            _ => span.run_id.as_ref(),
        };
        if let Some(run) = awaited.filter(|run| !span.late && !trace.open_runs.contains(run)) {
            trace.open_runs.push(run.clone());
        }
        if span.role == Role::Run {
            trace.open_runs.retain(|run| Some(&*run) != span.run_id.as_ref());
        }
        let is_whole = trace.open_runs.is_empty() && (is_root || span.role == Role::Run);
        trace.spans.push(span);
        self.spans += 1;
        if is_whole && !std::mem::replace(&mut trace.is_waiting, true) {
            self.waiting.push_back((id, trace.spans.len()));
            self.waiting_spans += trace.spans.len();
        }
    }

    /// A whole trace that has waited long enough.
    pub(crate) fn pop(&mut self) -> Option<Vec<Span>> {
        while let Some((id, spans)) =
            self.waiting.pop_front_if(|_| self.waiting_spans > MAX_WAITING)
        {
            self.waiting_spans -= spans;
            let trace = self.traces.get_mut(&id)?;
            trace.is_waiting = false;
            if trace.open_runs.is_empty() {
                self.spans -= trace.spans.len();
                return self.traces.remove(&id).map(|trace| trace.spans);
            }
        }
        None
    }

    pub(crate) fn is_overfull(&self) -> bool {
        self.spans > MAX_OPEN + self.waiting_spans
    }

    pub(crate) fn into_traces(self) -> impl Iterator<Item = Vec<Span>> {
        self.traces.into_values().map(|trace| trace.spans)
    }
}
