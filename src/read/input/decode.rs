//! Turns a saved stream into UTF-8 whose lines end in `\n`.

use std::io::{self, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::decompress::Decompressed;

pub(super) struct Decoded<R: Read> {
    reader: DecodeReaderBytes<Decompressed<R>, Vec<u8>>,
    after_cr: bool,
}

impl<R: Read> Decoded<R> {
    pub(super) fn new(reader: R) -> Self {
        let mut by_its_mark = DecodeReaderBytesBuilder::new();
        let reader = by_its_mark.utf8_passthru(true).build(Decompressed::new(reader));
        Self { reader, after_cr: false }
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

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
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
