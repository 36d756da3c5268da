//! Remembers the latest timestamped events, to know one when it comes again.

use std::collections::VecDeque;

use crate::util::clock::Nanos;
use crate::util::generations::Generations;

/// At least this many are remembered.
pub(super) const GENERATION: usize = 100_000;

/// Up to this many events of one instant are compared one by one.
const FEW: usize = 32;

/// A repeat has the timestamp of its original. So while time only moves on, just the events of the
/// latest instant need searching, and the rest are not put in the map, which is slow at this size.
pub(super) struct Seen<V> {
    unindexed: VecDeque<(u64, V)>,
    indexed: Generations<V>,
    latest: Nanos,
    /// How many at the end of `unindexed` are all those of the `latest` instant. `FEW` if none are.
    at_latest: usize,
}

impl<V> Seen<V> {
    pub(super) fn new() -> Self {
        let indexed = Generations::new(GENERATION, |_| 1);
        Self { unindexed: VecDeque::new(), indexed, latest: 0, at_latest: 0 }
    }

    /// Returns the value that the event with this digest and time had.
    #[inline]
    pub(super) fn insert(&mut self, digest: u64, time: Nanos, value: V) -> Option<V> {
        let key = digest ^ time;
        if time > self.latest {
            (self.latest, self.at_latest) = (time, 0);
        }
        if time < self.latest || self.at_latest == FEW {
            self.at_latest = FEW;
            self.unindexed.drain(..).for_each(|(key, it)| drop(self.indexed.insert(key, it)));
            return self.indexed.insert(key, value);
        }
        let mut at_latest = self.unindexed.iter_mut().rev().take(self.at_latest);
        if let Some((_, known)) = at_latest.find(|known| known.0 == key) {
            return Some(std::mem::replace(known, value));
        }
        if self.unindexed.len() == 2 * GENERATION {
            self.unindexed.pop_front();
        }
        self.unindexed.push_back((key, value));
        self.at_latest += 1;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_a_plain_map_does() {
        let (mut seen, mut map) = (Seen::new(), std::collections::HashMap::new());
        let (mut random, mut latest) = (fastrand::Rng::with_seed(1), 10);
        for step in 0..20_000 {
            latest += u64::from(random.u8(..if step % 4_000 < 2_000 { 3 } else { 60 }) == 0);
            let time = latest - if random.u8(..50) == 0 { random.u64(..5) } else { 0 };
            let digest = random.u64(..60) << 32;
            assert_eq!(seen.insert(digest, time, step), map.insert((digest, time), step));
        }
    }
}
