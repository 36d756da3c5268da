//! Tools send the same few keys again and again. This saves building and judging each anew.

use std::cell::RefCell;

use foldhash::HashMap;

/// A thread that has seen more keys is being sent data as keys, which is not worth keeping.
const CAPACITY: usize = 512;

thread_local! {
    static KEYS: RefCell<KeyCache> = RefCell::default();
}

#[derive(Default)]
pub(super) struct KeyCache {
    policy: u64,
    entries: Vec<Entry>,
    by_path: HashMap<Box<str>, usize>,
    /// The entry that was found last.
    latest: usize,
}

struct Entry {
    path: Box<str>,
    known: KnownKey,
    /// The entry that came after it last time. Keys recur in order, so most need no hashing.
    next: usize,
}

#[derive(Clone)]
pub(super) struct KnownKey {
    pub(super) key: opentelemetry::Key,
    /// One bit, chosen by the key.
    pub(super) fingerprint: u64,
    pub(super) is_secret: bool,
}

impl KeyCache {
    /// Lends this thread's cache, which holds only what `policy` has judged.
    #[inline]
    pub(super) fn with(policy: u64, work: impl FnOnce(&mut Self)) {
        let mut work = Some(work);
        let mut run = |cache: &mut Self| {
            if cache.policy != policy {
                *cache = Self { policy, ..Self::default() };
            }
            if let Some(work) = work.take() {
                work(cache);
            }
        };
        if KEYS.try_with(|cache| run(&mut cache.borrow_mut())).is_err() {
            // The thread is exiting, and its cache is gone.
            run(&mut Self::default());
        }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, path: &str) -> Option<&KnownKey> {
        let mut index = self.entries.get(self.latest)?.next;
        if *self.entries[index].path != *path {
            index = *self.by_path.get(path)?;
            self.entries[self.latest].next = index;
        }
        self.latest = index;
        Some(&self.entries[index].known)
    }

    pub(super) fn has_room(&self) -> bool {
        self.entries.len() < CAPACITY
    }

    pub(super) fn insert(&mut self, path: &str, known: KnownKey) {
        self.by_path.insert(path.into(), self.entries.len());
        self.entries.push(Entry { path: path.into(), known, next: 0 });
    }
}
