//! The pairing rules, as a state machine with no clock, no I/O and no OpenTelemetry.
//!
//! Feed it an [`Input`] and the time with [`Timeline::apply`], and call [`Timeline::advance`] at
//! its [`Timeline::next_deadline`]. It tells its [`Recorder`] which spans open and close.
//!
//! Two notions of time are kept apart. *When* something happened places spans, and is whatever
//! the events say. *Quiet* decides when to stop waiting, and is read from a clock that only goes
//! forward.

mod activity;
mod call_index;
mod calls;
mod deadlines;
mod endings;
mod errors;
mod eviction;
mod input;
mod inspect;
mod lanes;
mod models;
mod open_spans;
mod phase_table;
mod phases;
mod recorder;
mod runs;
mod state;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use self::call_index::CallIndex;
use self::deadlines::Deadlines;
pub(crate) use self::input::{
    CallKind, CallName, Certainty, Change, Ending, ErrorReport, GuardId, HostRelation, Input,
    ModelName, RunOpening, Step, Transition,
};
pub(crate) use self::inspect::RunFacts;
pub(crate) use self::open_spans::{Cursor, OpenView};
pub(crate) use self::recorder::{
    CallIdentity, Closing, Correlation, Opening, Recorder, RunContext, RunIdentity, Subject,
};
use self::state::{Call, CallKey, Run, RunKey, TieBreaker};
use crate::Limits;
use crate::util::clock::{Nanos, Now, nanos};

/// A name or an id, shared between all the spans that carry it.
pub(crate) type Name = Arc<str>;

/// Where the events come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// A running host.
    Live,
    /// A file or a pipe, whose timestamps also serve as a clock.
    Replay,
}

/// When an event says that it happened.
#[derive(Clone, Copy, Debug)]
enum Time {
    Stamped(Nanos),
    Arrived(Nanos),
    /// In a replay, the timestamp of an earlier event.
    Borrowed(Nanos),
}

impl Time {
    /// A timestamp as it is, or a time of arrival raised to `floor`.
    fn not_before(self, floor: Nanos) -> Nanos {
        match self {
            Self::Stamped(time) => time,
            Self::Arrived(time) | Self::Borrowed(time) => time.max(floor),
        }
    }

    /// Whether the time from `start` to this one is a measurement. In a replay, lines that were read
    /// without a wait between them have the same time of arrival.
    fn measures_from(self, start: Self, source: Source) -> bool {
        match (start, self) {
            (Self::Stamped(_), Self::Stamped(_)) => true,
            (Self::Arrived(start), Self::Arrived(end)) if start < end => true,
            _ => source == Source::Live,
        }
    }
}

pub(crate) struct Timeline<R: Recorder> {
    recorder: R,
    limits: Limits,
    runs: Slab<Run<R>>,
    calls: Slab<Call<R>>,
    runs_by_id: HashMap<Name, RunKey>,
    /// Calls outside any run are grouped by their id, in runs that have no span.
    runless_by_call: HashMap<Name, RunKey>,
    /// The call of the last transition, and the guard that it was named by. The next is usually
    /// for the same call, which is then found without hashing.
    recent: Option<(CallKey, Option<GuardId>)>,
    /// The call whose progress was the latest event.
    last_writer: Option<CallKey>,
    call_index: CallIndex,
    source: Source,
    /// Tells apart the errors that belong to no call and no run.
    error_ties: TieBreaker,
    deadlines: Deadlines,
    open_spans: usize,
    /// The ended calls that are remembered, each counted with its phases.
    remembered_calls: usize,
}

impl<R: Recorder> Timeline<R> {
    pub(crate) fn new(recorder: R, limits: Limits, source: Source) -> Self {
        Self {
            recorder,
            runs: Slab::new(),
            calls: Slab::new(),
            runs_by_id: HashMap::default(),
            runless_by_call: HashMap::default(),
            recent: None,
            last_writer: None,
            call_index: CallIndex::default(),
            source,
            error_ties: TieBreaker::default(),
            deadlines: Deadlines::new(&limits, source),
            open_spans: 0,
            remembered_calls: 0,
            limits,
        }
    }

    pub(crate) fn apply(&mut self, input: &mut Input<R::HostSpan, R::Detail>, now: Now) {
        let Input { timestamp, change, detail } = input;
        let time = self.before_event(*timestamp, now);
        let run = match &*change {
            Change::RunStart(opening) => Some(self.start_run(opening, time, detail)),
            Change::RunEnd { run, ending, certainty } => {
                Some(self.report_run_end(run, ending, *certainty, time, detail))
            }
            Change::Conversation { run, id } => self.set_conversation(run, id, detail),
            Change::CallStart { call, host } => Some(self.start_call(
                call,
                host.as_ref().map(|it| it.map(R::handle_of_host_span)),
                time,
                detail,
            )),
            Change::CallProgress { call, marker } => self.note_call_progress(call, *marker, detail),
            Change::CallEnd { call, ending, message_digest, length } => {
                Some(self.report_call_end(call, ending, *message_digest, *length, time, detail))
            }
            Change::ModelStart(model) => Some(self.start_model_call(model, time, detail)),
            Change::ModelEnd { model, ending, length } => {
                Some(self.end_model_call(model, ending, *length, time, detail))
            }
            Change::Progress(transition) => {
                return self.progress(&transition.convert(), time, detail);
            }
            Change::Error(error) => self.report_error(error, time, detail),
        };
        self.after_event(run, None);
    }

    /// As [`Self::apply`] does with a [`Change::Progress`].
    #[inline]
    pub(crate) fn apply_transition(
        &mut self,
        transition: &Transition<&str>,
        timestamp: Option<Nanos>,
        detail: &mut R::Detail,
        now: Now,
    ) {
        let time = self.before_event(timestamp, now);
        self.progress(transition, time, detail);
    }

    #[inline]
    fn before_event(&mut self, timestamp: Option<Nanos>, now: Now) -> Time {
        if self.source == Source::Replay {
            self.catch_up(now.steady);
        }
        self.deadlines.observe(timestamp, now)
    }

    /// `writer` is its call, if it was progress.
    #[inline]
    fn after_event(&mut self, run: Option<RunKey>, writer: Option<CallKey>) {
        self.last_writer = writer;
        self.follow_stream_clock();
        self.enforce_limits(run);
    }

    pub(crate) fn recorder(&mut self) -> &mut R {
        &mut self.recorder
    }

    pub(crate) fn open_spans(&self) -> usize {
        self.open_spans
    }
}
