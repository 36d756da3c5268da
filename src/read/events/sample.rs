//! Chooses the runs whose phases' metadata is read in the search for traits.
//!
//! Reading that of every event would take four times as long as a report. The runs with the lowest
//! hashes of their ids are a fair sample, and the same one in any order of the input.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

const RUNS: usize = 300;

#[derive(Debug)]
pub(crate) struct RunSample {
    lowest: Mutex<BTreeSet<u64>>,
    /// No higher hash is in the sample. It only falls, so a run that is in it at the end always was.
    bar: AtomicU64,
}

impl Default for RunSample {
    fn default() -> Self {
        Self { lowest: Mutex::default(), bar: u64::MAX.into() }
    }
}

impl RunSample {
    /// Whether the run is in the sample of those that have been offered so far.
    #[inline]
    pub(crate) fn offer(&self, run_id: &str) -> bool {
        if !self.has(run_id) {
            return false;
        }
        let mut lowest = self.lowest.lock();
        lowest.insert(xxh3_64(run_id.as_bytes()));
        if lowest.len() > RUNS
            && let Some(highest) = lowest.pop_last()
        {
            self.bar.fetch_min(highest - 1, Ordering::Relaxed);
        }
        true
    }

    #[inline]
    pub(crate) fn has(&self, run_id: &str) -> bool {
        run_id.is_empty() || xxh3_64(run_id.as_bytes()) <= self.bar.load(Ordering::Relaxed)
    }
}
