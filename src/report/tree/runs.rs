//! Settles which runs count, how they ended, and when.

use super::Tree;
use crate::model::event::Outcome;
use crate::model::span::{Flags, Role, Span, Text};

pub(super) fn settle(mut tree: Tree) -> Tree {
    unwrap(&mut tree);
    let mut tree = tree.moved(Vec::new());
    end(&mut tree);
    // Such a run has its length from calls, and they have all joined another.
    let has_work = tree.has_work_below();
    let is_spent = |index: usize, span: &Span| {
        span.role == Role::Run
            && span.flags.contains(Flags::OURS | Flags::INFERRED)
            && span.outcome == Outcome::Completed
            && span.length() > 0
            && !has_work[index]
    };
    match tree.indices().any(|index| is_spent(index, &tree.spans[index])) {
        true => tree.only(|index, span| !is_spent(index, span)),
        false => tree,
    }
}

/// Of a run whose only work is one run, and that run, one counts unless their names differ.
fn unwrap(tree: &mut Tree) {
    // For each run, how many pieces of work it has, and the last of them.
    let mut work = vec![(0, 0); tree.spans.len()];
    for index in tree.indices().rev() {
        let (holder, mut counted) = (tree.holder(index), index);
        if let (1, inner) = work[index]
            && let Ok([a, b]) = tree.spans.get_disjoint_mut([index, inner])
            && (a.role, b.role) == (Role::Run, Role::Run)
            && (a.agent() == b.agent() || a.agent().is_empty() || b.agent().is_empty())
            && !(a.is_ours() && b.is_ours())
        {
            counted = if a.is_ours() { index } else { inner };
            if a.is_ours() { absorb(a, b) } else { absorb(b, a) }
        }
        if let Some(holder) = holder.filter(|_| tree.spans[counted].is_work()) {
            work[holder] = (work[holder].0 + 1, counted);
        }
    }
}

fn absorb(run: &mut Span, wrapper: &mut Span) {
    if run.agent().is_empty() {
        run.copy(&[Text::Agent], wrapper);
    }
    if run.outcome == Outcome::Completed && wrapper.failure.is_some() && !run.is_ours() {
        run.fail_as(wrapper);
    }
    run.tokens = std::array::from_fn(|kind| run.tokens[kind].or(wrapper.tokens[kind]));
    wrapper.step_aside();
}

/// A run lasts as long as its own work, and another tracer's fails if its last model call did.
fn end(tree: &mut Tree) {
    let mut last_model: Vec<Option<usize>> = vec![None; tree.spans.len()];
    for index in tree.indices().rev() {
        if let Some(Ok([run, model])) =
            last_model[index].map(|it| tree.spans.get_disjoint_mut([index, it]))
            && model.failure.is_some()
            && run.outcome == Outcome::Completed
            && !run.is_ours()
        {
            run.fail_as(model);
        }
        let span = &tree.spans[index];
        let Some(run) = tree.holder(index).filter(|&it| tree.spans[it].role == Role::Run) else {
            continue;
        };
        if span.role == Role::ModelCall
            && last_model[run].is_none_or(|it| tree.spans[it].end < span.end)
        {
            last_model[run] = Some(index);
        }
        if span.is_work() && !span.has(Flags::LATE) {
            tree.spans[run].end = tree.spans[run].end.max(span.end);
        }
    }
}
