//! Finds the phases and the waits of other tracers' calls.

use super::{Moves, Tree};
use crate::model::event::Outcome;
use crate::model::span::{Flags, Role, Text};

/// `counted` has, for each span of a call, the one that counts.
pub(super) fn assign(tree: &mut Tree, counted: &[Option<usize>], moves: &mut Moves) {
    wrap_what_lies_between(tree, counted);
    // For each span, the span of a call that it is in, and whether only wrappers lie between them.
    let mut calls: Vec<Option<(usize, bool)>> = Vec::with_capacity(counted.len());
    for index in tree.indices() {
        let (span, above) = (&tree.spans[index], tree.parent(index).and_then(|it| calls[it]));
        calls.push(match span.role {
            // Our calls report their own phases.
            _ if counted[index].is_some() => Some((index, !span.is_ours())),
            Role::Run => None,
            _ => above.map(|(call, is_direct)| (call, is_direct && span.has(Flags::WRAPPER))),
        });
        let Some((member, is_direct)) = above.filter(|_| counted[index].is_none()) else {
            continue;
        };
        let call = counted[member].unwrap_or(member);

        let is_step = span.role == Role::Other && !span.has(Flags::WRAPPER);
        if span.has(Flags::EXECUTION) {
            execute(tree, call, index);
        } else if span.role == Role::Attempt || (is_step && (is_direct || span.has(Flags::WAITING)))
        {
            become_phase(tree, call, index);
            if member != call && tree.subtree(member).contains(&call) {
                moves.push((index, call));
            }
        }
    }
}

/// What lies between two spans of one call, such as a request to its server, is no phase.
fn wrap_what_lies_between(tree: &mut Tree, counted: &[Option<usize>]) {
    let (mut below, mut above) = (vec![None; counted.len()], Vec::with_capacity(counted.len()));
    for index in tree.indices().rev() {
        if let Some(parent) = tree.parent(index) {
            below[parent] = counted[index].or(below[index]).or(below[parent]);
        }
    }
    for index in tree.indices() {
        above.push(tree.parent(index).and_then(|parent| counted[parent].or(above[parent])));
        if tree.spans[index].role == Role::Other
            && below[index].is_some_and(|it| above[index] == Some(it))
        {
            tree.spans[index].flags |= Flags::WRAPPER;
        }
    }
}

fn execute(tree: &mut Tree, call: usize, step: usize) {
    let Ok([call, step]) = tree.spans.get_disjoint_mut([call, step]) else { return };
    call.flags.remove(Flags::HIDES_FAILURE);
    if step.failure.is_some() && call.failure.is_none() {
        call.fail_as(step);
    }
}

fn become_phase(tree: &mut Tree, call: usize, step: usize) {
    let Ok([call, step]) = tree.spans.get_disjoint_mut([call, step]) else { return };
    step.role = Role::Attempt;
    step.copy(&[Text::Tool], call);
    if step.phase().is_empty() {
        let name = step.name().to_owned();
        step.set(Text::Phase, &name);
    }
    // The person has answered, so the wait is complete. It is the call that was refused.
    if step.outcome == Outcome::Denied && !step.is_ours() {
        (step.outcome, call.outcome, call.failure) = (Outcome::Completed, Outcome::Denied, None);
    }
}
