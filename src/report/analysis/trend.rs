//! Durations over time, in a bounded number of bins.

use std::collections::BTreeMap;

use crate::util::clock::Nanos;

const MAX_BINS: u64 = 64;

/// Its bins are a power of two wide, and aligned to the epoch. So they can be joined in pairs as
/// the time grows, and the result does not depend on the order of the spans.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trend {
    shift: u32,
    bins: BTreeMap<u64, Bin>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bin {
    count: u64,
    total: u128,
    pub(crate) max: Nanos,
}

impl Bin {
    pub(crate) fn mean(self) -> Nanos {
        (self.total / u128::from(self.count)) as Nanos
    }
}

impl Trend {
    pub(super) fn add(&mut self, start: Nanos, length: Nanos) {
        self.add_bin(start, Bin { count: 1, total: length.into(), max: length });
    }

    /// The bins that are not empty, each with its start.
    pub(crate) fn bins(&self) -> impl DoubleEndedIterator<Item = (Nanos, Bin)> {
        self.bins.iter().map(|(index, bin)| (index << self.shift, *bin))
    }

    fn add_bin(&mut self, start: Nanos, more: Bin) {
        let bin = self.bins.entry(start >> self.shift).or_default();
        *bin = Bin {
            count: bin.count + more.count,
            total: bin.total + more.total,
            max: bin.max.max(more.max),
        };
        while let Some((first, last)) = self.bins.keys().next().zip(self.bins.keys().next_back())
            && last - first >= MAX_BINS
        {
            self.widen();
        }
    }

    fn widen(&mut self) {
        let wider = Self { shift: self.shift + 1, bins: BTreeMap::new() };
        std::mem::replace(self, wider).bins().for_each(|(start, bin)| self.add_bin(start, bin));
    }
}
