//! How often a comparison is right, on seeded log-normal durations in ten rows.
//!
//! `cargo test --lib simulation -- --nocapture` prints the rates that the manual states.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use statrs::distribution::{ContinuousCDF, LogNormal};

use super::multiset::Multiset;
use super::{Comparison, Latency, Report, Row, Rows, Verdict};

const ROWS: usize = 10;
const TRIALS: usize = 300;

#[derive(Clone, Copy)]
struct Workload {
    calls: u64,
    /// The deviation of the logarithm. At 0.5 the p95 is 2.3 times the median, and at 1 it is 5.2.
    skew: f64,
    failure_rate: f64,
    /// A part of the calls, and the factor by which they are slower.
    slowed: (f64, f64),
}

const USUAL: Workload = Workload { calls: 200, skew: 0.5, failure_rate: 0.03, slowed: (0.0, 1.0) };

impl Workload {
    fn row(self, name: usize, random: &mut TestRng) -> Row {
        let mut chance = || (f64::from(random.next_u32()) + 0.5) / 2_f64.powi(32);
        let millis = LogNormal::new(5.0, self.skew).unwrap();
        let (mut durations, mut row) = (Multiset::default(), Row::default());
        for _ in 0..self.calls {
            let factor = if chance() < self.slowed.0 { self.slowed.1 } else { 1.0 };
            // Whole milliseconds, as markers are, so that there are ties.
            let time = (millis.inverse_cdf(chance()) * factor) as u64 * 1_000_000;
            durations.insert(time);
            row.total += time;
            row.failed += u64::from(chance() < self.failure_rate);
        }
        row.id.owner = name.to_string().into();
        Row { measured: self.calls, latency: Latency::of(durations), ..row }
    }
}

/// The part of the trials in which one of the first `drawn` rows gets a verdict that `is_alarm`.
/// The other rows are the same on both sides, and only make the correction stricter.
fn rate(sides: [Workload; 2], drawn: usize, is_alarm: impl Fn(Verdict) -> bool) -> f64 {
    let random = &mut TestRng::from_seed(RngAlgorithm::XorShift, &[9; 16]);
    let few = Workload { calls: 10, ..USUAL };
    let others: Vec<_> = (drawn..ROWS).map(|name| few.row(name, random)).collect();
    let alarms = (0..TRIALS).filter(|_| {
        let [base, new] = sides.map(|side| {
            let tools = (0..drawn).map(|name| side.row(name, random)).chain(others.clone());
            Report { rows: Rows(tools.collect()), ..Report::default() }
        });
        Comparison::new(&base, &new, 0.1).changes.iter().any(|change| is_alarm(change.verdict))
    });
    let rate = alarms.count() as f64 / TRIALS as f64;
    println!("{:.1}%", 100.0 * rate);
    rate
}

#[test]
fn no_change_raises_few_alarms() {
    for (calls, skew) in [(20, 0.5), (200, 0.5), (200, 1.5)] {
        let same = Workload { calls, skew, ..USUAL };
        assert!(rate([same; 2], ROWS, |verdict| verdict != Verdict::Same) <= 0.05);
    }
}

#[test]
fn a_slower_median_is_found() {
    let slower = Workload { slowed: (1.0, 1.3), ..USUAL };
    assert!(rate([USUAL, slower], 1, |verdict| verdict == Verdict::Slower) >= 0.95);
}

#[test]
fn a_slower_tail_is_found() {
    let base = Workload { calls: 400, ..USUAL };
    let slower = Workload { slowed: (0.1, 6.0), ..base };
    assert!(rate([base, slower], 1, |verdict| verdict == Verdict::Slower) >= 0.95);
}

#[test]
fn tripled_failures_are_found() {
    let base = Workload { calls: 1_000, ..USUAL };
    let failing = Workload { failure_rate: 0.09, ..base };
    assert!(rate([base, failing], 1, |verdict| verdict == Verdict::MoreFailures) >= 0.95);
}

#[test]
fn more_skew_takes_more_samples() {
    let base = Workload { calls: 800, skew: 1.0, ..USUAL };
    let slower = Workload { slowed: (1.0, 1.3), ..base };
    assert!(rate([base, slower], 1, |verdict| verdict == Verdict::Slower) >= 0.95);
}
