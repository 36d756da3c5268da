//! Every value kept exactly, in a few bytes each.
//!
//! Exact percentiles need all the values, but only in ascending order. So values are sorted in
//! batches and stored as the gaps between neighbours, which are small.

use std::sync::Arc;

use itertools::Itertools;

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

    pub(super) fn sorted(&self) -> Sorted {
        let loose = pack(self.loose.iter().copied().sorted_unstable());
        let batches = self.packed.iter().chain([&loose]).map(|batch| unpack(batch));
        Sorted(pack(batches.kmerge()).into())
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sorted(Arc<[u8]>);

impl Sorted {
    pub(crate) fn ascending(&self) -> impl Iterator<Item = Nanos> {
        unpack(&self.0)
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
