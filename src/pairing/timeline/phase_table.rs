//! A call's phases by name, in the order in which they were first seen.

use compact_str::CompactString;
use foldhash::HashMap;

/// Up to this many, comparing names is cheaper than hashing them.
const FEW: usize = 8;

pub(super) struct PhaseTable<T> {
    entries: Vec<(CompactString, T)>,
    /// `None` while there are few.
    positions: Option<Box<HashMap<CompactString, usize>>>,
}

impl<T> Default for PhaseTable<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), positions: None }
    }
}

impl<T> PhaseTable<T> {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn get(&self, name: &str) -> Option<&T> {
        Some(&self.entries[self.position(name)?].1)
    }

    #[inline]
    pub(super) fn get_or_insert_with(&mut self, name: &str, new: impl FnOnce() -> T) -> &mut T {
        let position = self.position(name).unwrap_or_else(|| {
            self.entries.push((name.into(), new()));
            self.index_the_rest();
            self.entries.len() - 1
        });
        &mut self.entries[position].1
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut T)> {
        self.entries.iter_mut().map(|(name, value)| (name.as_str(), value))
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.entries.retain(|(_, value)| keep(value));
        self.positions = None;
        self.index_the_rest();
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        match &self.positions {
            None => self.entries.iter().rposition(|(known, _)| known == name),
            Some(positions) => positions.get(name).copied(),
        }
    }

    fn index_the_rest(&mut self) {
        if self.entries.len() > FEW {
            let positions = self.positions.get_or_insert_default();
            let rest = self.entries.iter().enumerate().skip(positions.len());
            positions.extend(rest.map(|(position, (name, _))| (name.clone(), position)));
        }
    }
}
