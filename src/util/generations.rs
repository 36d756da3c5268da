//! A map of bounded size that forgets its oldest entries, half of them at a time.

use foldhash::HashMap;

/// Its keys are digests. When the young generation is full, it replaces the old one.
pub(crate) struct Generations<V> {
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
    /// What the young generation weighs, and may weigh.
    weight: usize,
    max_weight: usize,
    weigh: fn(&V) -> usize,
}

impl<V> Generations<V> {
    pub(crate) fn new(max_weight: usize, weigh: fn(&V) -> usize) -> Self {
        Self { young: HashMap::default(), old: HashMap::default(), weight: 0, max_weight, weigh }
    }

    pub(crate) fn get(&self, key: u64) -> Option<&V> {
        self.young.get(&key).or_else(|| self.old.get(&key))
    }

    /// Protects an entry from the next eviction.
    pub(crate) fn renew(&mut self, key: u64) {
        self.old.remove(&key).map(|value| self.insert(key, value));
    }

    /// Returns the value that it had.
    pub(crate) fn insert(&mut self, key: u64, value: V) -> Option<V> {
        if self.weight >= self.max_weight {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            self.weight = 0;
        }
        self.weight += (self.weigh)(&value);
        let young = self.young.insert(key, value);
        self.count_out(young, key)
    }

    pub(crate) fn remove(&mut self, key: u64) -> Option<V> {
        let young = self.young.remove(&key);
        self.count_out(young, key)
    }

    /// Forgets everything. It gives back a large map's memory, so that the next call is cheap too.
    pub(crate) fn clear(&mut self) {
        self.young.clear();
        self.young.shrink_to(16);
        (self.old, self.weight) = (HashMap::default(), 0);
    }

    fn count_out(&mut self, young: Option<V>, key: u64) -> Option<V> {
        young.inspect(|value| self.weight -= (self.weigh)(value)).or_else(|| self.old.remove(&key))
    }

    #[cfg(test)]
    pub(crate) fn total_weight(&self) -> usize {
        self.young.values().chain(self.old.values()).map(self.weigh).sum()
    }
}
