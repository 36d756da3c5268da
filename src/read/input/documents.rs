//! Walks from one top-level object to the next, and recovers after a broken one.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use super::decode::Decoded;
use super::parts::{Parts, Step};
use super::scan::{Offset, Scan, Scanner};
use super::{Block, Cause, MAX_BYTES};

/// A list of spans or of log records that is larger than this comes in parts.
const LARGE: usize = 4 << 20;
const READ_SIZE: usize = 64 << 10;
const BLOCK_BYTES: usize = 256 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Cuts a stream into its top-level JSON objects, and what lies between them.
///
/// It holds one object and one read's worth of bytes.
pub(crate) struct Documents<R: Read> {
    reader: Decoded<R>,
    limit: usize,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read and not yet consumed.
    unread: Range<usize>,
    ended: bool,
    /// What is wrong with the archive, once that has ended the input.
    bad_archive: Option<Cause>,
    /// The large document that we are in.
    parts: Option<Parts>,
    /// The first line on which a part may have lacked its resource.
    late_resource: Option<u64>,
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

/// A piece of the input. Its ranges are of the buffer.
enum Found {
    Object(Range<usize>),
    Part(Vec<u8>),
    Skipped(Cause, Range<usize>),
}

impl From<Cause> for Found {
    fn from(cause: Cause) -> Self {
        Self::Skipped(cause, 0..0)
    }
}

impl<R: Read> Documents<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self {
            reader: Decoded::new(reader),
            limit: MAX_BYTES,
            buffer: Vec::new(),
            unread: 0..0,
            ended: false,
            bad_archive: None,
            parts: None,
            late_resource: None,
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

    /// Adds the next pieces to `block`, and says whether more may follow. An error ends the input.
    /// From a pipe it takes only what has come, once it has one piece.
    pub(crate) fn fill_block(&mut self, block: &mut Block, is_pipe: bool) -> io::Result<bool> {
        block.reserve(if is_pipe { self.unread.len() } else { BLOCK_BYTES });
        while block.bytes() < BLOCK_BYTES {
            if self.take_line(block, is_pipe)? {
                continue;
            }
            if is_pipe && block.bytes() > 0 {
                break;
            }
            if !self.take_piece(block)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes the next line as one piece, if it is a log's text or looks like one object. Input is
    /// mostly such lines, and this spares them the scanner. So an object may not be sound.
    fn take_line(&mut self, block: &mut Block, is_pipe: bool) -> io::Result<bool> {
        let cause = match self.buffer[self.unread.clone()] {
            _ if self.bracket.is_some() || self.parts.is_some() => return Ok(false),
            [b'\n', b'{', ..] => None,
            [b'\n', b'[', first, ..] | [b'\n', first, ..] if begins_text(first) => {
                Some(Cause::NotAnObject)
            }
            _ => return Ok(false),
        };
        let end = match is_pipe {
            true => {
                memchr::memchr(b'\n', &self.buffer[self.unread.clone()][1..]).map_or(0, |at| at + 1)
            }
            false => self.line_length(1)?,
        };
        let unread = &self.buffer[self.unread.clone()];
        // An object that went on in the next line would do so with a comma, a bracket or a blank.
        let is_whole = match unread.get(end.wrapping_sub(1)..end + 2) {
            Some(&[b'}', b'\n', next]) if next == b'{' || next == b'[' || begins_text(next) => true,
            Some(&[_, b'\n', _]) => cause.is_some(),
            _ => false,
        };
        if !is_whole || end > self.limit {
            return Ok(false);
        }
        block.push(self.line_number() + 1, cause, &unread[1..end]);
        self.unread.start += end;
        self.pass_lines(1);
        Ok(true)
    }

    /// Takes the next piece, whose structure is then sound. Says whether there was one.
    pub(crate) fn take_piece(&mut self, block: &mut Block) -> io::Result<bool> {
        let Some((line, found)) = self.find()? else { return Ok(false) };
        match found {
            Found::Object(range) => block.push(line, None, &self.buffer[range]),
            Found::Part(part) => block.push(line, None, &part),
            Found::Skipped(cause, range) => block.push(line, Some(cause), &self.buffer[range]),
        }
        Ok(true)
    }

    fn find(&mut self) -> io::Result<Option<(u64, Found)>> {
        if let Some(parts) = self.parts.take() {
            return Ok(Some((self.line_number(), self.next_part(parts)?)));
        }
        while let Some(byte) = self.peek(0)? {
            let line = self.line_number();
            match byte {
                b'\n' => self.pass_lines(1),
                _ if self.line.skipped => {}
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
                _ => return Ok(Some((line, self.text()?))),
            }
            self.unread.start += 1;
        }
        Ok(self.missing_end())
    }

    /// Consumes the rest of a line that does not go on with an object.
    fn text(&mut self) -> io::Result<Found> {
        self.bracket = None;
        let length = self.line_length(0)?;
        let text = self.unread.start..self.unread.start + length;
        self.unread.start = text.end;
        self.line.skipped = true;
        let cause = if self.line.has_object {
            self.abandon_line();
            Cause::Trailing
        } else if length > self.limit {
            Cause::TooLarge(self.limit)
        } else {
            Cause::NotAnObject
        };
        Ok(Found::Skipped(cause, text))
    }

    /// How many unread bytes come before the first line end after `searched`. It stops looking once
    /// they are over the limit.
    fn line_length(&mut self, mut searched: usize) -> io::Result<usize> {
        loop {
            if let Some(at) = memchr::memchr(b'\n', &self.buffer[self.unread.clone()][searched..]) {
                return Ok(searched + at);
            }
            searched = self.unread.len();
            if searched > self.limit || !self.fill()? {
                return Ok(searched);
            }
        }
    }

    /// Gives up on a line that began as JSON. The array's `]` may be in what is left of it.
    fn abandon_line(&mut self) {
        self.line.skipped = true;
        self.array = None;
    }

    /// Input that stops between two objects looks whole, unless its wrapping says otherwise.
    fn missing_end(&mut self) -> Option<(u64, Found)> {
        if let Some(line) = self.late_resource.take() {
            return Some((line, Cause::LateResource.into()));
        }
        let array = self.array.take();
        if let Some(cause) = self.bad_archive.take() {
            return Some((self.line_number(), cause.into()));
        }
        array.map(|line| (line, Cause::OpenArray.into()))
    }

    /// Consumes the object that starts at the next byte.
    fn object(&mut self) -> io::Result<Found> {
        let mut scanner = Scanner::new(self.line.indent);
        // The bytes of an oversized object that have been let go.
        let mut dropped = 0;
        let broken = loop {
            let resume = self.unread.start + (scanner.offset.bytes - dropped);
            match scanner.scan(&self.buffer[resume..self.unread.end]) {
                Scan::Complete => break None,
                Scan::Broken(cause) => break Some(cause),
                Scan::NeedsMore | Scan::BeforeItem => {}
            }
            if scanner.offset.bytes > self.limit {
                dropped = scanner.offset.bytes;
                self.unread.start = self.unread.end;
            } else if scanner.offset.bytes > LARGE
                && let Some(parts) = Parts::of(&self.buffer[self.unread.clone()], self.line.indent)
            {
                return self.next_part(parts);
            }
            if !self.fill()? {
                break Some(self.bad_archive.unwrap_or(Cause::Torn));
            }
        };

        if scanner.offset.bytes > self.limit {
            self.pass(scanner.offset, dropped);
            self.end_object(&scanner, broken.and(Some(Cause::TooLarge(self.limit))));
            return Ok(Cause::TooLarge(self.limit).into());
        }
        if let Some(sibling) = broken.and(scanner.sibling) {
            let start = self.unread.start;
            self.pass(sibling, 0);
            return Ok(Found::Skipped(Cause::Torn, start..self.unread.start));
        }
        let length = match broken {
            Some(_) if !scanner.at_line_start() => self.line_length(scanner.offset.bytes)?,
            _ => scanner.offset.bytes,
        };
        let text = self.unread.start..self.unread.start + length;
        self.pass(scanner.offset, 0);
        self.end_object(&scanner, broken);
        Ok(broken.map_or(Found::Object(text.clone()), |cause| Found::Skipped(cause, text)))
    }

    fn next_part(&mut self, mut parts: Parts) -> io::Result<Found> {
        let last = loop {
            let before = parts.scanner.offset;
            let step = parts.feed(&self.buffer[self.unread.clone()]);
            let Offset { bytes, lines } = parts.scanner.offset;
            self.pass(Offset { bytes, lines: lines - before.lines }, before.bytes);
            match step {
                Step::Part(part) => {
                    let found = self.part(&parts, part);
                    self.parts = Some(parts);
                    return Ok(found);
                }
                Step::End(last) => break last,
                Step::NeedsMore if self.fill()? => {}
                Step::NeedsMore => break Err(self.bad_archive.unwrap_or(Cause::Torn)),
            }
        };
        self.end_object(&parts.scanner, last.as_ref().err().copied());
        Ok(last.map_or_else(Found::from, |part| self.part(&parts, part)))
    }

    fn part(&mut self, parts: &Parts, part: Vec<u8>) -> Found {
        if parts.has_late_resource(&part) {
            self.late_resource.get_or_insert(self.line.index + 1);
        }
        Found::Part(part)
    }

    fn end_object(&mut self, scanner: &Scanner, broken: Option<Cause>) {
        self.line.has_object = broken.is_none();
        // It has now been told, as the reason why the object has no end.
        self.bad_archive.take_if(|cause| broken == Some(*cause));
        if broken.is_some() && !scanner.at_line_start() {
            self.abandon_line();
        }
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
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    self.bad_archive = Some(Cause::CutArchive);
                }
                Err(error) => match error.downcast() {
                    Ok(cause) => self.bad_archive = Some(cause),
                    Err(error) => {
                        (self.ended, self.unread, self.array) = (true, 0..0, None);
                        return Err(error);
                    }
                },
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

/// Whether a line that begins with this is a log's text, and nothing in or between objects.
fn begins_text(first: u8) -> bool {
    first.is_ascii_alphanumeric() || first == b'\x1b'
}
