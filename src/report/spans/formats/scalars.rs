//! The ids and times of stored spans, which must be exact.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use opentelemetry::{SpanId, TraceId};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::report::spans::model::Defect;
use crate::util::clock::Nanos;

/// An id of `N` bytes: in hex, perhaps without its leading zeros, or in base64.
#[derive(Clone, Copy)]
pub(crate) struct Id<const N: usize>([u8; N]);

impl<const N: usize> Id<N> {
    pub(super) fn of(value: &Value) -> Option<Self> {
        Self::parse(if value.is_null() { "" } else { value.as_str()? })
    }

    fn parse(text: &str) -> Option<Self> {
        // Base64 of 8 or 16 bytes ends in `=`, so it is never mistaken for hex.
        if text.ends_with('=') {
            let bytes = BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text));
            return bytes.ok()?.try_into().ok().map(Self);
        }
        let text = text.strip_prefix("0x").unwrap_or(text);
        let number = match text.len() {
            0 => 0,
            digits if digits <= 2 * N => u128::from_str_radix(text, 16).ok()?,
            _ => return None,
        };
        number.to_be_bytes().last_chunk().copied().map(Self)
    }
}

impl<'de, const N: usize> Deserialize<'de> for Id<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| Error::custom(format_args!("an id is not {N} bytes of hex or base64")))
    }
}

impl From<Id<16>> for TraceId {
    fn from(id: Id<16>) -> Self {
        Self::from_bytes(id.0)
    }
}

impl From<Id<8>> for SpanId {
    fn from(id: Id<8>) -> Self {
        Self::from_bytes(id.0)
    }
}

/// Nanoseconds, bare or in quotes. A float is refused: it has already lost digits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Time(pub(crate) Nanos);

impl Time {
    pub(super) fn of(value: &Value) -> Option<Nanos> {
        match value {
            Value::Null => Some(0),
            Value::String(digits) => digits.parse().ok(),
            other => other.as_u64(),
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let nanos = Self::of(&Value::deserialize(deserializer)?);
        nanos.map(Self).ok_or_else(|| Error::custom(Defect::UnreadableTime))
    }
}
