//! Tools send the same few keys again and again. This saves building and judging each anew.

use std::cell::Cell;

use foldhash::HashMap;

use super::detail::KeyBits;
use crate::pairing::scrub::Secrecy;

/// A thread that has seen more keys is being sent data as keys, which is not worth keeping.
pub(super) const CAPACITY: usize = 512;

/// Keys also come in the same order each time, so each remembers which one followed it.
#[derive(Default)]
pub(super) struct KeyCache {
    entries: Vec<Entry>,
    places: HashMap<Box<str>, usize>,
    latest: usize,
}

struct Entry {
    path: Box<str>,
    known: KnownKey,
    next: usize,
}

impl KeyCache {
    #[inline(always)]
    pub(super) fn get(&mut self, path: &str) -> Option<&KnownKey> {
        let mut place = self.entries.get(self.latest)?.next;
        if *self.entries[place].path != *path {
            place = *self.places.get(path)?;
            self.entries[self.latest].next = place;
        }
        self.latest = place;
        Some(&self.entries[place].known)
    }

    pub(super) fn insert(&mut self, path: &str, known: KnownKey) {
        self.places.insert(path.into(), self.entries.len());
        self.entries.push(Entry { path: path.into(), known, next: 0 });
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }
}

#[derive(Clone)]
pub(super) struct KnownKey {
    pub(super) key: opentelemetry::Key,
    pub(super) bit: KeyBits,
    pub(super) secrecy: Secrecy,
    /// The key again, if it has no meaning to us, and no other path can give the same one.
    pub(super) plain: Option<&'static str>,
}

/// Lends this thread's cache, which holds only what `policy` has judged.
#[inline]
pub(super) fn with(policy: u64, work: impl FnOnce(&mut KeyCache)) {
    thread_local! {
        static KEYS: Cell<Option<Box<(u64, KeyCache)>>> = const { Cell::new(None) };
    }
    // A thread that is exiting has no cache.
    let kept = KEYS.try_with(Cell::take).ok().flatten().filter(|cache| cache.0 == policy);
    let mut cache = kept.unwrap_or_else(|| Box::new((policy, KeyCache::default())));
    work(&mut cache.1);
    let _ = KEYS.try_with(|keys| keys.set(Some(cache)));
}
