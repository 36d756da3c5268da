//! Turns a saved stream into UTF-8 whose lines end in `\n`.

use std::io::{self, Cursor, Read};
use std::mem;

use encoding_rs_io::DecodeReaderBytes;

use super::decompress::Decompressed;

type Reader<'r> = Box<dyn Read + 'r>;

/// A reader that works out the stream's form on first use, so that creating it never blocks.
pub(super) struct Decoded<'r> {
    reader: Reader<'r>,
    sniffed: bool,
    after_cr: bool,
}

impl<'r> Decoded<'r> {
    pub(super) fn new(reader: impl Read + 'r) -> Self {
        Self { reader: Box::new(reader), sniffed: false, after_cr: false }
    }

    /// Rewrites CRLF and a lone CR as LF, and returns the new length.
    ///
    /// A CR ends its line at once: waiting to see whether an LF follows would stall a live pipe.
    fn unify_line_ends(&mut self, bytes: &mut [u8]) -> usize {
        if !self.after_cr && memchr::memchr(b'\r', bytes).is_none() {
            return bytes.len();
        }
        let mut kept = 0;
        for at in 0..bytes.len() {
            let byte = bytes[at];
            if !(self.after_cr && byte == b'\n') {
                bytes[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
            self.after_cr = byte == b'\r';
        }
        kept
    }
}

impl Read for Decoded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !mem::replace(&mut self.sniffed, true) {
            let raw = mem::replace(&mut self.reader, Box::new(io::empty()));
            self.reader = transcode(Box::new(Decompressed::new(raw)))?;
        }
        loop {
            let read = self.reader.read(buffer)?;
            let kept = self.unify_line_ends(&mut buffer[..read]);
            // Having read only the LF of a CRLF must not look like the end of the input.
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}

fn transcode(reader: Reader<'_>) -> io::Result<Reader<'_>> {
    let (head, reader) = peek(reader)?;
    // The decoder goes by the byte order mark, so UTF-16 that lacks one is given one.
    let mark: &[u8] = match head[..] {
        [0xff, 0xfe] | [0xfe, 0xff] => &[],
        [1..0x80, 0] => &[0xff, 0xfe],
        [0, 1..0x80] => &[0xfe, 0xff],
        _ => return Ok(reader),
    };
    Ok(Box::new(DecodeReaderBytes::new(mark.chain(reader))))
}

/// The first two bytes, and a reader that still has them. No object is shorter than that, so
/// waiting for them delays nothing.
fn peek(mut reader: Reader<'_>) -> io::Result<(Vec<u8>, Reader<'_>)> {
    let mut head = Vec::new();
    reader.by_ref().take(2).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(reader))))
}
