//! What changed between two reports. docs/statistics.md explains the method.

mod evidence;
mod sample;
#[cfg(test)]
mod simulation;

use std::collections::BTreeMap;

use self::evidence::Evidence;
pub(super) use self::sample::Samples;
use super::rows::RowId;
use super::traits::Trait;
use super::{Gate, Kind, Report, Row};
use crate::report::select::{Caveats, union};
use crate::report::statistics::Shift;
use crate::util::words::words;

/// From this many spans on, enough are above p99 to judge by it.
const FEWEST_FOR_P99: u64 = 2_000;

const BY_CALL: &str = "a side has no runs, or a few that are all inferred, so each call is a unit \
    of evidence: calls that rise and fall together may then pass for a change";

/// What changed between two reports.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// By their verdicts, and then by the time of their own that they add.
    pub(crate) changes: Vec<Change>,
    pub(crate) caveats: Caveats,
    /// The smallest change that counts, such as 0.1 for 10%.
    pub(crate) threshold: f64,
    /// The top-level runs of each side.
    pub(crate) runs: [usize; 2],
}

/// One row on both sides.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) id: RowId,
    /// `None` if it was added.
    pub(crate) base: Option<Row>,
    /// `None` if it was removed.
    pub(crate) new: Option<Row>,
    /// All that holds for it, the worst first. There is at least one.
    verdicts: Vec<Verdict>,
    /// The percentile by which it has moved, or else 50.
    pub(crate) percentile: u8,
    /// If it is slower only in the runs that have one of some values, those.
    pub(crate) only_for: Vec<Trait>,
}

words! {
    /// What can be said of a row, the worst first.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub(crate) enum Verdict {
        /// Its median or its tail is slower.
        Slower = "slower",
        /// A larger part of it fails.
        MoreFailures = "more_failures",
        /// A larger part of it is cancelled, interrupted or unfinished.
        MoreCutOff = "more_cut_off",
        /// Only the new side has it.
        Added = "added",
        /// Only the base has it.
        Removed = "removed",
        /// One side has too few runs with it to tell.
        TooFew = "too_few",
        /// Its median or its mean has moved by more than the threshold, but that may be chance.
        Unclear = "unclear",
        /// No change was shown.
        Same = "same",
        /// Its median or its tail is faster, and neither is slower.
        Faster = "faster",
    }
}

impl Verdict {
    pub(crate) fn is_regression(self) -> bool {
        self <= Self::MoreCutOff
    }
}

impl Comparison {
    /// A verdict needs statistical evidence, and a change above `threshold`, such as 0.1 for 10%.
    pub fn new(base: &Report, new: &Report, threshold: f64) -> Self {
        let (sides, mut rows) = ([base, new], BTreeMap::<&RowId, [Option<&Row>; 2]>::new());
        for (side, report) in sides.into_iter().enumerate() {
            let judged = report.rows.0.iter().filter(|row| !row.is_wait);
            judged.for_each(|row| rows.entry(&row.id).or_default()[side] = Some(row));
        }
        let is_by_call = sides.iter().any(|side| side.samples.lacks_runs());
        let samples =
            sides.map(|Report { samples, .. }| match is_by_call && !samples.has_true_runs {
                true => &samples.by_call,
                false => &samples.by_run,
            });

        let evidence = evidence::of_rows(samples, &Vec::from_iter(rows.keys().copied()));
        let change = |((id, rows), evidence): ((&RowId, [Option<&Row>; 2]), _)| {
            let (verdicts, percentile) = match rows {
                [None, _] => (vec![Verdict::Added], 50),
                [_, None] => (vec![Verdict::Removed], 50),
                [Some(base), Some(new)] => {
                    Judge { sides: [base, new], evidence, threshold }.verdicts()
                }
            };
            let only_for = match verdicts[0] {
                Verdict::Slower => evidence::only_for(samples, id, threshold),
                _ => Vec::new(),
            };
            let [base, new] = rows.map(Option::<&Row>::cloned);
            Change { id: id.clone(), base, new, verdicts, percentile, only_for }
        };
        let mut changes: Vec<_> = rows.into_iter().zip(evidence).map(change).collect();
        changes.sort_by(|a, b| {
            let order = |it: &Change| (it.verdict(), it.id.kind == Kind::Agent);
            order(a).cmp(&order(b)).then(b.added_time().total_cmp(&a.added_time()))
        });

        let partial = union(sides.map(|it| &it.caveats.partial));
        let mut warnings = union(sides.map(|it| &it.caveats.warnings));
        warnings.extend(is_by_call.then(|| BY_CALL.to_owned()));
        let scope = format!("Base: {} New: {}", base.caveats.scope, new.caveats.scope);
        Self {
            changes,
            caveats: Caveats { partial, warnings, scope, ..Caveats::default() },
            threshold,
            runs: sides.map(|side| side.samples.runs),
        }
    }

    /// It fails on a row that is slower, fails more or is cut off more. It cannot pass on partial
    /// data, or on nothing.
    pub fn gate(&self) -> Gate {
        let has = |wanted: fn(Verdict) -> bool| self.changes.iter().any(|it| wanted(it.verdict()));
        if has(Verdict::is_regression) {
            Gate::Failed
        } else if self.caveats.partial.is_empty() && has(|verdict| verdict > Verdict::TooFew) {
            Gate::Passed
        } else {
            Gate::Undecided
        }
    }
}

impl Change {
    pub(crate) fn verdict(&self) -> Verdict {
        self.verdicts[0]
    }

    pub(crate) fn is(&self, verdict: Verdict) -> bool {
        self.verdicts.contains(&verdict)
    }

    /// The time of the new side's spans outside any step under them, less what as many of the
    /// base's would have had.
    pub(crate) fn added_time(&self) -> f64 {
        let Some(new) = &self.new else { return 0.0 };
        let mean = |it: &Row| it.innermost as f64 / it.measured.max(1) as f64;
        new.innermost as f64 - self.base.as_ref().map_or(0.0, mean) * new.measured as f64
    }
}

struct Judge<'a> {
    sides: [&'a Row; 2],
    evidence: Evidence,
    threshold: f64,
}

impl Judge<'_> {
    fn verdicts(&self) -> (Vec<Verdict>, u8) {
        let (speed, percentile) = self.speed();
        let rises =
            |shift, rate: fn(&Row) -> f64| shift == Some(Shift::Rise) && self.moved(rate) == shift;
        let mut verdicts = vec![speed];
        verdicts.extend(
            rises(self.evidence.failures, Row::failure_rate).then_some(Verdict::MoreFailures),
        );
        verdicts
            .extend(rises(self.evidence.cut_off, Row::cut_off_rate).then_some(Verdict::MoreCutOff));
        verdicts.sort();
        (verdicts, percentile)
    }

    fn speed(&self) -> (Verdict, u8) {
        let Evidence { can_time, middle, upper, tail, .. } = self.evidence;
        if !can_time {
            return (Verdict::TooFew, 50);
        }
        let time = |rank| {
            move |row: &Row| row.latency.as_ref().map_or(0.0, |it| it.percentile(rank) as f64)
        };
        let mean = self.moved(|row| row.latency.as_ref().map_or(0.0, |it| it.mean));
        // A high percentile moves far by chance, so weaker evidence for it needs the mean to agree.
        let tail = tail.or(upper.or(middle).filter(|&shift| Some(shift) == mean));
        let has_p99 = self.sides[0].measured + self.sides[1].measured >= FEWEST_FOR_P99;
        let claims = [(50, middle), (95, tail), (99, tail.filter(|_| has_p99))];

        let shown = claims
            .into_iter()
            .filter(|&(rank, shift)| shift.is_some() && self.moved(time(rank)) == shift);
        // The median is the easier figure to read, so the tail is named only if it moved far more.
        let weight = |rank: u8| {
            let [base, new] = self.sides.map(time(rank));
            (new / base).ln().abs() * if rank == 50 { 2.0 } else { 1.0 }
        };
        let verdicts = shown.map(|(rank, shift)| {
            (if shift == Some(Shift::Rise) { Verdict::Slower } else { Verdict::Faster }, rank)
        });
        match verdicts.min_by(|a, b| a.0.cmp(&b.0).then(weight(b.1).total_cmp(&weight(a.1)))) {
            Some(found) => found,
            None if self.moved(time(50)).is_some() => (Verdict::Unclear, 50),
            None if mean.is_some() => {
                (Verdict::Unclear, if self.moved(time(95)).is_some() { 95 } else { 99 })
            }
            None => (Verdict::Same, 50),
        }
    }

    /// Which way a figure has moved, if by more than the threshold.
    fn moved(&self, figure: impl Fn(&Row) -> f64) -> Option<Shift> {
        let [base, new] = self.sides.map(figure);
        let shift = if new > base { Shift::Rise } else { Shift::Fall };
        ((new - base).abs() > base * self.threshold).then_some(shift)
    }
}
