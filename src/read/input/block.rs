//! Pieces of the input that travel to a parser together.

use std::ops::Range;

use super::{Cause, Piece};

#[derive(Default)]
pub(crate) struct Block {
    text: Vec<u8>,
    /// Each with its line, and why it is no object.
    pieces: Vec<(u64, Option<Cause>, Range<usize>)>,
}

impl Block {
    pub(super) fn push(&mut self, line: u64, cause: Option<Cause>, text: &[u8]) {
        self.pieces.push((line, cause, self.text.len()..self.text.len() + text.len()));
        self.text.extend_from_slice(text);
    }

    pub(super) fn reserve(&mut self, bytes: usize) {
        self.text.reserve(bytes);
        self.pieces.reserve(bytes / 200);
    }

    pub(crate) fn len(&self) -> usize {
        self.pieces.len()
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.pieces[..])
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        // Checking it all at once is quicker, and seldom finds a fault.
        let whole = simdutf8::basic::from_utf8(&self.text).unwrap_or_default();
        self.pieces.iter().map(move |(line, cause, range)| {
            let text = &self.text[range.clone()];
            let checked = || {
                whole.get(range.clone()).or_else(|| str::from_utf8(text).ok()).ok_or(Cause::NotUtf8)
            };
            Piece { line: *line, document: cause.map_or_else(checked, Err), text }
        })
    }
}
