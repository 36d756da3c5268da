//! The kinds of events, and their fields.

use std::num::NonZeroU64;
use std::time::{Duration, SystemTime};

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::declare::{events, setter};
use super::write::Written;
use super::{Outcome, PHASE_ID, Reading, Status, Usage};

events! {
    /// A transition of one phase of a call.
    Progress = "progress" {
        /// A transition with no metadata.
        new(
            /// The run. When empty, the call is a trace of its own.
            run_id: String = impl Into<String>,
            /// The call. When empty, the tool's name stands in for it.
            tool_use_id: String = impl Into<String>,
            /// The tool.
            tool_name: String = impl Into<String>,
            /// The phase.
            phase: String = impl Into<String>,
            /// What happened to the phase.
            status: Status = Status,
            /// The marker: the time since the call began. A phase lasts the difference of its markers.
            dispatch_elapsed: Duration = Duration [if has_marker],
        )
        /// Tells apart attempts at this phase that overlap. It defaults to `metadata.phase_id`.
        phase_id: Option<String> = with_phase_id(Text),
        /// Why the attempt failed.
        error: Option<String> = with_error(Text),
        /// The value of `error.type`. It defaults to `metadata.error_kind`.
        error_type: Option<String> = with_error_type(Text),
        /// Whether the phase is a wait for a person, which is then no part of its call's time. It may
        /// also be given as `metadata.waiting_for_user`.
        waiting_for_user: bool = with_waiting_for_user(bool),
        ;
        /// Whether it was read without a marker, and so is timed by its timestamp.
        lacked_marker: bool,
    }

    /// A call's failure. Without ids, it is matched to an open call by the tool's name. Its metadata
    /// goes on the `exception` event.
    ToolError = "tool_error" {
        /// An error that knows only its tool.
        new(
            /// The tool.
            tool_name: String = impl Into<String>,
            /// The message.
            error: String = impl Into<String>,
        )
        /// The call's arguments. They are exported only if the sink captures arguments.
        tool_args: Value = with_tool_args(Value),
        /// The run, if known.
        run_id: Option<String> = with_run_id(Text),
        /// The call, if known.
        tool_use_id: Option<String> = with_tool_use_id(Text),
        /// The value of `error.type`. It defaults to `metadata.error_kind`.
        error_type: Option<String> = with_error_type(Text),
        /// The call's length.
        duration: Option<Duration> = with_duration(Duration),
    }

    /// The start of a call.
    ToolStart = "tool_start" {
        /// A start with no arguments.
        new(
            /// The run. When empty, the call is a trace of its own.
            run_id: String = impl Into<String>,
            /// The call. When empty, the tool's name stands in for it.
            tool_use_id: String = impl Into<String>,
            /// The tool.
            tool_name: String = impl Into<String>,
        )
        /// The call's arguments. They are exported only if the sink captures arguments.
        tool_args: Value = with_tool_args(Value),
        /// A W3C `traceparent`. The call goes under that span, and links to its run.
        traceparent: Option<String> = with_traceparent(Text),
    }

    /// The end of a call.
    ToolEnd = "tool_end" {
        /// The end of a call that completed.
        new(
            /// The run. When empty, the call is a trace of its own.
            run_id: String = impl Into<String>,
            /// The call. When empty, the tool's name stands in for it.
            tool_use_id: String = impl Into<String>,
        )
        /// The tool.
        tool_name: Option<String> = with_tool_name(Text),
        /// The call's length.
        duration: Option<Duration> = with_duration(Duration),
        /// How it ended. It defaults to `Completed`, or to `Failed` if there is an error.
        outcome: Option<Outcome> = with_outcome(Outcome),
        /// Why it failed.
        error: Option<String> = with_error(Text),
        /// The value of `error.type`.
        error_type: Option<String> = with_error_type(Text),
    }

    /// The start of a run.
    RunStart = "run_start" {
        /// The start of a run of an unnamed agent.
        new(
            /// The run. Its trace id is derived from this.
            run_id: String = impl Into<String>,
        )
        /// The agent's name.
        agent: Option<String> = with_agent(Text),
        /// The run that started this one. While that is open, this one nests under it.
        parent_run_id: Option<String> = with_parent_run_id(Text),
        /// A W3C `traceparent`, whose trace the run joins.
        traceparent: Option<String> = with_traceparent(Text),
        /// The conversation or thread that the run is a turn of.
        conversation_id: Option<String> = with_conversation_id(Text),
    }

    /// The end of a run. It ends and exports all that is still open in the run.
    RunEnd = "run_end" {
        /// The end of a run that completed.
        new(
            /// The run.
            run_id: String = impl Into<String>,
        )
        /// How it ended. It defaults to `Completed`, or to `Failed` if there is an error.
        outcome: Option<Outcome> = with_outcome(Outcome),
        /// Why it failed.
        error: Option<String> = with_error(Text),
        /// The value of `error.type`.
        error_type: Option<String> = with_error_type(Text),
        /// The run's tokens, from a host that cannot report its model calls.
        usage: Usage = with_usage(Usage),
    }

    /// The start of a request to a model. Prompts and replies are never recorded.
    ModelStart = "model_start" {
        /// A request that the run itself makes.
        new(
            /// The run. When empty, the model call is a trace of its own.
            run_id: String = impl Into<String>,
            /// Pairs it with its end.
            model_call_id: String = impl Into<String>,
            /// The model that was asked for.
            model: String = impl Into<String>,
        )
        /// Who serves the model, such as `anthropic` or `openai`.
        provider: Option<String> = with_provider(Text),
        /// The call of the same run that makes the request, if a tool makes it.
        tool_use_id: Option<String> = with_tool_use_id(Text),
    }

    /// The end of a model call. With a model and a duration it needs no [`ModelStart`].
    ModelEnd = "model_end" {
        /// The end of a model call that completed.
        new(
            /// The run. When empty, the model call is a trace of its own.
            run_id: String = impl Into<String>,
            /// Pairs it with its start.
            model_call_id: String = impl Into<String>,
        )
        /// The model that answered.
        model: Option<String> = with_model(Text),
        /// The model call's length.
        duration: Option<Duration> = with_duration(Duration),
        /// How it ended. It defaults to `Completed`, or to `Failed` if there is an error.
        outcome: Option<Outcome> = with_outcome(Outcome),
        /// Why it failed.
        error: Option<String> = with_error(Text),
        /// The value of `error.type`.
        error_type: Option<String> = with_error_type(Text),
        /// How long the first chunk of a streamed reply took.
        first_chunk: Option<Duration> = with_first_chunk(Duration),
        /// Its tokens.
        usage: Usage = with_usage(Usage),
    }
}

impl Progress {
    /// A digest of the attempt's own id, if it has one. `7` and `"7"` are the same id.
    #[inline]
    pub(crate) fn id_digest(&self) -> Option<NonZeroU64> {
        self.own_id_digest().or_else(|| Self::digest_of_id(self.metadata.get(PHASE_ID)?))
    }

    /// A digest of its `phase_id` field. An id in its metadata does not count.
    pub(crate) fn own_id_digest(&self) -> Option<NonZeroU64> {
        self.phase_id.as_ref().and_then(|id| NonZeroU64::new(xxh3_64(id.as_bytes())))
    }

    pub(crate) fn digest_of_id(id: &Value) -> Option<NonZeroU64> {
        match id {
            Value::String(id) => NonZeroU64::new(xxh3_64(id.as_bytes())),
            // `1.0` is `1`, as in the field.
            Value::Number(id) if id.is_f64() => {
                Self::digest_of_id(&id.as_f64()?.to_string().into())
            }
            Value::Number(id) => NonZeroU64::new(xxh3_64(id.to_string().as_bytes())),
            _ => None,
        }
    }

    fn has_marker(&self) -> bool {
        !self.lacked_marker || !self.dispatch_elapsed.is_zero()
    }

    /// The marker, unless the event has only a timestamp.
    pub(crate) fn marker(&self) -> Option<Duration> {
        self.has_marker().then_some(self.dispatch_elapsed)
    }
}
