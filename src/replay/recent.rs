//! A map that forgets its oldest entries.

use foldhash::HashMap;

/// It remembers at least this many, and at most twice as many.
const GENERATION: usize = 100_000;

/// Its keys are digests.
pub(super) struct Recent<V> {
    new: HashMap<u64, V>,
    old: HashMap<u64, V>,
}

impl<V> Recent<V> {
    pub(super) fn new() -> Self {
        Self { new: HashMap::default(), old: HashMap::default() }
    }

    pub(super) fn get(&self, key: u64) -> Option<&V> {
        self.new.get(&key).or_else(|| self.old.get(&key))
    }

    /// Returns the value that it had.
    pub(super) fn insert(&mut self, key: u64, value: V) -> Option<V> {
        if self.new.len() >= GENERATION {
            std::mem::swap(&mut self.new, &mut self.old);
            self.new.clear();
        }
        self.new.insert(key, value).or_else(|| self.old.remove(&key))
    }

    pub(super) fn remove(&mut self, key: u64) {
        self.new.remove(&key).or_else(|| self.old.remove(&key));
    }
}
