//! Undoes compression. Each member of a stream is known by its first bytes, so files may be joined.

use std::io::{self, BufRead, BufReader, Chain, Cursor, ErrorKind, Read};
use std::mem;

use flate2::bufread::GzDecoder;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

use super::Cause;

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

    fn open(mut reader: BufReader<R>) -> io::Result<Self> {
        let mut head = Vec::new();
        reader.by_ref().take(4).read_to_end(&mut head)?;
        let mut source = Cursor::new(head.clone()).chain(reader);
        Ok(match head[..] {
            [0x1f, 0x8b, ..] => Self::Gzip(Box::new(GzDecoder::new(source))),
            [0x28, 0xb5, 0x2f, 0xfd] => {
                let frame = StreamingDecoder::new(source);
                Self::Zstd(Box::new(frame.map_err(|_| io::Error::other(Cause::DamagedArchive))?))
            }
            // A frame of zstd that holds no data, such as an index.
            [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                let mut header = [0; 8];
                source.read_exact(&mut header)?;
                let length = u64::from_le_bytes(header) >> 32;
                io::copy(&mut source.by_ref().take(length), &mut io::sink())?;
                Self::Unknown(source.into_inner().1)
            }
            _ => Self::Plain(source),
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
