//! Cuts a large list of spans or of log records into small documents, so that it is never held whole.
//!
//! A part ends after an item, with its open brackets closed. The next begins with what stood around
//! that item, so that each span keeps its resource.

use std::mem;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::scan::{Scan, Scanner};
use super::{Cause, MAX_BYTES};

const PART_BYTES: usize = 256 << 10;

/// A trace from Jaeger's UI cannot be cut, since its services follow its spans.
const MAX_TRACE_BYTES: usize = 256 << 20;

/// The first key of each kind of document, how many levels of its lists can be cut, and the most
/// that one item may take.
const KINDS: [(&str, usize, usize); 7] = [
    ("resourceSpans", OTLP_LEVELS, MAX_BYTES),
    ("resource_spans", OTLP_LEVELS, MAX_BYTES),
    ("batches", OTLP_LEVELS, MAX_BYTES),
    ("events", 1, MAX_BYTES),
    ("entries", 1, MAX_BYTES),
    ("data", 1, MAX_TRACE_BYTES),
    ("traceID", 0, MAX_TRACE_BYTES),
];

/// Resources, scopes and spans.
const OTLP_LEVELS: usize = 3;

const FIRST_KEY: &str = r#"(?-u)^\{\s*(?:"(?:result|trace)"\s*:\s*\{\s*)?"(\w+)""#;

const LATE_RESOURCE: &str =
    r#"(?-u)\]\s*,\s*(?:"schema(?:Url|_url)"\s*:\s*"[^"]*"\s*,\s*)?"resource"\s*:"#;

pub(super) struct Parts {
    pub(super) scanner: Scanner,
    /// The most that one item may take.
    limit: usize,
    /// `None` once an item has proved too large. The rest of the document is then passed over.
    text: Option<Vec<u8>>,
    /// For each open list, where its finished items are in `text`, each with its comma.
    finished: Vec<Range<usize>>,
}

pub(super) enum Step {
    Part(Vec<u8>),
    /// The last part, or why there is none.
    End(Result<Vec<u8>, Cause>),
    NeedsMore,
}

impl Parts {
    /// `None` unless `head` is the start of such a document.
    pub(super) fn of(head: &[u8], indent: usize) -> Option<Self> {
        static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(FIRST_KEY).ok());
        let key = PATTERN.as_ref()?.captures(head)?.get(1)?.as_bytes();
        let (_, levels, limit) = KINDS.into_iter().find(|kind| kind.0.as_bytes() == key)?;
        let mut scanner = Scanner::new(indent);
        scanner.outer_lists = levels;
        Some(Self { scanner, limit, text: Some(Vec::new()), finished: Vec::new() })
    }

    /// Takes as many of `bytes` as the scanner's offset then shows.
    pub(super) fn feed(&mut self, mut bytes: &[u8]) -> Step {
        loop {
            let before = self.scanner.offset.bytes;
            let scan = self.scanner.scan(bytes);
            let taken;
            (taken, bytes) = bytes.split_at(self.scanner.offset.bytes - before);
            self.text.take_if(|text| text.len() > self.limit);
            self.text.iter_mut().for_each(|text| text.extend(taken));
            match scan {
                Scan::NeedsMore => return Step::NeedsMore,
                Scan::Broken(cause) => return Step::End(Err(cause)),
                Scan::Complete => {
                    return Step::End(self.text.take().ok_or(Cause::TooLarge(self.limit)));
                }
                Scan::BeforeItem => {
                    if let Some(part) = self.cut() {
                        return Step::Part(part);
                    }
                }
            }
        }
    }

    /// Whether `part` has a resource that follows its spans, of which earlier parts may have had some.
    pub(super) fn has_late_resource(&self, part: &[u8]) -> bool {
        static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(LATE_RESOURCE).ok());
        self.scanner.outer_lists == OTLP_LEVELS
            && PATTERN.as_ref().is_some_and(|pattern| pattern.is_match(part))
    }

    /// Notes that an item begins, and gives those before it if they are enough for a part.
    fn cut(&mut self) -> Option<Vec<u8>> {
        let (text, list) = (self.text.as_mut()?, self.scanner.outer_list()?);
        if text.ends_with(b"[") {
            self.finished.truncate(list);
            self.finished.push(text.len()..text.len());
            return None;
        }
        self.finished.truncate(list + 1);
        self.finished.last_mut()?.end = text.len();
        if self.finished.iter().map(Range::len).sum::<usize>() < PART_BYTES {
            return None;
        }

        let (mut part, mut from) = (mem::take(text), 0);
        for items in &mut self.finished {
            text.extend(&part[from..items.start]);
            from = mem::replace(items, text.len()..text.len()).end;
        }
        part.pop();
        part.extend(self.scanner.closers());
        Some(part)
    }
}
