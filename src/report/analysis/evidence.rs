//! The tests behind a comparison. None assumes anything of how durations are distributed.
//!
//! Each takes the base and the new side, and gives its two-sided p-value and its direction.

use statrs::distribution::{ContinuousCDF, DiscreteCDF, Hypergeometric, Normal};

use super::multiset::Sorted;

#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence {
    pub(super) p_value: f64,
    /// Whether it is the new side that is higher.
    pub(super) is_rise: bool,
}

impl Evidence {
    const NONE: Self = Self { p_value: 1.0, is_rise: false };
}

/// Whether one side's durations tend to be longer: the Mann–Whitney test, by its normal
/// approximation, corrected for ties.
pub(super) fn shift(sides: [&Sorted; 2]) -> Evidence {
    let (mut bases, mut news, mut wins, mut ties) = (0.0, 0.0, 0.0, 0.0);
    for [base, new] in counts_by_value(sides).map(|counts| counts.map(|count| count as f64)) {
        wins += new * (bases + base / 2.0);
        ties += (base + new).powi(3) - (base + new);
        (bases, news) = (bases + base, news + new);
    }
    let (all, pairs) = (bases + news, bases * news);
    let variance = pairs / 12.0 * (all + 1.0 - ties / (all * (all - 1.0)));
    let lead = wins - pairs / 2.0;
    Normal::new(0.0, variance.sqrt()).map_or(Evidence::NONE, |normal| Evidence {
        p_value: 2.0 * normal.sf(lead.abs() - 0.5),
        is_rise: lead > 0.0,
    })
}

/// Whether one side has more than its share of what is above a `percentile` of both together.
pub(super) fn tail(sides: [&Sorted; 2], sizes: [u64; 2], percentile: u64) -> Evidence {
    let allowed_above = (sizes[0] + sizes[1]) * (100 - percentile) / 100;
    let mut above = sizes;
    for [base, new] in counts_by_value(sides) {
        if above[0] + above[1] <= allowed_above {
            break;
        }
        let rest = [above[0] - base, above[1] - new];
        // Where the slowest all took the same time, as at a timeout, they are the tail.
        if rest == [0, 0] {
            break;
        }
        above = rest;
    }
    proportion(above, sizes)
}

/// Whether one side has more than its share of the `hits`: Fisher's exact test.
pub(super) fn proportion(hits: [u64; 2], sizes: [u64; 2]) -> Evidence {
    let all_hits = hits[0] + hits[1];
    Hypergeometric::new(sizes[0] + sizes[1], all_hits, sizes[1]).map_or(Evidence::NONE, |chance| {
        let as_high = hits[1].checked_sub(1).map_or(1.0, |fewer| chance.sf(fewer));
        let as_low = chance.cdf(hits[1]);
        Evidence { p_value: 2.0 * as_high.min(as_low), is_rise: as_high < as_low }
    })
}

/// For each distinct value from the lowest, how often each side has it.
fn counts_by_value(sides: [&Sorted; 2]) -> impl Iterator<Item = [u64; 2]> {
    let mut sides = sides.map(|side| side.ascending().peekable());
    std::iter::from_fn(move || {
        let lowest = sides.iter_mut().filter_map(|side| side.peek().copied()).min()?;
        let count = |side: &mut std::iter::Peekable<_>| {
            std::iter::from_fn(|| side.next_if_eq(&lowest)).count() as u64
        };
        Some(sides.each_mut().map(count))
    })
}
