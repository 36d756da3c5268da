//! Jaeger on Cassandra reads the newest `3 × limit` rows of an index that has a row for each span,
//! and returns their traces. So an answer with fewer traces than the limit may still be cut.
//!
//! The API does not say which store is behind it, so every Jaeger is suspected until an answer
//! shows otherwise.

use std::ops::Range;

use super::search::{Hit, MICROSECOND, Rows};
use crate::util::clock::Nanos;

const ROWS_PER_TRACE: usize = 3;

/// Judges the answer to a search of `range` for `limit` traces.
pub(super) fn rows(traces: &[Hit], range: &Range<Nanos>, limit: usize) -> Rows {
    let max_rows = limit.saturating_mul(ROWS_PER_TRACE);
    let indexed = |hit: &Hit| {
        let inside = hit.times.iter().filter(|time| range.contains(time));
        inside.map(|time| time / MICROSECOND).collect::<Vec<_>>()
    };
    let by_trace: Vec<_> = traces.iter().map(indexed).collect();
    let mut times = by_trace.concat();
    if times.len() < max_rows {
        return Rows::BelowLimit;
    }

    // How many rows must have been read to reach the last trace? Spans of the same microsecond may
    // share a row. The factor of 2 allows for spans that arrived after the index was read.
    let last_reached = by_trace.iter().filter_map(|times| times.iter().max()).min();
    times.retain(|time| Some(time) > last_reached);
    times.sort_unstable();
    times.dedup();
    if times.len() / 2 >= max_rows { Rows::Unlimited } else { Rows::MaybeAtLimit }
}

/// A limit under which this many spans fit, with room to spare.
pub(super) fn limit_for(spans: usize) -> usize {
    2 * spans.div_ceil(ROWS_PER_TRACE)
}
