//! Adds critical paths up by their steps, and sets the slow runs' against the other runs'.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashMap;

use super::Contrast;
use crate::report::analysis::multiset::Multiset;
use crate::report::analysis::rows::{ByRow, RowId, index_of};
use crate::report::tree::Tree;
use crate::util::clock::Nanos;

/// With fewer other runs, nothing is usual.
const FEWEST_OTHERS: u64 = 5;

#[derive(Clone, Debug, Default)]
pub(crate) struct Step {
    pub(crate) id: RowId,
    pub(crate) is_wait: bool,
    pub(crate) time: Nanos,
    /// How many of its spans are on the paths.
    pub(crate) spans: u64,
    /// What the slow runs would have had at the others' median, and what they have. `None` if it is
    /// of no agent with enough other runs.
    pub(crate) usual_and_slow: Option<[Nanos; 2]>,
}

impl Step {
    pub(crate) fn excess(&self) -> Option<i128> {
        self.usual_and_slow.map(|[usual, slow]| i128::from(slow) - i128::from(usual))
    }
}

#[derive(Default)]
pub(super) struct Steps {
    all: ByRow<Step>,
    agents: BTreeMap<CompactString, Agent>,
}

#[derive(Default)]
struct Agent {
    slow_runs: u64,
    other_lengths: Multiset,
    /// By the place of each step: its time in the slow runs, and in each other run that has it.
    steps: HashMap<usize, (Nanos, Multiset)>,
}

impl Steps {
    pub(super) fn add(&mut self, tree: &Tree, run: usize, is_slow: bool) {
        let path = self.path(tree, run);
        for &(place, time) in &path {
            let step = &mut self.all[place];
            (step.time, step.spans) = (step.time.saturating_add(time), step.spans + 1);
        }
        self.add_to_agent(tree, run, &path, is_slow);
    }

    /// Adds a run that only tells what is usual.
    pub(super) fn add_other(&mut self, tree: &Tree, run: usize) {
        let path = self.path(tree, run);
        self.add_to_agent(tree, run, &path, false);
    }

    /// The spans on a run's path, each as the place of its step and its time, by their places.
    fn path(&mut self, tree: &Tree, run: usize) -> Vec<(usize, Nanos)> {
        let times = tree.spans[run..].iter().zip(tree.critical_path(run)).filter(|it| it.1 > 0);
        let placed = times.map(|(span, time)| {
            let place = index_of(&mut self.all, span);
            self.all[place].is_wait |= span.is_wait();
            (place, time)
        });
        let mut path: Vec<_> = placed.collect();
        path.sort_unstable();
        path
    }

    fn add_to_agent(&mut self, tree: &Tree, run: usize, path: &[(usize, Nanos)], is_slow: bool) {
        let agent = self.agents.entry(tree.spans[run].agent().into()).or_default();
        match is_slow {
            true => agent.slow_runs += 1,
            false => agent.other_lengths.insert(tree.spans[run].length()),
        }
        for spans in path.chunk_by(|a, b| a.0 == b.0) {
            let (time, (slow, others)) =
                (spans.iter().map(|it| it.1).sum(), agent.steps.entry(spans[0].0).or_default());
            if is_slow { *slow = slow.saturating_add(time) } else { others.insert(time) }
        }
    }

    pub(super) fn finish(mut self) -> (Vec<Step>, Option<Contrast>) {
        let mut contrast = None::<Contrast>;
        for (name, Agent { slow_runs, other_lengths, steps }) in self.agents {
            let others = other_lengths.len();
            if others < FEWEST_OTHERS {
                continue;
            }
            let usual = |times| median(times, others).saturating_mul(slow_runs);
            let contrast = contrast.get_or_insert_default();
            contrast.agents.push(name);
            contrast.runs += slow_runs;
            contrast.usual = contrast.usual.saturating_add(usual(other_lengths));
            for (place, (slow, times)) in steps {
                let sums = self.all[place].usual_and_slow.get_or_insert_default();
                *sums = [sums[0].saturating_add(usual(times)), sums[1].saturating_add(slow)];
                contrast.time = contrast.time.saturating_add(slow);
            }
        }
        let all = self.all.into_iter().map(|(id, step)| Step { id, ..step });
        let mut path: Vec<_> = all.filter(|step| step.time > 0).collect();
        path.sort_by_cached_key(|step| (Reverse((step.excess(), step.time)), step.id.clone()));
        (path, contrast)
    }
}

/// Of `count` values, of which those that are not in `times` are 0.
fn median(times: Multiset, count: u64) -> Nanos {
    let rank = (count.div_ceil(2) - 1).checked_sub(count - times.len());
    rank.and_then(|rank| times.sorted().ascending().nth(rank as usize)).unwrap_or(0)
}
