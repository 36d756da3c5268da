//! Every value kept exactly, in a few bytes each.
//!
//! Exact percentiles need all the values, but only in ascending order. So values are sorted in
//! batches and stored as the gaps between neighbours, which are small.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::sync::Arc;
use std::{fmt, iter};

use crate::util::clock::{MILLISECOND, Nanos};

const BATCH: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(super) struct Multiset {
    packed: Vec<Box<[u8]>>,
    loose: Vec<Nanos>,
}

impl Multiset {
    pub(super) fn insert(&mut self, value: Nanos) {
        self.loose.push(value);
        if self.loose.len() == BATCH {
            self.loose.sort_unstable();
            self.packed.push(pack(self.loose.drain(..)));
        }
    }

    pub(super) fn len(&self) -> u64 {
        (self.packed.len() * BATCH + self.loose.len()) as u64
    }

    pub(super) fn sorted(&mut self) -> Sorted {
        Sorted(pack(self.ascending()).into())
    }

    /// All the values, by merging the batches.
    fn ascending(&mut self) -> impl Iterator<Item = Nanos> {
        self.loose.sort_unstable();
        let mut loose = self.loose.iter().copied().peekable();
        let mut batches: Vec<_> = self.packed.iter().map(|batch| unpack(batch)).collect();
        let mut heads: BinaryHeap<_> = (batches.iter_mut().enumerate())
            .filter_map(|(index, batch)| Some(Reverse((batch.next()?, index))))
            .collect();
        iter::from_fn(move || {
            let lowest_packed = heads.peek().map_or(Nanos::MAX, |&Reverse((head, _))| head);
            loose.next_if(|&value| value <= lowest_packed).or_else(|| {
                let mut lowest = heads.peek_mut()?;
                let Reverse((value, index)) = *lowest;
                match batches[index].next() {
                    Some(next) => *lowest = Reverse((next, index)),
                    None => drop(PeekMut::pop(lowest)),
                }
                Some(value)
            })
        })
    }
}

impl FromIterator<Nanos> for Multiset {
    fn from_iter<I: IntoIterator<Item = Nanos>>(values: I) -> Self {
        let mut all = Self::default();
        values.into_iter().for_each(|value| all.insert(value));
        all
    }
}

/// The values of a finished multiset.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Sorted(Arc<[u8]>);

impl Sorted {
    pub(crate) fn ascending(&self) -> impl Iterator<Item = Nanos> {
        unpack(&self.0)
    }
}

impl fmt::Debug for Sorted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sorted").finish_non_exhaustive()
    }
}

/// Writes each gap as a LEB128 number. Markers are milliseconds, so most gaps are whole ones; the
/// lowest bit says which unit a gap is in.
fn pack(ascending: impl Iterator<Item = Nanos>) -> Box<[u8]> {
    let mut bytes = Vec::new();
    let mut previous = 0;
    for value in ascending {
        let gap = value - previous;
        previous = value;
        let mut code = match gap % MILLISECOND {
            0 => u128::from(gap / MILLISECOND) << 1 | 1,
            _ => u128::from(gap) << 1,
        };
        while code >= 0x80 {
            bytes.push(code as u8 | 0x80);
            code >>= 7;
        }
        bytes.push(code as u8);
    }
    bytes.into()
}

fn unpack(bytes: &[u8]) -> impl Iterator<Item = Nanos> {
    let mut value = 0;
    bytes.split_inclusive(|byte| byte & 0x80 == 0).map(move |digits| {
        let code = (digits.iter()).rfold(0, |code, byte| code << 7 | u128::from(byte & 0x7f));
        let unit = if code & 1 == 1 { MILLISECOND } else { 1 };
        value += (code >> 1) as Nanos * unit;
        value
    })
}
