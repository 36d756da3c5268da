//! Looks keys up: on a span, on every span above it, for a run on its work where that agrees, and on
//! its resource.

use std::collections::BTreeMap;

use compact_str::CompactString;

use crate::model::names::attr;
use crate::model::span::Role;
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

/// Every key that a span has, with its value.
pub(crate) fn attributes(tree: &Tree, index: usize) -> impl Iterator<Item = (&str, &str)> {
    let (span, mut found) = (&tree.spans[index], BTreeMap::new());
    for work in tree.work_of(index).map(|it| &tree.spans[it]) {
        for (key, value) in
            work.pairs().chain([(attr::MODEL, work.model())]).filter(|it| !it.1.is_empty())
        {
            found.entry(key).or_insert(Some(value)).take_if(|first| *first != value);
        }
    }
    let above: Vec<_> = std::iter::successors(Some(index), |&it| tree.parent(it)).collect();
    let inherited = above.into_iter().rev().flat_map(|it| tree.spans[it].pairs());
    let own = [(attr::AGENT, span.agent()), (attr::SERVICE, span.service())];
    found.extend(
        inherited.chain(own).filter(|it| !it.1.is_empty()).map(|(key, value)| (key, Some(value))),
    );
    span.resource_pairs().for_each(|(key, value)| _ = found.entry(key).or_insert(Some(value)));
    found.into_iter().filter_map(|(key, value)| Some((key, value?)))
}
