//! Makes one model call of all the spans that are about it, with its tokens and its true end.

use std::cmp::Reverse;

use super::{LOOK_BACK, Tree};
use crate::model::span::{Flags, Role, Span, Text, Tokens, add_tokens, either_tokens};

pub(super) fn settle(tree: &mut Tree) {
    merge_nested(tree);
    let runs = tree.nearest_above(|it| it.role == Role::Run);
    merge_overlapping(tree, &runs);
    take_usage(tree, &runs);
    for (index, run) in runs.into_iter().enumerate() {
        if let Some(Ok([model, run])) = run.map(|run| tree.spans.get_disjoint_mut([index, run]))
            && model.role == Role::ModelCall
            && model.model().is_empty()
        {
            model.copy(&[Text::Model], run);
        }
    }
}

/// Of nested spans ours counts, and else each innermost one, since they may be several tries.
fn merge_nested(tree: &mut Tree) {
    let above = tree.nearest_above(Span::is_work);
    let is_nested = |&(_, outer): &(usize, usize)| tree.spans[outer].role == Role::ModelCall;
    let links = tree.with_role(Role::ModelCall).filter_map(|inner| Some((inner, above[inner]?)));
    let links: Vec<_> = links.filter(is_nested).collect();
    if links.is_empty() {
        return;
    }
    let spans = &mut tree.spans;
    let mut is_in_ours: Vec<_> = spans.iter().map(Span::is_ours).collect();
    for &(inner, outer) in &links {
        is_in_ours[inner] |= is_in_ours[outer];
        if spans[inner].model().is_empty() {
            let model = spans[outer].model().to_owned();
            spans[inner].set(Text::Model, &model);
        }
        let gives_way = if is_in_ours[outer] { inner } else { outer };
        if !spans[gives_way].is_ours() {
            spans[gives_way].step_aside();
        }
    }
    move_tokens(spans, &links);
}

/// Gives a model call that lacks some tokens those of a span for it that does not count. They move
/// rather than being copied, so several tries inside one span do not count them again.
fn move_tokens(spans: &mut [Span], links: &[(usize, usize)]) {
    let mut inside = vec![Tokens::default(); spans.len()];
    let mut last_inner = vec![None; spans.len()];
    for &(inner, outer) in links.iter().rev() {
        let tokens = either_tokens(spans[inner].tokens, inside[inner]);
        add_tokens(&mut inside[outer], tokens);
        last_inner[outer].get_or_insert(inner);
    }
    for &(inner, outer) in links {
        if spans[outer].role == Role::ModelCall {
            spans[outer].tokens = either_tokens(spans[outer].tokens, inside[outer]);
        } else if last_inner[outer] == Some(inner) {
            for (kind, _) in inside[outer].iter().enumerate().filter(|it| it.1.is_none()) {
                spans[inner].tokens[kind] = spans[outer].tokens[kind].take();
            }
        }
    }
}

/// Two tracers may each have a span for one call, in different branches.
fn merge_overlapping(tree: &mut Tree, runs: &[Option<usize>]) {
    let models = by_start(tree);
    // A span is merged once, so that parallel calls with the same tokens stay apart.
    let mut is_merged = vec![false; runs.len()];
    for (at, &later) in models.iter().enumerate() {
        let spans = &mut tree.spans;
        let fits = |&it: &usize| !is_merged[it] && are_one(&spans[it], &spans[later]);
        let Some(earlier) = models[..at].iter().rev().take(LOOK_BACK).copied().find(fits) else {
            continue;
        };
        let mut pair = [earlier, later];
        pair.sort_by_key(|&it| (!spans[it].is_ours(), runs[it].is_none(), spans[it].length()));
        let Ok([kept, other]) = spans.get_disjoint_mut(pair) else { continue };
        kept.tokens = either_tokens(kept.tokens, other.tokens);
        if kept.failure.is_none() && other.failure.is_some() {
            kept.fail_as(other);
        }
        is_merged[pair[0]] = kept.call_id().is_empty() || other.call_id().is_empty();
        is_merged[pair[1]] = true;
        other.step_aside();
    }
}

fn by_start(tree: &Tree) -> Vec<usize> {
    let mut models: Vec<_> = tree.with_role(Role::ModelCall).collect();
    models.sort_by_key(|&it| (tree.spans[it].start, Reverse(tree.spans[it].end)));
    models
}

fn are_one(earlier: &Span, later: &Span) -> bool {
    match [earlier.call_id(), later.call_id()] {
        _ if later.start >= earlier.end || (earlier.is_ours() && later.is_ours()) => false,
        ["", _] | [_, ""] => {
            let has_same_tokens = earlier.tokens[..2] == later.tokens[..2];
            (earlier.name() != later.name() && has_same_tokens && later.tokens[0].is_some())
                && later.end <= earlier.end
                && earlier.length() - later.length() <= later.length() / 4
        }
        [one, other] => one == other,
    }
}

/// Some tracers count tokens on another span than the model call's.
fn take_usage(tree: &mut Tree, runs: &[Option<usize>]) {
    let models = by_start(tree);
    for usage in tree.indices() {
        let Span { end, tokens, flags, .. } = tree.spans[usage];
        if flags.contains(Flags::USAGE) {
            let begun = &models[..models.partition_point(|&it| tree.spans[it].start <= end)];
            let fits = |&&it: &&usize| runs[it] == runs[usage] && end <= tree.spans[it].end;
            if let Some(&model) = begun.iter().rev().take(LOOK_BACK).find(fits) {
                add_tokens(&mut tree.spans[model].tokens, tokens);
            }
        }
    }
}

/// A span that is held open while tools run ends where the first of them begins.
pub(super) fn end_held_open(tree: &mut Tree) {
    let place = |index: usize| (tree.holder(index), tree.spans[index].start);
    let mut calls: Vec<_> = tree.with_role(Role::Call).map(place).collect();
    calls.sort_unstable();
    let held = tree.with_role(Role::ModelCall).filter(|&it| tree.spans[it].has(Flags::HELD_OPEN));
    let first_call = |model: usize| {
        let &(holder, start) = calls.get(calls.partition_point(|&call| call <= place(model)))?;
        (holder == tree.holder(model)).then_some((model, start))
    };
    for (model, start) in held.filter_map(first_call).collect::<Vec<_>>() {
        tree.spans[model].end = tree.spans[model].end.min(start);
    }
}
