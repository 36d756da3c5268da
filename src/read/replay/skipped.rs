//! What could not be used, and whether an answer is the poorer for it.

use std::fmt;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::read::input::Cause;

/// Words that events and spans have in quotes, and other logs seldom do.
const OUR_KEYS_PATTERN: &str = r#"(?-u)(?:tool_use_id|tool_name|dispatch_elapsed_ms|run_start|run_end|resource_?[sS]pans)\\*["']"#;

/// A part of the input that could not be used. It displays as `line: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    line: u64,
    cause: String,
    loss: Loss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loss {
    /// It is one of a log's other lines.
    Nothing,
    /// An event, a document or a span.
    Item,
    /// An unknown amount.
    Unknown(Cause),
}

impl Skipped {
    pub(super) fn new(line: u64, cause: impl fmt::Display, loss: Loss) -> Self {
        Self { line, cause: cause.to_string(), loss }
    }

    /// For `text` that is no sound JSON, so that only its looks can tell whether it was ours.
    pub(super) fn malformed(line: u64, cause: Cause, text: &[u8]) -> Self {
        let may_be_torn_event =
            || text.starts_with(b"{\"") || memchr::memmem::find(text, b"run_id").is_some();
        let loss = match cause {
            Cause::CutArchive
            | Cause::DamagedArchive
            | Cause::Unsupported(_)
            | Cause::LateResource
            | Cause::OpenArray => Loss::Unknown(cause),
            Cause::Quoted => Loss::Nothing,
            Cause::Torn if may_be_torn_event() => Loss::Item,
            _ => Loss::guess(text),
        };
        Self::new(line, cause, loss)
    }

    /// The line that it starts on, counting from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Whether it is or may be an event or a span, and so makes a report partial. A log's other lines
    /// are not.
    pub fn is_loss(&self) -> bool {
        self.loss != Loss::Nothing
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.line, self.cause)
    }
}

impl Loss {
    /// Empty text stands for what is no longer held, which may have been anything.
    pub(super) fn guess(text: &[u8]) -> Self {
        static PATTERN: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(OUR_KEYS_PATTERN).ok());
        let is_ours = text.is_empty() || PATTERN.as_ref().is_none_or(|marks| marks.is_match(text));
        if is_ours { Self::Item } else { Self::Nothing }
    }
}

/// How much was skipped.
#[derive(Clone, Debug, Default)]
pub(crate) struct SkipCounts {
    pub(crate) other_lines: u64,
    pub(crate) losses: u64,
    items: u64,
    rests: Vec<Cause>,
}

impl SkipCounts {
    pub(crate) fn add(&mut self, skipped: &Skipped) {
        self.losses += u64::from(skipped.is_loss());
        match skipped.loss {
            Loss::Nothing => self.other_lines += 1,
            Loss::Item => self.items += 1,
            Loss::Unknown(cause) if self.rests.contains(&cause) => {}
            Loss::Unknown(cause) => self.rests.push(cause),
        }
    }

    /// Why an answer from this input is partial.
    pub(crate) fn reasons(&self) -> impl Iterator<Item = String> {
        let items = match self.items {
            0 => None,
            1 => Some("1 event, span or document could not be read".to_owned()),
            count => Some(format!("{count} events, spans or documents could not be read")),
        };
        self.rests.iter().map(Cause::to_string).chain(items)
    }
}
