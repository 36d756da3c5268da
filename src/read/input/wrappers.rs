//! What loggers and container runtimes put around a program's output.
//!
//! Each function takes off one layer. They nest, as when Docker keeps the lines of Python's logging.

use std::borrow::Cow;
use std::sync::LazyLock;

use compact_str::CompactString;
use jiter::Jiter;
use regex::bytes::Regex;

use super::Cause;
use super::scan::{Scan, Scanner};
use crate::model::event::log_time::{LogTime, TIME_KEYS};

/// The keys under which a JSON log record has its contents, as text or as an object. The first that
/// holds an object counts.
const CONTENTS: [&str; 8] = [
    "message",     // winston, Logstash, python-json-logger, CloudWatch
    "msg",         // pino, zap, slog, logrus
    "event",       // structlog
    "record",      // loguru
    "MESSAGE",     // journalctl -o json
    "textPayload", // Google Cloud Logging
    "jsonPayload", // the same
    "fields",      // Rust's tracing
];

/// `2026-01-12T09:30:01.326Z stdout F `, where `P` in place of `F` marks a partial line.
const CRI: &str = r"(?-u)^\d{4}-\S+ std(?:out|err) [PF](?::\S*)?(?: |$)";

/// In words.
const LONGEST_LABEL: usize = 5;

/// Words of people, which no label of a log has.
const SPEECH: &str = "i me my we you it this that why what how please like said says asked wrote";

/// What was inside a wrapper.
pub(crate) struct Contents<'a> {
    pub(crate) text: Cow<'a, [u8]>,
    pub(crate) time: Option<LogTime>,
    /// From a container runtime, which splits long lines.
    pub(super) stream: Option<(Stream, Ending)>,
}

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Out,
    Err,
}

/// Whether a fragment ends its line.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Full,
    Partial,
    /// Docker marks a partial line by its lack of a line end, but shippers strip those from all.
    Unmarked,
}

impl Stream {
    fn named(name: &[u8]) -> Self {
        if name == b"stderr" { Self::Err } else { Self::Out }
    }
}

/// A line of containerd or CRI-O.
pub(crate) fn cri(line: &[u8]) -> Option<Contents<'_>> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(CRI).ok());
    let (header, text) = line.split_at(PATTERN.as_ref()?.find(line)?.end());
    let mut words = header.split(|&byte| byte == b' ');
    let (time, stream, tag) = (words.next()?, words.next()?, words.next()?);
    let ending = if tag.starts_with(b"P") { Ending::Partial } else { Ending::Full };
    let stream = Some((Stream::named(stream), ending));
    Some(Contents { text: text.into(), time: LogTime::in_text(time), stream })
}

/// A JSON log record: Docker's, or one with any of [`CONTENTS`].
pub(crate) fn record(json: &str) -> Option<Contents<'_>> {
    let members = members(json)?;
    let get = |key: &str| members.iter().find(|member| member.0 == key).map(|member| member.1);
    let time = TIME_KEYS.into_iter().find_map(|key| LogTime::of_field(get(key)?));
    if let Some(text) = get("log").and_then(string) {
        let stream = Stream::named(&get("stream").and_then(string).unwrap_or_default());
        let ending = if text.ends_with(b"\n") { Ending::Full } else { Ending::Unmarked };
        return Some(Contents { text, time, stream: Some((stream, ending)) });
    }
    let values = CONTENTS.into_iter().filter_map(get);
    let mut texts = values.map(|value| string(value).unwrap_or(value.as_bytes().into()));
    Some(Contents { text: texts.find(|text| object_start(text).is_some())?, time, stream: None })
}

/// The time in a line's prefix, and the objects after it. Any text may be a prefix, since each
/// logger lets its user choose: `agent-1  | `, `[pod/a/app] `, `INFO:app:`.
pub(crate) fn prefixed(
    line: &[u8],
) -> Option<(Option<LogTime>, impl Iterator<Item = Result<&str, Cause>>)> {
    let (prefix, mut rest) = line.split_at(object_start(line)?);
    // This is the end of a torn line, and the object is only a member of another.
    if memchr::memmem::find(prefix, b"\":").is_some() {
        return None;
    }
    let is_quoted = is_sentence(prefix, rest);
    let objects = std::iter::from_fn(move || {
        let text = &std::mem::take(&mut rest);
        let (text, mut scanner) = (&text[object_start(text)?..], Scanner::new(0));
        Some(match scanner.scan(text) {
            _ if is_quoted => Err(Cause::Quoted),
            Scan::Complete => {
                let object;
                (object, rest) = text.split_at(scanner.offset.bytes);
                str::from_utf8(object).map_err(|_| Cause::NotUtf8)
            }
            Scan::Broken(cause) => Err(cause),
            Scan::NeedsMore | Scan::BeforeItem => Err(Cause::Torn),
        })
    });
    Some((LogTime::in_text(prefix), objects))
}

/// Whether an object stands in a sentence, as in `user said: why do I get {…}`, and not after a label
/// such as `progress` or `INFO:app:`.
fn is_sentence(before: &[u8], from_object: &[u8]) -> bool {
    let is_word = |token: &&str| {
        let letters = token.trim_end_matches([':', ',', '.', '?', '!']);
        let is_level = letters.len() > 2 && !letters.contains(char::is_lowercase);
        !letters.is_empty()
            && !is_level
            && letters.chars().all(|it| it.is_alphabetic() || it == '\'')
    };
    let before = String::from_utf8_lossy(before);
    let tokens = before.trim_end_matches(['`', '"', '\'']).split_whitespace();
    let words: Vec<_> = tokens.rev().take_while(is_word).take(LONGEST_LABEL + 1).collect();
    let is_speech = |word: &&str| {
        SPEECH.split(' ').any(|it| word.trim_end_matches([':', ',']).eq_ignore_ascii_case(it))
    };
    let goes_on = || {
        let end = memchr::memrchr(b'}', from_object).map_or(from_object.len(), |at| at + 1);
        let after = String::from_utf8_lossy(&from_object[end..]);
        after.starts_with('?') || after.split_whitespace().take_while(is_word).nth(1).is_some()
    };
    words.len() > LONGEST_LABEL || words.iter().any(is_speech) || (!words.is_empty() && goes_on())
}

/// The first `{` that a key may follow. A key in single quotes counts, so that a printed Python
/// `dict` is named as what it is.
pub(super) fn object_start(text: &[u8]) -> Option<usize> {
    let opens = |&at: &usize| matches!(text[at + 1..].trim_ascii_start(), [] | [b'"' | b'\'', ..]);
    memchr::memchr_iter(b'{', text).find(opens)
}

/// The keys of an object, each with the JSON of its value.
fn members(json: &str) -> Option<Vec<(CompactString, &str)>> {
    let (mut parser, mut members) = (Jiter::new(json.as_bytes()).with_allow_inf_nan(), Vec::new());
    let mut next = parser.next_object().ok()?.map(Into::into);
    while let Some(key) = next {
        let (value, start) = (parser.peek().ok()?, parser.current_index());
        parser.known_skip(value).ok()?;
        members.push((key, &json[start..parser.current_index()]));
        next = parser.next_key().ok()?.map(Into::into);
    }
    Some(members)
}

fn string(json: &str) -> Option<Cow<'_, [u8]>> {
    serde_json::from_str::<String>(json).ok().map(|text| text.into_bytes().into())
}
