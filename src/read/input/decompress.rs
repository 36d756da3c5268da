//! Undoes compression. Each member of a stream is known by its first bytes, so files may be joined.

use std::io::{self, BufRead, BufReader, Chain, Cursor, ErrorKind, Read};
use std::mem;

use flate2::bufread::GzDecoder;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

use super::Cause;

#[derive(Clone, Copy)]
enum Format {
    Gzip,
    Zstd,
    /// A frame of zstd that holds no data, such as an index.
    Skippable,
    /// Read as text, it would pass for a log without events.
    Unsupported(&'static str),
}

const FORMATS: [(&[u8], Format); 8] = [
    (b"\x1f\x8b", Format::Gzip),
    (b"\x28\xb5\x2f\xfd", Format::Zstd),
    (b"\x50\x2a\x4d\x18", Format::Skippable),
    (b"\x5e\x2a\x4d\x18", Format::Skippable),
    (b"\xfd7zXZ", Format::Unsupported("xz")),
    (b"BZh", Format::Unsupported("bzip2")),
    (b"\x04\x22\x4d\x18", Format::Unsupported("lz4")),
    (b"PK\x03\x04", Format::Unsupported("zip")),
];

/// The bytes that told the format, and the rest.
type Source<R> = Chain<Cursor<Vec<u8>>, BufReader<R>>;

/// A fault of the archive comes as an error that holds a [`Cause`], and ends it.
pub(super) enum Decompressed<R: Read> {
    Unknown(BufReader<R>),
    Plain(Source<R>),
    Gzip(Box<GzDecoder<Source<R>>>),
    Zstd(Box<StreamingDecoder<Source<R>, FrameDecoder>>),
    Ended,
}

impl<R: Read> Decompressed<R> {
    pub(super) fn new(reader: R) -> Self {
        Self::Unknown(BufReader::new(reader))
    }

    /// Reads no further than it takes to tell the format, so that a live pipe is not kept waiting.
    fn open(mut reader: BufReader<R>) -> io::Result<Self> {
        let mut head = Vec::new();
        let format = loop {
            match FORMATS.iter().find(|(magic, _)| magic.starts_with(&head)) {
                Some(&(magic, format)) if magic == head => break Some(format),
                Some(_) if reader.by_ref().take(1).read_to_end(&mut head)? > 0 => {}
                _ => break None,
            }
        };
        let mut source = Cursor::new(head).chain(reader);
        Ok(match format {
            None => Self::Plain(source),
            Some(Format::Gzip) => Self::Gzip(Box::new(GzDecoder::new(source))),
            Some(Format::Zstd) => Self::Zstd(Box::new(
                StreamingDecoder::new(source)
                    .map_err(|_| io::Error::other(Cause::DamagedArchive))?,
            )),
            Some(Format::Skippable) => {
                let mut header = [0; 8];
                source.read_exact(&mut header)?;
                let length = u64::from_le_bytes(header) >> 32;
                io::copy(&mut source.by_ref().take(length), &mut io::sink())?;
                Self::Unknown(source.into_inner().1)
            }
            Some(Format::Unsupported(name)) => {
                return Err(io::Error::other(Cause::Unsupported(name)));
            }
        })
    }

    /// Passes the zeros with which tapes, disks and some uploaders pad a member.
    fn after_member(source: Source<R>) -> io::Result<Self> {
        let mut reader = source.into_inner().1;
        while let zeros @ 1.. = reader.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
            reader.consume(zeros);
        }
        Ok(Self::Unknown(reader))
    }

    fn advance(self) -> io::Result<Self> {
        match self {
            Self::Unknown(reader) => Self::open(reader),
            Self::Gzip(member) => Self::after_member(member.into_inner()),
            Self::Zstd(frame) => {
                let (source, frame) = frame.into_parts();
                let stated = frame.get_checksum_from_data();
                if stated.is_some() && stated != frame.get_calculated_checksum() {
                    return Err(io::Error::other(Cause::DamagedArchive));
                }
                Self::after_member(source)
            }
            Self::Plain(_) | Self::Ended => Ok(Self::Ended),
        }
    }
}

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = match self {
                Self::Plain(source) => return source.read(buffer),
                Self::Ended => return Ok(0),
                Self::Unknown(_) => 0,
                Self::Gzip(member) => member.read(buffer).map_err(|error| match error.kind() {
                    ErrorKind::InvalidInput => io::Error::other(Cause::DamagedArchive),
                    _ => error,
                })?,
                Self::Zstd(frame) => {
                    frame.read(buffer).map_err(|_| match frame.get_mut().fill_buf() {
                        Ok([]) => ErrorKind::UnexpectedEof.into(),
                        Ok(_) => io::Error::other(Cause::DamagedArchive),
                        Err(error) => error,
                    })?
                }
            };
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            *self = mem::replace(self, Self::Ended).advance()?;
        }
    }
}
