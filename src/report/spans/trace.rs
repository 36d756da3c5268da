//! A whole trace, in which each span knows the call or the run that it belongs to.

use foldhash::HashMap;
use opentelemetry::SpanId;

use super::roles::{assign_roles, owner_ids};
use super::{Role, Span, SpanKey, arrange};

/// Parent ids are outside input, and may go round in a circle.
const MAX_DEPTH: usize = 256;

#[derive(Debug)]
pub(crate) struct Trace {
    /// With their final roles. Calls and runs follow the calls and runs under them.
    pub(crate) spans: Vec<Span>,
    /// For each span, the nearest call or run above it.
    owners: Vec<Option<usize>>,
}

impl Trace {
    /// From our own spans, as a sink ends them.
    pub(crate) fn of_ended(spans: Vec<Span>) -> Self {
        let owner_ids: Vec<_> = spans.iter().map(|span| span.parent_id).collect();
        Self::new(spans, &owner_ids)
    }

    /// From the spans of any tracers, in any order and perhaps twice.
    pub(crate) fn of_stored(spans: Vec<Span>, own_only: bool) -> Self {
        let mut nodes = arrange(spans, |_| true).pop().unwrap_or_default();
        if own_only {
            let others = nodes.iter_mut().filter(|node| !node.span.is_ours());
            others.for_each(|node| node.span.role = Role::Other);
        } else {
            assign_roles(&mut nodes);
        }
        let owner_ids: Vec<_> = owner_ids(&nodes).rev().collect();
        Self::new(nodes.into_iter().rev().map(|node| node.span).collect(), &owner_ids)
    }

    fn new(spans: Vec<Span>, owner_ids: &[SpanId]) -> Self {
        let owners = spans.iter().zip(0..).filter(|it| matches!(it.0.role, Role::Run | Role::Call));
        let places: HashMap<_, _> = owners.map(|(span, place)| (span.id, place)).collect();
        Self { owners: owner_ids.iter().map(|id| places.get(id).copied()).collect(), spans }
    }

    /// Gives each span that lacks one of `keys` the value of the nearest call or run that has it.
    pub(crate) fn inherit(&mut self, keys: &[String]) {
        for key in keys {
            let values: Vec<_> = self.spans.iter().map(|span| span.own_value(key)).collect();
            for place in (0..values.len()).filter(|&place| values[place].is_none()) {
                let inherited = self.above(place).find_map(|owner| values[owner].as_ref());
                inherited.inspect(|value| self.spans[place].attributes.set(key, value));
            }
        }
    }

    /// The spans that count, each with its owner, and before it.
    pub(crate) fn counted(&self) -> impl Iterator<Item = (&Span, Option<SpanKey>)> {
        let with_owners = self.spans.iter().zip(&self.owners);
        let all = with_owners.map(|(span, owner)| (span, owner.map(|it| self.spans[it].key())));
        let attempts = all.clone().filter(|(span, _)| span.role == Role::Attempt);
        attempts.chain(
            all.filter(|(span, _)| {
                !matches!(span.role, Role::Attempt | Role::Notice | Role::Other)
            }),
        )
    }

    /// Where the run is that a span belongs to. A run belongs to itself.
    pub(crate) fn run_of(&self, place: usize) -> Option<usize> {
        [place].into_iter().chain(self.above(place)).find(|&it| self.spans[it].role == Role::Run)
    }

    /// Whether a `late` span in it came when the rest of the trace had been let go.
    pub(crate) fn has_orphaned_late_spans(&self) -> bool {
        self.spans.iter().zip(&self.owners).any(|(span, owner)| span.late && owner.is_none())
    }

    fn above(&self, place: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.owners[place], |&owner| self.owners[owner]).take(MAX_DEPTH)
    }
}
