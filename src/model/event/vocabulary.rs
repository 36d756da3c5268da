//! The fixed words of the events.

use serde::{Serialize, Serializer};

use crate::util::words::words;

/// Other words that hosts use for how something ended.
const SYNONYMS: [(&str, Outcome); 10] = [
    ("done", Outcome::Completed),
    ("ok", Outcome::Completed),
    ("success", Outcome::Completed),
    ("succeeded", Outcome::Completed),
    ("complete", Outcome::Completed),
    ("finished", Outcome::Completed),
    ("error", Outcome::Failed),
    ("errored", Outcome::Failed),
    ("failure", Outcome::Failed),
    ("canceled", Outcome::Cancelled),
];

/// What a [`Progress`](super::Progress) event says of its phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// An attempt begins.
    Started,
    /// The attempt goes on.
    Running,
    /// The attempt succeeded.
    Completed,
    /// The attempt failed.
    Failed,
    /// A status that this version does not know. It is treated as `Running`, and counted.
    Unknown,
}

impl Status {
    pub(super) fn from_word(word: &str) -> Self {
        let known = [
            ("started", Self::Started),
            ("running", Self::Running),
            ("completed", Self::Completed),
            ("failed", Self::Failed),
        ];
        look_up(word, known).unwrap_or_else(|| match look_up(word, SYNONYMS) {
            Some(Outcome::Completed) => Self::Completed,
            Some(Outcome::Failed) => Self::Failed,
            _ => Self::Unknown,
        })
    }
}

words! {
    /// How a run, a call or an attempt ended: the value of `phasetrace.outcome`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    #[cfg_attr(feature = "report", derive(borsh::BorshSerialize, borsh::BorshDeserialize))]
    #[non_exhaustive]
    pub enum Outcome {
        /// It succeeded.
        Completed = "completed",
        /// It failed. This is the only outcome whose span has the status Error.
        Failed = "failed",
        /// Its caller gave up on it.
        Cancelled = "cancelled",
        /// It paused, for instance for a person's approval.
        Interrupted = "interrupted",
        /// It was not allowed to run.
        Denied = "denied",
        /// The next attempt began before this one ended.
        Superseded = "superseded",
        /// Its end was never reported.
        Unfinished = "unfinished",
    }
}

impl Outcome {
    pub(crate) fn from_word(word: &str) -> Option<Self> {
        let words = Self::ALL.map(|outcome| (outcome.as_str(), outcome));
        look_up(word, words.into_iter().chain(SYNONYMS))
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.as_str())
    }
}

/// Finds a word whatever its case, since each language spells its enums in its own way.
pub(super) fn look_up<T>(
    word: &str,
    table: impl IntoIterator<Item = (&'static str, T)>,
) -> Option<T> {
    let word = word.trim_ascii();
    let is_word = |known: &str| word == known || word.eq_ignore_ascii_case(known);
    table.into_iter().find_map(|(known, value)| is_word(known).then_some(value))
}
