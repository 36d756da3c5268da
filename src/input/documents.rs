//! Walks from one top-level object to the next, and recovers after a broken one.

use std::io::{self, ErrorKind, Read};
use std::mem;
use std::ops::Range;

use super::decode::Decoded;
use super::scan::{Offset, Scan, Scanner};
use super::{Cause, Piece};

const DEFAULT_LIMIT: usize = 16 << 20;
const READ_SIZE: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Lends the top-level JSON objects of a stream, one at a time.
///
/// It holds one object and one read's worth of bytes, and reads only when it has nothing to yield.
pub(crate) struct Documents<'r> {
    reader: Decoded<'r>,
    limit: usize,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read and not yet consumed.
    unread: Range<usize>,
    ended: bool,
    cut_archive: bool,
    line: Line,
    /// The line of a `[` that may begin an array, or only a text such as `[INFO]`.
    bracket: Option<u64>,
    /// The line on which the array that we are in began.
    array: Option<u64>,
}

/// What is known of the current line.
#[derive(Default)]
struct Line {
    /// How many lines came before it.
    index: u64,
    indent: usize,
    has_object: bool,
    /// It has been reported, and its rest is to be passed over.
    skipped: bool,
}

/// A [`Piece`] that does not borrow the buffer yet.
type Found = (u64, Result<Range<usize>, Cause>);

impl<'r> Documents<'r> {
    pub(crate) fn new(reader: impl Read + 'r) -> Self {
        Self {
            reader: Decoded::new(reader),
            limit: DEFAULT_LIMIT,
            buffer: Vec::new(),
            unread: 0..0,
            ended: false,
            cut_archive: false,
            line: Line::default(),
            bracket: None,
            array: None,
        }
    }

    /// Sets the size in bytes above which an object is skipped.
    #[cfg(test)]
    pub(super) fn limit(mut self, bytes: usize) -> Self {
        self.limit = bytes;
        self
    }

    /// Takes the next line as one object, if it has arrived whole and `parse` accepts it. Input is
    /// mostly such lines, and this spares them the search for their end.
    pub(crate) fn next_line_as<T>(
        &mut self,
        parse: impl FnOnce(u64, &str) -> Option<T>,
    ) -> Option<T> {
        let [b'\n', rest @ ..] = &self.buffer[self.unread.clone()] else {
            return None;
        };
        let line = &rest[..memchr::memchr(b'\n', rest)?];
        if !line.starts_with(b"{") || line.len() > self.limit || self.bracket.is_some() {
            return None;
        }
        let parsed = parse(self.line_number() + 1, str::from_utf8(line).ok()?)?;
        self.unread.start += 1 + line.len();
        self.pass_lines(1);
        self.line.has_object = true;
        Some(parsed)
    }

    /// The next piece, or `None` at the end of the input. An error ends the input too.
    pub(crate) fn next_piece(&mut self) -> io::Result<Option<Piece<'_>>> {
        Ok(self.find()?.map(|(line, range)| Piece {
            line,
            document: range
                .and_then(|range| str::from_utf8(&self.buffer[range]).map_err(|_| Cause::NotUtf8)),
        }))
    }

    fn find(&mut self) -> io::Result<Option<Found>> {
        while let Some(byte) = self.peek(0)? {
            let line = self.line_number();
            match byte {
                b'\n' => self.pass_lines(1),
                _ if self.line.skipped => {}
                b'{' if self.at(b"{\0")? => {
                    self.abandon_line();
                    return Ok(Some((line, Err(Cause::MixedEncodings))));
                }
                b'{' => {
                    self.array = self.array.or(self.bracket.take());
                    return Ok(Some((line, self.object()?)));
                }
                b' ' | b'\t' => self.line.indent += usize::from(!self.line.has_object),
                // NULs are what rotating a log under its writer leaves at the top of the file.
                b',' | b'\0' => {}
                b'[' => self.bracket = Some(line),
                b']' if self.bracket.is_some() => self.bracket = None,
                b']' => self.array = None,
                _ if self.at(BYTE_ORDER_MARK)? => self.unread.start += BYTE_ORDER_MARK.len() - 1,
                _ => return Ok(Some((line, Err(self.skip_text())))),
            }
            self.unread.start += 1;
        }
        Ok(self.missing_end())
    }

    fn skip_text(&mut self) -> Cause {
        self.bracket = None;
        if self.line.has_object {
            self.abandon_line();
            return Cause::Trailing;
        }
        self.line.skipped = true;
        Cause::NotAnObject
    }

    /// Gives up on a line that began as JSON. The array's `]` may be in what is left of it.
    fn abandon_line(&mut self) {
        self.line.skipped = true;
        self.array = None;
    }

    /// Input that stops between two objects looks whole, unless its wrapping says otherwise.
    fn missing_end(&mut self) -> Option<Found> {
        let array = self.array.take();
        if mem::take(&mut self.cut_archive) {
            return Some((self.line_number(), Err(Cause::CutArchive)));
        }
        array.map(|line| (line, Err(Cause::OpenArray)))
    }

    /// Consumes the object that starts at the next byte.
    fn object(&mut self) -> io::Result<Result<Range<usize>, Cause>> {
        let mut scanner = Scanner::new(self.line.indent);
        // The bytes of an oversized object that have been let go.
        let mut dropped = 0;
        let broken = loop {
            let resume = self.unread.start + (scanner.offset.bytes - dropped);
            match scanner.scan(&self.buffer[resume..self.unread.end]) {
                Scan::Complete => break None,
                Scan::Broken(cause) => break Some(cause),
                Scan::NeedsMore => {}
            }
            if scanner.offset.bytes > self.limit {
                dropped = scanner.offset.bytes;
                self.unread.start = self.unread.end;
            }
            if !self.fill()? {
                break Some(Cause::Torn);
            }
        };

        let oversized = scanner.offset.bytes > self.limit;
        let start = self.unread.start;
        if let Some(sibling) = scanner.sibling.filter(|_| broken.is_some() && !oversized) {
            self.pass(sibling, 0);
            return Ok(Err(Cause::Torn));
        }
        self.pass(scanner.offset, dropped);
        self.line.has_object = broken.is_none();
        if broken.is_some() && !scanner.at_line_start() {
            self.abandon_line();
        }
        Ok(match broken {
            _ if oversized => Err(Cause::TooLarge(self.limit)),
            Some(cause) => Err(cause),
            None => Ok(start..self.unread.start),
        })
    }

    /// Moves to `offset` in the current object, of which `dropped` bytes are already behind us.
    fn pass(&mut self, offset: Offset, dropped: usize) {
        self.unread.start += offset.bytes - dropped;
        if offset.lines > 0 {
            let indent = self.line.indent;
            self.pass_lines(offset.lines);
            // What follows an object on its last line is that object's sibling.
            self.line.indent = indent;
        }
    }

    fn pass_lines(&mut self, count: u64) {
        self.line = Line { index: self.line.index + count, ..Line::default() };
    }

    fn line_number(&self) -> u64 {
        self.line.index + 1
    }

    /// Whether `expected` comes next. It reads no further than the first byte that differs.
    fn at(&mut self, expected: &[u8]) -> io::Result<bool> {
        for (ahead, &byte) in expected.iter().enumerate() {
            if self.peek(ahead)? != Some(byte) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn peek(&mut self, ahead: usize) -> io::Result<Option<u8>> {
        while self.unread.len() <= ahead {
            if !self.fill()? {
                return Ok(None);
            }
        }
        Ok(Some(self.buffer[self.unread.start + ahead]))
    }

    /// Reads once more, keeping what is unread. Returns whether anything came.
    #[cold]
    fn fill(&mut self) -> io::Result<bool> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        let room = self.unread.end..self.unread.end + READ_SIZE;
        if self.buffer.len() < room.end {
            self.buffer.resize(room.end, 0);
        }
        while !self.ended {
            match self.reader.read(&mut self.buffer[room.clone()]) {
                Ok(0) => {}
                Ok(read) => {
                    self.unread.end += read;
                    return Ok(true);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => self.cut_archive = true,
                Err(error) => {
                    (self.ended, self.unread, self.array) = (true, 0..0, None);
                    return Err(error);
                }
            }
            self.ended = true;
        }
        Ok(false)
    }

    #[cfg(test)]
    pub(super) fn bytes_held(&self) -> usize {
        self.buffer.len()
    }
}
