//! Picks what a user has asked for out of whole trees, and says what there is if that is nothing.

mod inventory;
mod keys;
mod lookup;
mod suggestions;

use std::collections::BTreeSet;

use itertools::Itertools;

use self::inventory::Inventory;
pub(crate) use self::keys::{attributes, values};
pub use self::lookup::LookupError;
pub(crate) use self::lookup::{as_trace_id, find};
pub(crate) use self::suggestions::Suggestions;
use super::tree::{Forest, Tree};
use crate::model::filter::Filter;
use crate::model::span::{Flags, Role, Span};

/// What every answer says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Caveats {
    /// Why its figures may be wrong. A gate cannot pass unless this is empty.
    pub(crate) partial: Vec<String>,
    /// What was asked for and is not there, or why nothing counts.
    pub(crate) warnings: Vec<String>,
    /// A sentence on what it covers, for a reader who did not run the command.
    pub(crate) scope: String,
    /// Its source, as the arguments of a command.
    pub(crate) source: String,
}

/// The caveats of two answers, each once.
pub(crate) fn union(lists: [&Vec<String>; 2]) -> Vec<String> {
    lists.into_iter().flatten().sorted().dedup().cloned().collect()
}

impl Caveats {
    fn about(self, forest: &dyn Forest, filter: &Filter) -> Self {
        let source = forest.name().to_owned();
        let from = if source.is_empty() { String::new() } else { format!(" from {source}") };
        let scope = match &filter.conditions()[..] {
            [] => format!("All spans{from}."),
            conditions => format!("Spans{from} with {}.", conditions.join(", and ")),
        };
        Self { scope, source, ..self }
    }
}

/// A tree, and which of its spans a filter selects.
pub(crate) struct Selection<'a> {
    pub(crate) tree: &'a Tree,
    filter: &'a Filter,
    /// For each span, whether it fits all of the filter but its window.
    fits: Vec<bool>,
}

impl<'a> Selection<'a> {
    fn new(tree: &'a Tree, filter: &'a Filter) -> Self {
        // Events name no service, so they are of whichever one is asked for.
        let fits = |span: &Span| {
            (filter.tools.is_empty() || filter.tools.contains(span.tool()))
                && (filter.services.is_empty()
                    || filter.services.contains(span.service())
                    || span.has(Flags::PAIRED))
        };
        let mut fits: Vec<_> = tree.spans.iter().map(fits).collect();
        for (key, wanted) in &filter.values {
            for (fits, value) in fits.iter_mut().zip(values(tree, key)) {
                *fits &= value.is_some_and(|value| wanted.contains(&*value));
            }
        }
        Self { tree, filter, fits }
    }

    /// The selected spans that count for something.
    pub(crate) fn spans(&self) -> impl Iterator<Item = usize> {
        self.tree.indices().filter(|&index| {
            let span = &self.tree.spans[index];
            self.fits[index] && self.filter.covers(span.start) && span.is_counted()
        })
    }

    /// Whether any span is selected, whatever it stands for.
    pub(crate) fn has_any(&self) -> bool {
        self.tree
            .spans
            .iter()
            .zip(&self.fits)
            .any(|(span, &fits)| fits && self.filter.covers(span.start))
    }

    /// The runs that start in the window, and that fit the rest of the filter or have work that does.
    pub(crate) fn runs(&self) -> impl Iterator<Item = usize> {
        let is_own =
            |&index: &usize| !matches!(self.tree.spans[index].role, Role::Run | Role::Other);
        self.tree.with_role(Role::Run).filter(move |&run| {
            self.filter.covers(self.tree.spans[run].start)
                && (self.fits[run] || self.tree.work_of(run).filter(is_own).any(|it| self.fits[it]))
        })
    }

    /// Those of its runs that are no sub-agent's.
    pub(crate) fn top_runs(&self) -> impl Iterator<Item = usize> {
        self.runs().filter(|&run| self.tree.holder(run).is_none())
    }
}

/// Goes through `forest`, and gives `take` each tree with what `filter` selects in it. `take` says
/// whether it found a use for it. `by` is a key that it looks up besides those of the filter.
pub(crate) fn for_each(
    forest: &dyn Forest,
    filter: &Filter,
    by: Option<&str>,
    mut take: impl FnMut(&Selection<'_>) -> bool,
) -> Caveats {
    let (mut inventory, mut has_found) = (Inventory::new(filter, by), false);
    let (mut doubts, mut hiding) = (BTreeSet::new(), Suggestions::new(""));
    let mut partial = forest.for_each(&mut |tree| {
        inventory.add(&tree);
        let selection = Selection::new(&tree, filter);
        for index in selection.spans() {
            doubts.extend(tree.doubt(index));
            if tree.spans[index].may_hide_failure() {
                hiding.add(tree.spans[index].tool());
            }
        }
        has_found |= take(&selection);
    });
    partial.extend(doubts.into_iter().map(str::to_owned));
    inventory.add_other_values(|key| forest.other_values(key));
    let mut warnings =
        if has_found { inventory.unmatched() } else { Vec::from_iter(inventory.why_empty()) };
    warnings.extend((hiding.len() > 0).then(|| {
        format!("calls of {hiding} may have failed unseen, as their tracer does not record every failure")
    }));
    Caveats { partial, warnings, ..Caveats::default() }.about(forest, filter)
}
