//! The attributes of runs, kept so that those which mark some of them can be found.

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::model::span::Flags;
use crate::model::traits::TraitKey;
use crate::report::select;
use crate::report::statistics::Candidate;
use crate::report::tree::Tree;

/// Runs come in a random order, so the first ones are a fair sample, with every common value in it.
pub(super) const MAX_UNITS: usize = 10_000;
const MAX_KEYS: usize = 300;
const MAX_VALUES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Trait {
    pub(crate) key: CompactString,
    pub(crate) value: CompactString,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Traits {
    /// Each with whether only phases have had it.
    all: IndexMap<Trait, bool, foldhash::fast::RandomState>,
    /// How many values each key has.
    keys: HashMap<CompactString, usize>,
    units: Vec<Unit>,
}

#[derive(Clone, Debug)]
struct Unit {
    /// Places in `all`.
    traits: Vec<usize>,
    /// Whether it is unknown what its phases have.
    is_skimmed: bool,
}

impl Traits {
    /// Adds the next unit, which is this span with all that is under it.
    pub(super) fn add(&mut self, tree: &Tree, top: usize) {
        if self.units.len() < MAX_UNITS {
            self.add_unit(select::attributes(tree, top), tree.spans[top].has(Flags::SKIMMED));
        }
    }

    pub(super) fn add_unit<'a>(
        &mut self,
        found: impl IntoIterator<Item = (&'a str, &'a str, bool)>,
        is_skimmed: bool,
    ) {
        let traits = found.into_iter().filter_map(|it| self.place(it)).collect();
        self.units.push(Unit { traits, is_skimmed });
    }

    fn place(&mut self, (key, value, is_of_phases): (&str, &str, bool)) -> Option<usize> {
        let found = Trait { key: key.into(), value: value.into() };
        if let Some((place, _, was_of_phases)) = self.all.get_full_mut(&found) {
            *was_of_phases &= is_of_phases;
            return Some(place);
        }
        let values = self.keys.get(key).copied();
        let has_room = values.map_or(self.keys.len() < MAX_KEYS, |values| values < MAX_VALUES);
        (has_room && TraitKey::of(key).allows(value)).then(|| {
            *self.keys.entry(key.into()).or_default() += 1;
            self.all.insert_full(found, is_of_phases).0
        })
    }

    /// Whether a unit has any of `traits`, if that is known.
    pub(super) fn has_any(&self, unit: usize, traits: &[Trait]) -> Option<bool> {
        let (unit, places) =
            (self.units.get(unit)?, || traits.iter().filter_map(|it| self.all.get_index_of(it)));
        let is_known = !unit.is_skimmed || places().all(|place| !self.all[place]);
        is_known.then(|| places().any(|place| unit.traits.contains(&place)))
    }

    /// The traits of some units, each of which is picked or not. Of those that the same units have,
    /// there is only the one with the plainest key.
    pub(super) fn candidates(
        &self,
        units: impl Iterator<Item = (usize, bool)>,
    ) -> Vec<Candidate<Trait>> {
        let mut holders = BTreeMap::<usize, Vec<_>>::new();
        let (mut all_units, mut read_units) = ([0; 2], [0; 2]);
        for (number, is_picked) in units.filter(|it| it.0 < self.units.len()) {
            let (unit, side) = (&self.units[number], usize::from(!is_picked));
            all_units[side] += 1;
            read_units[side] += u64::from(!unit.is_skimmed);
            unit.traits
                .iter()
                .for_each(|&it| holders.entry(it).or_default().push((number, is_picked)));
        }
        let found =
            holders.into_iter().filter_map(|(it, units)| Some((units, self.all.get_index(it)?)));
        let mut found: Vec<_> = found.collect();
        found.sort_by_cached_key(|(units, (it, _))| {
            (units.clone(), it.key.contains('.'), it.key.len(), *it)
        });
        found.dedup_by(|a, b| a.0 == b.0);
        let candidate = |(units, (what, &is_of_phases)): (Vec<(usize, bool)>, (&Trait, &bool))| {
            let picked = units.iter().filter(|it| it.1).count() as u64;
            let holders = [picked, units.len() as u64 - picked];
            Candidate {
                what: what.clone(),
                holders,
                units: if is_of_phases { read_units } else { all_units },
            }
        };
        found.into_iter().map(candidate).collect()
    }
}
