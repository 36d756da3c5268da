//! Why runs are slow: the steps on their critical path against those of the agent's other runs, what
//! the slow ones share, and the time that gave no result.

mod lost;
mod steps;

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashSet;

use self::lost::Losses;
pub(crate) use self::lost::{Cause, Loss};
pub(crate) use self::steps::Step;
use self::steps::Steps;
use super::multiset::Multiset;
use super::runs::{RunQuery, Top, has_trouble};
use super::traits::{MAX_UNITS, Trait, Traits};
use crate::model::filter::Filter;
use crate::model::span::{Role, Span};
use crate::report::select::{self, Caveats, LookupError, union};
use crate::report::statistics::{Candidate, marks};
use crate::report::tree::{Forest, Tree};
use crate::util::clock::Nanos;

/// How many of the slowest runs a page draws.
const EXAMPLES: usize = 5;

#[derive(Debug, Default)]
pub(crate) struct Explanation {
    /// Whether it is of runs that the user named, and not of all.
    pub(crate) is_of_id: bool,
    pub(crate) runs: u64,
    /// The runs whose length is only a lower bound.
    pub(crate) inexact: u64,
    pub(crate) total: Nanos,
    /// `None` if no agent has enough other runs.
    pub(crate) contrast: Option<Contrast>,
    /// By their excess, or else by their time.
    pub(crate) path: Vec<Step>,
    pub(crate) marks: Vec<Mark>,
    pub(crate) lost: Vec<Loss>,
    /// The slowest of the runs.
    pub(crate) examples: Vec<Tree>,
    pub(crate) caveats: Caveats,
}

/// The slow runs, or those that the user named, against their agents' other runs.
#[derive(Debug, Default)]
pub(crate) struct Contrast {
    pub(crate) agents: Vec<CompactString>,
    pub(crate) runs: u64,
    pub(crate) time: Nanos,
    /// What as many of the other runs take, at their median.
    pub(crate) usual: Nanos,
}

/// A trait of the `slow` or the `failed` runs of an agent.
pub(crate) type Mark = Candidate<(&'static str, CompactString, Trait)>;

/// An explanation while runs are added to it.
struct Draft {
    explanation: Explanation,
    steps: Steps,
    losses: Losses,
    examples: Top<Tree>,
}

impl Explanation {
    /// Of all top-level runs, and of the slowest fifth of each agent's against the rest.
    pub(crate) fn of_all(forest: &dyn Forest, filter: &Filter, has_examples: bool) -> Self {
        let mut lengths = BTreeMap::<CompactString, Multiset>::new();
        select::for_each(forest, filter, None, |selection| {
            for run in selection.top_runs().map(|run| &selection.tree.spans[run]) {
                lengths.entry(run.agent().into()).or_default().insert(run.length());
            }
            true
        });
        let mut fifths: BTreeMap<_, _> =
            lengths.into_iter().map(|(agent, it)| (agent, Fifth::of(it))).collect();

        let (mut draft, mut traits) = (Draft::new(has_examples), Traits::default());
        let mut sampled = BTreeMap::<CompactString, Vec<_>>::new();
        let caveats = select::for_each(forest, filter, None, |selection| {
            let (tree, before) = (selection.tree, draft.explanation.runs);
            for run in selection.top_runs() {
                let (span, unit) = (&tree.spans[run], draft.explanation.runs as usize);
                let is_slow =
                    fifths.get_mut(span.agent()).is_some_and(|it| it.takes(span.length()));
                draft.add(tree, run, is_slow);
                if unit < MAX_UNITS {
                    traits.add(tree, run);
                    let runs = sampled.entry(span.agent().into()).or_default();
                    runs.push((unit, [is_slow, has_trouble(tree, run)]));
                }
            }
            draft.explanation.runs > before
        });

        let mut candidates = Vec::new();
        for (agent, runs) in &sampled {
            for (which, of) in ["slow", "failed"].into_iter().enumerate() {
                let found = traits.candidates(runs.iter().map(|(unit, is)| (*unit, is[which])));
                candidates
                    .extend(found.into_iter().map(|it| it.map(|what| (of, agent.clone(), what))));
            }
        }
        Self { marks: marks(candidates), ..draft.finish(caveats) }
    }

    /// Of the outermost runs that `id` means, against the other runs of their agents.
    pub(crate) fn of_id(
        forest: &dyn Forest,
        filter: &Filter,
        id: &str,
    ) -> Result<Self, LookupError> {
        let (trees, caveats) = select::find(forest, &Filter::new(), id)?;
        let (mut draft, mut named, mut agents) =
            (Draft::new(true), HashSet::default(), HashSet::default());
        for tree in &trees {
            for run in tree.with_role(Role::Run).filter(|&run| tree.holder(run).is_none()) {
                draft.add(tree, run, true);
                named.insert(identity(&tree.spans[run]));
                agents.insert(tree.spans[run].agent());
            }
        }
        if named.is_empty() {
            return Err(LookupError::new(format!(
                "`{id}` has no run in it; `phasetrace show` draws its spans"
            )));
        }
        let others = select::for_each(forest, filter, None, |selection| {
            let is_other =
                |span: &Span| agents.contains(span.agent()) && !named.contains(&identity(span));
            let others = selection.runs().filter(|&run| is_other(&selection.tree.spans[run]));
            others.for_each(|run| draft.steps.add_other(selection.tree, run));
            true
        });
        let partial = union([&caveats.partial, &others.partial]);
        Ok(Self { is_of_id: true, ..draft.finish(Caveats { partial, ..others }) })
    }
}

fn identity(run: &Span) -> (u128, u64) {
    (run.trace, run.id)
}

impl Draft {
    fn new(has_examples: bool) -> Self {
        let query = RunQuery::new().slowest().limit(if has_examples { EXAMPLES } else { 0 });
        let (explanation, steps, losses) = Default::default();
        Self { explanation, steps, losses, examples: Top::new(query) }
    }

    fn add(&mut self, tree: &Tree, run: usize, is_slow: bool) {
        let (span, it) = (&tree.spans[run], &mut self.explanation);
        it.runs += 1;
        it.inexact += u64::from(!span.is_exact());
        it.total = it.total.saturating_add(span.length());
        self.steps.add(tree, run, is_slow);
        self.losses.add(tree, run);
        self.examples.offer(tree, run, || tree.branch(run));
    }

    fn finish(self, caveats: Caveats) -> Explanation {
        let ((path, contrast), lost) = (self.steps.finish(), self.losses.finish());
        Explanation {
            path,
            contrast,
            lost,
            examples: self.examples.into_kept(),
            caveats,
            ..self.explanation
        }
    }
}

/// Tells the slowest fifth of some runs.
struct Fifth {
    shortest: Nanos,
    /// How many more of just that length belong to it.
    ties: u64,
}

impl Fifth {
    fn of(lengths: Multiset) -> Self {
        let (all, sorted) = (lengths.len() as usize, lengths.sorted());
        let mut fifth = sorted.ascending().skip(all - (all / 5).max(1));
        let shortest = fifth.next().unwrap_or_default();
        Self { shortest, ties: 1 + fifth.take_while(|&length| length == shortest).count() as u64 }
    }

    fn takes(&mut self, length: Nanos) -> bool {
        let is_tie = length == self.shortest && self.ties > 0;
        self.ties -= u64::from(is_tie);
        is_tie || length > self.shortest
    }
}
