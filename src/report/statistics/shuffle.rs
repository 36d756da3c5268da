//! Finds which of many scores differ between two sides, with one chance of a false alarm for all.
//!
//! Whole units are shuffled between the sides, and a score differs if it stands out more than the
//! most extreme one does in nearly all shuffles. That is Westfall and Young's method. It holds
//! however the scores are distributed, and however those of one unit go together.

use statrs::distribution::{ContinuousCDF, Normal};

/// The chance that any score is said to differ where none does. It leaves a margin under 5%.
const FALSE_ALARMS: f64 = 0.04;

/// A fall needs this much more evidence than a rise, which is what gates are for.
const FALL_FACTOR: f32 = 1.15;

const SHUFFLES: usize = 1_000;

/// Past either of these, shuffling is slow and the normal distribution is as good.
const MAX_UNITS: usize = 2_000;
const MAX_SCORES: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shift {
    Rise,
    Fall,
}

/// One measure, of the units that have it.
pub(crate) struct Scores {
    /// Each unit with its score, which has a mean of 0 and a deviation of 1. Empty if none varies.
    of_units: Vec<(usize, f32)>,
    skew: f32,
}

impl Scores {
    pub(crate) fn new(scores: impl Iterator<Item = (usize, f32)>) -> Self {
        let mut of_units: Vec<_> = scores.collect();
        let moment = |scores: &[(usize, f32)], mean: f64, power| {
            let sum: f64 = scores.iter().map(|it| (f64::from(it.1) - mean).powi(power)).sum();
            sum / scores.len() as f64
        };
        if of_units.windows(2).all(|pair| pair[0].1 == pair[1].1) {
            return Self { of_units: Vec::new(), skew: 0.0 };
        }
        let mean = moment(&of_units, 0.0, 1);
        let deviation = moment(&of_units, mean, 2).sqrt();
        of_units.iter_mut().for_each(|it| it.1 = ((f64::from(it.1) - mean) / deviation) as f32);
        Self { skew: moment(&of_units, 0.0, 3) as f32, of_units }
    }

    /// How far the new side stands out, in deviations, if `count` units with this `sum` are on it.
    fn lead(&self, sum: f32, count: f32) -> f32 {
        let all = self.of_units.len() as f32;
        let spread = count * (all - count);
        if spread <= 0.0 {
            return 0.0;
        }
        let lead = sum / (spread / (all - 1.0)).sqrt();
        // One rare failure on a small side is many deviations, and yet no surprise. A skewed sum is
        // therefore judged as a Poisson count with the same skew would be.
        let skew = self.skew * (all - 2.0 * count) / (spread * all).sqrt();
        match lead * skew {
            excess @ 0.1.. => (2.0 * ((1.0 + excess) * excess.ln_1p() - excess)).sqrt() / skew,
            _ => lead,
        }
    }

    /// Its lead for each way to divide the units. `sides` has 1 for each unit and way that is new.
    fn leads<const WAYS: usize>(&self, sides: &[[u8; WAYS]]) -> impl Iterator<Item = f32> {
        let (mut sums, mut counts) = ([0.0; WAYS], [0.0; WAYS]);
        for &(unit, score) in &self.of_units {
            for ((sum, count), &is_new) in sums.iter_mut().zip(&mut counts).zip(&sides[unit]) {
                *sum += score * f32::from(is_new);
                *count += f32::from(is_new);
            }
        }
        sums.into_iter().zip(counts).map(|(sum, count)| self.lead(sum, count))
    }
}

fn weight(lead: f32) -> f32 {
    lead.max(-lead / FALL_FACTOR)
}

/// For each of `all`, which way it moved, if it did. The units of the base are numbered first.
pub(crate) fn shifts(all: &[Scores], [base, new]: [usize; 2]) -> Vec<Option<Shift>> {
    let sides: Vec<_> = (0..base + new).map(|unit| [u8::from(unit >= base)]).collect();
    let varying: Vec<_> = all.iter().filter(|it| !it.of_units.is_empty()).collect();
    let size: usize = varying.iter().map(|it| it.of_units.len()).sum();
    let bar = match sides.len() <= MAX_UNITS && size <= MAX_SCORES {
        true => bar_by_shuffling(&varying, sides.concat()),
        false => {
            let chance = FALSE_ALARMS / 2.0 / varying.len().max(1) as f64;
            Normal::standard().inverse_cdf(1.0 - chance) as f32
        }
    };
    let shift = |scores: &Scores| {
        // Equal leads may differ by their rounding.
        let lead = scores.leads(&sides).next().filter(|&lead| weight(lead) > bar + 1e-3)?;
        Some(if lead > 0.0 { Shift::Rise } else { Shift::Fall })
    };
    all.iter().map(shift).collect()
}

/// The weight that the most extreme score exceeds only by a false alarm.
fn bar_by_shuffling(all: &[&Scores], mut is_new: Vec<u8>) -> f32 {
    let (mut random, mut sides) = (fastrand::Rng::with_seed(1), vec![[0; SHUFFLES]; is_new.len()]);
    for way in 0..SHUFFLES {
        random.shuffle(&mut is_new);
        sides.iter_mut().zip(&is_new).for_each(|(side, &is_new)| side[way] = is_new);
    }
    let mut extremes = [0.0_f32; SHUFFLES];
    for scores in all {
        let leads = extremes.iter_mut().zip(scores.leads(&sides));
        leads.for_each(|(extreme, lead)| *extreme = extreme.max(weight(lead)));
    }
    extremes.sort_by(f32::total_cmp);
    extremes[SHUFFLES - (SHUFFLES as f64 * FALSE_ALARMS) as usize]
}
