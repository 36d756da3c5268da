//! Looks keys up: on a span, on every span above it, for a run on its work where that agrees, and on
//! its resource.

use compact_str::CompactString;
use foldhash::HashMap;

use crate::model::names::attr;
use crate::model::span::{Flags, Role, Span};
use crate::report::tree::Tree;

/// Each span's value for `key`.
pub(crate) fn values(tree: &Tree, key: &str) -> Vec<Option<CompactString>> {
    let mut values: Vec<Option<CompactString>> = Vec::with_capacity(tree.spans.len());
    for (index, span) in tree.spans.iter().enumerate() {
        values.push(span.value(key).or_else(|| values[tree.parent(index)?].clone()));
    }
    for (index, span) in tree.spans.iter().enumerate() {
        if values[index].is_none() && span.role == Role::Run {
            let mut of_work = tree.work_of(index).filter_map(|it| values[it].as_ref());
            values[index] = of_work.next().filter(|&first| of_work.all(|it| it == first)).cloned();
        }
        if values[index].is_none() {
            values[index] = span.resource_value(key);
        }
    }
    values
}

/// Every key that a span has, with its value, and whether only its phases have it.
pub(crate) fn attributes(tree: &Tree, index: usize) -> impl Iterator<Item = (&str, &str, bool)> {
    let (span, mut found) = (&tree.spans[index], HashMap::default());
    let is_read = |work: &&Span| !(work.role == Role::Attempt && work.has(Flags::SKIMMED));
    for work in tree.work_of(index).map(|it| &tree.spans[it]).filter(is_read) {
        for (key, value) in
            work.pairs().chain([(attr::MODEL, work.model())]).filter(|it| !it.1.is_empty())
        {
            let (agreed, is_of_phases) = found.entry(key).or_insert((Some(value), true));
            agreed.take_if(|first| *first != value);
            *is_of_phases &= work.role == Role::Attempt;
        }
    }
    let above: Vec<_> = std::iter::successors(Some(index), |&it| tree.parent(it)).collect();
    let inherited = above.into_iter().rev().flat_map(|it| tree.spans[it].pairs());
    let own = [(attr::AGENT, span.agent()), (attr::SERVICE, span.service())];
    let known = inherited.chain(own).filter(|it| !it.1.is_empty());
    found.extend(known.map(|(key, value)| (key, (Some(value), false))));
    span.resource_pairs()
        .for_each(|(key, value)| _ = found.entry(key).or_insert((Some(value), false)));
    let mut found: Vec<_> =
        found.into_iter().filter_map(|(key, it)| Some((key, it.0?, it.1))).collect();
    found.sort_unstable();
    found.into_iter()
}
