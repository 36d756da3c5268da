//! The events of a model call.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::Value;

use super::{Outcome, setters, write};

/// The start of a request to a model. Prompts and replies are never recorded.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "model_start")]
#[non_exhaustive]
pub struct ModelStart {
    /// The run. When empty, the model call is a trace of its own.
    pub run_id: String,
    /// Pairs it with its end.
    pub model_call_id: String,
    /// The model that was asked for.
    pub model: String,
    /// Who serves the model, such as `anthropic` or `openai`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The call of the same run that makes the request, if a tool makes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// Any JSON. It is scrubbed, and exported under `phasetrace.metadata`.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
    /// When it happened.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "write::timestamp")]
    pub timestamp: Option<SystemTime>,
}

impl ModelStart {
    /// A request that the run itself makes.
    pub fn new(
        run_id: impl Into<String>,
        model_call_id: impl Into<String>,
        model: impl Into<String>,
    ) -> Self {
        Self {
            run_id: run_id.into(),
            model_call_id: model_call_id.into(),
            model: model.into(),
            provider: None,
            tool_use_id: None,
            metadata: Value::Null,
            timestamp: None,
        }
    }

    setters! {
        with_provider(provider: impl Into<String>) = Some(provider.into()),
        with_tool_use_id(tool_use_id: impl Into<String>) = Some(tool_use_id.into()),
        with_metadata(metadata: Value) = metadata,
    }
}

/// The end of a model call. With a model and a duration it needs no [`ModelStart`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "model_end")]
#[non_exhaustive]
pub struct ModelEnd {
    /// The run. When empty, the model call is a trace of its own.
    pub run_id: String,
    /// Pairs it with its start.
    pub model_call_id: String,
    /// The model that answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The model call's length.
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
    /// How long the first chunk of a streamed reply took.
    #[serde(
        rename = "first_chunk_ms",
        skip_serializing_if = "Option::is_none",
        serialize_with = "write::some_millis"
    )]
    pub first_chunk: Option<Duration>,
    /// Its tokens.
    #[serde(flatten)]
    pub usage: Usage,
    /// Any JSON. It is scrubbed, and exported under `phasetrace.metadata`.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
    /// When it happened.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "write::timestamp")]
    pub timestamp: Option<SystemTime>,
}

impl ModelEnd {
    /// The end of a model call that completed.
    pub fn new(run_id: impl Into<String>, model_call_id: impl Into<String>) -> Self {
        Self {
            run_id: run_id.into(),
            model_call_id: model_call_id.into(),
            model: None,
            duration: None,
            outcome: None,
            error: None,
            error_type: None,
            first_chunk: None,
            usage: Usage::default(),
            metadata: Value::Null,
            timestamp: None,
        }
    }

    setters! {
        with_model(model: impl Into<String>) = Some(model.into()),
        with_duration(duration: Duration) = Some(duration),
        with_outcome(outcome: Outcome) = Some(outcome),
        with_error(error: impl Into<String>) = Some(error.into()),
        with_error_type(error_type: impl Into<String>) = Some(error_type.into()),
        with_first_chunk(first_chunk: Duration) = Some(first_chunk),
        with_usage(usage: Usage) = usage,
        with_metadata(metadata: Value) = metadata,
    }
}

/// Counts of tokens. Each is `None` if it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// All of the input, whether it was cached or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// All of the output, with the reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// The part of the input that was read from a cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read_tokens: Option<u64>,
    /// The part of the input that was written to a cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// The part of the output that was reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
}

impl Usage {
    /// The two totals.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens: Some(input_tokens),
            output_tokens: Some(output_tokens),
            ..Self::default()
        }
    }

    setters! {
        with_cache_read_tokens(cache_read_tokens: u64) = Some(cache_read_tokens),
        with_cache_write_tokens(cache_write_tokens: u64) = Some(cache_write_tokens),
        with_reasoning_tokens(reasoning_tokens: u64) = Some(reasoning_tokens),
    }

    /// The sum of each count that either knows.
    pub(crate) fn plus(self, more: Self) -> Self {
        let sum = |count: fn(Self) -> Option<u64>| {
            count(self).into_iter().chain(count(more)).reduce(u64::saturating_add)
        };
        Self {
            input_tokens: sum(|usage| usage.input_tokens),
            output_tokens: sum(|usage| usage.output_tokens),
            cache_read_tokens: sum(|usage| usage.cache_read_tokens),
            cache_write_tokens: sum(|usage| usage.cache_write_tokens),
            reasoning_tokens: sum(|usage| usage.reasoning_tokens),
        }
    }
}
