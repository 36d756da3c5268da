//! Paths from settings that no shell has read.

use std::path::PathBuf;

/// Takes a leading `~/` for the home folder, as a shell would have.
pub(crate) fn expand_home(path: impl Into<PathBuf>) -> PathBuf {
    let path = path.into();
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}
