//! The JSON form of times and durations.

use std::time::{Duration, SystemTime};

use serde::ser::{Error, Serializer};

pub(super) fn millis<S: Serializer>(duration: &Duration, output: S) -> Result<S::Ok, S::Error> {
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
