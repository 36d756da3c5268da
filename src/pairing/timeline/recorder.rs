//! What the timeline says: which spans open and close.

use std::num::NonZeroU64;
use std::ops::Deref;

use compact_str::CompactString;

use super::{CallName, Ending, Name, Nanos};
use crate::Anomaly;
use crate::model::event::Outcome;
use crate::util::words::words;

/// Turns the timeline's decisions into spans.
pub(crate) trait Recorder {
    /// An open span.
    type Span;
    /// A reference to a span, good as a parent or a link even after the span has ended.
    type Handle: Clone;
    /// A span of the host's, as an event names it.
    type HostSpan;
    /// What an event carries besides its meaning: metadata, a message, arguments.
    type Detail: Default;

    fn open(&mut self, opening: Opening<'_, Self::Handle>) -> Self::Span;
    fn handle(span: &Self::Span) -> Self::Handle;
    fn handle_of_host_span(span: &Self::HostSpan) -> Self::Handle;
    /// Names a run whose start was reported after its first call.
    fn rename_run(&mut self, span: &mut Self::Span, run: RunIdentity<'_>, links: &[Self::Handle]);
    /// Takes the detail of an event that starts or ends the span.
    fn add_detail(&mut self, span: &mut Self::Span, detail: &mut Self::Detail);
    /// Takes the detail of a `running` event.
    fn progress(&mut self, span: &mut Self::Span, at: Nanos, detail: &mut Self::Detail);
    fn close(&mut self, span: Self::Span, closing: Closing<'_>);
    fn count(&mut self, anomaly: Anomaly);
}

pub(crate) struct Opening<'a, H> {
    pub(crate) subject: Subject<'a>,
    pub(crate) parent: Option<&'a H>,
    pub(crate) links: &'a [H],
    pub(crate) start: Nanos,
    /// Differs between spans that share their subject, their parent and their start.
    pub(crate) tie_break: u32,
    /// Whether the parent had already ended.
    pub(crate) late: bool,
}

/// What a span stands for.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Run(RunIdentity<'a>),
    Call(&'a CallIdentity),
    /// The model's name stands in the place of the tool's.
    ModelCall(&'a CallIdentity),
    Phase {
        call: &'a CallIdentity,
        phase: &'a str,
        attempt: u32,
    },
    /// An error for a call that has ended.
    LateError(&'a CallIdentity),
}

impl<'a> Subject<'a> {
    /// Empty outside a run.
    pub(crate) fn run_id(self) -> &'a Name {
        match self {
            Self::Run(run) => run.id,
            Self::Call(call)
            | Self::ModelCall(call)
            | Self::Phase { call, .. }
            | Self::LateError(call) => &call.run,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct RunIdentity<'a> {
    pub(crate) id: &'a Name,
    pub(crate) context: &'a RunContext,
    pub(crate) parent_id: Option<&'a str>,
}

/// What a run passes on to its calls.
#[derive(Clone, Default)]
pub(crate) struct RunContext {
    pub(crate) agent: Option<Name>,
    pub(crate) conversation: Option<Name>,
}

pub(crate) struct CallIdentity {
    /// Empty outside a run.
    pub(crate) run: Name,
    pub(crate) context: RunContext,
    /// Only if the host gave one.
    pub(crate) id: Option<Name>,
    /// Empty if unknown.
    pub(crate) tool: CompactString,
    /// As in [`CallName`].
    pub(crate) span_id: Option<NonZeroU64>,
}

impl CallIdentity {
    pub(super) fn new(
        run: Name,
        context: RunContext,
        name: &CallName<impl Deref<Target = str>>,
    ) -> Self {
        let id = (!name.id.is_empty()).then(|| Name::from(&*name.id));
        Self { run, context, id, tool: (*name.tool).into(), span_id: name.span_id }
    }
}

pub(crate) struct Closing<'a> {
    pub(crate) end: Nanos,
    pub(crate) ending: &'a Ending,
    /// Whether the span's start was not reported, or its length is only a lower bound.
    pub(crate) inferred: bool,
    /// Whether nothing is known of its length.
    pub(crate) unverified: bool,
    /// Set if a tool error ends the span.
    pub(crate) correlation: Option<Correlation>,
}

impl<'a> Closing<'a> {
    pub(super) fn new(end: Nanos, ending: &'a Ending, inferred: bool) -> Self {
        Self { end, ending, inferred, unverified: false, correlation: None }
    }

    /// What to count, if the span's end was not reported.
    pub(crate) fn anomaly(&self) -> Option<Anomaly> {
        match self.ending.outcome {
            Outcome::Unfinished => Some(Anomaly::Unfinished),
            Outcome::Superseded => Some(Anomaly::Superseded),
            _ => None,
        }
    }
}

words! {
    /// How an error found its call.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) enum Correlation {
        Id = "id",
        ToolName = "tool_name",
        Ambiguous = "ambiguous",
        Unmatched = "unmatched",
    }
}
