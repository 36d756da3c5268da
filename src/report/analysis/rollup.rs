//! Passes what each span did up to its parent, which comes later and divides its time by that.
//!
//! A `late` span comes after its parent in a replay, so for every source it is in no parent's time.

use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;

use super::intervals::{Intervals, covered};
use crate::report::spans::{Role, Span, SpanKey, Tokens};

/// What a span's time and tokens come to, with all that is under it.
#[derive(Debug)]
pub(super) enum Breakdown {
    None,
    Call {
        /// In measured attempts.
        by_phase: HashMap<CompactString, Duration>,
        /// In any attempt.
        in_phases: Duration,
    },
    Run {
        in_tools: Duration,
        in_models: Duration,
    },
}

/// A span's [`Breakdown`], and the tokens that it adds to its agent's.
#[derive(Debug)]
pub(super) struct Rolled {
    pub(super) breakdown: Breakdown,
    pub(super) agent_tokens: Tokens,
}

/// Holds something only for the parents that have yet to come.
#[derive(Debug, Default)]
pub(super) struct Rollup {
    attempts: HashMap<SpanKey, Attempts>,
    work: HashMap<SpanKey, Work>,
}

#[derive(Debug, Default)]
struct Attempts {
    times: Intervals,
    by_phase: HashMap<CompactString, Duration>,
}

/// The calls and model calls under a span, short of its sub-agents.
#[derive(Debug, Default)]
struct Work {
    calls: Intervals,
    model_calls: Intervals,
    tokens: Tokens,
}

impl Rollup {
    pub(super) fn add(&mut self, span: &Span, parent: Option<SpanKey>) -> Rolled {
        let parent = parent.filter(|_| !span.late);
        let mut rolled = Rolled { breakdown: Breakdown::None, agent_tokens: Tokens::default() };
        let work = match span.role {
            Role::Attempt => {
                parent.inspect(|&call| self.attempts.entry(call).or_default().add(span));
                return rolled;
            }
            Role::Run => return self.work.remove(&span.key()).unwrap_or_default().of_run(span),
            Role::Call => {
                let Attempts { mut times, by_phase } =
                    self.attempts.remove(&span.key()).unwrap_or_default();
                let in_phases = covered(span.start..span.end, times.ascending());
                rolled.breakdown = Breakdown::Call { by_phase, in_phases };
                self.work.remove(&span.key()).unwrap_or_default()
            }
            Role::ModelCall => Work { tokens: span.tokens, ..Work::default() },
            Role::Error | Role::Notice | Role::Other => return rolled,
        };
        match parent {
            Some(parent) => self.work.entry(parent).or_default().add(span, work),
            None if span.late && span.run_id.is_some() => rolled.agent_tokens = work.tokens,
            None => {}
        }
        rolled
    }

    /// Lets go of what waits for a parent that will not come.
    pub(super) fn clear(&mut self) {
        self.attempts.clear();
        self.work.clear();
    }
}

impl Attempts {
    fn add(&mut self, attempt: &Span) {
        self.times.insert(attempt.start..attempt.end);
        if let Some(phase) = attempt.phase.clone().filter(|_| attempt.is_measured()) {
            let time = self.by_phase.entry(phase).or_default();
            *time = time.saturating_add(attempt.duration());
        }
    }
}

impl Work {
    fn add(&mut self, span: &Span, mut below: Self) {
        let own = if span.role == Role::Call { &mut self.calls } else { &mut self.model_calls };
        own.insert(span.start..span.end);
        add_tokens(&mut self.tokens, below.tokens);
        for (times, below) in
            [(&mut self.calls, &mut below.calls), (&mut self.model_calls, &mut below.model_calls)]
        {
            let outside = below.ascending().filter(|it| it.start < span.start || span.end < it.end);
            outside.for_each(|interval| times.insert(interval));
        }
    }

    fn of_run(mut self, run: &Span) -> Rolled {
        let in_tools = covered(run.start..run.end, self.calls.ascending());
        let in_either = covered(run.start..run.end, self.calls.with(&mut self.model_calls));
        Rolled {
            breakdown: Breakdown::Run { in_tools, in_models: in_either - in_tools },
            agent_tokens: [0, 1].map(|kind| self.tokens[kind].or(run.tokens[kind])),
        }
    }
}

pub(super) fn add_tokens(sums: &mut Tokens, more: Tokens) {
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum = more.map(|more| more.saturating_add(sum.unwrap_or(0))).or(*sum);
    }
}
