//! How far each group of a report differs from the rest. It describes, and tests nothing.

use super::Row;

/// With fewer spans in a group, or outside it, it is not set against the rest.
const FEWEST: u64 = 3;

/// It stands out if it takes this many times as long.
const NOTABLE: f64 = 1.25;

/// A row of one group, against the same row of all other groups. Times are means, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standout {
    pub(crate) mean: f64,
    pub(crate) mean_of_rest: f64,
    /// The time that the group's spans have more, outside any step under them.
    pub(crate) added: f64,
}

impl Standout {
    /// `None` unless `part`, which is a part of `all`, stands out.
    pub(crate) fn of(part: &Row, all: &Row) -> Option<Self> {
        let rest = all.measured.checked_sub(part.measured)?;
        let means = |time: fn(&Row) -> u64| {
            (
                time(part) as f64 / part.measured as f64,
                time(all).saturating_sub(time(part)) as f64 / rest as f64,
            )
        };
        let ((mean, mean_of_rest), own) =
            (means(|it| it.total - it.waited), means(|it| it.innermost));
        let stands_out = part.measured.min(rest) >= FEWEST && mean > NOTABLE * mean_of_rest;
        stands_out.then_some(Self {
            mean,
            mean_of_rest,
            added: (own.0 - own.1) * part.measured as f64,
        })
    }
}
