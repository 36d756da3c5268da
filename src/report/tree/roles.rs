//! Decides from a whole trace what each span counts as, so that each piece of work counts once.

use std::cmp::Reverse;

use super::Tree;
use crate::model::span::{Role, Span, Text};
use crate::util::clock::Nanos;

/// Sets the final role of each span.
pub(super) fn assign(mut tree: Tree) -> Tree {
    let above =
        tree.nearest_above(|it| matches!(it.role, Role::Run | Role::Call | Role::ModelCall));
    let mut parents: Vec<_> = tree.indices().map(|index| tree.parent(index)).collect();
    let spans = &mut tree.spans;
    let is_unclaimed: Vec<_> = spans.iter().map(|span| span.role == Role::Other).collect();
    settle_runs(spans, &parents, &is_unclaimed);
    let counted_calls = merge_calls(spans, &above);
    merge_model_calls(spans, &above);

    for index in (0..spans.len()).filter(|&index| is_unclaimed[index]) {
        let parent = parents[index].filter(|&parent| !spans[parent].is_ours());
        let Some(call) = parent.and_then(|parent| counted_calls[parent]) else { continue };
        // It may lie between another tracer's span for the call and ours.
        if call < index || !encloses(&spans[index], &spans[call]) {
            let (tool, phase) = (spans[call].tool().to_owned(), spans[index].name().to_owned());
            spans[index].role = Role::Attempt;
            spans[index].set(Text::Tool, &tool);
            spans[index].set(Text::Phase, &phase);
            parents[index] = Some(call);
        }
    }
    Tree::arrange(tree.spans, &parents)
}

fn encloses(outer: &Span, inner: &Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Drops another tracer's runs that only wrap a run. Where there is no run, the root stands for one.
fn settle_runs(spans: &mut [Span], parents: &[Option<usize>], is_unclaimed: &[bool]) {
    let mut has_work = vec![false; spans.len()];
    for (index, span) in spans.iter().enumerate().rev() {
        let passes_up = match span.role {
            Role::Call | Role::ModelCall => true,
            Role::Run => false,
            _ => has_work[index],
        };
        parents[index].into_iter().for_each(|parent| has_work[parent] |= passes_up);
    }

    let indices = || 0..has_work.len();
    let mut runs: Vec<_> = indices().filter(|&run| spans[run].role == Role::Run).collect();
    if runs.is_empty() {
        // Several spans that lack their parents are the parts of a trace that is not all there.
        let tops: Vec<_> = indices().filter(|&top| parents[top].is_none()).collect();
        for &top in tops.iter().filter(|&&top| is_unclaimed[top] && has_work[top]) {
            if tops.len() == 1 || spans[top].parent == 0 {
                spans[top].role = Role::Run;
            }
        }
    }

    let stays: Vec<_> = indices().map(|run| has_work[run] || spans[run].is_ours()).collect();
    runs.sort_by_key(|&run| (spans[run].start, Reverse(spans[run].end), stays[run]));
    let mut first_later_end: Option<Nanos> = None;
    for run in runs.into_iter().rev() {
        let span = &mut spans[run];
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
        spans: &[Span],
        above: &[Option<usize>],
        role: Role,
        is_same: fn(&Span, &Span) -> bool,
    ) -> Self {
        let mut nests = Self { outermost: vec![None; spans.len()], ours: vec![None; spans.len()] };
        for (index, span) in spans.iter().enumerate() {
            if span.role == role {
                let outer = above[index].filter(|&outer| is_same(&spans[outer], span));
                let outermost = outer.and_then(|outer| nests.outermost[outer]).unwrap_or(index);
                nests.outermost[index] = Some(outermost);
                nests.ours[outermost] = nests.ours[outermost].or(span.is_ours().then_some(index));
            }
        }
        nests
    }
}

/// Of nested spans for one call, ours counts, else the outermost. Returns, for each, the one that does.
fn merge_calls(spans: &mut [Span], above: &[Option<usize>]) -> Vec<Option<usize>> {
    let is_same = |outer: &Span, inner: &Span| {
        let ids = [outer.call_id(), inner.call_id()];
        outer.tool() == inner.tool() && (ids[0] == ids[1] || ids.iter().any(|id| id.is_empty()))
    };
    let Nests { outermost, ours } = Nests::find(spans, above, Role::Call, is_same);
    let counted: Vec<_> = outermost.iter().map(|&nest| ours[nest?].or(nest)).collect();
    for (index, span) in spans.iter_mut().enumerate() {
        if !span.is_ours() && counted[index].is_some_and(|counted| counted != index) {
            span.role = Role::Other;
        }
    }
    counted
}

/// Of nested spans for one model call, ours counts, else the innermost.
fn merge_model_calls(spans: &mut [Span], above: &[Option<usize>]) {
    let Nests { outermost, ours } = Nests::find(spans, above, Role::ModelCall, |_, _| true);
    let is_nested =
        |&(inner, outer): &(usize, usize)| outermost[inner].and(outermost[outer]).is_some();
    let links = (0..spans.len()).filter_map(|inner| Some((inner, above[inner]?)));
    let links: Vec<_> = links.filter(is_nested).collect();

    for &(inner, outer) in &links {
        if spans[inner].model().is_empty() {
            let model = spans[outer].model().to_owned();
            spans[inner].set(Text::Model, &model);
        }
        let has_ours = outermost[inner].and_then(|nest| ours[nest]).is_some();
        for index in [Some(outer), has_ours.then_some(inner)].into_iter().flatten() {
            if !spans[index].is_ours() {
                spans[index].role = Role::Other;
            }
        }
    }
    for kind in 0..2 {
        move_tokens(spans, &links, kind);
    }
}

/// Gives a model call that lacks one `kind` of tokens those of a span for it that does not count.
/// They move rather than being copied, so several tries inside one span do not count them again.
fn move_tokens(spans: &mut [Span], links: &[(usize, usize)], kind: usize) {
    let mut inside: Vec<Option<u64>> = vec![None; spans.len()];
    let mut last_inner = vec![None; spans.len()];
    for &(inner, outer) in links.iter().rev() {
        if let Some(count) = spans[inner].tokens[kind].or(inside[inner]) {
            inside[outer] = Some(inside[outer].unwrap_or(0).saturating_add(count));
        }
        last_inner[outer].get_or_insert(inner);
    }
    for &(inner, outer) in links {
        let span = &mut spans[outer];
        if span.role == Role::ModelCall {
            span.tokens[kind] = span.tokens[kind].or(inside[outer]);
        } else if inside[outer].is_none() && last_inner[outer] == Some(inner) {
            spans[inner].tokens[kind] = span.tokens[kind].take();
        }
    }
}
