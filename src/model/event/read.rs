//! Reads an event from JSON, as leniently as can be done without guessing.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiter::JiterError;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::field::{Field, Read, count, message, millis, name, outcome, run_id, status, timestamp};
use super::log_time::{LogTime, TIME_KEYS};
use super::vocabulary::look_up;
use super::{Event, Outcome, Progress, RunEnd, RunStart, ToolEnd, ToolError, ToolStart};
use super::{ModelEnd, ModelStart, Status, Usage};
use crate::util::json::{self, Cursor, mend};

/// Why a text is not an [`Event`]. The message names the field, but never quotes a value that
/// could be a secret.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ParseError(#[from] Fault);

impl ParseError {
    /// Whether the text is JSON of some other kind, and not a damaged event.
    pub(crate) fn is_other_json(&self) -> bool {
        matches!(self.0, Fault::NotAnObject | Fault::NoKind | Fault::UnknownKind)
    }

    pub(crate) fn is_invalid_json(&self) -> bool {
        matches!(self.0, Fault::Json(_))
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("not valid JSON: {0}")]
    Json(JiterError),
    #[error("not an event: not a JSON object")]
    NotAnObject,
    #[error("not an event: it has no `type`, and is neither progress nor a tool error")]
    NoKind,
    #[error(
        "not an event: `type` is none of progress, tool_error, tool_start, tool_end, model_start, model_end, run_start and run_end"
    )]
    UnknownKind,
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("`dispatch_elapsed_ms` is missing, and there is no timestamp to go by")]
    Untimed,
    #[error("`{field}` must be {expected}")]
    Invalid { field: &'static str, expected: &'static str },
}

/// How to read an event.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    /// Its kind, unless its `type` says otherwise.
    pub(crate) assumed_kind: Option<&'static str>,
    /// The time that a logger put around it.
    pub(crate) around: Option<LogTime>,
    /// Takes a logger's time even if it has no zone. A live sink has a better one: its own clock.
    pub(crate) assume_utc: bool,
}

impl Reading {
    pub(crate) fn event(self, json: &str) -> Result<Event, ParseError> {
        self.fields(json, |fields| fields.event(&fields.kind(self)?))
    }

    /// Finds the fields of `json`, and lends them to `convert`.
    #[inline]
    pub(super) fn fields<T>(
        self,
        json: &str,
        mut convert: impl FnMut(&mut Fields<'_>) -> Result<T, Fault>,
    ) -> Result<T, ParseError> {
        if !json.trim_ascii_start().starts_with('{') {
            return Err(Fault::NotAnObject.into());
        }
        let mut read = |json: &str| {
            let mut fields = Fields::default();
            fields.find_in(json)?;
            fields.logged =
                fields.log_time(self.around).filter(|it| it.has_zone || self.assume_utc);
            Ok::<_, JiterError>(convert(&mut fields))
        };
        let event = read(json).or_else(|error| read(&mend(json).ok_or(error)?));
        Ok(event.map_err(Fault::Json)??)
    }

    /// Goes by way of JSON text, so that there is one reader for all formats.
    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        self,
        input: D,
    ) -> Result<Event, D::Error> {
        self.event(&Value::deserialize(input)?.to_string()).map_err(Error::custom)
    }
}

impl FromStr for Event {
    type Err = ParseError;

    fn from_str(json: &str) -> Result<Self, ParseError> {
        Reading::default().event(json)
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Reading::default().deserialize(input)
    }
}

/// Declares [`Fields`], and how each is found by its key.
macro_rules! fields {
    ($($name:ident),*) => {
        /// The fields of all kinds, untyped: a kind must ignore another's field, whatever it holds.
        #[derive(Default)]
        pub(super) struct Fields<'a> {
            pub(super) kind: Field<'a>,
            $(pub(super) $name: Field<'a>,)*
            /// In the order of [`TIME_KEYS`].
            log_times: [Field<'a>; TIME_KEYS.len()],
            /// The logger's time, if it has no `timestamp`.
            pub(super) logged: Option<LogTime>,
        }

        impl<'a> Fields<'a> {
            #[inline(always)]
            fn by_key(&mut self, key: &str) -> Option<&mut Field<'a>> {
                match key {
                    // Rust's `tracing` may keep the `r#` of a field's name.
                    "type" | "r#type" => Some(&mut self.kind),
                    $(stringify!($name) => Some(&mut self.$name),)*
                    _ => self.log_times.get_mut(TIME_KEYS.iter().position(|&it| it == key)?),
                }
            }
        }
    };
}

fields! {
    timestamp, run_id, tool_use_id, tool_name, phase, status, dispatch_elapsed_ms, metadata, name,
    error, error_type, tool_args, args, duration_ms, outcome, agent, parent_run_id, traceparent,
    phase_id, conversation_id, model_call_id, model, provider, first_chunk_ms, input_tokens,
    output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, waiting_for_user
}

fn optional<T>(
    field: Field<'_>,
    name: &'static str,
    read: impl Fn(&str) -> Read<T>,
) -> Result<Option<T>, Fault> {
    field.json().map(read).transpose().map_err(|expected| Fault::Invalid { field: name, expected })
}

/// Reads a field of [`Fields`], naming it if it is wrong.
macro_rules! optional {
    ($fields:ident.$name:ident as $read:ident) => {
        optional($fields.$name, stringify!($name), $read)?
    };
}

macro_rules! required {
    ($fields:ident.$name:ident as $read:ident) => {
        optional!($fields.$name as $read).ok_or(Fault::Missing(stringify!($name)))?
    };
}

type Reader<'a> = fn(&Fields<'a>) -> Result<Event, Fault>;

impl<'a> Fields<'a> {
    fn find_in(&mut self, json: &'a str) -> Result<(), JiterError> {
        let mut cursor = Cursor::new(json);
        cursor.object(|cursor, key| {
            let value = Field::new(cursor.raw()?);
            self.by_key(&key).into_iter().for_each(|field| *field = value);
            Ok(())
        })?;
        cursor.finish()
    }

    /// `None` if the event has a time of its own.
    fn log_time(&self, around: Option<LogTime>) -> Option<LogTime> {
        if self.timestamp.json().is_some() {
            return None;
        }
        LogTime::best(
            self.log_times.iter().find_map(|time| LogTime::of_field(time.json()?)),
            around,
        )
    }

    fn timestamp(&self) -> Result<Option<SystemTime>, Fault> {
        Ok(optional!(self.timestamp as timestamp).or(self.logged.map(|it| it.time)))
    }

    fn error(&self) -> Result<Option<String>, Fault> {
        optional(self.error.unless_blank(), "error", message)
    }

    pub(super) fn event(&self, kind: &str) -> Result<Event, Fault> {
        let readers: [(_, Reader<'a>); _] = [
            ("progress", Self::progress),
            ("tool_error", Self::tool_error),
            ("tool_start", Self::tool_start),
            ("tool_end", Self::tool_end),
            ("run_start", Self::run_start),
            ("run_end", Self::run_end),
            ("model_start", Self::model_start),
            ("model_end", Self::model_end),
        ];
        look_up(kind, readers).ok_or(Fault::UnknownKind)?(self)
    }

    pub(super) fn kind(&self, reading: Reading) -> Result<Cow<'a, str>, Fault> {
        match self.kind.json() {
            Some(kind) => json::string(kind).ok_or(Fault::UnknownKind),
            None => Ok(reading
                .assumed_kind
                .or_else(|| self.kind_by_shape())
                .ok_or(Fault::NoKind)?
                .into()),
        }
    }

    /// The SDKs write no `type`. A log line that merely has an `error` is no event.
    fn kind_by_shape(&self) -> Option<&'static str> {
        let has = |field: Field<'_>| field.json().is_some();
        // Even null counts, which is how a host says that a call had no arguments.
        let names_a_tool = has(self.tool_name) || (has(self.name) && self.args.is_present());
        let is_stamped = has(self.timestamp) || self.logged.is_some();
        let is_timed = has(self.dispatch_elapsed_ms) || (is_stamped && names_a_tool);
        if has(self.phase) && has(self.status) && is_timed {
            Some("progress")
        } else if has(self.error.unless_blank()) && names_a_tool {
            Some("tool_error")
        } else if has(self.dispatch_elapsed_ms) || (has(self.phase) && has(self.tool_name)) {
            // Broken progress, so that the message names what it lacks.
            Some("progress")
        } else {
            None
        }
    }

    fn progress(&self) -> Result<Event, Fault> {
        let (marker, timestamp) =
            (optional!(self.dispatch_elapsed_ms as millis), self.timestamp()?);
        let status = required!(self.status as status);
        let has_failed = status == Status::Failed;
        Ok(Event::Progress(Progress {
            run_id: optional!(self.run_id as name).unwrap_or_default(),
            tool_use_id: optional!(self.tool_use_id as name).unwrap_or_default(),
            tool_name: required!(self.tool_name as name),
            phase: required!(self.phase as name),
            status,
            dispatch_elapsed: marker.or(timestamp.map(|_| Duration::ZERO)).ok_or(Fault::Untimed)?,
            lacked_marker: marker.is_none(),
            metadata: self.metadata.value(),
            timestamp,
            phase_id: self.phase_id.if_valid(name),
            error: self.error()?.filter(|_| has_failed),
            error_type: self.error_type.if_valid(name).filter(|_| has_failed),
            waiting_for_user: self.waiting_for_user.json() == Some("true"),
        }))
    }

    fn tool_error(&self) -> Result<Event, Fault> {
        let aliased = Self { tool_name: self.tool_name.or(self.name), ..Self::default() };
        Ok(Event::ToolError(ToolError {
            tool_name: required!(aliased.tool_name as name),
            error: required!(self.error as message),
            tool_args: self.tool_args.or(self.args).value(),
            metadata: self.metadata.value(),
            run_id: optional!(self.run_id as name),
            tool_use_id: optional!(self.tool_use_id as name),
            error_type: self.error_type.if_valid(name),
            duration: optional!(self.duration_ms as millis),
            timestamp: self.timestamp()?,
        }))
    }

    fn tool_start(&self) -> Result<Event, Fault> {
        Ok(Event::ToolStart(ToolStart {
            run_id: optional!(self.run_id as name).unwrap_or_default(),
            tool_use_id: optional!(self.tool_use_id as name).unwrap_or_default(),
            tool_name: required!(self.tool_name as name),
            tool_args: self.tool_args.or(self.args).value(),
            traceparent: self.traceparent.if_valid(name),
            metadata: self.metadata.value(),
            timestamp: self.timestamp()?,
        }))
    }

    fn tool_end(&self) -> Result<Event, Fault> {
        self.tool_use_id.or(self.tool_name).json().ok_or(Fault::Missing("tool_use_id"))?;
        let failed = self.error.unless_blank().json().map(|_| Outcome::Failed);
        Ok(Event::ToolEnd(ToolEnd {
            run_id: optional!(self.run_id as name).unwrap_or_default(),
            tool_use_id: optional!(self.tool_use_id as name).unwrap_or_default(),
            tool_name: optional!(self.tool_name as name),
            duration: optional!(self.duration_ms as millis),
            outcome: optional!(self.outcome as outcome).or(failed),
            error: self.error()?,
            error_type: self.error_type.if_valid(name),
            metadata: self.metadata.value(),
            timestamp: self.timestamp()?,
        }))
    }

    fn run_start(&self) -> Result<Event, Fault> {
        Ok(Event::RunStart(RunStart {
            run_id: required!(self.run_id as run_id),
            agent: optional!(self.agent as name),
            parent_run_id: optional!(self.parent_run_id as name),
            traceparent: self.traceparent.if_valid(name),
            conversation_id: self.conversation_id.if_valid(name),
            metadata: self.metadata.value(),
            timestamp: self.timestamp()?,
        }))
    }

    fn run_end(&self) -> Result<Event, Fault> {
        Ok(Event::RunEnd(RunEnd {
            run_id: required!(self.run_id as run_id),
            outcome: optional!(self.outcome as outcome),
            error: self.error()?,
            error_type: self.error_type.if_valid(name),
            usage: Usage {
                input_tokens: self.input_tokens.if_valid(count),
                output_tokens: self.output_tokens.if_valid(count),
                cache_read_tokens: self.cache_read_tokens.if_valid(count),
                cache_write_tokens: self.cache_write_tokens.if_valid(count),
                reasoning_tokens: self.reasoning_tokens.if_valid(count),
            },
            metadata: self.metadata.value(),
            timestamp: self.timestamp()?,
        }))
    }

    fn model_start(&self) -> Result<Event, Fault> {
        Ok(Event::ModelStart(ModelStart {
            run_id: optional!(self.run_id as name).unwrap_or_default(),
            model_call_id: required!(self.model_call_id as name),
            model: required!(self.model as name),
            provider: optional!(self.provider as name),
            tool_use_id: optional!(self.tool_use_id as name),
            metadata: self.metadata.value(),
            timestamp: self.timestamp()?,
        }))
    }

    fn model_end(&self) -> Result<Event, Fault> {
        let (model, duration) =
            (optional!(self.model as name), optional!(self.duration_ms as millis));
        let stands_alone = (model.is_some() && duration.is_some()).then(String::new);
        let id = optional!(self.model_call_id as name).or(stands_alone);
        Ok(Event::ModelEnd(ModelEnd {
            run_id: optional!(self.run_id as name).unwrap_or_default(),
            model_call_id: id.ok_or(Fault::Missing("model_call_id"))?,
            model,
            duration,
            outcome: optional!(self.outcome as outcome),
            error: self.error()?,
            error_type: self.error_type.if_valid(name),
            first_chunk: optional!(self.first_chunk_ms as millis),
            usage: self.usage()?,
            metadata: self.metadata.value(),
            timestamp: self.timestamp()?,
        }))
    }

    fn usage(&self) -> Result<Usage, Fault> {
        Ok(Usage {
            input_tokens: optional!(self.input_tokens as count),
            output_tokens: optional!(self.output_tokens as count),
            cache_read_tokens: optional!(self.cache_read_tokens as count),
            cache_write_tokens: optional!(self.cache_write_tokens as count),
            reasoning_tokens: optional!(self.reasoning_tokens as count),
        })
    }
}
