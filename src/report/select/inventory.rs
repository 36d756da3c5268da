//! Collects the values seen, to suggest some when a filter matches nothing.

use super::Suggestions;
use crate::model::filter::Filter;
use crate::model::names::attr;
use crate::model::span::{Flags, Role, Span};
use crate::report::tree::Tree;
use crate::util::clock::{Nanos, timestamp};
use crate::util::text::plural;

#[derive(Debug)]
pub(super) struct Inventory {
    asked: Vec<WantedValue>,
    /// Each key that no span has had so far, with those that spans have had.
    unseen_keys: Vec<(String, Suggestions)>,
    window: [Option<Nanos>; 2],
    /// The first and the last.
    starts: Option<[Nanos; 2]>,
    spans: u64,
    /// Their services, until one of them has stood for something.
    idle_services: Option<Suggestions>,
}

/// One value that a filter asks for.
#[derive(Debug)]
struct WantedValue {
    key: String,
    value: String,
    is_seen: bool,
    others: Suggestions,
}

impl Inventory {
    /// `by` is a key that is looked up besides those of `filter`.
    pub(super) fn new(filter: &Filter, by: Option<&str>) -> Self {
        let by = by.filter(|&key| !filter.values.contains_key(key));
        let keys = filter.values.keys().map(String::as_str).chain(by);
        let fields = [(attr::TOOL, &filter.tools), (attr::SERVICE, &filter.services)];
        let values = filter.values.iter().map(|(key, values)| (key.as_str(), values));
        let asked = fields.into_iter().chain(values).flat_map(|(key, values)| {
            values.iter().map(move |value| WantedValue {
                key: key.to_owned(),
                value: value.clone(),
                is_seen: false,
                others: Suggestions::new(value),
            })
        });
        Self {
            asked: asked.collect(),
            unseen_keys: keys.map(|key| (key.to_owned(), Suggestions::new(key))).collect(),
            window: [filter.since, filter.until],
            starts: None,
            spans: 0,
            idle_services: Some(Suggestions::new("")),
        }
    }

    pub(super) fn add(&mut self, tree: &Tree) {
        self.spans += tree.spans.len() as u64;
        self.idle_services.take_if(|_| tree.spans.iter().any(|span| span.role != Role::Other));
        tree.spans.iter().for_each(|span| self.add_span(span));
    }

    fn add_span(&mut self, span: &Span) {
        let value = |key: &str| span.value(key).or_else(|| span.resource_value(key));
        for asked in self.asked.iter_mut().filter(|asked| !asked.is_seen) {
            asked.is_seen = asked.key == attr::SERVICE && span.has(Flags::PAIRED);
            value(&asked.key).inspect(|value| asked.add(value));
        }
        self.unseen_keys.retain_mut(|(key, others)| {
            span.pairs().chain(span.resource_pairs()).for_each(|other| others.add(other.0));
            value(key).is_none()
        });
        if let Some(services) = self.idle_services.as_mut().filter(|_| !span.service().is_empty()) {
            services.add(span.service());
        }
        let [first, last] = self.starts.unwrap_or([span.start; 2]);
        self.starts = Some([first.min(span.start), last.max(span.start)]);
    }

    /// For each value that was not seen, asks which others there are.
    pub(super) fn add_other_values(&mut self, mut values_of: impl FnMut(&str) -> Vec<String>) {
        for asked in self.asked.iter_mut().filter(|asked| !asked.is_seen) {
            values_of(&asked.key).iter().for_each(|value| asked.add(value));
        }
    }

    /// Sets what was asked for against what there is, given that nothing was selected.
    pub(super) fn why_empty(&self) -> Option<String> {
        if let Some(services) = self.idle_services.as_ref().filter(|_| self.spans > 0) {
            let from = if services.len() > 0 { format!(" from {services}") } else { String::new() };
            return Some(format!(
                "{}{from}, none a run, call or model call: is the framework's own tracing on? \
                 docs/recording.md says how, and `phasetrace show` draws these spans",
                plural(self.spans, "span")
            ));
        }
        if let Some(unknown) = self.unknown_keys().next().filter(|_| self.starts.is_some()) {
            return Some(unknown);
        }
        let mut asked: Vec<_> = self.asked.iter().map(WantedValue::describe).collect();
        let [since, until] = self.window.map(|edge| edge.map(timestamp));
        asked.extend(since.map(|time| format!("a start at or after {time}")));
        asked.extend(until.map(|time| format!("a start before {time}")));

        let mut found: String = self.unseen().map(WantedValue::offer).collect();
        if let Some([first, last]) = since.or(until).and(self.starts).map(|it| it.map(timestamp)) {
            found += &format!("; spans start from {first} to {last}");
        }
        (!asked.is_empty()).then(|| format!("nothing has {}{found}", asked.join(" and ")))
    }

    /// Names each key and value that was asked for and is nowhere.
    pub(super) fn unmatched(&self) -> Vec<String> {
        let values = self.unseen().map(|it| format!("nothing has {}{}", it.describe(), it.offer()));
        self.unknown_keys().chain(values).collect()
    }

    fn unseen(&self) -> impl Iterator<Item = &WantedValue> {
        self.asked.iter().filter(|asked| !asked.is_seen)
    }

    fn unknown_keys(&self) -> impl Iterator<Item = String> {
        let keys = self.unseen_keys.iter();
        keys.map(|(key, others)| format!("nothing has the key `{key}`{}", others.offer("keys")))
    }
}

impl WantedValue {
    fn add(&mut self, value: &str) {
        self.is_seen |= value == self.value;
        self.others.add(value);
    }

    fn noun(&self) -> Option<&str> {
        let nouns = [(attr::TOOL, "tool"), (attr::SERVICE, "service")];
        nouns.into_iter().find(|(key, _)| *key == self.key).map(|(_, noun)| noun)
    }

    fn describe(&self) -> String {
        format!("{} `{}`", self.noun().unwrap_or(&self.key), self.value)
    }

    fn offer(&self) -> String {
        self.others.offer(&self.noun().map_or("values".to_owned(), |noun| format!("{noun}s")))
    }
}
