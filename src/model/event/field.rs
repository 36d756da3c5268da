//! One field of an event, still as JSON text, and the types that it can be read as.
//!
//! Reading from the text keeps every digit of a number, and costs nothing for a field that the
//! event's kind does not have.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::{Outcome, Status, bounded, time};
use crate::util::json::string;

/// `None` if the field is absent.
#[derive(Clone, Copy, Default)]
pub(super) struct Field<'a>(Option<&'a str>);

/// A field's value, or a description of what it should have been.
pub(super) type Read<T> = Result<T, &'static str>;

impl<'a> Field<'a> {
    pub(super) fn new(json: &'a str) -> Self {
        Self(Some(json))
    }

    pub(super) fn is_present(self) -> bool {
        self.0.is_some()
    }

    /// Its JSON, unless it is absent or null.
    #[inline]
    pub(super) fn json(self) -> Option<&'a str> {
        self.0.filter(|&json| json != "null")
    }

    pub(super) fn or(self, other: Self) -> Self {
        if self.json().is_some() { self } else { other }
    }

    /// Absent if it is empty, `false` or `0`, which is how many programs say "no error".
    pub(super) fn unless_blank(self) -> Self {
        Self(self.0.filter(|json| !matches!(*json, r#""""# | "{}" | "[]" | "false" | "0")))
    }

    /// For a field that only adds detail, so that a wrong type must not cost the event.
    #[inline]
    pub(super) fn if_valid<T>(self, read: impl Fn(&str) -> Read<T>) -> Option<T> {
        read(self.json()?).ok()
    }

    /// Any JSON. What is too deep or too large for a [`Value`] is kept as its text.
    pub(super) fn value(self) -> Value {
        self.json().map_or(Value::Null, bounded::value)
    }
}

/// A name or an id. `7`, `7.0` and `"7"` are the same one.
pub(super) fn name(json: &str) -> Read<String> {
    /// Past this a float has lost digits, and two ids could read as one.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if let Some(text) = string(json) {
        return Ok(text.into_owned());
    }
    match json.parse::<f64>() {
        Ok(_) if !json.contains(['.', 'e', 'E']) => Ok(json.to_owned()),
        Ok(float) if float.abs() < EXACT => Ok(float.to_string()),
        Ok(_) => Err("in quotes: the number is too long to read exactly"),
        Err(_) => Err("a string or a number"),
    }
}

pub(super) fn run_id(json: &str) -> Read<String> {
    Some(name(json)?).filter(|id| !id.is_empty()).ok_or("a run's id, not empty")
}

/// An error's message. One that came as an object is kept as its JSON text.
pub(super) fn message(json: &str) -> Read<String> {
    Ok(string(json).map_or_else(|| Field::new(json).value().to_string(), Cow::into_owned))
}

pub(super) fn status(json: &str) -> Read<Status> {
    string(json).map(|word| Status::from_word(&word)).ok_or("started, running, completed or failed")
}

pub(super) fn outcome(json: &str) -> Read<Outcome> {
    let outcome = string(json).and_then(|word| Outcome::from_word(&word));
    outcome.ok_or("completed, failed, cancelled, interrupted or denied")
}

pub(super) fn millis(json: &str) -> Read<Duration> {
    time::millis(string(json).as_deref().unwrap_or(json))
}

pub(super) fn timestamp(json: &str) -> Read<SystemTime> {
    time::timestamp(string(json).as_deref().unwrap_or(json))
}

/// A count of tokens, which has to fit an attribute.
pub(super) fn count(json: &str) -> Read<u64> {
    let digits = name(json).ok().and_then(|text| text.trim().parse::<i64>().ok());
    digits.and_then(|count| count.try_into().ok()).ok_or("a whole number, not below 0")
}
