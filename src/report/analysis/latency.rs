//! How long the measured spans of a row took.

use super::multiset::{Multiset, Sorted};
use crate::util::clock::Nanos;

/// Half-decades from 1 ms to 100 s, so that one scale serves both a cache hit and a long build.
pub(crate) const BUCKET_EDGES: [Nanos; 11] = [
    1_000_000,
    3_000_000,
    10_000_000,
    30_000_000,
    100_000_000,
    300_000_000,
    1_000_000_000,
    3_000_000_000,
    10_000_000_000,
    30_000_000_000,
    100_000_000_000,
];

/// Percentiles are exact, by nearest rank.
#[derive(Clone, Debug)]
pub(crate) struct Latency {
    pub(crate) p50: Nanos,
    pub(crate) p95: Nanos,
    pub(crate) p99: Nanos,
    pub(crate) max: Nanos,
    pub(crate) mean: f64,
    /// How many took up to each edge, and then how many took longer.
    pub(crate) histogram: [u64; BUCKET_EDGES.len() + 1],
    pub(crate) durations: Sorted,
}

impl Latency {
    /// `None` if there are no durations.
    pub(super) fn of(durations: Multiset) -> Option<Self> {
        let ranks = [50, 95, 99, 100].map(|percent| (durations.len() * percent).div_ceil(100));
        let durations = (durations.len() > 0).then(|| durations.sorted())?;
        let (mut ranked, mut histogram) = ([0; 4], [0; BUCKET_EDGES.len() + 1]);
        let mut mean = 0.0;
        for (rank, duration) in (1..).zip(durations.ascending()) {
            mean += duration as f64 / ranks[3] as f64;
            histogram[BUCKET_EDGES.partition_point(|&edge| edge < duration)] += 1;
            for (slot, _) in ranked.iter_mut().zip(ranks).filter(|(_, wanted)| *wanted == rank) {
                *slot = duration;
            }
        }
        let [p50, p95, p99, max] = ranked;
        Some(Self { p50, p95, p99, max, mean, histogram, durations })
    }

    /// 100 is the maximum.
    pub(crate) fn percentile(&self, percentile: u8) -> Nanos {
        match percentile {
            50 => self.p50,
            95 => self.p95,
            99 => self.p99,
            _ => self.max,
        }
    }
}
