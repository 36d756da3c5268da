//! Gives each piece of work its run, and infers one where there is none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{CLOCK_TOLERANCE, LOOK_BACK, Moves, Tree};
use crate::model::event::Outcome;
use crate::model::span::{Flags, Role, Span};

pub(super) fn settle(tree: Tree) -> Tree {
    let steps: [fn(&mut Tree) -> Moves; 5] =
        [merge_inferred_runs, fill_empty_runs, infer_sub_agents, adopt, infer_runs];
    steps.into_iter().fold(tree, |mut tree, step| {
        let moves = step(&mut tree);
        tree.moved(moves)
    })
}

/// Two processes, such as the proxies of two servers, each infer a run from the same id.
fn merge_inferred_runs(tree: &mut Tree) -> Moves {
    let is_inferred = |&run: &usize| {
        tree.parent(run).is_none() && tree.spans[run].flags.contains(Flags::OURS | Flags::INFERRED)
    };
    let mut firsts = HashMap::default();
    let runs = tree.with_role(Role::Run).filter(is_inferred);
    let pairs = runs.map(|run| (run, *firsts.entry(tree.spans[run].run_id()).or_insert(run)));
    let moves: Moves = pairs.filter(|(run, first)| run != first).collect();
    for &(run, first) in &moves {
        let Ok([run, first]) = tree.spans.get_disjoint_mut([run, first]) else { continue };
        first.end = first.end.max(run.end);
        if first.outcome == Outcome::Completed {
            (first.outcome, first.failure) = (run.outcome, run.failure.take());
        }
        run.step_aside();
    }
    moves
}

/// The work of an empty run may lie beside it, under a wrapper that ends with its name.
fn fill_empty_runs(tree: &mut Tree) -> Moves {
    let (spans, has_work) = (&tree.spans, tree.has_work_below());
    let mut empty = BTreeMap::new();
    for run in tree.with_role(Role::Run).filter(|&it| !has_work[it] && !spans[it].is_ours()) {
        empty.insert((tree.parent(run), spans[run].agent(), spans[run].start, run), run);
    }
    let wrappers = tree.with_role(Role::Other).filter(|&it| has_work[it]);
    let run_of = |wrapper: usize| {
        let (span, parent) = (&spans[wrapper], tree.parent(wrapper));
        let name = span.name().split_once(' ').map_or(span.name(), |it| it.1);
        let begun = (parent, name, 0, 0)..=(parent, name, span.end, usize::MAX);
        let runs = empty.range(begun).rev().take(LOOK_BACK);
        let (&key, _) = runs.min_by_key(|(key, _)| key.2.abs_diff(span.start))?;
        Some((wrapper, empty.remove(&key)?))
    };
    wrappers.filter_map(run_of).collect()
}

/// Work under a call that has another run's id is that of a sub-agent without a span.
fn infer_sub_agents(tree: &mut Tree) -> Moves {
    let above = tree.nearest_above(|it| matches!(it.role, Role::Run | Role::Call));
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    for (index, span) in tree.spans.iter().enumerate() {
        if let Some(call) = above[index].filter(|&it| tree.spans[it].role == Role::Call)
            && matches!(span.role, Role::Call | Role::ModelCall)
            && !span.is_ours()
            && !["", tree.spans[call].run_id()].contains(&span.run_id())
        {
            runs.entry((call, span.run_id().to_owned())).or_default().push(index);
        }
    }
    let mut moves = Moves::new();
    for ((call, _), work) in runs {
        let run = add_run(tree, &work, Outcome::Completed, &mut moves);
        moves.push((run, call));
    }
    moves
}

/// The work that has no run above it, by its start.
fn orphans(tree: &Tree) -> Vec<usize> {
    let is_orphan = |&index: &usize| {
        matches!(tree.spans[index].role, Role::Call | Role::ModelCall | Role::Attempt)
            && tree.holder(index).is_none()
    };
    let mut orphans: Vec<_> = tree.indices().filter(is_orphan).collect();
    orphans.sort_by_key(|&it| tree.spans[it].start);
    orphans
}

/// An orphan goes to the run whose id it has, or else to the innermost one that encloses its time.
fn adopt(tree: &mut Tree) -> Moves {
    let (spans, orphans) = (&tree.spans, orphans(tree));
    let mut runs: Vec<_> = tree.with_role(Role::Run).filter(|_| !orphans.is_empty()).collect();
    runs.sort_by_key(|&it| (spans[it].start, Reverse(spans[it].end)));
    let by_id: HashMap<_, _> = runs.iter().map(|&run| (spans[run].run_id(), run)).collect();
    let (mut later, mut open) = (runs.into_iter().peekable(), Vec::new());

    let run_of = |orphan: usize| {
        let span = &spans[orphan];
        let has_begun =
            |&run: &usize| spans[run].start <= span.start.saturating_add(CLOCK_TOLERANCE);
        while let Some(run) = later.next_if(has_begun) {
            while open.pop_if(|&mut it: &mut usize| spans[it].end < spans[run].start).is_some() {}
            open.push(run);
        }
        let is_apart = |run: &usize| !tree.subtree(orphan).contains(run);
        let encloses = |&run: &usize| {
            let is_another_s = span.is_ours()
                && spans[run].is_ours()
                && !["", spans[run].run_id()].contains(&span.run_id());
            span.end <= spans[run].end.saturating_add(CLOCK_TOLERANCE) && !is_another_s
        };
        let around = || open.iter().rev().take(LOOK_BACK).filter(|it| encloses(it));
        let named = around()
            .filter(|&&run| spans[run].run_id() == span.run_id())
            .chain(by_id.get(span.run_id()));
        let run =
            named.filter(|_| !span.run_id().is_empty()).chain(around()).copied().find(is_apart)?;
        (!span.has(Flags::RUNLESS)).then_some((orphan, run))
    };
    orphans.into_iter().filter_map(run_of).collect()
}

/// A top span that is not itself work stands for the run of the orphans under it. Others get one.
fn infer_runs(tree: &mut Tree) -> Moves {
    let (orphans, mut tops) = (orphans(tree), Vec::<usize>::new());
    if orphans.is_empty() {
        return Moves::new();
    }
    tree.indices().for_each(|it| tops.push(tree.parent(it).map_or(it, |parent| tops[parent])));
    let is_single = tree.subtree(0).len() == tree.spans.len();
    let (has_work, mut is_taken) = (tree.has_work_below(), vec![false; tops.len()]);
    for run in tree.with_role(Role::Run).filter(|&run| has_work[run]) {
        is_taken[tops[run]] |= tree.holder(run).is_none();
    }

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for orphan in orphans {
        let (span, top) = (&tree.spans[orphan], &tree.spans[tops[orphan]]);
        let can_stand = (is_single || top.parent == 0) && !is_taken[tops[orphan]];
        if can_stand && matches!(top.role, Role::Other | Role::Run) && !span.has(Flags::RUNLESS) {
            tree.spans[tops[orphan]].role = Role::Run;
        } else if !span.is_ours() || !span.run_id().is_empty() {
            let run_id = if span.is_ours() { span.run_id() } else { "" };
            groups.entry((span.has(Flags::RUNLESS), run_id.to_owned())).or_default().push(orphan);
        }
    }

    let (mut moves, asides) = (Moves::new(), tree.nearest_above(|it| it.has(Flags::ASIDE)));
    for ((is_runless, _), work) in groups {
        let runs = if is_runless { turns(tree, &work, &asides) } else { vec![&work[..]] };
        for work in runs {
            let is_open = match is_runless {
                true => work.last().is_some_and(|&last| tree.spans[last].role == Role::Call),
                false => work.iter().any(|&it| tree.spans[tops[it]].parent != 0),
            };
            let outcome = if is_open { Outcome::Unfinished } else { Outcome::Completed };
            let run = add_run(tree, work, outcome, &mut moves);
            // The spans above its work may have its attributes.
            let top = tops[work[0]];
            moves
                .extend((tree.spans[top].role == Role::Other && !is_runless).then_some((run, top)));
        }
    }
    moves
}

/// Divides the work of a conversation: a run ends after a model call that no call follows.
fn turns<'a>(tree: &Tree, work: &'a [usize], asides: &[Option<usize>]) -> Vec<&'a [usize]> {
    let (mut turns, mut first, mut answered) = (Vec::new(), 0, None);
    for (at, &index) in work.iter().enumerate() {
        let span = &tree.spans[index];
        if span.role == Role::ModelCall && answered.take_if(|end| *end <= span.start).is_some() {
            turns.push(&work[std::mem::replace(&mut first, at)..at]);
        }
        if asides[index].is_none() {
            answered = (span.role == Role::ModelCall && span.failure.is_none()).then_some(span.end);
        }
    }
    turns.push(&work[first..]);
    turns
}

/// Adds a run that lasts as long as its `work`, and returns its index.
fn add_run(tree: &mut Tree, work: &[usize], outcome: Outcome, moves: &mut Moves) -> usize {
    let (first, all) = (&tree.spans[work[0]], || work.iter().map(|&it| &tree.spans[it]));
    let agent = all().map(Span::agent).find(|agent| !agent.is_empty()).unwrap_or_default();
    let (start, end) = all().fold((first.start, 0), |(a, b), it| (it.start.min(a), it.end.max(b)));
    let run = first.inferred_run(agent, start..end, outcome);
    moves.extend(work.iter().map(|&it| (it, tree.spans.len())));
    tree.spans.push(run);
    tree.spans.len() - 1
}
