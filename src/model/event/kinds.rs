//! The events of runs, calls and phases.

use std::num::NonZeroU64;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{Outcome, PHASE_ID, Status, Usage, setters, write};

/// A transition of one phase of a call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The run. When empty, the call is a trace of its own.
    pub run_id: String,
    /// The call. When empty, the tool's name stands in for it.
    pub tool_use_id: String,
    /// The tool.
    pub tool_name: String,
    /// The phase.
    pub phase: String,
    /// What happened to the phase.
    pub status: Status,
    /// The marker: the time since the call began. A phase lasts the difference of its markers.
    pub dispatch_elapsed: Duration,
    /// Any JSON. It is scrubbed, and exported under `phasetrace.metadata`.
    pub metadata: Value,
    /// When it happened.
    pub timestamp: Option<SystemTime>,
    /// Tells apart attempts at this phase that overlap. It defaults to `metadata.phase_id`.
    pub phase_id: Option<String>,
    /// Why the attempt failed.
    pub error: Option<String>,
    /// The value of `error.type`. It defaults to `metadata.error_kind`.
    pub error_type: Option<String>,
    /// Whether the phase is a wait for a person, which is then no part of its call's time. It may also
    /// be given as `metadata.waiting_for_user`.
    pub waiting_for_user: bool,
    /// False if it was read without a marker, and so is timed by its timestamp.
    pub(crate) has_marker: bool,
}

impl Progress {
    /// A transition with no metadata.
    pub fn new(
        run_id: impl Into<String>,
        tool_use_id: impl Into<String>,
        tool_name: impl Into<String>,
        phase: impl Into<String>,
        status: Status,
        dispatch_elapsed: Duration,
    ) -> Self {
        Self {
            run_id: run_id.into(),
            tool_use_id: tool_use_id.into(),
            tool_name: tool_name.into(),
            phase: phase.into(),
            status,
            dispatch_elapsed,
            metadata: Value::Null,
            timestamp: None,
            phase_id: None,
            error: None,
            error_type: None,
            waiting_for_user: false,
            has_marker: true,
        }
    }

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

    /// The marker, unless the event has only a timestamp.
    pub(crate) fn marker(&self) -> Option<Duration> {
        (self.has_marker || !self.dispatch_elapsed.is_zero()).then_some(self.dispatch_elapsed)
    }

    setters! {
        with_waiting_for_user(waiting_for_user: bool) = waiting_for_user,
        with_phase_id(phase_id: impl Into<String>) = Some(phase_id.into()),
        with_error(error: impl Into<String>) = Some(error.into()),
        with_error_type(error_type: impl Into<String>) = Some(error_type.into()),
        with_metadata(metadata: Value) = metadata,
    }
}

/// A call's failure. Without ids, it is matched to an open call by the tool's name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "tool_error")]
#[non_exhaustive]
pub struct ToolError {
    /// The tool.
    pub tool_name: String,
    /// The message.
    pub error: String,
    /// The call's arguments. They are exported only if the sink captures arguments.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub tool_args: Value,
    /// Any JSON. It is scrubbed, and exported on the `exception` event.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
    /// The run, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// The call, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// The value of `error.type`. It defaults to `metadata.error_kind`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_type: Option<String>,
    /// The call's length.
    #[serde(
        rename = "duration_ms",
        skip_serializing_if = "Option::is_none",
        serialize_with = "write::some_millis"
    )]
    pub duration: Option<Duration>,
    /// When it happened.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "write::timestamp")]
    pub timestamp: Option<SystemTime>,
}

impl ToolError {
    /// An error that knows only its tool.
    pub fn new(tool_name: impl Into<String>, error: impl Into<String>) -> Self {
        Self {
            tool_name: tool_name.into(),
            error: error.into(),
            tool_args: Value::Null,
            metadata: Value::Null,
            run_id: None,
            tool_use_id: None,
            error_type: None,
            duration: None,
            timestamp: None,
        }
    }

    setters! {
        with_tool_args(tool_args: Value) = tool_args,
        with_metadata(metadata: Value) = metadata,
        with_run_id(run_id: impl Into<String>) = Some(run_id.into()),
        with_tool_use_id(tool_use_id: impl Into<String>) = Some(tool_use_id.into()),
        with_error_type(error_type: impl Into<String>) = Some(error_type.into()),
        with_duration(duration: Duration) = Some(duration),
    }
}

/// The start of a call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "tool_start")]
#[non_exhaustive]
pub struct ToolStart {
    /// The run. When empty, the call is a trace of its own.
    pub run_id: String,
    /// The call. When empty, the tool's name stands in for it.
    pub tool_use_id: String,
    /// The tool.
    pub tool_name: String,
    /// The call's arguments. They are exported only if the sink captures arguments.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub tool_args: Value,
    /// A W3C `traceparent`. The call goes under that span, and links to its run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// When it happened.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "write::timestamp")]
    pub timestamp: Option<SystemTime>,
    /// Any JSON. It is scrubbed, and exported under `phasetrace.metadata`.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
}

impl ToolStart {
    /// A start with no arguments.
    pub fn new(
        run_id: impl Into<String>,
        tool_use_id: impl Into<String>,
        tool_name: impl Into<String>,
    ) -> Self {
        Self {
            run_id: run_id.into(),
            tool_use_id: tool_use_id.into(),
            tool_name: tool_name.into(),
            tool_args: Value::Null,
            traceparent: None,
            timestamp: None,
            metadata: Value::Null,
        }
    }

    setters! {
        with_tool_args(tool_args: Value) = tool_args,
        with_traceparent(traceparent: impl Into<String>) = Some(traceparent.into()),
        with_metadata(metadata: Value) = metadata,
    }
}

/// The end of a call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "tool_end")]
#[non_exhaustive]
pub struct ToolEnd {
    /// The run. When empty, the call is a trace of its own.
    pub run_id: String,
    /// The call. When empty, the tool's name stands in for it.
    pub tool_use_id: String,
    /// The tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    /// The call's length.
    #[serde(
        rename = "duration_ms",
        skip_serializing_if = "Option::is_none",
        serialize_with = "write::some_millis"
    )]
    pub duration: Option<Duration>,
    /// How it ended. It defaults to `Completed`, or to `Failed` if there is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The value of `error.type`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_type: Option<String>,
    /// When it happened.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "write::timestamp")]
    pub timestamp: Option<SystemTime>,
    /// Any JSON. It is scrubbed, and exported under `phasetrace.metadata`.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
}

impl ToolEnd {
    /// The end of a call that completed.
    pub fn new(run_id: impl Into<String>, tool_use_id: impl Into<String>) -> Self {
        Self {
            run_id: run_id.into(),
            tool_use_id: tool_use_id.into(),
            tool_name: None,
            duration: None,
            outcome: None,
            error: None,
            error_type: None,
            timestamp: None,
            metadata: Value::Null,
        }
    }

    setters! {
        with_tool_name(tool_name: impl Into<String>) = Some(tool_name.into()),
        with_duration(duration: Duration) = Some(duration),
        with_outcome(outcome: Outcome) = Some(outcome),
        with_error(error: impl Into<String>) = Some(error.into()),
        with_error_type(error_type: impl Into<String>) = Some(error_type.into()),
        with_metadata(metadata: Value) = metadata,
    }
}

/// The start of a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "run_start")]
#[non_exhaustive]
pub struct RunStart {
    /// The run. Its trace id is derived from this.
    pub run_id: String,
    /// The agent's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The run that started this one. While that is open, this one nests under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_run_id: Option<String>,
    /// A W3C `traceparent`, whose trace the run joins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// When it happened.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "write::timestamp")]
    pub timestamp: Option<SystemTime>,
    /// Any JSON. It is scrubbed, and exported under `phasetrace.metadata`.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
    /// The conversation or thread that the run is a turn of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
}

impl RunStart {
    /// The start of a run of an unnamed agent.
    pub fn new(run_id: impl Into<String>) -> Self {
        Self {
            run_id: run_id.into(),
            agent: None,
            parent_run_id: None,
            traceparent: None,
            timestamp: None,
            metadata: Value::Null,
            conversation_id: None,
        }
    }

    setters! {
        with_agent(agent: impl Into<String>) = Some(agent.into()),
        with_parent_run_id(parent_run_id: impl Into<String>) = Some(parent_run_id.into()),
        with_traceparent(traceparent: impl Into<String>) = Some(traceparent.into()),
        with_metadata(metadata: Value) = metadata,
        with_conversation_id(conversation_id: impl Into<String>) = Some(conversation_id.into()),
    }
}

/// The end of a run. It ends and exports all that is still open in the run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "run_end")]
#[non_exhaustive]
pub struct RunEnd {
    /// The run.
    pub run_id: String,
    /// How it ended. It defaults to `Completed`, or to `Failed` if there is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The value of `error.type`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_type: Option<String>,
    /// When it happened.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "write::timestamp")]
    pub timestamp: Option<SystemTime>,
    /// Any JSON. It is scrubbed, and exported under `phasetrace.metadata`.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
    /// The run's tokens, from a host that cannot report its model calls.
    #[serde(flatten)]
    pub usage: Usage,
}

impl RunEnd {
    /// The end of a run that completed.
    pub fn new(run_id: impl Into<String>) -> Self {
        Self {
            run_id: run_id.into(),
            outcome: None,
            error: None,
            error_type: None,
            timestamp: None,
            metadata: Value::Null,
            usage: Usage::default(),
        }
    }

    setters! {
        with_outcome(outcome: Outcome) = Some(outcome),
        with_error(error: impl Into<String>) = Some(error.into()),
        with_error_type(error_type: impl Into<String>) = Some(error_type.into()),
        with_metadata(metadata: Value) = metadata,
        with_usage(usage: Usage) = usage,
    }
}
