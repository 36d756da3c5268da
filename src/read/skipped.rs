//! What could not be used, and whether an answer is the poorer for it.

use std::fmt;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexSet};

use super::input::Cause;

/// Words that events and spans have in quotes, and other logs seldom do.
const OUR_KEYS: &str = r#"(?-u)(?:tool_use_id|tool_name|dispatch_elapsed_ms|run_start|run_end|resource_?[sS]pans)\\*["']"#;

/// What people try because it looks as if it would do: a pattern, and what to tell them.
const LOOKALIKES: [(&str, &str); 5] = [
    (
        r"(?-u)\btraceId: '[0-9a-f]{32}'",
        "the output of Node's ConsoleSpanExporter, which is not JSON: use an OTLP exporter, under `phasetrace record`",
    ),
    (
        r#"(?-u)^\{.*"hook_event_name" ?:"#,
        "a coding agent's hook payloads, which have no times: run the agent under `phasetrace record`",
    ),
    (
        r#"(?-u)^\{(?:.*"parentUuid"|.*"type" ?: ?"(?:session_meta|response_item)"|(?s:.*)"projectHash")"#,
        "a coding agent's transcript, whose form is private: run the agent under `phasetrace record`",
    ),
    (
        r#"(?-u)^\{\s*"resource_?[lL]ogs""#,
        "OTLP logs, which hold no spans: turn on the export of traces",
    ),
    (
        r#"(?-u)^\{\s*"resource_?[mM]etrics""#,
        "OTLP metrics, which hold no spans: turn on the export of traces",
    ),
];

/// A part of the input that could not be used. It displays as `line: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    line: u64,
    cause: String,
    pub(super) loss: Loss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loss {
    /// It is one of a log's other lines.
    Nothing,
    /// It is one of the [`LOOKALIKES`].
    Lookalike(&'static str),
    /// An event, a document or a span.
    Item,
    /// An unknown amount.
    Unknown(Cause),
}

impl Skipped {
    pub(super) fn new(line: u64, cause: impl fmt::Display, loss: Loss) -> Self {
        Self { line, cause: cause.to_string(), loss }
    }

    /// `None` unless `text` is one of the [`LOOKALIKES`].
    pub(super) fn lookalike(line: u64, text: &[u8]) -> Option<Self> {
        static PATTERNS: LazyLock<Option<RegexSet>> =
            LazyLock::new(|| RegexSet::new(LOOKALIKES.map(|(pattern, _)| pattern)).ok());
        let (_, what) = LOOKALIKES[PATTERNS.as_ref()?.matches(text).into_iter().next()?];
        Some(Self::new(line, format_args!("this is {what}"), Loss::Lookalike(what)))
    }

    /// For `text` that is no sound JSON, so that only its looks can tell whether it was ours.
    pub(super) fn malformed(line: u64, cause: Cause, text: &[u8]) -> Self {
        let cause = if text.iter().any(|&byte| byte < 7) { Cause::NotText } else { cause };
        let may_be_torn_event =
            || text.starts_with(b"{\"") || memchr::memmem::find(text, b"run_id").is_some();
        let loss = match cause {
            Cause::CutArchive
            | Cause::DamagedArchive
            | Cause::NotText
            | Cause::LateResource
            | Cause::OpenArray => Loss::Unknown(cause),
            _ if let Some(lookalike) = Self::lookalike(line, text) => return lookalike,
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
        matches!(self.loss, Loss::Item | Loss::Unknown(_))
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
        static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(OUR_KEYS).ok());
        let is_ours = text.is_empty() || PATTERN.as_ref().is_none_or(|marks| marks.is_match(text));
        if is_ours { Self::Item } else { Self::Nothing }
    }
}
