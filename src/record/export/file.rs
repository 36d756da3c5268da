//! Writes requests to a file or a stream, one a line.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// Where lines go. A line that fails may be written again, and must not spoil the next one.
pub(crate) trait LineWriter: Send + 'static {
    /// `line` has no line end.
    fn write_line(&mut self, line: &[u8]) -> io::Result<()>;
}

/// A pipe, a device or a host's own writer.
pub(super) struct Stream<W> {
    writer: W,
    /// Whether a failed write may have left part of a line.
    is_torn: bool,
}

impl<W> Stream<W> {
    pub(super) fn new(writer: W) -> Self {
        Self { writer, is_torn: false }
    }
}

impl<W: Write + Send + 'static> LineWriter for Stream<W> {
    fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        let line = framed(line, std::mem::replace(&mut self.is_torn, true));
        self.writer.write_all(&line)?;
        self.is_torn = false;
        self.writer.flush()
    }
}

/// A file that is only ever appended to.
///
/// It is opened for each line, so that processes can share it and it can be rotated.
pub(crate) struct SpanFile {
    path: PathBuf,
    /// Set if the path names a pipe or a device. Closing a pipe would end its reader's input.
    stream: Option<Stream<File>>,
    /// Set until the file has been seen to hold JSON, or nothing.
    may_be_mistyped: bool,
}

impl SpanFile {
    /// It touches nothing until the first line.
    pub(crate) fn new(path: &Path) -> Self {
        // The host may change its working directory.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        Self { path, stream: None, may_be_mistyped: false }
    }

    /// For a path that was typed in a command. It fails rather than add to a program or an archive.
    #[cfg(feature = "cli")]
    pub(crate) fn typed(path: &Path) -> Self {
        Self { may_be_mistyped: true, ..Self::new(path) }
    }

    /// Creates the file if it is missing, so that a wrong path is an error at the start.
    pub(crate) fn check(&mut self) -> io::Result<()> {
        // Opening a pipe would wait for its reader.
        if is_stream(&self.path) { Ok(()) } else { self.open().map(drop) }
    }

    fn open(&mut self) -> io::Result<File> {
        let file = private_file().read(true).append(true).create(true).open(&self.path)?;
        if self.may_be_mistyped && !begins_as_json(&file) {
            return Err(io::Error::other("it is not a plain file of spans: give --out another"));
        }
        self.may_be_mistyped = false;
        Ok(file)
    }
}

impl LineWriter for SpanFile {
    fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        if self.stream.is_none() && is_stream(&self.path) {
            self.stream = Some(Stream::new(File::options().write(true).open(&self.path)?));
        }
        if let Some(stream) = &mut self.stream {
            return stream.write_line(line);
        }
        let mut file = match (self.open(), self.path.parent()) {
            (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(folder).and_then(|()| self.open())?
            }
            (file, _) => file?,
        };
        let line = framed(line, ends_in_torn_line(&mut file)?);
        // One write, so that no other process's line can come into the middle of it.
        match file.write(&line)? {
            written if written == line.len() => Ok(()),
            _ => Err(ErrorKind::StorageFull.into()),
        }
    }
}

/// Options that create a file which only its owner can read.
pub(in crate::record) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// One name for a file, however it is reached and whether or not it exists yet.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolve = |start: &Path| {
        let (real, rest) = (start.canonicalize().ok()?, path.strip_prefix(start).ok()?);
        Some(real.components().chain(rest.components()).collect())
    };
    path.ancestors().find_map(resolve).unwrap_or(path)
}

/// Makes a write past `ulimit -f` on this thread fail, where it would otherwise kill the process.
pub(crate) fn survive_file_size_limit() {
    #[cfg(unix)]
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::Signal::SIGXFSZ).thread_block();
}

fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn begins_as_json(file: &File) -> bool {
    let mut bytes = BufReader::new(file).bytes().map_while(Result::ok);
    bytes.find(|byte| !b" \t\r\n\0\xef\xbb\xbf".contains(byte)).is_none_or(|byte| byte == b'{')
}

fn ends_in_torn_line(file: &mut File) -> io::Result<bool> {
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    Ok(last != [b'\n'])
}

fn framed(line: &[u8], follows_torn_line: bool) -> Vec<u8> {
    [if follows_torn_line { &b"\n"[..] } else { b"" }, line, b"\n"].concat()
}
