//! The JSON form of times and durations, and of progress.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::ser::{Error, Serializer};
use serde_json::Value;

use super::{Progress, Status};

/// By way of another type, since whether the marker is written depends on a second field.
impl Serialize for Progress {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "progress")]
        struct Written<'a> {
            run_id: &'a str,
            tool_use_id: &'a str,
            tool_name: &'a str,
            phase: &'a str,
            status: Status,
            #[serde(skip_serializing_if = "Option::is_none", serialize_with = "some_millis")]
            dispatch_elapsed_ms: Option<Duration>,
            #[serde(skip_serializing_if = "Value::is_null")]
            metadata: &'a Value,
            #[serde(skip_serializing_if = "Option::is_none", serialize_with = "timestamp")]
            timestamp: Option<SystemTime>,
            #[serde(skip_serializing_if = "Option::is_none")]
            phase_id: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            error_type: Option<&'a str>,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            waiting_for_user: bool,
        }
        let written = Written {
            run_id: &self.run_id,
            tool_use_id: &self.tool_use_id,
            tool_name: &self.tool_name,
            phase: &self.phase,
            status: self.status,
            dispatch_elapsed_ms: self.marker(),
            metadata: &self.metadata,
            timestamp: self.timestamp,
            phase_id: self.phase_id.as_deref(),
            error: self.error.as_deref(),
            error_type: self.error_type.as_deref(),
            waiting_for_user: self.waiting_for_user,
        };
        written.serialize(output)
    }
}

fn millis<S: Serializer>(duration: &Duration, output: S) -> Result<S::Ok, S::Error> {
    match u64::try_from(duration.as_millis()) {
        Ok(whole) if Duration::from_millis(whole) == *duration => output.serialize_u64(whole),
        _ => output.serialize_f64(duration.as_nanos() as f64 / 1e6),
    }
}

pub(super) fn some_millis<S: Serializer>(
    duration: &Option<Duration>,
    output: S,
) -> Result<S::Ok, S::Error> {
    match duration {
        Some(duration) => millis(duration, output),
        None => output.serialize_none(),
    }
}

pub(super) fn timestamp<S: Serializer>(
    time: &Option<SystemTime>,
    output: S,
) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => output.collect_str(&jiff::Timestamp::try_from(*time).map_err(Error::custom)?),
        None => output.serialize_none(),
    }
}
