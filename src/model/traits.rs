//! Which attributes may say what kind of run a run is. Ids, measurements and results do not.

use super::names::SCOPE;

/// A longer value is a text, and no name.
const MAX_VALUE_BYTES: usize = 100;

/// An `id` of one of these names a piece of work. That of a tenant or a user may well be a trait.
const IDS: [&str; 14] = [
    "run",
    "call",
    "response",
    "session",
    "conversation",
    "thread",
    "request",
    "trace",
    "span",
    "message",
    "turn",
    "checkpoint",
    "task",
    "cycle",
];

/// With one of these in its key, a value tells how work went, and not what work it was.
const RESULTS: [&str; 7] =
    ["error", "exception", "status", "outcome", "success", "finish", "usage"];

/// With one of these in its key, a number is a measurement.
const MEASURES: [&str; 16] = [
    "tokens", "token", "ms", "seconds", "time", "duration", "latency", "elapsed", "count", "total",
    "size", "bytes", "length", "cost", "steps", "pid",
];

/// Which values of a key may be traits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TraitKey {
    Never,
    UnlessNumber,
    Always,
}

impl TraitKey {
    pub(crate) fn of(short_key: &str) -> Self {
        let in_words = short_key.replace("Id", "_id").to_lowercase();
        let words: Vec<_> = in_words.split(|it: char| !it.is_alphanumeric()).collect();
        let has_any = |list: &[&str]| words.iter().any(|word| list.contains(word));
        let is_id = has_any(&["id", "uuid"]) && (words.len() == 1 || has_any(&IDS));
        match has_any(&MEASURES) {
            _ if is_id || has_any(&RESULTS) || short_key.starts_with(SCOPE) => Self::Never,
            true => Self::UnlessNumber,
            false => Self::Always,
        }
    }

    pub(crate) fn allows(self, value: &str) -> bool {
        let is_measured = || self == Self::UnlessNumber && value.parse::<f64>().is_ok();
        self != Self::Never && (1..=MAX_VALUE_BYTES).contains(&value.len()) && !is_measured()
    }
}
