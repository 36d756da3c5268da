//! Cuts a large OTLP/JSON document into small ones, so that it is never held whole.
//!
//! A part ends after a span, with its open brackets closed. The next begins with what stood around
//! that span, so that each span keeps its resource.

use std::mem;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Cause;
use super::scan::{Scan, Scanner};

const PART_BYTES: usize = 256 << 10;

const OPENING: &str =
    r#"(?-u)^\{\s*(?:"(?:result|trace)"\s*:\s*\{\s*)?"(?:resourceSpans|resource_spans|batches)""#;

const LATE_RESOURCE: &str =
    r#"(?-u)\]\s*,\s*(?:"schema(?:Url|_url)"\s*:\s*"[^"]*"\s*,\s*)?"resource"\s*:"#;

pub(super) struct Parts {
    pub(super) scanner: Scanner,
    /// The most that one span may take.
    limit: usize,
    /// `None` once a span has proved too large. The rest of the document is then passed over.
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
    pub(super) fn of(head: &[u8], indent: usize, limit: usize) -> Option<Self> {
        static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(OPENING).ok());
        let mut scanner = Scanner::new(indent);
        scanner.pauses = true;
        let parts = Self { scanner, limit, text: Some(Vec::new()), finished: Vec::new() };
        PATTERN.as_ref()?.is_match(head).then_some(parts)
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
    pub(super) fn has_late_resource(part: &[u8]) -> bool {
        static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(LATE_RESOURCE).ok());
        PATTERN.as_ref().is_some_and(|pattern| pattern.is_match(part))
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
