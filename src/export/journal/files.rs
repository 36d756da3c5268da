//! A journal's files: a database for each process, and a lock that the process holds while it lives.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

const EXTENSION: &str = "journal";

/// Where SQLite's header has `user_version`.
const VERSION_AT: usize = 60;
const MAGIC: &[u8] = b"SQLite format 3\0";

/// The right to change one database. The system lets go of it when the process dies.
pub(super) struct Claim {
    pub(super) path: PathBuf,
    lock: File,
}

/// The databases in a folder, the oldest first.
pub(super) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    paths.retain(|path| path.extension().is_some_and(|it| it == EXTENSION));
    paths.sort();
    Ok(paths)
}

/// Read without SQLite, which would change a file of a later version. `None` if it is no database.
pub(super) fn version(path: &Path) -> io::Result<Option<u32>> {
    let mut header = Vec::new();
    File::open(path)?.take(VERSION_AT as u64 + 4).read_to_end(&mut header)?;
    let version = header.get(VERSION_AT..).and_then(|bytes| bytes.try_into().ok());
    Ok(match version.map(u32::from_be_bytes) {
        _ if header.is_empty() => Some(0),
        version => version.filter(|_| header.starts_with(MAGIC)),
    })
}

impl Claim {
    /// Makes an empty database that only its owner can read.
    pub(super) fn create(folder: &Path) -> io::Result<Self> {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(folder)?;
        let (time, process) =
            (jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S"), std::process::id());
        let path = folder.join(format!("{time}-{process}-{:08x}.{EXTENSION}", fastrand::u32(..)));
        // Locked before it can be found.
        let claim = Self::take(&path)?.ok_or(ErrorKind::AlreadyExists)?;
        match private().create_new(true).open(&path) {
            Ok(_) => Ok(claim),
            Err(error) => claim.remove().and(Err(error)),
        }
    }

    /// `None` if a live process has it.
    pub(super) fn take(path: &Path) -> io::Result<Option<Self>> {
        let lock = private().create(true).open(beside(path, "-lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { path: path.to_owned(), lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Says that some of the open spans in the database may have ended and been sent. The mark is
    /// the lock's length, which can be set on a full disk.
    pub(super) fn set_stale(&self, is_stale: bool) -> io::Result<()> {
        self.lock.set_len(is_stale.into())
    }

    pub(super) fn is_stale(&self) -> bool {
        is_stale(&self.path)
    }

    /// The database goes first: without its log it would show an earlier state.
    pub(super) fn remove(self) -> io::Result<()> {
        let remove = |suffix| match fs::remove_file(beside(&self.path, suffix)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        };
        ["", "-wal", "-shm", "-lock"].into_iter().try_for_each(remove)
    }

    /// Keeps a damaged database under a name that is not read again.
    pub(super) fn set_aside(self) -> io::Result<()> {
        let aside = self.path.with_extension("damaged");
        fs::rename(&self.path, &aside)?;
        // It may have no log.
        let _ = fs::rename(beside(&self.path, "-wal"), beside(&aside, "-wal"));
        self.remove()
    }
}

pub(super) fn is_stale(path: &Path) -> bool {
    fs::metadata(beside(path, "-lock")).is_ok_and(|lock| lock.len() > 0)
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).clone()
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
