//! Settles which runs count, how they ended, and when.

use super::Tree;
use crate::model::event::Outcome;
use crate::model::span::{Flags, Role, Span, Text, either_tokens};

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
    run.tokens = either_tokens(run.tokens, wrapper.tokens);
    wrapper.step_aside();
}

/// A run lasts as long as its own work. Another tracer may not say how a run ended, so its run has
/// failed if its last model call did, and was cancelled if its last work was.
fn end(tree: &mut Tree) {
    // For each run, its last work and its last model call.
    let mut last = vec![[None::<usize>; 2]; tree.spans.len()];
    for index in tree.indices().rev() {
        let [work, model] = last[index].map(|it| it.map(|it| &tree.spans[it]));
        let is_cancelled = work.is_some_and(|it| it.outcome == Outcome::Cancelled);
        let (failure, run) = (model.and_then(|it| it.failure.clone()), &mut tree.spans[index]);
        match failure {
            _ if run.outcome != Outcome::Completed || run.is_ours() => {}
            _ if is_cancelled => run.outcome = Outcome::Cancelled,
            Some(_) => (run.outcome, run.failure) = (Outcome::Failed, failure),
            None => {}
        }

        let span = &tree.spans[index];
        let holder = tree.holder(index).filter(|_| span.is_work() && span.is_step());
        let Some(run) = holder.filter(|&it| tree.spans[it].role == Role::Run) else { continue };
        for last in &mut last[run][..if span.role == Role::ModelCall { 2 } else { 1 }] {
            *last = last.filter(|&it| tree.spans[it].end >= span.end).or(Some(index));
        }
        tree.spans[run].end = tree.spans[run].end.max(span.end);
    }
}
