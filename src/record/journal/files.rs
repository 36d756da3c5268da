//! A journal's files: a database for each process, and a lock that the process holds while it lives.
//!
//! The lock is made first and removed last, so a kill at any moment leaves files that the next
//! process understands.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::record::export::file::private_file;

const LOCK: &str = "-lock";
const LOG: &str = "-wal";

/// Where SQLite's header has `user_version`.
const VERSION_AT: usize = 60;
const MAGIC: &[u8] = b"SQLite format 3\0";
const FIRST_PAGE: u64 = 4_096;

/// A column of ours, which SQLite names on the first page.
const SIGNATURE: &[u8] = b"gzipped_request BLOB";

/// What a database is good for. It is kept as the length of the lock, which can be set on a full disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    Sound = 0,
    /// Some of its open spans may have ended and been sent.
    Stale = 1,
    /// It holds nothing, and may be only half made or half removed.
    Disposable = 2,
}

/// The right to change one database. The system lets go of it when the process dies.
pub(super) struct Claim {
    pub(super) path: PathBuf,
    lock: File,
}

/// Our databases in a folder, the oldest first, with those of which only the lock is left.
pub(super) fn list(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries?.collect::<io::Result<_>>()?,
    };
    let names = entries.iter().filter_map(|entry| entry.file_name().into_string().ok());
    let paths = names.map(|name| folder.join(name.strip_suffix(LOCK).unwrap_or(&name)));
    Ok(paths.filter(|path| is_ours(path)).collect())
}

/// Whether it has a name that we gave, or else is a renamed copy of such a file.
fn is_ours(path: &Path) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\d{8}T\d{6}-\d+-[0-9a-f]{8}\.journal$").expect("the pattern is valid")
    });
    let has_our_tables =
        |page: Vec<u8>| page.starts_with(MAGIC) && memchr::memmem::find(&page, SIGNATURE).is_some();
    path.extension().is_some_and(|extension| extension == "journal")
        && (path.file_name().is_some_and(|name| NAME.is_match(&name.to_string_lossy()))
            || (path.is_file() && first_page(path).is_ok_and(has_our_tables)))
}

/// Read without SQLite, which would change a file of a later version. `None` if it is no database.
pub(super) fn version(path: &Path) -> io::Result<Option<u32>> {
    let page = first_page(path)?;
    let version = page.get(VERSION_AT..).and_then(<[u8]>::first_chunk);
    Ok(version.filter(|_| page.starts_with(MAGIC)).map(|&bytes| u32::from_be_bytes(bytes)))
}

fn first_page(path: &Path) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    File::open(path)?.take(FIRST_PAGE).read_to_end(&mut page)?;
    Ok(page)
}

pub(super) fn is_blank(path: &Path) -> bool {
    !fs::metadata(path).is_ok_and(|file| file.len() > 0)
}

pub(super) fn has_lock(path: &Path) -> bool {
    beside(path, LOCK).exists()
}

pub(super) fn has_log(path: &Path) -> bool {
    !is_blank(&beside(path, LOG))
}

pub(super) fn condition(path: &Path) -> Condition {
    match fs::metadata(beside(path, LOCK)).map_or(0, |lock| lock.len()) {
        0 => Condition::Sound,
        1 => Condition::Stale,
        _ => Condition::Disposable,
    }
}

impl Claim {
    /// Makes an empty, [disposable](Condition::Disposable) database that only its owner can read.
    pub(super) fn create(folder: &Path) -> io::Result<Self> {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(folder)?;
        let (time, process) =
            (jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S"), std::process::id());
        // Another process may take a new lock for a leftover, and remove it.
        let take = |_| {
            let name = format!("{time}-{process}-{:08x}.journal", fastrand::u32(..));
            Self::take(&folder.join(name)).transpose()
        };
        let claim = (0..3).find_map(take).ok_or(ErrorKind::AlreadyExists)??;
        let create = |()| private_file().write(true).create_new(true).open(&claim.path);
        match claim.set(Condition::Disposable).and_then(create) {
            Ok(_) => Ok(claim),
            Err(error) => claim.remove().and(Err(error)),
        }
    }

    /// `None` if a live process has it, or has just removed it.
    pub(super) fn take(path: &Path) -> io::Result<Option<Self>> {
        let name = beside(path, LOCK);
        let lock = private_file().write(true).create(true).open(&name)?;
        match lock.try_lock() {
            Ok(()) if is_removed(&lock)? => Ok(None),
            Ok(()) => Ok(Some(Self { path: path.to_owned(), lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub(super) fn set(&self, condition: Condition) -> io::Result<()> {
        self.lock.set_len(condition as u64)
    }

    pub(super) fn remove(self) -> io::Result<()> {
        // Where that fails, so has the making of the database.
        let _ = self.set(Condition::Disposable);
        let remove = |suffix| match fs::remove_file(beside(&self.path, suffix)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        };
        ["", LOG, "-shm", "-journal", LOCK].into_iter().try_for_each(remove)
    }

    /// Keeps a damaged database and its log under names that are not read again.
    pub(super) fn set_aside(self) -> io::Result<()> {
        let aside = self.path.with_extension("damaged");
        if aside.exists() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        if has_log(&self.path) {
            fs::rename(beside(&self.path, LOG), beside(&aside, LOG))?;
        }
        fs::rename(&self.path, &aside)?;
        self.remove()
    }
}

#[cfg(unix)]
fn is_removed(file: &File) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) == 0)
}

#[cfg(not(unix))]
fn is_removed(_: &File) -> io::Result<bool> {
    Ok(false)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
