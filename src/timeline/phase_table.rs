//! A call's phases, by name.

use compact_str::CompactString;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::Recorder;
use super::state::Phase;

/// Most calls have a handful of phases, which are quicker to search than to index.
const FEW: usize = 8;

/// Phases in the order in which they were first seen.
pub(super) struct PhaseTable<R: Recorder> {
    phases: Vec<Phase<R>>,
    /// The positions of those after the first [`FEW`].
    index: Option<Box<HashMap<CompactString, usize>>>,
}

impl<R: Recorder> PhaseTable<R> {
    pub(super) fn new() -> Self {
        Self { phases: Vec::new(), index: None }
    }

    pub(super) fn len(&self) -> usize {
        self.phases.len()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Phase<R>> {
        self.phases.get(self.position(name)?)
    }

    pub(super) fn get_or_add(&mut self, name: &str) -> &mut Phase<R> {
        let position = self.position(name).unwrap_or_else(|| {
            let name = name.into();
            self.push(Phase {
                name,
                attempts: 0,
                last_marker: 0,
                open: SmallVec::new(),
                last_end: None,
            })
        });
        &mut self.phases[position]
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Phase<R>> {
        self.phases.iter_mut()
    }

    pub(super) fn forget_ended(&mut self) {
        let all = std::mem::replace(self, Self::new()).phases;
        for phase in all.into_iter().filter(|phase| !phase.open.is_empty()) {
            self.push(phase);
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        let mut first_few = self.phases.iter().take(FEW);
        first_few
            .rposition(|phase| phase.name == name)
            .or_else(|| self.index.as_ref()?.get(name).copied())
    }

    fn push(&mut self, phase: Phase<R>) -> usize {
        let position = self.phases.len();
        if position >= FEW {
            self.index.get_or_insert_default().insert(phase.name.clone(), position);
        }
        self.phases.push(phase);
        position
    }
}
