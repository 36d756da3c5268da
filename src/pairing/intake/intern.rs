//! The few names that recur on every span, kept for good.
//!
//! The SDK takes a `&'static str` without allocating or counting references, and so without
//! contending with the thread that later frees the span.

use std::borrow::Cow;
use std::collections::BTreeSet;

use parking_lot::Mutex;

/// What all sinks together may keep. Past it, names are copied as they are needed.
const MAX_BYTES: usize = 1 << 20;

/// A guess at what a name takes besides its text.
const OVERHEAD: usize = 48;

/// Cheap to clone, unless the process has run out of room for names.
pub(crate) type Interned = Cow<'static, str>;

pub(crate) fn intern(name: &str) -> Interned {
    static KEPT: Mutex<(BTreeSet<&'static str>, usize)> = Mutex::new((BTreeSet::new(), 0));
    let (names, bytes) = &mut *KEPT.lock();
    if let Some(&kept) = names.get(name) {
        return kept.into();
    }
    if *bytes + name.len() + OVERHEAD > MAX_BYTES {
        return name.to_owned().into();
    }
    *bytes += name.len() + OVERHEAD;
    let kept: &'static str = name.to_owned().leak();
    names.insert(kept);
    kept.into()
}
