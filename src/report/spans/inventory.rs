//! What there is, for when a user asks for something else.

use compact_str::CompactString;

use super::{Filter, Span, Suggestions};
use crate::model::names::attr;
use crate::util::clock::{Nanos, timestamp};

#[derive(Debug, Default)]
pub(crate) struct Inventory {
    asked: Vec<WantedValue>,
    /// Each key that no span has had so far, with those that spans have had.
    unseen_keys: Vec<(String, Suggestions)>,
    window: [Option<Nanos>; 2],
    /// The first and the last.
    starts: Option<[Nanos; 2]>,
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
    /// `keys` are those that are looked up, by `filter` or otherwise.
    pub(crate) fn new(filter: &Filter, keys: &[String]) -> Self {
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
            unseen_keys: keys.iter().map(|key| (key.clone(), Suggestions::new(key))).collect(),
            window: [filter.since, filter.until],
            starts: None,
        }
    }

    /// Takes a span that still has all its attributes.
    pub(crate) fn add(&mut self, span: &Span) {
        for asked in self.asked.iter_mut().filter(|asked| !asked.is_seen) {
            span.value(&asked.key).inspect(|value| asked.add(value));
        }
        self.unseen_keys.retain_mut(|(key, others)| {
            span.keys().for_each(|other| others.add(other));
            span.value(key).is_none()
        });
        let [first, last] = self.starts.unwrap_or([span.start; 2]);
        self.starts = Some([first.min(span.start), last.max(span.start)]);
    }

    /// Asks a backend that has not sent a value which ones it has.
    pub(crate) fn add_backend_values(&mut self, mut values_of: impl FnMut(&str) -> Vec<String>) {
        for asked in self.asked.iter_mut().filter(|asked| !asked.is_seen) {
            values_of(&asked.key).iter().for_each(|value| asked.add(&value.into()));
        }
    }

    /// Sets what was asked for against what there is, given that nothing was selected. `None` if
    /// nothing was asked for.
    pub(crate) fn why_empty(&self) -> Option<String> {
        if let Some(unknown) = self.unknown_keys().next().filter(|_| self.starts.is_some()) {
            return Some(unknown);
        }
        let mut asked: Vec<_> = self.asked.iter().map(WantedValue::read_attributes).collect();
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
    pub(crate) fn unmatched(&self) -> Vec<String> {
        let values =
            self.unseen().map(|it| format!("nothing has {}{}", it.read_attributes(), it.offer()));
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
    fn add(&mut self, value: &CompactString) {
        self.is_seen |= *value == self.value;
        self.others.add(value);
    }

    fn noun(&self) -> Option<&str> {
        let nouns = [(attr::TOOL, "tool"), (attr::SERVICE, "service")];
        nouns.into_iter().find(|(key, _)| *key == self.key).map(|(_, noun)| noun)
    }

    fn read_attributes(&self) -> String {
        format!("{} `{}`", self.noun().unwrap_or(&self.key), self.value)
    }

    fn offer(&self) -> String {
        self.others.offer(&self.noun().map_or("values".to_owned(), |noun| format!("{noun}s")))
    }
}
