//! Which rows differ between two samples by more than chance would make them, and for whom.

use super::sample::{FEWEST, Observation, Sample};
use crate::report::analysis::rows::RowId;
use crate::report::analysis::traits::Trait;
use crate::report::statistics::{Scores, Shift, marks, shifts};

/// From this many units on, the tail is their slowest hundredth, and not their slowest twentieth.
const FEWEST_FOR_P99: usize = 2_000;

/// A slowdown of some runs shows best where the differences among this lower part are ignored.
const UPPER: f32 = 0.75;

/// How many scores a row has.
const SCORES: usize = 6;

/// What the samples show of one row.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Evidence {
    /// Whether both sides have enough units in which it is measured.
    pub(super) can_time: bool,
    /// Of each unit's typical span.
    pub(super) middle: Option<Shift>,
    /// Of how far the slower units reach, by their typical span or by their longest.
    pub(super) upper: Option<Shift>,
    /// Of how many units have one of the very longest.
    pub(super) tail: Option<Shift>,
    pub(super) failures: Option<Shift>,
    pub(super) cut_off: Option<Shift>,
}

fn observed<'a>(sample: &'a Sample, id: &RowId) -> &'a [Observation] {
    sample.rows.get(id).map_or(&[], Vec::as_slice)
}

fn timed<'a>(sample: &'a Sample, id: &RowId) -> impl Iterator<Item = &'a Observation> + use<'a> {
    observed(sample, id).iter().filter(|it| it.measured > 0.0)
}

pub(super) fn of_rows(sides: [&Sample; 2], ids: &[&RowId]) -> Vec<Evidence> {
    let can_count = |id: &RowId| sides.iter().all(|side| observed(side, id).len() >= FEWEST);
    let can_time = |id: &RowId| sides.iter().all(|side| timed(side, id).count() >= FEWEST);
    let scores_of = |&id: &&RowId| {
        let after_base = |it: &Observation| Observation { unit: it.unit + sides[0].units, ..*it };
        let new = observed(sides[1], id).iter().map(after_base);
        let all: Vec<_> = observed(sides[0], id).iter().copied().chain(new).collect();
        let timed: Vec<_> = all.iter().copied().filter(|it| it.measured > 0.0).collect();
        scores(if can_count(id) { &all } else { &[] }, if can_time(id) { &timed } else { &[] })
    };
    let all: Vec<_> = ids.iter().flat_map(scores_of).collect();
    let shifts = shifts(&all, sides.map(|side| side.units));
    let evidence = |(id, &[middle, upper, longest, tail, failures, cut_off]): (
        _,
        &[Option<Shift>; SCORES],
    )| {
        Evidence {
            can_time: can_time(id),
            middle,
            upper: upper.or(longest),
            tail,
            failures,
            cut_off,
        }
    };
    ids.iter().copied().zip(shifts.as_chunks().0).map(evidence).collect()
}

fn scores(all: &[Observation], timed: &[Observation]) -> [Scores; SCORES] {
    let of = |units: &[Observation], score: &dyn Fn(&Observation) -> f32| {
        Scores::new(units.iter().map(|it| (it.unit, score(it))))
    };
    let means = ascending(timed.iter().map(Observation::log_mean));
    let rank =
        |mean| means.partition_point(|&it| it < mean) + means.partition_point(|&it| it <= mean);
    let tail = if timed.len() < FEWEST_FOR_P99 { 0.95 } else { 0.99 };
    let maxima = ascending(timed.iter().map(|it| it.log_max));
    let [upper_mean, upper_max, edge] = [(&means, UPPER), (&maxima, UPPER), (&maxima, tail)]
        .map(|(values, part)| quantile(values, part));
    [
        // Ranks keep their power where durations have heavy tails.
        of(timed, &|it| rank(it.log_mean()) as f32),
        of(timed, &|it| it.log_mean().max(upper_mean)),
        of(timed, &|it| it.log_max.max(upper_max)),
        of(timed, &|it| f32::from(it.log_max >= edge)),
        of(all, &|it| it.failed / it.all),
        of(all, &|it| it.cut_off / it.all),
    ]
}

fn ascending(values: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(f32::total_cmp);
    values
}

fn quantile(ascending: &[f32], part: f32) -> f32 {
    ascending.get((ascending.len() as f32 * part) as usize).copied().unwrap_or_default()
}

/// The values of one key to whose runs a row's slowdown is confined, if there are any.
pub(super) fn only_for([base, new]: [&Sample; 2], id: &RowId, threshold: f64) -> Vec<Trait> {
    let least = threshold.ln_1p() as f32;
    let usual = quantile(&ascending(timed(base, id).map(Observation::log_mean)), 0.9);
    let slowed = timed(new, id).map(|it| (it.unit, it.log_mean() > usual + least));
    let mut found: Vec<_> =
        marks(new.traits.candidates(slowed)).into_iter().map(|it| it.what).collect();
    let Some(key) = found.first().map(|it| it.key.clone()) else { return found };
    found.retain(|it| it.key == key);
    found.sort();

    // A tenant that was always slow marks the slow runs too, although all runs may have slowed.
    let mean = |side: &Sample, has_it: bool| {
        let units =
            timed(side, id).filter(|it| side.traits.has_any(it.unit, &found) == Some(has_it));
        let (sum, count) =
            units.fold((0.0, 0.0), |(sum, count), it| (sum + it.log_mean(), count + 1.0));
        (count > 0.0).then(|| sum / count)
    };
    let rise = |has_it| Some(mean(new, has_it)? - mean(base, has_it).or(mean(base, !has_it))?);
    let is_confined = rise(true).zip(rise(false)).is_some_and(|(with, without)| {
        with > least && without < (with / 4.0).max(least.min(with / 2.0))
    });
    if is_confined { found } else { Vec::new() }
}
