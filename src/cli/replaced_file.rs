//! The file of `export --out`, which replaces what an earlier `export` wrote and nothing else.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::record::export::{LineWriter, SpanFile, real_path};

/// How a request begins.
const OPENING: &[u8] = br#"{"resourceSpans":"#;

/// How each line of `export` begins. The tab means nothing in JSON, and no other writer puts one there.
const MARKED_OPENING: &[u8] = b"{\"resourceSpans\":\t";

pub(super) struct ReplacedFile {
    file: SpanFile,
    /// Set until the first line is written.
    old: Option<PathBuf>,
}

impl ReplacedFile {
    /// It leaves the contents as they are until the first line.
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        let mut file = SpanFile::new(path);
        holds_old_output(path)?;
        file.check()?;
        Ok(Self { file, old: Some(real_path(path)) })
    }
}

impl LineWriter for ReplacedFile {
    fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        let line = [MARKED_OPENING, line.strip_prefix(OPENING).unwrap_or(line)].concat();
        match &self.old {
            // Another process may have written to it since the start.
            Some(path) if holds_old_output(path)? => {
                let mut new = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
                new.write_all(&line).and_then(|()| new.write_all(b"\n"))?;
                new.persist(path)?;
            }
            _ => self.file.write_line(&line)?,
        }
        self.old = None;
        Ok(())
    }
}

/// False if there is nothing to replace, and an error if any line is not one of `export`.
fn holds_old_output(path: &Path) -> io::Result<bool> {
    if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Ok(false);
    }
    let (mut lines, mut opening) = (BufReader::new(File::open(path)?), Vec::new());
    while lines.by_ref().take(MARKED_OPENING.len() as u64).read_to_end(&mut opening)? > 0 {
        if std::mem::take(&mut opening) != MARKED_OPENING {
            let advice =
                "it holds lines that `export` did not write: name another file, or remove it";
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, advice));
        }
        lines.skip_until(b'\n')?;
    }
    Ok(true)
}
