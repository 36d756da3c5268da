//! Reads a log as it grows and through its rotations, as `tail -F` does.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::time::Duration;

use same_file::Handle;

const POLL: Duration = Duration::from_millis(50);

/// It never ends.
pub(crate) struct Follow {
    path: PathBuf,
    file: Handle,
}

impl Follow {
    pub(crate) fn open(path: PathBuf) -> io::Result<Self> {
        Ok(Self { file: Handle::from_file(File::open(&path)?)?, path })
    }
}

impl Read for Follow {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // Looked for first, so that the last lines of the old file are not missed.
            let successor = Handle::from_path(&self.path).ok().filter(|file| *file != self.file);
            let file = self.file.as_file_mut();
            match (file.read(buffer)?, successor) {
                (0, Some(successor)) => self.file = successor,
                (0, None) if file.metadata()?.len() < file.stream_position()? => file.rewind()?,
                (0, None) => std::thread::sleep(POLL),
                (read, _) => return Ok(read),
            }
        }
    }
}
