//! Reads an event from JSON, as leniently as can be done without guessing.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::mend::mend;
use super::vocabulary::look_up;
use super::{
    Event, Outcome, Progress, RunEnd, RunStart, Status, ToolEnd, ToolError, ToolStart, time,
};

/// Why a text is not an [`Event`]. The message names the field, but never quotes a value that
/// could be a secret.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ParseError(#[from] Fault);

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("not valid JSON: {0}")]
    Json(serde_json::Error),
    #[error("not an event: not a JSON object")]
    NotAnObject,
    #[error("not an event: it has no `type`, and is neither progress nor a tool error")]
    NoKind,
    #[error(
        "not an event: `type` is none of progress, tool_error, tool_start, tool_end, run_start and run_end"
    )]
    UnknownKind,
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("`{field}` must be {expected}")]
    Invalid { field: &'static str, expected: &'static str },
}

impl FromStr for Event {
    type Err = ParseError;

    fn from_str(json: &str) -> Result<Self, ParseError> {
        // Serde would also fill the fields from an array, by position.
        if !json.trim_start().starts_with('{') {
            return Err(Fault::NotAnObject.into());
        }
        let mut fields: Fields = serde_json::from_str(json)
            .or_else(|error| serde_json::from_str(&mend(json).ok_or(error)?))
            .map_err(Fault::Json)?;
        Ok(fields.event(None)?)
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        deserialize(input, None)
    }
}

/// Reads an event that is of the `assumed` kind unless its `type` says otherwise.
pub(super) fn deserialize<'de, D: Deserializer<'de>>(
    input: D,
    assumed: Option<&str>,
) -> Result<Event, D::Error> {
    Fields::deserialize(input)?.event(assumed).map_err(serde::de::Error::custom)
}

/// The fields of all kinds, untyped: a kind must ignore another kind's field, whatever it holds.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an event")]
struct Fields {
    r#type: Value,
    timestamp: Value,
    run_id: Value,
    tool_use_id: Value,
    tool_name: Value,
    phase: Value,
    status: Value,
    dispatch_elapsed_ms: Value,
    metadata: Value,
    name: Value,
    error: Value,
    error_type: Value,
    tool_args: Value,
    /// Present even when null, which is how a host says that a call had no arguments.
    #[serde(deserialize_with = "present")]
    args: Option<Value>,
    duration_ms: Value,
    outcome: Value,
    agent: Value,
    parent_run_id: Value,
    traceparent: Value,
}

fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(input).map(Some)
}

/// Takes a field out of [`Fields`], with its name for messages.
macro_rules! take {
    ($fields:ident.$name:ident) => {
        Field { name: stringify!($name), value: $fields.$name.take() }
    };
}

type Reader = fn(&mut Fields) -> Result<Event, Fault>;

impl Fields {
    fn event(&mut self, assumed: Option<&str>) -> Result<Event, Fault> {
        let readers: [(_, Reader); _] = [
            ("progress", Self::progress),
            ("tool_error", Self::tool_error),
            ("tool_start", Self::tool_start),
            ("tool_end", Self::tool_end),
            ("run_start", Self::run_start),
            ("run_end", Self::run_end),
        ];
        let kind = match &self.r#type {
            Value::Null => assumed.or_else(|| self.kind_by_shape()).ok_or(Fault::NoKind)?,
            kind => kind.as_str().ok_or(Fault::UnknownKind)?,
        };
        look_up(kind, readers).ok_or(Fault::UnknownKind)?(self)
    }

    /// The SDKs write no `type`. A log line that merely has an `error` is no event.
    fn kind_by_shape(&self) -> Option<&'static str> {
        let has = |field: &Value| !field.is_null();
        let names_a_tool = has(&self.tool_name) || (has(&self.name) && self.args.is_some());
        if has(&self.phase) && has(&self.status) && has(&self.dispatch_elapsed_ms) {
            Some("progress")
        } else if has(&self.error) && names_a_tool {
            Some("tool_error")
        } else if has(&self.dispatch_elapsed_ms) || (has(&self.phase) && has(&self.tool_name)) {
            // Broken progress, so that the message names what it lacks.
            Some("progress")
        } else {
            None
        }
    }

    fn progress(&mut self) -> Result<Event, Fault> {
        Ok(Event::Progress(Progress {
            run_id: take!(self.run_id).optional(name)?.unwrap_or_default(),
            tool_use_id: take!(self.tool_use_id).optional(name)?.unwrap_or_default(),
            tool_name: take!(self.tool_name).required(name)?,
            phase: take!(self.phase).required(name)?,
            status: take!(self.status).required(status)?,
            dispatch_elapsed: take!(self.dispatch_elapsed_ms).required(millis)?,
            metadata: self.metadata.take(),
            timestamp: take!(self.timestamp).optional(timestamp)?,
        }))
    }

    fn tool_error(&mut self) -> Result<Event, Fault> {
        if self.tool_name.is_null() {
            self.tool_name = self.name.take();
        }
        Ok(Event::ToolError(ToolError {
            tool_name: take!(self.tool_name).required(name)?,
            error: take!(self.error).required(message)?,
            tool_args: self.arguments(),
            metadata: self.metadata.take(),
            run_id: take!(self.run_id).optional(name)?,
            tool_use_id: take!(self.tool_use_id).optional(name)?,
            error_type: take!(self.error_type).optional(name)?,
            duration: take!(self.duration_ms).optional(millis)?,
            timestamp: take!(self.timestamp).optional(timestamp)?,
        }))
    }

    fn tool_start(&mut self) -> Result<Event, Fault> {
        Ok(Event::ToolStart(ToolStart {
            run_id: take!(self.run_id).optional(name)?.unwrap_or_default(),
            tool_use_id: take!(self.tool_use_id).optional(name)?.unwrap_or_default(),
            tool_name: take!(self.tool_name).required(name)?,
            tool_args: self.arguments(),
            timestamp: take!(self.timestamp).optional(timestamp)?,
        }))
    }

    fn tool_end(&mut self) -> Result<Event, Fault> {
        if self.tool_use_id.is_null() && self.tool_name.is_null() {
            return Err(Fault::Missing("tool_use_id"));
        }
        let failed = (!self.error.is_null()).then_some(Outcome::Failed);
        Ok(Event::ToolEnd(ToolEnd {
            run_id: take!(self.run_id).optional(name)?.unwrap_or_default(),
            tool_use_id: take!(self.tool_use_id).optional(name)?.unwrap_or_default(),
            tool_name: take!(self.tool_name).optional(name)?,
            duration: take!(self.duration_ms).optional(millis)?,
            outcome: take!(self.outcome).optional(outcome)?.or(failed),
            timestamp: take!(self.timestamp).optional(timestamp)?,
        }))
    }

    fn run_start(&mut self) -> Result<Event, Fault> {
        Ok(Event::RunStart(RunStart {
            run_id: take!(self.run_id).required(run_id)?,
            agent: take!(self.agent).optional(name)?,
            parent_run_id: take!(self.parent_run_id).optional(name)?,
            traceparent: take!(self.traceparent).optional(name)?,
            timestamp: take!(self.timestamp).optional(timestamp)?,
        }))
    }

    fn run_end(&mut self) -> Result<Event, Fault> {
        Ok(Event::RunEnd(RunEnd {
            run_id: take!(self.run_id).required(run_id)?,
            outcome: take!(self.outcome).optional(outcome)?,
            error: take!(self.error).optional(message)?,
            error_type: take!(self.error_type).optional(name)?,
            timestamp: take!(self.timestamp).optional(timestamp)?,
        }))
    }

    fn arguments(&mut self) -> Value {
        match self.tool_args.take() {
            Value::Null => self.args.take().unwrap_or_default(),
            arguments => arguments,
        }
    }
}

struct Field {
    name: &'static str,
    value: Value,
}

/// A field's value, or a description of what it should have been.
type Converted<T> = Result<T, &'static str>;

impl Field {
    fn optional<T>(self, convert: impl FnOnce(Value) -> Converted<T>) -> Result<Option<T>, Fault> {
        if self.value.is_null() {
            return Ok(None);
        }
        let field = self.name;
        convert(self.value).map(Some).map_err(|expected| Fault::Invalid { field, expected })
    }

    fn required<T>(self, convert: impl FnOnce(Value) -> Converted<T>) -> Result<T, Fault> {
        let name = self.name;
        self.optional(convert)?.ok_or(Fault::Missing(name))
    }
}

/// A name or an id. `7`, `7.0` and `"7"` are the same one.
fn name(value: Value) -> Converted<String> {
    /// Past this a float has lost digits, and two ids could read as one.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::String(text) => Ok(text),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        Value::Number(number) => match number.as_f64() {
            Some(float) if float.abs() < EXACT => Ok(float.to_string()),
            _ => Err("in quotes: the number is too long to read exactly"),
        },
        _ => Err("a string or a number"),
    }
}

fn run_id(value: Value) -> Converted<String> {
    Some(name(value)?).filter(|id| !id.is_empty()).ok_or("a run's id, not empty")
}

/// An error's message. One that came as an object is kept as its JSON text.
fn message(value: Value) -> Converted<String> {
    Ok(match value {
        Value::String(text) => text,
        other => other.to_string(),
    })
}

fn status(value: Value) -> Converted<Status> {
    value.as_str().map(Status::from_word).ok_or("started, running, completed or failed")
}

fn outcome(value: Value) -> Converted<Outcome> {
    let outcome = value.as_str().and_then(Outcome::from_word);
    outcome.ok_or("completed, failed, cancelled, interrupted or denied")
}

fn millis(value: Value) -> Converted<Duration> {
    time::millis(&value)
}

fn timestamp(value: Value) -> Converted<std::time::SystemTime> {
    time::timestamp(&value)
}
