//! Events as the timeline takes them: names bounded, and payloads ready for the recorder.

use std::num::NonZeroU64;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Name, Nanos, RunContext};
use crate::model::event::Outcome;

pub(crate) struct Input<H, D> {
    pub(crate) timestamp: Option<Nanos>,
    pub(crate) change: Change<H>,
    /// Passed on to the recorder, unread.
    pub(crate) detail: D,
}

/// What happened. `H` is a span of the host's.
pub(crate) enum Change<H> {
    RunStart(RunOpening<H>),
    RunEnd {
        run: String,
        ending: Ending,
        certainty: Certainty,
    },
    Conversation {
        run: String,
        id: Name,
    },
    CallStart {
        call: CallName,
        host: Option<HostRelation<H>>,
    },
    /// Progress of an open call, in no phase.
    #[cfg_attr(not(all(feature = "cli", unix)), allow(dead_code, reason = "only MCP has these"))]
    CallProgress {
        call: CallName,
        marker: Nanos,
    },
    /// `message_digest` is a digest of its error, if it came with one.
    CallEnd {
        call: CallName,
        ending: Ending,
        message_digest: Option<u64>,
        length: Option<Nanos>,
    },
    ModelStart(ModelName),
    ModelEnd {
        model: ModelName,
        ending: Ending,
        length: Option<Nanos>,
    },
    /// Where its names can be borrowed, `apply_transition` saves copying them.
    Progress(Transition<String>),
    Error(ErrorReport),
}

/// The identity of a guard. What a guard reports pairs by this, exactly, whatever ids repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GuardId(NonZeroU64);

impl GuardId {
    pub(crate) fn unique() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Ordering::Relaxed)))
    }
}

/// How an event names its call. Each string may be empty.
#[derive(Clone, Debug)]
pub(crate) struct CallName<S = String> {
    pub(crate) run: S,
    pub(crate) id: S,
    /// For a model call, the model.
    pub(crate) tool: S,
    pub(crate) guard: Option<GuardId>,
    pub(crate) kind: CallKind,
    /// Set if its span's id was given out before it started, and so cannot be derived.
    pub(crate) span_id: Option<NonZeroU64>,
}

/// A model call is kept as a call without phases. The two kinds have separate ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallKind {
    Tool,
    Model,
}

/// How an event names its model call.
#[derive(Clone, Debug)]
pub(crate) struct ModelName {
    pub(crate) call: CallName,
    /// The call that makes it, which is in the same run.
    pub(crate) caller: Option<Box<CallName>>,
}

impl<S: Deref<Target = str>> CallName<S> {
    /// A tool call's name, from its run, its id and its tool.
    #[inline]
    pub(crate) fn new([run, id, tool]: [S; 3]) -> Self {
        Self { run, id, tool, guard: None, kind: CallKind::Tool, span_id: None }
    }

    /// The same name, with its strings borrowed or copied.
    #[inline]
    pub(crate) fn convert<'a, T: From<&'a str>>(&'a self) -> CallName<T> {
        let Self { ref run, ref id, ref tool, guard, kind, span_id } = *self;
        let text = |name: &'a S| T::from(name);
        CallName { run: text(run), id: text(id), tool: text(tool), guard, kind, span_id }
    }

    /// What the call is paired by within its run.
    pub(super) fn id_or_tool(&self) -> &str {
        if self.id.is_empty() { &self.tool } else { &self.id }
    }
}

impl ModelName {
    /// Outside any run, what it is grouped by.
    pub(super) fn group(&self) -> &str {
        self.caller.as_deref().unwrap_or(&self.call).id_or_tool()
    }
}

pub(crate) struct RunOpening<H> {
    pub(crate) run: String,
    pub(crate) context: RunContext,
    pub(crate) parent_run: Option<String>,
    /// The call of the parent run that started this one, where the host can tell.
    pub(crate) parent_call: Option<GuardId>,
    pub(crate) host: Option<HostRelation<H>>,
}

/// How much is known of a run's end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Certainty {
    Reported,
    /// A guard measured this length.
    Timed(Nanos),
    /// An adapter concluded it. Should the run go on after all, it resumes.
    Presumed,
}

/// How a run or a call relates to the host's span.
pub(crate) enum HostRelation<H> {
    Link(H),
    Join(H),
}

impl<H> HostRelation<H> {
    pub(super) fn map<T>(&self, convert: impl FnOnce(&H) -> T) -> HostRelation<T> {
        match self {
            Self::Link(span) => HostRelation::Link(convert(span)),
            Self::Join(span) => HostRelation::Join(convert(span)),
        }
    }
}

/// Most events are transitions, so they borrow their names: `S` is then `&str`.
pub(crate) struct Transition<S> {
    pub(crate) call: CallName<S>,
    pub(crate) phase: S,
    pub(crate) guard: Option<GuardId>,
    /// A digest of the host's id for the attempt.
    pub(crate) phase_id: Option<NonZeroU64>,
    /// `None` if it is timed by its timestamp.
    pub(crate) marker: Option<Nanos>,
    pub(crate) step: Step,
    /// Whether a phase that comes again is a retry, rather than the next round of a loop.
    pub(crate) can_retry: bool,
}

impl<S: Deref<Target = str>> Transition<S> {
    /// The same transition, with its names borrowed or copied.
    pub(crate) fn convert<'a, T: From<&'a str>>(&'a self) -> Transition<T> {
        let Self { ref call, ref phase, guard, phase_id, marker, ref step, can_retry } = *self;
        let (call, phase, step) = (call.convert(), T::from(phase), step.clone());
        Transition { call, phase, guard, phase_id, marker, step, can_retry }
    }
}

#[derive(Clone)]
pub(crate) enum Step {
    Started,
    Running,
    Ended(Ending),
}

pub(crate) struct ErrorReport {
    /// Its run and its id count only where the flags below say that they were given.
    pub(crate) call: CallName,
    pub(crate) run_known: bool,
    pub(crate) id_known: bool,
    pub(crate) error_type: Name,
    /// A digest of the message, to know it when it comes again.
    pub(crate) message_digest: u64,
    pub(crate) length: Option<Nanos>,
}

#[derive(Clone, Debug)]
pub(crate) struct Ending {
    pub(crate) outcome: Outcome,
    pub(crate) error_type: Option<Name>,
}

impl Ending {
    pub(crate) fn failed(error_type: Name) -> Self {
        Self { outcome: Outcome::Failed, error_type: Some(error_type) }
    }

    /// How what is still open under a span ends, when the span ends like this.
    pub(super) fn inherited(&self) -> Self {
        match self.outcome {
            Outcome::Cancelled | Outcome::Interrupted | Outcome::Denied => self.outcome.into(),
            _ => Outcome::Unfinished.into(),
        }
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, error_type: None }
    }
}
