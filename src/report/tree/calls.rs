//! Makes one call of all the spans that are about it.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{LOOK_BACK, Moves, Rules, Tree, phases};
use crate::model::event::Outcome;
use crate::model::names::{APPROVAL, are_one_tool};
use crate::model::span::{Flags, Role, Span, Text};

/// Past this, a call takes no more attributes from its other spans.
const MAX_ATTRIBUTE_BYTES: usize = 8 << 10;

pub(super) fn settle(mut tree: Tree, rules: &Rules) -> Tree {
    let is_data = |call: &Span| rules.error_is_data.iter().any(|it| are_one_tool(it, call.tool()));
    for call in tree.spans.iter_mut().filter(|it| it.has(Flags::ERROR_IN_RESULT) && is_data(it)) {
        (call.outcome, call.failure) = (Outcome::Completed, None);
    }
    let mut tree = resume_deferred(tree);
    let mut sets = Sets(tree.indices().collect());
    join_by_id(&tree, &mut sets);
    join_only_calls(&tree, &mut sets);
    let (counted, mut moves) = choose(&mut tree, &mut sets);
    phases::assign(&mut tree, &counted, &mut moves);
    tree.moved(moves)
}

/// Reading has put each deferred call under the call that goes on with it. That one now starts with
/// the first, and waits between them.
fn resume_deferred(mut tree: Tree) -> Tree {
    let (mut moves, mut resumed) = (Moves::new(), Vec::new());
    for index in tree.indices().rev() {
        let span = &tree.spans[index];
        if !span.has(Flags::DEFERRED) {
            continue;
        }
        let goes_on = |&call: &usize| tree.spans[call].call_id() == span.call_id();
        let Some(call) = tree.parent(index).filter(|_| !span.call_id().is_empty()).filter(goes_on)
        else {
            tree.spans[index].flags |= Flags::WAITING;
            continue;
        };
        let mut wait = Span::new(span.trace, !span.id, APPROVAL, span.end, tree.spans[call].start);
        wait.flags = Flags::WAITING;
        resumed.push(call);
        tree.spans[call].start = span.start;
        tree.spans[index].step_aside();
        moves.push((tree.spans.len(), call));
        tree.spans.push(wait);
    }
    resumed.into_iter().for_each(|call| tree.spans[call].flags |= Flags::DEFERRED);
    tree.moved(moves)
}

/// For each span, one that is the same call, on the way to the first of them.
struct Sets(Vec<usize>);

impl Sets {
    fn first(&mut self, mut index: usize) -> usize {
        while self.0[index] != index {
            self.0[index] = self.0[self.0[index]];
            index = self.0[index];
        }
        index
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first(one), self.first(other));
        self.0[one.max(other)] = one.min(other);
    }
}

/// Hosts reuse ids, so two of our own calls never join by one, nor do two of different runs.
fn join_by_id(tree: &Tree, sets: &mut Sets) {
    let (spans, runs) = (&tree.spans, tree.nearest_above(|it| it.role == Role::Run));
    let mut calls: Vec<_> =
        tree.with_role(Role::Call).filter(|&it| !spans[it].call_id().is_empty()).collect();
    calls.sort_by_key(|&it| (spans[it].call_id(), spans[it].start));
    let agree = |one: &str, other: &str| one == other || one.is_empty() || other.is_empty();
    let mut has_ours: Vec<_> = spans.iter().map(Span::is_ours).collect();

    for same_id in calls.chunk_by(|&a, &b| spans[a].call_id() == spans[b].call_id()) {
        for (at, &later) in same_id.iter().enumerate() {
            for &earlier in same_id[..at].iter().rev().take(LOOK_BACK) {
                let (a, b, first) = (&spans[earlier], &spans[later], sets.first(earlier));
                let is_one = match a.is_ours() || b.is_ours() {
                    true => runs[earlier] == runs[later] || are_one_tool(a.tool(), b.tool()),
                    false => runs[earlier] == runs[later] && agree(a.run_id(), b.run_id()),
                };
                let overlap = b.start < a.end || b.start == a.start;
                let are_ours = has_ours[first] && b.is_ours();
                if is_one && overlap && !are_ours && agree(a.conversation(), b.conversation()) {
                    let has_any = has_ours[first] || b.is_ours();
                    sets.join(earlier, later);
                    has_ours[sets.first(later)] = has_any;
                    break;
                }
            }
        }
    }
}

/// Joins a call to its only inner call, if that has its name and covers 80% of it. The proxy's need
/// not cover it, since the host may have waited for permission, or for the server to start.
fn join_only_calls(tree: &Tree, sets: &mut Sets) {
    let (spans, mut only) = (&tree.spans, HashMap::default());
    let above = tree.nearest_above(|it| matches!(it.role, Role::Run | Role::Call));
    for inner in tree.with_role(Role::Call) {
        let Some(outer) = above[inner].filter(|&it| spans[it].role == Role::Call) else { continue };
        let [outer_set, inner_set] = [outer, inner].map(|it| sets.first(it));
        if outer_set != inner_set {
            let found = only.entry(outer_set).or_insert(Some((outer, inner_set, inner)));
            found.take_if(|it| it.1 != inner_set);
        }
    }
    for (outer, _, inner) in only.into_values().flatten() {
        let (a, b) = (&spans[outer], &spans[inner]);
        let covers = b.length() >= a.length() - a.length() / 5;
        let fits = b.has(Flags::PROXIED) || (covers && !(a.is_ours() && b.is_ours()));
        if fits && are_one_tool(a.tool(), b.tool()) {
            sets.join(outer, inner);
        }
    }
}

/// Leaves one span of each call its role: our host's, or else the outermost. Returns, for each span
/// of a call, the one that counts.
fn choose(tree: &mut Tree, sets: &mut Sets) -> (Vec<Option<usize>>, Moves) {
    let mut calls: Vec<_> = tree.with_role(Role::Call).map(|it| (sets.first(it), it)).collect();
    calls.sort_by_key(|&(set, index)| {
        let span = &tree.spans[index];
        (set, span.has(Flags::PROXIED), span.start, Reverse(span.end), index)
    });
    let (mut counted, mut moves) = (vec![None; tree.spans.len()], Moves::new());
    for set in calls.chunk_by(|a, b| a.0 == b.0) {
        let (members, outermost) = (|| set.iter().map(|it| it.1), set[0].1);
        let is_our_host_s =
            |&it: &usize| tree.spans[it].is_ours() && !tree.spans[it].has(Flags::PROXIED);
        let kept = members().find(is_our_host_s).unwrap_or(outermost);
        members().for_each(|member| counted[member] = Some(kept));
        for member in members().filter(|&member| member != kept) {
            let other = tree.spans[member].clone();
            absorb(&mut tree.spans[kept], &other, member == outermost);
            tree.spans[member].step_aside();
            if !tree.subtree(member).contains(&kept) && !tree.subtree(kept).contains(&member) {
                moves.push((member, kept));
            }
        }
    }
    (counted, moves)
}

fn absorb(call: &mut Span, other: &Span, takes_name: bool) {
    if takes_name {
        call.copy(&[Text::Tool], other);
    }
    // Ours knows more of a failure than a host that only passes it on.
    if other.failure.is_some() && (call.failure.is_none() || other.is_ours()) {
        call.fail_as(other);
    } else if call.outcome == Outcome::Completed && !other.is_ours() {
        call.outcome = other.outcome;
    }
    if call.arguments == 0 {
        call.arguments = other.arguments;
    }
    call.flags.remove(Flags::HIDES_FAILURE & !other.flags);
    if call.attributes().len() < MAX_ATTRIBUTE_BYTES {
        call.set(Text::Attributes, &[call.attributes(), other.attributes()].concat());
    }
}
