//! What the timeline knows of each run, call and phase.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::ops::Deref;

use foldhash::HashMap;
use thin_vec::ThinVec;

use super::call_index::Listing;
use super::phase_table::PhaseTable;
use super::{
    CallIdentity, CallKind, CallName, Certainty, Ending, GuardId, Name, Nanos, Recorder,
    RunContext, Time,
};
use crate::model::event::Outcome;

/// The messages remembered per call, to know a duplicate.
const MAX_MESSAGES: usize = 16;

/// An index into the timeline's runs.
pub(super) type RunKey = usize;
/// An index into the timeline's calls.
pub(super) type CallKey = usize;

pub(super) struct Run<R: Recorder> {
    /// Empty for a group of calls outside any run.
    pub(super) id: Name,
    /// Its key in the index: its id, or for such a group the calls' id.
    pub(super) key: Name,
    pub(super) context: RunContext,
    pub(super) open: Option<OpenRun<R>>,
    /// Its latest span. A group of calls outside any run has none.
    pub(super) handle: Option<R::Handle>,
    /// Its first span, under which it goes on if it resumes.
    pub(super) first_handle: Option<R::Handle>,
    /// Tells those later spans apart.
    pub(super) resumption_ties: TieBreaker,
    /// How its latest span came to end. `None` while it is open, or if we ended it.
    pub(super) end: Option<Certainty>,
    pub(super) has_had_calls: bool,
    /// Since the last pass for changes.
    pub(super) is_changed: bool,
    /// The open run and call that it nests under.
    pub(super) above: Option<Place>,
    pub(super) depth: usize,
    /// The open runs that nest directly under it.
    pub(super) sub_runs: BTreeSet<RunKey>,
    /// The latest call with each id, by [`CallKind`].
    pub(super) named: [HashMap<Name, CallKey>; 2],
    pub(super) guarded: HashMap<GuardId, CallKey>,
    /// Its calls that have a span open: their own, or a late phase's.
    pub(super) live: BTreeSet<CallKey>,
    /// The latest time in any span under it.
    pub(super) last_activity: Nanos,
    /// The latest time that is known to it, from spans and from events.
    latest: Nanos,
    has_timestamps: bool,
    /// Tells apart its errors that have spans of their own.
    pub(super) error_ties: TieBreaker,
}

pub(super) struct OpenRun<R: Recorder> {
    pub(super) span: R::Span,
    pub(super) start: Nanos,
    /// The time of the event that opened it.
    pub(super) opened: Time,
    /// Whether its reported end tells nothing of its length.
    pub(super) untimed: bool,
    /// Whether the span began without a `run_start`.
    pub(super) inferred: bool,
    /// Whether a `run_start` has come, in time or not.
    pub(super) has_start: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) run: RunKey,
    pub(super) call: Option<CallKey>,
}

impl<R: Recorder> Run<R> {
    pub(super) fn new(id: Name, key: Name) -> Self {
        Self {
            id,
            key,
            context: RunContext::default(),
            open: None,
            handle: None,
            first_handle: None,
            resumption_ties: TieBreaker::default(),
            end: None,
            has_had_calls: false,
            is_changed: true,
            above: None,
            depth: 0,
            sub_runs: BTreeSet::new(),
            named: Default::default(),
            guarded: HashMap::default(),
            live: BTreeSet::new(),
            last_activity: 0,
            latest: 0,
            has_timestamps: false,
            error_ties: TieBreaker::default(),
        }
    }

    pub(super) fn latest(&self) -> Nanos {
        self.latest
    }

    pub(super) fn reach(&mut self, time: Nanos) {
        self.last_activity = self.last_activity.max(time);
        self.latest = self.latest.max(time);
    }

    /// Gives one of this run's events its time.
    pub(super) fn time_of(&mut self, time: Time) -> Nanos {
        // In an old log, times of arrival are years later than the timestamps that follow them.
        if matches!(time, Time::Stamped(_)) && !std::mem::replace(&mut self.has_timestamps, true) {
            self.latest = 0;
        }
        let time = time.not_before(self.latest);
        self.latest = self.latest.max(time);
        time
    }

    pub(super) fn find_call(&self, name: &CallName<impl Deref<Target = str>>) -> Option<CallKey> {
        match name.guard {
            Some(guard) => self.guarded.get(&guard).copied(),
            None => self.find_by_id(name),
        }
    }

    pub(super) fn find_by_id(&self, name: &CallName<impl Deref<Target = str>>) -> Option<CallKey> {
        self.named[name.kind as usize].get(name.id_or_tool()).copied()
    }

    /// Whether a span that opens under it now is late.
    pub(super) fn has_ended(&self) -> bool {
        self.open.is_none() && self.handle.is_some()
    }
}

pub(super) struct Call<R: Recorder> {
    pub(super) run: RunKey,
    pub(super) kind: CallKind,
    pub(super) identity: CallIdentity,
    pub(super) guard: Option<GuardId>,
    pub(super) state: CallState<R>,
    pub(super) handle: R::Handle,
    /// Whether it had a `tool_start`.
    pub(super) has_start: bool,
    /// Whether it had an end event.
    pub(super) has_end: bool,
    /// Whether an end or an error is all that was reported of it.
    pub(super) is_only_an_end: bool,
    /// A second `tool_start`, until the next event shows whether it was a new call.
    pub(super) restart: Option<Box<Restart<R>>>,
    /// The time of the event that opened it.
    pub(super) opened: Time,
    /// Whether its reported end tells nothing of its length.
    pub(super) untimed: bool,
    /// The time of marker 0.
    pub(super) start: Nanos,
    pub(super) last_activity: Nanos,
    /// The highest marker so far, once it has reported progress.
    pub(super) last_marker: Option<Nanos>,
    /// Whether its latest event was a `failed`.
    pub(super) just_failed: bool,
    pub(super) phases: PhaseTable<Phase<R>>,
    pub(super) open_attempts: usize,
    pub(super) held_attempts: usize,
    pub(super) sub_runs: BTreeSet<RunKey>,
    /// The open model calls that it has made.
    pub(super) model_calls: BTreeSet<CallKey>,
    /// For such a model call, that call.
    pub(super) caller: Option<CallKey>,
    /// Digests of its latest error messages.
    pub(super) errors: ThinVec<u64>,
    /// Tells it apart from the earlier calls that had its id.
    pub(super) ties: TieBreaker,
    /// How often its ended phases have been forgotten.
    pub(super) times_forgotten: u32,
    /// What it adds to the count of remembered things: 0 while it has a span open.
    pub(super) weight: usize,
    pub(super) listing: Listing,
    /// Since the last pass for changes.
    pub(super) is_changed: bool,
}

pub(super) struct Restart<R: Recorder> {
    pub(super) name: CallName,
    pub(super) at: Nanos,
    pub(super) host: Option<super::HostRelation<R::Handle>>,
    pub(super) detail: R::Detail,
}

pub(super) enum CallState<R: Recorder> {
    Open(R::Span),
    Ended { at: Nanos, reported: bool },
}

impl<R: Recorder> Call<R> {
    pub(super) fn id_or_tool(&self) -> &str {
        self.identity.id.as_deref().unwrap_or(&self.identity.tool)
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.state, CallState::Open(_))
    }

    /// Whether it is in a phase, or has just failed one.
    pub(super) fn is_active(&self) -> bool {
        self.open_attempts > 0 || self.just_failed
    }

    /// Whether it is open only because progress alone never says that a call is over.
    pub(super) fn looks_finished(&self) -> bool {
        self.is_open() && !self.has_start && self.is_idle()
    }

    /// Whether nothing is open under it.
    pub(super) fn is_idle(&self) -> bool {
        self.open_attempts == 0 && self.sub_runs.is_empty() && self.model_calls.is_empty()
    }

    /// Whether an event that names `tool`, if it names one, can be about this call.
    pub(super) fn is_of(&self, tool: &str) -> bool {
        tool.is_empty() || *self.identity.tool == *tool
    }

    /// Remembers the digest of an error's message, and says whether it is a new one.
    pub(super) fn note_error(&mut self, message_digest: u64) -> bool {
        let is_new = !self.errors.contains(&message_digest);
        if is_new {
            self.errors.truncate(MAX_MESSAGES - 1);
            self.errors.insert(0, message_digest);
        }
        is_new
    }

    pub(super) fn time_at(&self, marker: Nanos) -> Nanos {
        self.start.saturating_add(marker)
    }
}

/// A call keeps one for each name, long after its attempts have ended, so it has to be small.
pub(super) struct Phase<R: Recorder> {
    pub(super) attempts: u32,
    pub(super) last_marker: Nanos,
    /// More than one only where each has its own guard or id.
    pub(super) open: ThinVec<Attempt<R>>,
    pub(super) last_end: Option<PhaseEnd>,
    /// Attempts that were superseded, and whose own end event may yet come.
    pub(super) superseded: u32,
    /// Attempts that ended meanwhile. Such an end event would show that they were paired wrongly.
    pub(super) held: ThinVec<HeldAttempt<R>>,
}

impl<R: Recorder> Phase<R> {
    pub(super) fn new() -> Self {
        Self {
            attempts: 0,
            last_marker: 0,
            open: ThinVec::new(),
            last_end: None,
            superseded: 0,
            held: ThinVec::new(),
        }
    }
}

pub(super) struct HeldAttempt<R: Recorder> {
    pub(super) span: R::Span,
    pub(super) end: Nanos,
    pub(super) ending: Ending,
}

pub(super) struct Attempt<R: Recorder> {
    pub(super) span: R::Span,
    pub(super) guard: Option<GuardId>,
    pub(super) id: Option<NonZeroU64>,
    pub(super) start_marker: Nanos,
    pub(super) last_marker: Nanos,
    pub(super) inferred: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PhaseEnd {
    pub(super) id: Option<NonZeroU64>,
    pub(super) marker: Nanos,
    /// `None` if we ended it, and its own end event may still come.
    pub(super) reported: Option<Outcome>,
}

/// Numbers spans that have the same identity and start, so that their ids differ.
///
/// A span that starts after all before it gets 0. So for events in order, ids do not depend on
/// what is still remembered.
#[derive(Clone, Copy, Default)]
pub(super) struct TieBreaker {
    latest_start: Option<Nanos>,
    count: u32,
}

impl TieBreaker {
    pub(super) fn number(&mut self, start: Nanos) -> u32 {
        if self.latest_start < Some(start) {
            self.latest_start = Some(start);
            return 0;
        }
        self.count = self.count.wrapping_add(1);
        self.count
    }
}
