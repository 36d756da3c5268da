//! Stretches of time that may overlap, in a few bytes each.

use std::ops::Range;
use std::time::Duration;

use super::multiset::Multiset;
use crate::util::clock::Nanos;

/// Which end belongs to which start does not change what is covered, so the two are kept apart.
#[derive(Debug, Default)]
pub(super) struct Intervals {
    starts: Multiset,
    ends: Multiset,
}

impl Intervals {
    pub(super) fn insert(&mut self, interval: Range<Nanos>) {
        self.starts.insert(interval.start);
        self.ends.insert(interval.end.max(interval.start));
    }

    /// Intervals that cover the same time, by their starts.
    pub(super) fn ascending(&mut self) -> impl Iterator<Item = Range<Nanos>> {
        self.starts.ascending().zip(self.ends.ascending()).map(|(start, end)| start..end)
    }

    /// The intervals of both, by their starts.
    pub(super) fn with(&mut self, other: &mut Self) -> impl Iterator<Item = Range<Nanos>> {
        let (mut ours, mut theirs) = (self.ascending().peekable(), other.ascending().peekable());
        std::iter::from_fn(move || {
            let limit = theirs.peek().map_or(Nanos::MAX, |next| next.start);
            ours.next_if(|next| next.start <= limit).or_else(|| theirs.next())
        })
    }
}

/// The time in `whole` that any of the `ascending` intervals covers.
pub(super) fn covered(
    whole: Range<Nanos>,
    ascending: impl Iterator<Item = Range<Nanos>>,
) -> Duration {
    let (mut total, mut reached) = (0, whole.start);
    for interval in ascending {
        let end = interval.end.min(whole.end);
        total += end.saturating_sub(interval.start.max(reached));
        reached = reached.max(end);
    }
    Duration::from_nanos(total)
}
