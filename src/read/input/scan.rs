//! Finds the end of one JSON object, in bytes that arrive a few at a time.
//!
//! Counting braces would let one torn line swallow every line after it. Following the grammar
//! exposes the tear at once. A JSON parser would too, but it cannot pause for more input, nor pass
//! over an object that is too large to hold.

use super::Cause;

/// As deep as `serde_json` goes, and as many bits as [`Scanner::arrays`] has.
pub(super) const MAX_DEPTH: u32 = u128::BITS;

/// How far a call to [`Scanner::scan`] got.
#[derive(Debug)]
pub(super) enum Scan {
    /// The object ends after the bytes scanned.
    Complete,
    /// The next byte cannot be part of the object.
    Broken(Cause),
    /// The bytes ran out.
    NeedsMore,
    /// The last byte scanned is the `[` or a comma of an [outer list](Scanner::outer_list).
    BeforeItem,
}

/// A place in the object, relative to its opening brace.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Offset {
    pub(super) bytes: usize,
    pub(super) lines: u64,
}

#[derive(Clone, Copy, Debug)]
enum Expect {
    Value,
    Key,
    Colon,
    Separator,
}

#[derive(Clone, Copy, Debug)]
enum Within {
    Structure,
    String,
    Escape,
    /// A number, `true`, or a near miss such as Python's `NaN`. Spelling is left to the parser, so
    /// that a bad word costs one object and not the rest of a one-line array.
    Word,
}

#[derive(Debug)]
pub(super) struct Scanner {
    within: Within,
    expect: Expect,
    depth: u32,
    /// One bit for each open container, the innermost lowest: set for an array.
    arrays: u128,
    /// How far the object's opening brace was indented.
    indent: usize,
    /// Where the current line starts, until something other than blanks is found on it.
    blank_line: Option<usize>,
    /// In how many levels of lists to stop with [`Scan::BeforeItem`].
    pub(super) outer_lists: usize,
    /// How much has been scanned.
    pub(super) offset: Offset,
    /// The first later line that could be an object in its own right, if this one proves torn.
    pub(super) sibling: Option<Offset>,
}

impl Scanner {
    pub(super) fn new(indent: usize) -> Self {
        Self {
            within: Within::Structure,
            expect: Expect::Value,
            depth: 0,
            arrays: 0,
            indent,
            blank_line: None,
            outer_lists: 0,
            offset: Offset::default(),
            sibling: None,
        }
    }

    /// Whether the scan stopped at the first thing on a line.
    pub(super) fn at_line_start(&self) -> bool {
        self.blank_line.is_some()
    }

    /// Which of the outer lists the innermost container is, if any. Each is a member of an item of
    /// the one before, as OTLP's resources, scopes and spans are.
    pub(super) fn outer_list(&self) -> Option<usize> {
        [0b1, 0b101, 0b10101]
            .iter()
            .take(self.outer_lists)
            .position(|&arrays| arrays == self.arrays)
    }

    /// The brackets that would close all that is open.
    pub(super) fn closers(&self) -> impl Iterator<Item = u8> {
        (0..self.depth).map(|level| if self.arrays >> level & 1 == 1 { b']' } else { b'}' })
    }

    /// Scans `bytes`, which follow those already scanned. The very first must be `{`.
    pub(super) fn scan(&mut self, bytes: &[u8]) -> Scan {
        let base = self.offset.bytes;
        let mut at = 0;
        let scan = loop {
            let Some(&byte) = bytes.get(at) else {
                break Scan::NeedsMore;
            };
            match (self.within, byte) {
                (Within::String | Within::Escape, b'\n') => break Scan::Broken(Cause::Torn),
                (Within::String, b'"') => self.within = Within::Structure,
                (Within::String, b'\\') => self.within = Within::Escape,
                (Within::String, _) => {
                    let end = memchr::memchr3(b'"', b'\\', b'\n', &bytes[at..]);
                    at = end.map_or(bytes.len(), |end| at + end);
                    continue;
                }
                (Within::Escape, _) => self.within = Within::String,
                (Within::Word, _) if is_word(byte) => {}
                (Within::Word | Within::Structure, _) => {
                    self.within = Within::Structure;
                    if let Err(cause) = self.structure(byte, base + at) {
                        break Scan::Broken(cause);
                    }
                    if self.depth == 0 {
                        at += 1;
                        break Scan::Complete;
                    }
                    if matches!(byte, b'[' | b',') && self.outer_list().is_some() {
                        at += 1;
                        break Scan::BeforeItem;
                    }
                }
            }
            at += 1;
        };
        self.offset.bytes = base + at;
        scan
    }

    #[inline]
    fn structure(&mut self, byte: u8, at: usize) -> Result<(), Cause> {
        match (self.expect, byte) {
            (_, b' ' | b'\t') => return Ok(()),
            (_, b'\n') => {
                self.offset.lines += 1;
                self.blank_line = Some(at + 1);
                return Ok(());
            }
            (Expect::Key, b'"') => self.enter(Within::String, Expect::Colon),
            (Expect::Colon, b':') => self.expect = Expect::Value,
            (Expect::Value, b'"') => self.enter(Within::String, Expect::Separator),
            (Expect::Value, b'{') => {
                self.note_sibling(at)?;
                self.open(false)?;
            }
            (Expect::Value, b'[') => self.open(true)?,
            (Expect::Value, _) if is_word(byte) => self.enter(Within::Word, Expect::Separator),
            (Expect::Separator, b',') => self.expect = self.member(),
            (Expect::Separator | Expect::Key, b'}') if !self.in_array() => self.close(),
            (Expect::Separator | Expect::Value, b']') if self.in_array() => self.close(),
            _ if self.at_line_start() => return Err(Cause::Torn),
            (Expect::Key, _) => return Err(Cause::Expected("a key in double quotes")),
            (Expect::Colon, _) => return Err(Cause::Expected("a colon")),
            (Expect::Value, _) => return Err(Cause::Expected("a value")),
            (Expect::Separator, _) => return Err(Cause::Expected("a comma or a closing bracket")),
        }
        self.blank_line = None;
        Ok(())
    }

    /// Looks at a `{` that the grammar allows, but that may be the line after a torn one.
    fn note_sibling(&mut self, at: usize) -> Result<(), Cause> {
        if self.blank_line.is_none_or(|start| at - start > self.indent) {
            return Ok(());
        }
        // Some printers leave the items of an array unindented; none does so after a key.
        if !self.in_array() {
            return Err(Cause::Torn);
        }
        self.sibling.get_or_insert(Offset { bytes: at, lines: self.offset.lines });
        Ok(())
    }

    fn enter(&mut self, within: Within, then: Expect) {
        self.within = within;
        self.expect = then;
    }

    fn open(&mut self, array: bool) -> Result<(), Cause> {
        if self.depth == MAX_DEPTH {
            return Err(Cause::TooDeep);
        }
        self.depth += 1;
        self.arrays = self.arrays << 1 | u128::from(array);
        self.expect = self.member();
        Ok(())
    }

    fn close(&mut self) {
        self.depth -= 1;
        self.arrays >>= 1;
        self.expect = Expect::Separator;
    }

    /// What a member of the innermost container starts with.
    fn member(&self) -> Expect {
        if self.in_array() { Expect::Value } else { Expect::Key }
    }

    fn in_array(&self) -> bool {
        self.arrays & 1 == 1
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}
