//! The attributes of runs, kept so that those which mark some of them can be found.

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashMap;
use indexmap::IndexSet;

use crate::model::names::SCOPE;
use crate::report::select;
use crate::report::statistics::Candidate;
use crate::report::tree::Tree;

/// Runs come in a random order, so the first ones are a fair sample, with every common value in it.
pub(super) const MAX_UNITS: usize = 5_000;
const MAX_KEYS: usize = 300;
const MAX_VALUES: usize = 200;

/// An `id` of one of these names a piece of work. That of a tenant or a user may well be a trait.
const IDS: [&str; 14] = [
    "run",
    "call",
    "response",
    "session",
    "conversation",
    "thread",
    "request",
    "trace",
    "span",
    "message",
    "turn",
    "checkpoint",
    "task",
    "cycle",
];

/// With one of these in its key, a value tells how work went, and not what work it was.
const RESULTS: [&str; 7] =
    ["error", "exception", "status", "outcome", "success", "finish", "usage"];

/// With one of these in its key, a number is a measurement.
const MEASURES: [&str; 16] = [
    "tokens", "token", "ms", "seconds", "time", "duration", "latency", "elapsed", "count", "total",
    "size", "bytes", "length", "cost", "steps", "pid",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Trait {
    pub(crate) key: CompactString,
    pub(crate) value: CompactString,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Traits {
    all: IndexSet<Trait, foldhash::fast::RandomState>,
    /// How many values each key has.
    keys: HashMap<CompactString, usize>,
    /// Places in `all`.
    of_units: Vec<Vec<u32>>,
}

impl Traits {
    /// Adds the next unit, which is this span with all that is under it.
    pub(super) fn add(&mut self, tree: &Tree, top: usize) {
        if self.of_units.len() < MAX_UNITS {
            self.add_pairs(select::attributes(tree, top));
        }
    }

    pub(super) fn add_pairs<'a>(&mut self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let places = pairs.into_iter().filter_map(|(key, value)| self.place(key, value)).collect();
        self.of_units.push(places);
    }

    fn place(&mut self, key: &str, value: &str) -> Option<u32> {
        let found = Trait { key: key.into(), value: value.into() };
        if let Some(place) = self.all.get_index_of(&found) {
            return Some(place as u32);
        }
        let values = self.keys.get(key).copied();
        let has_room = values.map_or(self.keys.len() < MAX_KEYS, |values| values < MAX_VALUES);
        (has_room && is_trait(key, value)).then(|| {
            *self.keys.entry(key.into()).or_default() += 1;
            self.all.insert_full(found).0 as u32
        })
    }

    /// Whether a unit has any of `traits`, if that is known.
    pub(super) fn has_any(&self, unit: usize, traits: &[Trait]) -> Option<bool> {
        Some(self.of_units.get(unit)?.iter().any(|&it| traits.contains(&self.all[it as usize])))
    }

    /// The traits of some units, each of which is picked or not. Of those that the same units have,
    /// there is only the one with the plainest key.
    pub(super) fn candidates(
        &self,
        units: impl Iterator<Item = (usize, bool)>,
    ) -> Vec<Candidate<Trait>> {
        let (mut holders, mut counts) = (BTreeMap::<u32, Vec<_>>::new(), [0; 2]);
        for (unit, is_picked) in units.filter(|it| it.0 < self.of_units.len()) {
            counts[usize::from(!is_picked)] += 1;
            let traits = self.of_units[unit].iter();
            traits.for_each(|&it| holders.entry(it).or_default().push((unit, is_picked)));
        }
        let mut all: Vec<_> =
            holders.into_iter().map(|(it, units)| (units, &self.all[it as usize])).collect();
        all.sort_by_cached_key(|(units, it)| {
            (units.clone(), it.key.contains('.'), it.key.len(), *it)
        });
        all.dedup_by(|a, b| a.0 == b.0);
        let candidate = |(units, what): (Vec<(usize, bool)>, &Trait)| {
            let picked = units.iter().filter(|it| it.1).count() as u64;
            Candidate {
                what: what.clone(),
                holders: [picked, units.len() as u64 - picked],
                units: counts,
            }
        };
        all.into_iter().map(candidate).collect()
    }
}

fn is_trait(key: &str, value: &str) -> bool {
    let key_in_words = key.replace("Id", "_id").to_lowercase();
    let words: Vec<_> = key_in_words.split(|it: char| !it.is_alphanumeric()).collect();
    let has_any = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let is_id = has_any(&["id", "uuid"]) && (words.len() == 1 || has_any(&IDS));
    let is_measured = value.parse::<f64>().is_ok() && has_any(&MEASURES);
    !(is_id || is_measured || has_any(&RESULTS) || key.starts_with(SCOPE))
}
