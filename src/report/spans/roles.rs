//! Decides from a whole trace what each span counts as, so that each piece of work counts once.
//!
//! Nodes are in the order of [`arrange`](super::arrange), so a parent's index is below its children's.

use std::cmp::Reverse;

use opentelemetry::SpanId;

use super::{Node, Role, Span};
use crate::util::clock::Nanos;

/// Sets the final role of each span of one trace.
pub(crate) fn assign_roles(nodes: &mut [Node]) {
    if nodes.iter().all(|node| node.span.is_ours_or_notice()) {
        return;
    }
    let above = nearest(nodes, |role| matches!(role, Role::Run | Role::Call | Role::ModelCall));
    let is_unclaimed: Vec<_> = nodes.iter().map(|node| node.span.role == Role::Other).collect();
    settle_runs(nodes, &is_unclaimed);
    let counted_calls = merge_calls(nodes, &above);
    merge_model_calls(nodes, &above);

    for index in (0..nodes.len()).filter(|&index| is_unclaimed[index]) {
        let parent = nodes[index].parent.filter(|&parent| !nodes[parent].span.is_ours());
        let Some(call) = parent.and_then(|parent| counted_calls[parent]) else { continue };
        // It may lie between another tracer's span for the call and ours.
        if call < index || !encloses(&nodes[index].span, &nodes[call].span) {
            let Span { id, tool, .. } = nodes[call].span.clone();
            let span = &mut nodes[index].span;
            (span.role, span.phase) = (Role::Attempt, Some(span.name.clone()));
            (span.parent_id, span.tool) = (id, tool);
        }
    }
}

/// For each span, the nearest run or call above it.
pub(super) fn owner_ids(nodes: &[Node]) -> impl DoubleEndedIterator<Item = SpanId> {
    let owners = nearest(nodes, |role| matches!(role, Role::Run | Role::Call));
    nodes.iter().zip(owners).map(|(node, owner)| match node.span.role {
        Role::Attempt => node.span.parent_id,
        _ => owner.map_or(SpanId::INVALID, |owner| nodes[owner].span.id),
    })
}

/// For each span, the nearest one above it with such a role.
fn nearest(nodes: &[Node], wanted: impl Fn(Role) -> bool) -> Vec<Option<usize>> {
    let mut found: Vec<Option<usize>> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let or_above = |parent: usize| {
            Some(parent).filter(|_| wanted(nodes[parent].span.role)).or(found[parent])
        };
        found.push(node.parent.and_then(or_above));
    }
    found
}

fn encloses(outer: &Span, inner: &Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Drops another tracer's runs that only wrap a run. Where there is no run, the root stands for one.
fn settle_runs(nodes: &mut [Node], is_unclaimed: &[bool]) {
    let mut has_work = vec![false; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        let passes_up = match node.span.role {
            Role::Call | Role::ModelCall => true,
            Role::Run => false,
            _ => has_work[index],
        };
        node.parent.into_iter().for_each(|parent| has_work[parent] |= passes_up);
    }

    let indices = || 0..has_work.len();
    let mut runs: Vec<_> = indices().filter(|&run| nodes[run].span.role == Role::Run).collect();
    if runs.is_empty() {
        // Several spans that lack their parents are the parts of a trace that is not all there.
        let tops: Vec<_> = indices().filter(|&top| nodes[top].parent.is_none()).collect();
        for &top in tops.iter().filter(|&&top| is_unclaimed[top] && has_work[top]) {
            if tops.len() == 1 || nodes[top].span.parent_key().is_none() {
                nodes[top].span.role = Role::Run;
            }
        }
    }

    let stays: Vec<_> = indices().map(|run| has_work[run] || nodes[run].span.is_ours()).collect();
    runs.sort_by_key(|&run| (nodes[run].span.start, Reverse(nodes[run].span.end), stays[run]));
    let mut first_later_end: Option<Nanos> = None;
    for run in runs.into_iter().rev() {
        let span = &mut nodes[run].span;
        if !stays[run] && first_later_end.is_some_and(|end| end <= span.end) {
            span.role = Role::Other;
        }
        first_later_end = Some(first_later_end.map_or(span.end, |end| end.min(span.end)));
    }
}

/// Nested spans of one role that are about the same work.
struct Nests {
    /// For each span of that role, the outermost one of its nest.
    outermost: Vec<Option<usize>>,
    /// For each outermost span, the first of ours in its nest.
    ours: Vec<Option<usize>>,
}

impl Nests {
    fn find(
        nodes: &[Node],
        above: &[Option<usize>],
        role: Role,
        is_same: fn(&Span, &Span) -> bool,
    ) -> Self {
        let mut nests = Self { outermost: vec![None; nodes.len()], ours: vec![None; nodes.len()] };
        for (index, Node { span, .. }) in nodes.iter().enumerate() {
            if span.role == role {
                let outer = above[index].filter(|&outer| is_same(&nodes[outer].span, span));
                let outermost = outer.and_then(|outer| nests.outermost[outer]).unwrap_or(index);
                nests.outermost[index] = Some(outermost);
                nests.ours[outermost] = nests.ours[outermost].or(span.is_ours().then_some(index));
            }
        }
        nests
    }
}

/// Of nested spans for one call, ours counts, else the outermost. Returns, for each, the one that does.
fn merge_calls(nodes: &mut [Node], above: &[Option<usize>]) -> Vec<Option<usize>> {
    let is_same = |outer: &Span, inner: &Span| match (&outer.call_id, &inner.call_id) {
        (Some(outer_id), Some(inner_id)) if outer_id != inner_id => false,
        _ => outer.tool == inner.tool,
    };
    let Nests { outermost, ours } = Nests::find(nodes, above, Role::Call, is_same);
    let counted: Vec<_> = outermost.iter().map(|&nest| ours[nest?].or(nest)).collect();
    for (index, node) in nodes.iter_mut().enumerate() {
        if !node.span.is_ours() && counted[index].is_some_and(|counted| counted != index) {
            node.span.role = Role::Other;
        }
    }
    counted
}

/// Of nested spans for one model call, ours counts, else the innermost.
fn merge_model_calls(nodes: &mut [Node], above: &[Option<usize>]) {
    let Nests { outermost, ours } = Nests::find(nodes, above, Role::ModelCall, |_, _| true);
    let is_nested =
        |&(inner, outer): &(usize, usize)| outermost[inner].and(outermost[outer]).is_some();
    let links = (0..nodes.len()).filter_map(|inner| Some((inner, above[inner]?)));
    let links: Vec<_> = links.filter(is_nested).collect();

    for &(inner, outer) in &links {
        nodes[inner].span.model =
            nodes[inner].span.model.take().or(nodes[outer].span.model.clone());
        let has_ours = outermost[inner].and_then(|nest| ours[nest]).is_some();
        for index in [Some(outer), has_ours.then_some(inner)].into_iter().flatten() {
            if !nodes[index].span.is_ours() {
                nodes[index].span.role = Role::Other;
            }
        }
    }
    for kind in 0..2 {
        move_tokens(nodes, &links, kind);
    }
}

/// Gives a model call that lacks one `kind` of tokens those of a span for it that does not count.
/// They move rather than being copied, so several tries inside one span do not count them again.
fn move_tokens(nodes: &mut [Node], links: &[(usize, usize)], kind: usize) {
    let mut inside: Vec<Option<u64>> = vec![None; nodes.len()];
    let mut last_inner = vec![None; nodes.len()];
    for &(inner, outer) in links.iter().rev() {
        if let Some(count) = nodes[inner].span.tokens[kind].or(inside[inner]) {
            inside[outer] = Some(inside[outer].unwrap_or(0).saturating_add(count));
        }
        last_inner[outer].get_or_insert(inner);
    }
    for &(inner, outer) in links {
        let span = &mut nodes[outer].span;
        if span.role == Role::ModelCall {
            span.tokens[kind] = span.tokens[kind].or(inside[outer]);
        } else if inside[outer].is_none() && last_inner[outer] == Some(inner) {
            nodes[inner].span.tokens[kind] = span.tokens[kind].take();
        }
    }
}
