//! The file that `--out` names.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

pub(super) fn is_standard_output(path: &Path) -> bool {
    let identity = |path: &Path| {
        // Both may be `/dev/null`.
        let file = path.metadata().ok().filter(|it| !it.file_type().is_char_device())?;
        Some((file.dev(), file.ino()))
    };
    path == "-" || identity(path).is_some_and(|it| Some(it) == identity("/dev/stdout".as_ref()))
}

/// A file that is opened for each write, so that it is made only when there are spans, and can be
/// shared and rotated.
pub(super) struct Appended(pub(super) PathBuf);

impl Write for Appended {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = File::options().append(true).create(true).open(&self.0);
        file.and_then(|mut file| file.write(bytes))
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.0.display())))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
