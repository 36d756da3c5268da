//! From the names on the command line to the files and pipes that they mean.

use std::cmp::Reverse;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use same_file::Handle;
use walkdir::WalkDir;

/// A larger number after a log's name is a date, and not its place in a rotation.
const MAX_ROTATIONS: u32 = 10_000;

#[derive(Clone)]
pub(crate) struct InputFile {
    /// `None` for standard input.
    pub(crate) path: Option<PathBuf>,
    /// Known for a regular file.
    pub(crate) bytes: Option<u64>,
    /// Whether it was found in a folder, and not named.
    pub(crate) is_found: bool,
}

impl InputFile {
    /// One file or pipe, or all the files under a folder.
    pub(crate) fn list(path: &Path) -> io::Result<Vec<Self>> {
        let size = |metadata: fs::Metadata| metadata.is_file().then_some(metadata.len());
        if path == "-" {
            let metadata = Handle::stdin().and_then(|stdin| stdin.as_file().metadata());
            return Ok(vec![Self {
                path: None,
                bytes: metadata.ok().and_then(size),
                is_found: false,
            }]);
        }
        let metadata = fs::metadata(path)?;
        if !metadata.is_dir() {
            return Ok(vec![Self {
                path: Some(path.to_owned()),
                bytes: size(metadata),
                is_found: false,
            }]);
        }
        let paths = files_under(path);
        if paths.is_empty() {
            return Err(io::Error::other("the folder has no files"));
        }
        let found = |path: PathBuf| {
            let bytes = fs::metadata(&path).map_or(0, |metadata| metadata.len());
            Self { path: Some(path), bytes: Some(bytes), is_found: true }
        };
        Ok(paths.into_iter().map(found).collect())
    }

    pub(crate) fn is_pipe(&self) -> bool {
        self.bytes.is_none()
    }

    pub(crate) fn open(&self) -> io::Result<Box<dyn Read>> {
        Ok(match &self.path {
            Some(path) => Box::new(File::open(path)?),
            None => Box::new(io::stdin()),
        })
    }

    pub(crate) fn is(&self, file: &Handle) -> bool {
        // Opening a pipe may block.
        let handle = || self.path.as_ref().map_or_else(Handle::stdin, Handle::from_path);
        !self.is_pipe() && handle().is_ok_and(|handle| handle == *file)
    }
}

impl fmt::Display for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.display().fmt(f),
            None => f.write_str("<stdin>"),
        }
    }
}

/// Each regular file that is not hidden, once however many links it has, and the oldest of a
/// rotation first. What cannot be examined is listed too, so that reading it names the cause.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_shown);
    let mut paths: Vec<_> = entries
        .filter_map(|entry| match entry {
            Ok(entry) => entry.file_type().is_file().then(|| entry.into_path()),
            Err(error) => error.io_error().and(error.path()).map(Path::to_owned),
        })
        .collect();
    paths.sort_by_cached_key(|path| (rotation_order(&path.to_string_lossy()), path.clone()));
    let mut seen = HashSet::default();
    paths.retain(|path| seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.clone())));
    paths
}

/// Sorts `a.log-20260101`, `a.log-20260102`, `a.log.2.gz`, `a.log.1` and `a.log` like this.
fn rotation_order(name: &str) -> (String, Reverse<u32>) {
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let log = name.trim_end_matches(|c: char| c.is_ascii_digit() || "._-".contains(c));
    let age = match &name[log.len()..] {
        "" => 0,
        suffix => suffix
            .strip_prefix('.')
            .and_then(|n| n.parse().ok())
            .unwrap_or(u32::MAX)
            .min(MAX_ROTATIONS),
    };
    (log.to_owned(), Reverse(age))
}
