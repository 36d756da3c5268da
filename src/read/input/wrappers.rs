//! What loggers and container runtimes put around a program's output.
//!
//! Each function takes off one layer. They nest, as when Docker keeps the lines of Python's logging.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Cause;
use super::scan::{Scan, Scanner};
use crate::model::event::log_time::{LogTime, TIME_KEYS};
use crate::util::json::{self, Members};

/// What loggers and log stores call a record's message, in any case and after any `@`. The first
/// that holds an object counts.
const MESSAGE_KEYS: [&str; 9] =
    ["message", "msg", "line", "event", "record", "textPayload", "jsonPayload", "fields", "log"];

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

/// The message of a JSON log record, which may be text, an object or a list of bytes.
pub(crate) fn record<'a>(record: &Members<'a>) -> Option<Contents<'a>> {
    let time = time_of(record);
    if let Some(text) = record.get("log").and_then(bytes_of) {
        // It is a container runtime's, so it may be only a part of a line.
        let stream = Stream::named(&record.get("stream").and_then(bytes_of).unwrap_or_default());
        let ending = if text.ends_with(b"\n") { Ending::Full } else { Ending::Unmarked };
        return Some(Contents { text, time, stream: Some((stream, ending)) });
    }
    let named = |name: &'static str| {
        record
            .0
            .iter()
            .filter(move |(key, _)| key.trim_start_matches('@').eq_ignore_ascii_case(name))
    };
    let values = MESSAGE_KEYS.into_iter().flat_map(named).map(|&(_, value)| value);
    let mut texts = values.map(|value| bytes_of(value).unwrap_or(value.as_bytes().into()));
    Some(Contents { text: texts.find(|text| object_start(text).is_some())?, time, stream: None })
}

/// The records in a page of a log store's results. Unlike a record, a page has no time, and its
/// items do.
pub(crate) fn page<'a>(page: &Members<'a>) -> Vec<&'a str> {
    let lists = page.0.iter().filter(|_| time_of(page).is_none()).map(|(_, it)| json::items(it));
    let is_record = |item: &&str| time_of(&Members::of(item)).is_some();
    lists.filter(|items| items.first().is_some_and(is_record)).flatten().collect()
}

fn time_of(record: &Members<'_>) -> Option<LogTime> {
    TIME_KEYS.into_iter().find_map(|key| LogTime::of_field(record.get(key)?))
}

/// journald writes a message that has control characters as a list of its bytes.
fn bytes_of(value: &str) -> Option<Cow<'_, [u8]>> {
    match json::string(value) {
        Some(Cow::Borrowed(text)) => Some(text.as_bytes().into()),
        Some(Cow::Owned(text)) => Some(text.into_bytes().into()),
        None => serde_json::from_str::<Vec<u8>>(value).ok().map(Cow::Owned),
    }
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
