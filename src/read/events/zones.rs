//! Notices when a logger's times without a zone are not in UTC, from runs that also have events
//! with a zone.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use crate::model::event::outline::Outline;
use crate::util::clock::{MILLISECOND, Nanos};

/// How many runs are looked at: those with the lowest digests.
const SAMPLE: usize = 1_000;

/// Zones are at least a quarter of an hour apart.
const MAX_GAP: Nanos = 600_000 * MILLISECOND;

/// For each run, the first and the last time of its events with a zone, and of those without.
#[derive(Default)]
pub(super) struct Zones(BTreeMap<u64, [Option<(Nanos, Nanos)>; 2]>);

impl Zones {
    /// Events must come in the order of their times.
    pub(super) fn add(&mut self, event: &Outline<'_>) {
        let Some(time) = event.time.filter(|_| !event.run.is_empty()) else { return };
        let kinds = self.0.entry(xxh3_64(event.run.as_bytes())).or_default();
        kinds[usize::from(event.is_zoneless)].get_or_insert((time, time)).1 = time;
        if self.0.len() > SAMPLE {
            self.0.pop_last();
        }
    }

    pub(super) fn disagreement(self) -> Option<String> {
        let gaps = self.0.into_values().filter_map(|[zoned, zoneless]| {
            let ((a, b), (c, d)) = zoned.zip(zoneless)?;
            a.max(c).checked_sub(b.min(d))
        });
        let minutes = gaps.filter(|&gap| gap > MAX_GAP).min()?.div_ceil(60_000 * MILLISECOND);
        Some(format!(
            "times without a zone, which are read as UTC, lie about {minutes} minutes from the other \
             events of their runs, so work may count twice: give the logger's times a zone"
        ))
    }
}
