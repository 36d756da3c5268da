//! Picks what a user has asked for out of whole trees, and says what there is if that is nothing.

mod inventory;
mod lookup;
mod suggestions;

use compact_str::CompactString;

use self::inventory::Inventory;
pub use self::lookup::LookupError;
pub(crate) use self::lookup::{as_trace_id, find};
pub(crate) use self::suggestions::Suggestions;
use super::tree::{Forest, Tree};
use crate::model::filter::Filter;
use crate::model::span::{Flags, Role, Span};

const JOINED_CALLS: &str =
    "calls that went under a `traceparent` are not in the calls and the tool time of their runs";

/// What every answer says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Caveats {
    /// Why its figures may be wrong. A gate cannot pass unless this is empty.
    pub(crate) partial: Vec<String>,
    /// What was asked for and is not there, or why nothing counts.
    pub(crate) warnings: Vec<String>,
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
            self.fits[index]
                && self.filter.covers(span.start)
                && !matches!(span.role, Role::Other | Role::Notice)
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
}

/// Each span's value for `key`: its own, that of the nearest span above it, or its resource's.
pub(crate) fn values(tree: &Tree, key: &str) -> Vec<Option<CompactString>> {
    let mut values: Vec<Option<CompactString>> = Vec::with_capacity(tree.spans.len());
    for (index, span) in tree.spans.iter().enumerate() {
        values.push(span.value(key).or_else(|| values[tree.parent(index)?].clone()));
    }
    for (value, span) in values.iter_mut().zip(&tree.spans).filter(|(value, _)| value.is_none()) {
        *value = span.resource_value(key);
    }
    values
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
    let mut doubts = std::collections::BTreeSet::new();
    let mut partial = forest.for_each(&mut |tree| {
        inventory.add(&tree);
        let selection = Selection::new(&tree, filter);
        for index in selection.spans() {
            doubts.extend(tree.doubt(index));
            doubts.extend(tree.spans[index].has(Flags::JOINED).then_some(JOINED_CALLS));
        }
        has_found |= take(&selection);
    });
    partial.extend(doubts.into_iter().map(str::to_owned));
    inventory.add_other_values(|key| forest.other_values(key));
    let warnings =
        if has_found { inventory.unmatched() } else { Vec::from_iter(inventory.why_empty()) };
    Caveats { partial, warnings }
}
