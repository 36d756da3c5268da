//! What changed between two reports. docs/comparing.md explains the method.

use std::collections::BTreeMap;

use super::evidence::{self, Evidence};
use super::rows::RowId;
use super::{Gate, Kind, Report, Row};
use crate::report::select::Caveats;

/// The chance that a whole comparison finds a change where there is none.
const FALSE_ALARMS: f64 = 0.05;

/// A row's share of that chance is split between the shift, the tail and the failures.
const SHARES: [f64; 3] = [0.5, 0.25, 0.25];

/// With fewer spans on either side, a row is not judged.
const FEWEST: u64 = 10;

/// From this many spans on, enough are above p99 to test that too.
const FEWEST_FOR_P99: u64 = 2_000;

/// What changed between two reports.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// By their verdicts. Within one, phases and models come first, by the time that they add.
    pub(crate) changes: Vec<Change>,
    pub(crate) caveats: Caveats,
    /// The smallest change that counts, such as 0.1 for 10%.
    pub(crate) threshold: f64,
}

/// One row on both sides.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) id: RowId,
    /// `None` if it was added.
    pub(crate) base: Option<Row>,
    /// `None` if it was removed.
    pub(crate) new: Option<Row>,
    pub(crate) verdict: Verdict,
    /// The percentile by which it is slower or faster, or else 50.
    pub(crate) percentile: u8,
    /// Whether it fails more often, even if its verdict is that it is slower.
    pub(crate) fails_more: bool,
}

/// What can be said of a row, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    /// Its median or its tail is slower.
    Slower,
    /// A larger part of it fails.
    MoreFailures,
    /// Only the new side has it.
    Added,
    /// Only the base has it.
    Removed,
    /// One side has too few spans to tell.
    TooFew,
    /// No change was shown.
    Same,
    /// Its median or its tail is faster, and neither is slower.
    Faster,
}

impl Verdict {
    /// Such as `more_failures`.
    pub(crate) fn as_str(self) -> &'static str {
        ["slower", "more_failures", "added", "removed", "too_few", "same", "faster"][self as usize]
    }

    pub(crate) fn is_regression(self) -> bool {
        self <= Self::MoreFailures
    }
}

impl Comparison {
    /// A verdict needs statistical evidence, and a change above `threshold`, such as 0.1 for 10%.
    pub fn new(base: &Report, new: &Report, threshold: f64) -> Self {
        let mut rows = BTreeMap::<RowId, [Option<Row>; 2]>::new();
        for (side, report) in [base, new].into_iter().enumerate() {
            report
                .rows
                .0
                .iter()
                .for_each(|it| rows.entry(it.id.clone()).or_default()[side] = Some(it.clone()));
        }
        let is_judged = |side: &Option<Row>| side.as_ref().is_some_and(|it| it.all() >= FEWEST);
        let judged = rows.values().filter(|sides| sides.iter().all(is_judged)).count();
        let judge = Judge { chance: FALSE_ALARMS / judged.max(1) as f64, threshold };

        let mut changes: Vec<_> = rows.into_iter().map(|(id, it)| judge.change(id, it)).collect();
        changes.sort_by(|a, b| {
            let order = |change: &Change| (change.verdict, !change.is_leaf());
            order(a).cmp(&order(b)).then(b.added_time().total_cmp(&a.added_time()))
        });
        let both = |list: fn(&Caveats) -> &Vec<String>| {
            let all = [base, new].into_iter().flat_map(|side| list(&side.caveats)).cloned();
            all.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        };
        let caveats =
            Caveats { partial: both(|it| &it.partial), warnings: both(|it| &it.warnings) };
        Self { changes, caveats, threshold }
    }

    /// It fails on a row that is slower or fails more, and cannot pass on partial data or on nothing.
    pub fn gate(&self) -> Gate {
        let has = |wanted: fn(Verdict) -> bool| self.changes.iter().any(|it| wanted(it.verdict));
        if has(Verdict::is_regression) {
            Gate::Failed
        } else if self.caveats.partial.is_empty() && has(|verdict| verdict >= Verdict::Same) {
            Gate::Passed
        } else {
            Gate::Undecided
        }
    }
}

impl Change {
    /// Whether its time is its own, and not that of other rows.
    pub(crate) fn is_leaf(&self) -> bool {
        matches!(self.id.kind, Kind::Phase | Kind::Model)
    }

    /// What the new side's spans took, less what as many of the base's would have.
    pub(crate) fn added_time(&self) -> f64 {
        let Some(new) = &self.new else { return 0.0 };
        let mean = |it: &Row| it.total as f64 / it.measured.max(1) as f64;
        new.total as f64 - self.base.as_ref().map_or(0.0, mean) * new.measured as f64
    }
}

struct Judge {
    /// Of a false alarm in one row.
    chance: f64,
    threshold: f64,
}

impl Judge {
    fn change(&self, id: RowId, [base, new]: [Option<Row>; 2]) -> Change {
        let sides = base.as_ref().zip(new.as_ref()).map(<[_; 2]>::from);
        let fails_more = sides.is_some_and(|sides| self.fails_more(sides));
        let (verdict, percentile) = match sides.map(|sides| self.speed(sides)) {
            None if base.is_none() => (Verdict::Added, 50),
            None => (Verdict::Removed, 50),
            Some((speed, _)) if fails_more && speed != Verdict::Slower => {
                (Verdict::MoreFailures, 50)
            }
            Some(speed) => speed,
        };
        Change { id, base, new, verdict, percentile, fails_more }
    }

    fn fails_more(&self, sides: [&Row; 2]) -> bool {
        let evidence = || evidence::proportion(sides.map(|it| it.failed), sides.map(Row::all));
        sides.iter().all(|side| side.all() >= FEWEST)
            && self.is_rise(evidence(), SHARES[2], sides.map(Row::failure_rate)) == Some(true)
    }

    fn speed(&self, sides: [&Row; 2]) -> (Verdict, u8) {
        let sizes = sides.map(|side| side.measured);
        let latencies = sides.map(|side| side.latency.as_ref().filter(|_| side.measured >= FEWEST));
        let [Some(base), Some(new)] = latencies else { return (Verdict::TooFew, 50) };
        let durations = [&base.durations, &new.durations];

        let tails = if sizes[0] + sizes[1] >= FEWEST_FOR_P99 { &[95, 99][..] } else { &[95] };
        let share = SHARES[1] / tails.len() as f64;
        let tails =
            tails.iter().map(|&it| (it, evidence::tail(durations, sizes, it.into()), share));
        let tests = [(50, evidence::shift(durations), SHARES[0])].into_iter().chain(tails);
        let findings = tests.filter_map(|(percentile, evidence, share)| {
            let times = [base, new].map(|side| side.percentile(percentile) as f64);
            let is_rise = self.is_rise(evidence, share, times)?;
            let factor = times[0].max(times[1]) / times[0].min(times[1]);
            Some((if is_rise { Verdict::Slower } else { Verdict::Faster }, percentile, factor))
        });
        // The median is the easier figure to read, so the tail is named only if it moved far more.
        let weight =
            |&(_, rank, factor): &(_, u8, f64)| factor.ln() * if rank == 50 { 2.0 } else { 1.0 };
        let worst = findings.min_by(|a, b| a.0.cmp(&b.0).then(weight(b).total_cmp(&weight(a))));
        worst.map_or((Verdict::Same, 50), |(verdict, percentile, _)| (verdict, percentile))
    }

    /// `None` unless the evidence is strong enough, and the figure moved that way by enough.
    fn is_rise(&self, evidence: Evidence, share: f64, [base, new]: [f64; 2]) -> Option<bool> {
        let moved = if evidence.is_rise { new - base } else { base - new };
        (evidence.p_value <= self.chance * share && moved > base * self.threshold)
            .then_some(evidence.is_rise)
    }
}
