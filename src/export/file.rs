//! An output file that keeps its old contents until there is something to replace them.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone)]
pub(super) struct OutputFile(Arc<Shared>);

struct Shared {
    file: File,
    has_old_contents: AtomicBool,
}

impl OutputFile {
    /// Opens or creates the file, so that a wrong path is an error at the start.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        // A pipe or a device cannot be truncated.
        let has_old_contents = file.metadata()?.is_file().into();
        Ok(Self(Arc::new(Shared { file, has_old_contents })))
    }

    pub(super) fn empty_once(&self) -> io::Result<()> {
        if self.0.has_old_contents.load(Ordering::Acquire) {
            self.0.file.set_len(0)?;
            self.0.has_old_contents.store(false, Ordering::Release);
        }
        Ok(())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.empty_once()?;
        (&self.0.file).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        (&self.0.file).flush()
    }
}
