//! How often a comparison is right, on seeded runs with log-normal durations.
//!
//! `cargo test --release --lib simulation -- --ignored --nocapture` prints the manual's table.

use fastrand::Rng;

use super::{Change, Comparison, Verdict};
use crate::model::event::Outcome;
use crate::model::span::{Role, Span, Text};
use crate::report::analysis::Report;
use crate::report::analysis::rows::Totals;
use crate::util::clock::MILLISECOND;

const TRIALS: usize = 400;
const RUNS: [usize; 3] = [10, 30, 200];
const TENANTS: [&str; 3] = ["globex", "acme", "initech"];

#[derive(Clone, Copy)]
struct Workload {
    rows: usize,
    /// Of each row in a run.
    calls: usize,
    /// The deviation of the logarithm: of each span's own, and of what a run's spans share.
    noise: [f64; 2],
    /// The rest is of the first row alone. These are the factors for the first tenant and the others.
    slowed: [f64; 2],
    /// The part of its spans that take six times as long.
    tail: f64,
    failing: f64,
    cut_off: f64,
}

const USUAL: Workload = Workload {
    rows: 16,
    calls: 1,
    noise: [0.3, 0.0],
    slowed: [1.0; 2],
    tail: 0.0,
    failing: 0.03,
    cut_off: 0.0,
};

impl Workload {
    fn report(self, runs: usize, random: &mut Rng) -> Report {
        let normal = |random: &mut Rng| {
            (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
        };
        let (mut report, mut totals) = (Report::default(), Totals::default());
        (report.samples.runs, report.samples.has_true_runs) = (runs, true);
        let (sample, mut span) = (&mut report.samples.by_run, Span::new(1, 1, "", 0, 0));
        span.role = Role::Call;
        for run in 0..runs {
            let (shared, region) = (normal(random) * self.noise[1], random.u8(..4).to_string());
            sample.units += 1;
            sample
                .traits
                .add_unit([("tenant", TENANTS[run % 3], false), ("region", &region, false)], false);
            for row in 0..self.rows {
                let it = if row == 0 { self } else { USUAL };
                span.set(Text::Tool, &row.to_string());
                for _ in 0..self.calls {
                    let tail = if random.f64() < it.tail { 6.0 } else { 1.0 };
                    let millis = (5.0 + shared + normal(random) * self.noise[0]).exp();
                    // Whole milliseconds, as markers are, so that there are ties.
                    span.end = (millis * tail * it.slowed[(run % 3).min(1)]) as u64 * MILLISECOND;
                    span.outcome = match random.f64() {
                        chance if chance < it.failing => Outcome::Failed,
                        chance if chance < it.failing + it.cut_off => Outcome::Cancelled,
                        _ => Outcome::Completed,
                    };
                    span.failure = (span.outcome == Outcome::Failed).then(Box::default);
                    sample.observe(&span, span.end);
                    totals.count(&span, span.end, false);
                }
            }
        }
        Report { rows: totals.finish(), ..report }
    }
}

/// For each number of runs, the percentage of comparisons in which any change `is_found`.
fn rates(title: &str, sides: [Workload; 2], is_found: impl Fn(&Change) -> bool) -> [f64; 3] {
    let rates = RUNS.map(|runs| {
        let random = &mut Rng::with_seed(runs as u64);
        let found = (0..TRIALS).filter(|_| {
            let [base, new] = sides.map(|side| side.report(runs, random));
            Comparison::new(&base, &new, 0.1).changes.iter().any(&is_found)
        });
        100.0 * found.count() as f64 / TRIALS as f64
    });
    println!("| {title} | {} |", rates.map(|rate| format!("{rate:.1}%")).join(" | "));
    rates
}

fn first_row_is(verdict: Verdict) -> impl Fn(&Change) -> bool {
    move |change| change.id.owner == "0" && change.is(verdict)
}

#[test]
#[ignore = "slow unless it is optimized"]
fn no_change_raises_few_alarms() {
    let fifty = Workload { rows: 4, calls: 50, ..USUAL };
    for (title, same) in [
        ("independent spans", USUAL),
        ("correlated spans", Workload { noise: [0.1, 0.3], ..USUAL }),
        ("heavy tails", Workload { noise: [1.5, 0.0], ..USUAL }),
        ("fifty calls, independent", fifty),
        ("fifty calls, correlated", Workload { noise: [0.1, 0.3], ..fifty }),
        ("fifty calls, correlated, heavy tails", Workload { noise: [1.5, 1.0], ..fifty }),
    ] {
        let is_alarm = |it: &Change| it.verdict().is_regression() || it.is(Verdict::Faster);
        assert!(rates(title, [same; 2], is_alarm).iter().all(|&rate| rate <= 5.0));
    }
}

/// With 200 runs a side, the bars lie a little under what tests on single spans, with Bonferroni's
/// correction, find. That leaves room for sampling noise.
#[test]
#[ignore = "slow unless it is optimized"]
fn changes_are_found() {
    let wide = Workload { rows: 10, noise: [0.5, 0.0], ..USUAL };
    let (twice, five_times) = (Workload { calls: 2, ..wide }, Workload { calls: 5, ..wide });
    for (title, base, new, verdict, least) in [
        ("median +30%", wide, Workload { slowed: [1.3; 2], ..wide }, Verdict::Slower, [0, 0, 96]),
        ("median ×2", wide, Workload { slowed: [2.0; 2], ..wide }, Verdict::Slower, [0, 90, 99]),
        ("a tenth ×6", twice, Workload { tail: 0.1, ..twice }, Verdict::Slower, [0, 0, 96]),
        (
            "a third of the runs ×6",
            USUAL,
            Workload { slowed: [6.0, 1.0], ..USUAL },
            Verdict::Slower,
            [0, 80, 99],
        ),
        (
            "failures 3% → 9%",
            five_times,
            Workload { failing: 0.09, ..five_times },
            Verdict::MoreFailures,
            [0, 0, 96],
        ),
        (
            "failures 3% → 50%",
            wide,
            Workload { failing: 0.5, ..wide },
            Verdict::MoreFailures,
            [0, 80, 99],
        ),
        ("80% cut off", wide, Workload { cut_off: 0.8, ..wide }, Verdict::MoreCutOff, [70, 99, 99]),
    ] {
        let found = rates(title, [base, new], first_row_is(verdict));
        assert!(found.into_iter().zip(least).all(|(rate, least)| rate >= f64::from(least)));
    }
}

#[test]
#[ignore = "slow unless it is optimized"]
fn only_for_is_right_and_seldom_invented() {
    let is_right = |it: &Change| matches!(&it.only_for[..], [only] if only.value == TENANTS[0]);
    let one_tenant = Workload { slowed: [6.0, 1.0], ..USUAL };
    assert!(rates("only_for is right", [USUAL, one_tenant], is_right)[1] >= 80.0);
    for (title, base, new) in [
        ("invented: all ×2", USUAL, Workload { slowed: [2.0; 2], ..USUAL }),
        ("invented: a random third ×6", USUAL, Workload { tail: 0.33, ..USUAL }),
        (
            "invented: all ×2, one always slow",
            one_tenant,
            Workload { slowed: [12.0, 2.0], ..USUAL },
        ),
    ] {
        let invented = rates(title, [base, new], |it| !it.only_for.is_empty());
        assert!(invented.iter().all(|&rate| rate <= 5.0));
    }
}
