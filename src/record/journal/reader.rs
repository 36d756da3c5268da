//! Reads what is open from the journals of other processes, without disturbing them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::OpenFlags;

use super::files;
use super::store::{JournalError, Result, Store};
use crate::OpenWork;
use crate::util::clock::unix_nanos;

/// A process that has open spans writes many times in this, unless it is dead or frozen.
const SILENCE: Duration = Duration::from_secs(2);

pub(crate) fn has_journal(folder: &Path) -> bool {
    files::list(folder).is_ok_and(|paths| !paths.is_empty())
}

/// The `limit` oldest, and the journals that could not be read, each with the cause.
pub(crate) fn read_open(
    folder: &Path,
    limit: usize,
) -> (Vec<OpenWork>, Vec<(PathBuf, JournalError)>) {
    let (mut open, mut unread) = (Vec::new(), Vec::new());
    let paths = files::list(folder).map_err(|error| unread.push((folder.to_owned(), error.into())));
    for path in paths.unwrap_or_default() {
        match read(&path, limit) {
            Ok(rows) => open.extend(rows),
            // Its process has just ended.
            Err(_) if !path.exists() => {}
            Err(error) => unread.push((path, error)),
        }
    }
    open.sort_by_key(|work| std::cmp::Reverse(work.age));
    open.truncate(limit);
    (open, unread)
}

fn read(path: &Path, limit: usize) -> Result<Vec<OpenWork>> {
    if files::condition(path) == files::Condition::Stale {
        return Err(
            std::io::Error::new(ErrorKind::StorageFull, "its process cannot write to it").into()
        );
    }
    let Some(store) = Store::open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)? else {
        return Ok(Vec::new());
    };
    let mut select = store.database().prepare(
        "SELECT run_id, tool, phase, model, progress, at - opened, at - heard, at FROM open, alive
        WHERE is_current ORDER BY opened, open.rowid LIMIT ?",
    )?;
    let now = unix_nanos(SystemTime::now()) as i64;
    let length = |nanos: i64| Duration::from_nanos(nanos.max(0) as u64);
    let rows = select.query_map([i64::try_from(limit).unwrap_or(i64::MAX)], |row| {
        Ok(OpenWork {
            run_id: row.get(0)?,
            tool: row.get(1)?,
            phase: row.get(2)?,
            model: row.get(3)?,
            progress: row.get(4)?,
            age: length(row.get(5)?),
            quiet: length(row.get(6)?),
            is_stopped: length(now.saturating_sub(row.get(7)?)) > SILENCE,
        })
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}
