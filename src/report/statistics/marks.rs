//! Finds the values that mark some units out from the rest.

use statrs::distribution::{DiscreteCDF, Hypergeometric};

/// The chance that any value is named where none marks anything. It leaves a margin under 5%.
const FALSE_ALARMS: f64 = 0.04;

/// A value must be this much more common among the picked units, so that many units do not make a
/// trifle a finding.
const LEAST_GAP: f64 = 0.1;

/// A value that may mark the picked units. Each count is of the picked, and then of the rest.
#[derive(Debug)]
pub(crate) struct Candidate<T> {
    pub(crate) what: T,
    pub(crate) holders: [u64; 2],
    pub(crate) units: [u64; 2],
}

impl<T> Candidate<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Candidate<U> {
        Candidate { what: change(self.what), holders: self.holders, units: self.units }
    }

    pub(crate) fn shares(&self) -> [f64; 2] {
        [0, 1].map(|side| self.holders[side] as f64 / self.units[side].max(1) as f64)
    }

    /// Fisher's exact test: the chance that `picked` or more of its holders are picked.
    fn chance(&self, picked: u64) -> f64 {
        let [holders, units] = [self.holders, self.units].map(|it| it[0] + it[1]);
        let draws = Hypergeometric::new(units, holders, self.units[0]).ok();
        draws.zip(picked.checked_sub(1)).map_or(1.0, |(draws, fewer)| draws.sf(fewer))
    }
}

/// Those with evidence, the strongest first. The chance of a false alarm is divided among all that
/// have enough holders to give any (Tarone's correction).
pub(crate) fn marks<T>(candidates: Vec<Candidate<T>>) -> Vec<Candidate<T>> {
    let at_best = |it: &Candidate<T>| it.chance(it.units[0].min(it.holders[0] + it.holders[1]));
    let mut best: Vec<_> = candidates.iter().map(at_best).collect();
    best.sort_by(f64::total_cmp);
    let is_enough =
        |&tests: &usize| best.get(tests).is_none_or(|&it| it > FALSE_ALARMS / tests as f64);
    let bar = FALSE_ALARMS / (1..).find(is_enough).unwrap_or(1) as f64;

    let differs = |it: &Candidate<T>| it.shares()[0] >= it.shares()[1] + LEAST_GAP;
    let tested = candidates.into_iter().filter(differs).map(|it| (it.chance(it.holders[0]), it));
    let mut found: Vec<_> = tested.filter(|it| it.0 <= bar).collect();
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    found.into_iter().map(|it| it.1).collect()
}
