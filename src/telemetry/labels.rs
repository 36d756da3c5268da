//! Keeps the number of distinct span names and metric labels bounded.

use foldhash::{HashMap, HashSet};

use crate::timeline::Name;

/// Error types multiply the series of every tool, so fewer of them are let in.
const MAX_ERROR_TYPES: usize = 64;

/// The names seen so far. Each `admit` says whether a name may appear as itself.
pub(super) struct Labels {
    pub(super) tools: Admitted,
    pub(super) agents: Admitted,
    pub(super) error_types: Admitted,
    phases_by_tool: HashMap<Name, HashSet<Name>>,
    room_for_pairs: usize,
}

impl Labels {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            tools: Admitted::up_to(limit),
            agents: Admitted::up_to(limit),
            error_types: Admitted::up_to(limit.min(MAX_ERROR_TYPES)),
            phases_by_tool: HashMap::default(),
            room_for_pairs: limit,
        }
    }

    pub(super) fn admit_pair(&mut self, tool: &Name, phase: &Name) -> bool {
        if self.phases_by_tool.get(tool).is_some_and(|phases| phases.contains(phase)) {
            return true;
        }
        let Some(room) = self.room_for_pairs.checked_sub(1) else {
            return false;
        };
        self.room_for_pairs = room;
        self.phases_by_tool.entry(tool.clone()).or_default().insert(phase.clone())
    }
}

pub(super) struct Admitted {
    names: HashSet<Name>,
    limit: usize,
}

impl Admitted {
    fn up_to(limit: usize) -> Self {
        Self { names: HashSet::default(), limit }
    }

    pub(super) fn admit(&mut self, name: &str) -> bool {
        self.names.contains(name)
            || (self.names.len() < self.limit && self.names.insert(name.into()))
    }
}
