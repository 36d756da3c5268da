//! The names to offer in place of one that does not exist.

use std::collections::BTreeSet;
use std::fmt;

use compact_str::CompactString;

const MAX_NAMES: usize = 10;

/// The few names that are most like a wanted one.
#[derive(Clone, Debug)]
pub(crate) struct Suggestions {
    wanted: String,
    /// With their distance from it. One more than are shown tells that there are others.
    nearest: BTreeSet<(usize, CompactString)>,
    /// Names mostly come many times in a row.
    latest: Option<CompactString>,
}

impl Suggestions {
    pub(crate) fn new(wanted: &str) -> Self {
        Self { wanted: wanted.to_owned(), nearest: BTreeSet::new(), latest: None }
    }

    pub(crate) fn add(&mut self, name: &str) {
        if self.latest.as_deref() == Some(name) || self.nearest.iter().any(|it| it.1 == name) {
            return;
        }
        self.latest = Some(name.into());
        self.nearest.insert((strsim::levenshtein(name, &self.wanted), name.into()));
        if self.nearest.len() > MAX_NAMES + 1 {
            self.nearest.pop_last();
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.nearest.len()
    }

    /// Such as "; the tools are `a`, `b`". It is empty if there are none.
    pub(crate) fn offer(&self, what: &str) -> String {
        if self.nearest.is_empty() { String::new() } else { format!("; the {what} are {self}") }
    }
}

impl fmt::Display for Suggestions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.nearest.iter().take(MAX_NAMES);
        let mut names: Vec<_> = shown.map(|(_, name)| format!("`{name}`")).collect();
        names.sort();
        write!(f, "{}{}", names.join(", "), if self.len() > MAX_NAMES { " and more" } else { "" })
    }
}
