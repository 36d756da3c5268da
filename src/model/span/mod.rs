//! A finished span, in the one form that it has for reading, wherever it came from.

mod attributes;
mod texts;

use std::collections::BTreeMap;
use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
use compact_str::CompactString;

pub(crate) use self::attributes::{bounded, pack};
pub(crate) use self::texts::Text;
use self::texts::{TEXTS, Texts};
use super::event::Outcome;
use super::names::{OTHER_ERROR, operation, titled};
use crate::util::clock::Nanos;

/// A finished span, reduced to what reports and waterfalls need.
///
/// Get them from a [`SpanBuffer`](crate::report::SpanBuffer).
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Span {
    // What the spans of a trace tend to share comes first, since sorting then stores it once.
    pub(crate) trace: u128,
    /// For a notice: how long its parent had been open, and how long quiet, in milliseconds.
    pub(crate) open_ms: [u64; 2],
    /// For a call: a digest of its arguments, or 0 if they are not known.
    pub(crate) arguments: u64,
    pub(crate) tokens: Tokens,
    pub(crate) flags: Flags,
    pub(crate) outcome: Outcome,
    /// For another tracer's span, the spans around it may yet change this.
    pub(crate) role: Role,
    pub(crate) id: u64,
    /// 0 for a root.
    pub(crate) parent: u64,
    pub(crate) start: Nanos,
    /// Never before its start.
    pub(crate) end: Nanos,
    pub(crate) texts: Texts,
    /// From 1, or 0 if it is not known.
    pub(crate) attempt: u32,
    /// Set exactly if its outcome is `failed`.
    pub(crate) failure: Option<Box<SpanError>>,
}

/// Spans on their way from a file to a receiver.
#[derive(Debug)]
pub(crate) struct EncodedSpans {
    /// An OTLP request in protobuf.
    pub(crate) request: Vec<u8>,
    pub(crate) ids: Vec<opentelemetry::SpanId>,
}

/// What a span stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) enum Role {
    Run,
    Call,
    ModelCall,
    Attempt,
    /// A tool error whose call has a span of its own.
    Error,
    /// A `still_open` span.
    Notice,
    /// Any other span, or a second one for the same work.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Flags(u32);

bitflags::bitflags! {
    impl Flags: u32 {
        /// phasetrace made it.
        const OURS = 1;
        /// It was made from events while reading.
        const PAIRED = 1 << 1;
        // Each of these has an attribute of its name.
        const INFERRED = 1 << 2;
        const LATE = 1 << 3;
        const TRUNCATED = 1 << 4;
        const UNVERIFIED = 1 << 5;
        const RECOVERED = 1 << 6;
        const JOINED = 1 << 7;
        /// It stands for an error that fitted several calls.
        const AMBIGUOUS = 1 << 8;
        /// It stands for an error that fitted no call.
        const UNMATCHED = 1 << 9;
        /// It was stored without an end.
        const ENDLESS = 1 << 10;
        /// It is known only from its notices, and they keep coming.
        const RUNNING = 1 << 11;
        /// It is a run that was made from events, and the input has another span for it.
        const DOUBLED = 1 << 12;
        /// It waits for a person, or was interrupted to.
        const WAITING = 1 << 13;
        /// It is never a phase, and what is under it counts as under its parent.
        const WRAPPER = 1 << 14;
        /// It is the step in which its call does the work, so its failure is the call's.
        const EXECUTION = 1 << 15;
        /// It is a model call that stays open while the calls that it asks for run.
        const HELD_OPEN = 1 << 16;
        /// It is a call that stopped for approval, and goes on as a later call with its id.
        const DEFERRED = 1 << 17;
        /// It is a call that may have failed although it does not say so.
        const HIDES_FAILURE = 1 << 18;
        /// It has the tokens of the model call in whose time it ends.
        const USAGE = 1 << 19;
        /// Its tracer makes no trace for a run.
        const RUNLESS = 1 << 20;
        /// The model calls under it are on the side, as for a title, and end no run.
        const ASIDE = 1 << 21;
        /// It has failed only in that its result has an `error`, which for some tools is data.
        const ERROR_IN_RESULT = 1 << 22;
        /// It is a call as the MCP proxy saw it.
        const PROXIED = 1 << 23;
        /// Its parent is in another trace.
        const MOVED = 1 << 24;
        /// The metadata of its run's phases may not have been read.
        const SKIMMED = 1 << 25;
    }
}

/// Of the input, of the output, and the part of the input that was read from a cache.
pub(crate) type Tokens = [Option<u64>; 3];

pub(crate) fn add_tokens(sums: &mut Tokens, more: Tokens) {
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum = more.map(|more| more.saturating_add(sum.unwrap_or(0))).or(*sum);
    }
}

/// Each count from `first`, or from `second` where `first` has none.
pub(crate) fn either_tokens(first: Tokens, second: Tokens) -> Tokens {
    std::array::from_fn(|kind| first[kind].or(second[kind]))
}

/// Why a span failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct SpanError {
    pub(crate) error_type: CompactString,
    pub(crate) message: String,
    pub(crate) metadata: BTreeMap<String, String>,
}

impl Span {
    #[inline]
    pub(crate) fn new(trace: u128, id: u64, name: &str, start: Nanos, end: Nanos) -> Self {
        let mut all = String::with_capacity(128);
        all.push_str(name);
        Self {
            trace,
            id,
            parent: 0,
            start,
            // Jaeger stretches a span of no length to 1 ns as it stores it. Undoing that for every
            // source keeps them in agreement, and no real work is that quick.
            end: if end.saturating_sub(start) <= 1 { start } else { end },
            texts: Texts { all, ends: [name.len() as u32; TEXTS] },
            role: Role::Other,
            outcome: Outcome::Completed,
            flags: Flags::empty(),
            attempt: 0,
            tokens: Tokens::default(),
            open_ms: [0; 2],
            arguments: 0,
            failure: None,
        }
    }

    /// A run of `agent` that has no span, and is known from this work of it.
    pub(crate) fn inferred_run(&self, agent: &str, time: Range<Nanos>, outcome: Outcome) -> Self {
        let name = titled(operation::RUN, agent);
        let mut run = Self::new(self.trace, !self.id, &name, time.start, time.end);
        (run.role, run.outcome) = (Role::Run, outcome);
        run.flags = Flags::INFERRED | (self.flags & (Flags::OURS | Flags::PAIRED));
        run.set(Text::Agent, agent);
        run.copy(&[Text::RunId, Text::Conversation, Text::Service, Text::Resource], self);
        run
    }

    pub(crate) fn length(&self) -> Nanos {
        self.end - self.start
    }

    pub(crate) fn time(&self) -> Range<Nanos> {
        self.start..self.end
    }

    pub(crate) fn has(&self, any: Flags) -> bool {
        self.flags.intersects(any)
    }

    pub(crate) fn is_ours(&self) -> bool {
        self.has(Flags::OURS)
    }

    /// Whether it is a run, a call or a model call.
    pub(crate) fn is_work(&self) -> bool {
        matches!(self.role, Role::Run | Role::Call | Role::ModelCall)
    }

    /// Whether it is work or a phase, and a part of the time of what it is in.
    pub(crate) fn is_step(&self) -> bool {
        (self.is_work() || self.role == Role::Attempt) && !self.has(Flags::LATE)
    }

    /// Whether it is a phase in which its call waits for a person.
    pub(crate) fn is_wait(&self) -> bool {
        self.role == Role::Attempt && self.has(Flags::WAITING)
    }

    /// Whether reports count it.
    pub(crate) fn is_counted(&self) -> bool {
        !matches!(self.role, Role::Other | Role::Notice)
    }

    /// Whether it was stopped, or never ended, other than to wait for a person.
    pub(crate) fn is_cut_off(&self) -> bool {
        matches!(self.outcome, Outcome::Cancelled | Outcome::Interrupted | Outcome::Unfinished)
            && !self.has(Flags::WAITING)
    }

    pub(crate) fn may_hide_failure(&self) -> bool {
        self.role == Role::Call
            && self.has(Flags::HIDES_FAILURE)
            && self.outcome == Outcome::Completed
    }

    /// Makes it a wrapper, since another span counts for its work.
    pub(crate) fn step_aside(&mut self) {
        (self.role, self.flags) = (Role::Other, self.flags | Flags::WRAPPER);
    }

    pub(crate) fn fail_as(&mut self, other: &Self) {
        (self.outcome, self.failure) = (Outcome::Failed, other.failure.clone());
    }

    /// What a span of ours stands for, by its name and its attributes.
    pub(crate) fn own_role(&self, has_phase: bool) -> Role {
        match self.name().split(' ').next().unwrap_or_default() {
            _ if has_phase => Role::Attempt,
            _ if self.has(Flags::AMBIGUOUS) => Role::Error,
            operation::LATE_ERROR => Role::Error,
            operation::CALL => Role::Call,
            _ if !self.tool().is_empty() => Role::Call,
            operation::MODEL_CALL => Role::ModelCall,
            _ => Role::Run,
        }
    }

    /// Whether the work ran to its own end.
    pub(crate) fn ran_its_course(&self) -> bool {
        matches!(self.outcome, Outcome::Completed | Outcome::Failed)
    }

    /// Whether its length counts in percentiles. A call that is known from progress alone does, as a
    /// lower bound, since many hosts report nothing else.
    pub(crate) fn is_measured(&self) -> bool {
        let guessed = if self.role == Role::Call { Flags::UNMATCHED } else { Flags::INFERRED };
        self.ran_its_course() && !self.has(guessed | Flags::UNVERIFIED)
    }

    /// Whether both its ends are known. Otherwise it may have taken longer.
    pub(crate) fn is_exact(&self) -> bool {
        !self.has(Flags::INFERRED | Flags::UNVERIFIED) && self.outcome != Outcome::Unfinished
    }

    pub(crate) fn outcome_word(&self) -> &'static str {
        if self.has(Flags::RUNNING) { "running" } else { self.outcome.as_str() }
    }

    /// Of the copies of one span, that with the highest of these counts.
    pub(crate) fn completeness(&self) -> impl Ord + use<> {
        let has_finished = self.outcome != Outcome::Unfinished;
        (!self.has(Flags::ENDLESS), has_finished, self.end, !self.has(Flags::PAIRED))
    }
}

impl SpanError {
    pub(crate) fn error_type(&self) -> &str {
        if self.error_type.is_empty() { OTHER_ERROR } else { &self.error_type }
    }

    /// Its type and its message, as far as they say anything.
    pub(crate) fn summary(&self) -> String {
        let is_repeated =
            |kind: &str| self.message.strip_prefix(kind).is_some_and(|it| it.starts_with(": "));
        let kind =
            Some(self.error_type()).filter(|&kind| kind != OTHER_ERROR && !is_repeated(kind));
        let message = Some(&*self.message).filter(|&text| !text.is_empty() && Some(text) != kind);
        kind.into_iter().chain(message).collect::<Vec<_>>().join(": ")
    }
}
