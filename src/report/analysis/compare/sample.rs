//! What a comparison takes as evidence. The spans of a run rise and fall together, so each run gives
//! one observation of each row.

use crate::model::span::{Flags, Role, Span};
use crate::report::analysis::rows::{ByRow, index_of};
use crate::report::analysis::traits::Traits;
use crate::report::select::Selection;
use crate::report::tree::Tree;
use crate::util::clock::{MILLISECOND, Nanos};

/// With fewer units on either side, a row is not judged.
pub(super) const FEWEST: usize = 10;

/// Of one row. Runs come in a random order, so the first ones are a fair sample.
const MAX_OBSERVATIONS: usize = 20_000;

/// Added to each duration, so that one of 0 has a logarithm near the others.
const FLOOR: Nanos = MILLISECOND / 10;

/// The spans of one row in one unit.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Observation {
    pub(super) unit: usize,
    pub(super) all: f32,
    pub(super) failed: f32,
    pub(super) cut_off: f32,
    pub(super) measured: f32,
    pub(super) log_sum: f32,
    pub(super) log_max: f32,
}

impl Observation {
    pub(super) fn log_mean(&self) -> f32 {
        self.log_sum / self.measured
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sample {
    pub(super) units: usize,
    pub(super) rows: ByRow<Vec<Observation>>,
    pub(super) traits: Traits,
}

/// One side's samples, by each kind of unit.
#[derive(Clone, Debug, Default)]
pub(crate) struct Samples {
    pub(super) by_run: Sample,
    /// It is kept only while all runs are inferred.
    pub(super) by_call: Sample,
    pub(super) runs: usize,
    pub(super) has_true_runs: bool,
}

impl Samples {
    pub(crate) fn add(&mut self, selection: &Selection<'_>) {
        let tree = selection.tree;
        let tops = self.by_run.add(selection, Span::is_step);
        for run in tops.into_iter().map(|top| &tree.spans[top]).filter(|it| it.role == Role::Run) {
            self.runs += 1;
            self.has_true_runs |= !run.has(Flags::INFERRED);
        }
        if !self.has_true_runs {
            self.by_call.add(selection, |span| span.is_step() && span.role != Role::Run);
        }
    }

    /// Whether its runs say nothing of what goes together, as when they are MCP connections.
    pub(super) fn lacks_runs(&self) -> bool {
        !self.has_true_runs && self.runs < FEWEST && self.by_run.units > 0
    }
}

impl Sample {
    /// A unit is an outermost span that `is_unit`. Returns those in which anything is selected.
    fn add(&mut self, selection: &Selection<'_>, is_unit: impl Fn(&Span) -> bool) -> Vec<usize> {
        let (tree, mut tops) = (selection.tree, Vec::new());
        let outermost = outermost(tree, is_unit);
        for index in selection.spans().filter(|&it| tree.spans[it].role != Role::Error) {
            let top = outermost[index].unwrap_or(index);
            if tops.last() != Some(&top) {
                tops.push(top);
                self.units += 1;
                self.traits.add(tree, top);
            }
            self.observe(&tree.spans[index], tree.duration(index));
        }
        tops
    }

    /// Adds a span to the last unit.
    pub(super) fn observe(&mut self, span: &Span, duration: Nanos) {
        let (row, unit) = (index_of(&mut self.rows, span), self.units - 1);
        let row = &mut self.rows[row];
        if row.len() < MAX_OBSERVATIONS && row.last().is_none_or(|last| last.unit != unit) {
            row.push(Observation { unit, ..Observation::default() });
        }
        let Some(it) = row.last_mut().filter(|last| last.unit == unit) else { return };
        it.all += 1.0;
        it.failed += f32::from(span.failure.is_some());
        it.cut_off += f32::from(span.is_cut_off());
        if span.is_measured() {
            let log = (duration as f32 / FLOOR as f32).ln_1p();
            (it.measured, it.log_sum, it.log_max) =
                (it.measured + 1.0, it.log_sum + log, it.log_max.max(log));
        }
    }
}

fn outermost(tree: &Tree, is_unit: impl Fn(&Span) -> bool) -> Vec<Option<usize>> {
    let mut found: Vec<Option<usize>> = Vec::with_capacity(tree.spans.len());
    for (index, span) in tree.spans.iter().enumerate() {
        found.push(tree.parent(index).and_then(|it| found[it]).or(is_unit(span).then_some(index)));
    }
    found
}
