//! Whole lines, each of which is taken for one piece without a search for its end.

use super::{Cause, Piece};

/// Lines that were taken out of a stream together.
pub(crate) struct Lines {
    /// The number of the first.
    pub(super) first: u64,
    pub(crate) count: usize,
    /// Each comes after its `\n`.
    pub(super) text: Vec<u8>,
}

impl Lines {
    /// What [`piece_of_line`] makes of each.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = Option<Piece<'_>>> {
        let (text, mut start) = (&self.text[1..], 0);
        let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
        ends.zip(self.first..).map(move |(end, line)| {
            piece_of_line(line, &text[std::mem::replace(&mut start, end + 1)..end])
        })
    }
}

/// `None` unless it begins as an object or as a log's text. The object may not be sound.
pub(super) fn piece_of_line(line: u64, text: &[u8]) -> Option<Piece<'_>> {
    let document = match text {
        [b'{', ..] => Ok(simdutf8::basic::from_utf8(text).ok()?),
        _ if is_text(text) => Err(Cause::NotAnObject),
        _ => return None,
    };
    Some(Piece { line, document, text })
}

/// Whether `line` begins as a log's text does, and as nothing in or between objects can.
fn is_text(line: &[u8]) -> bool {
    let first = line.strip_prefix(b"[").unwrap_or(line).first();
    first.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'\x1b')
}
