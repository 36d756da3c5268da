//! The time of a run that gave no result.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::model::span::Role;
use crate::report::analysis::rows::RowId;
use crate::report::tree::Tree;
use crate::util::clock::Nanos;
use crate::util::words::words;

words! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub(crate) enum Cause {
        Failed = "failed",
        CutOff = "cut_off",
        /// The time between an attempt and the next.
        Backoff = "backoff",
        /// A call with the tool and the arguments of an earlier one in its run.
        Repeated = "repeated",
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Loss {
    pub(crate) cause: Cause,
    pub(crate) id: RowId,
    pub(crate) count: u64,
    pub(crate) time: Nanos,
}

#[derive(Default)]
pub(super) struct Losses(BTreeMap<(Cause, RowId), (u64, Nanos)>);

impl Losses {
    /// An instant that is lost in several ways goes to the innermost step.
    pub(super) fn add(&mut self, tree: &Tree, top: usize) {
        let (mut found, run, mut taken) =
            (find(tree, top), tree.spans[top].time(), Taken::default());
        found.sort_by_key(|(cause, index, time)| (Reverse(tree.depth(*index)), *cause, time.start));
        for (cause, index, time) in found {
            let (count, total) = self.0.entry((cause, RowId::of(&tree.spans[index]))).or_default();
            let mut take =
                |part: Range<Nanos>| taken.take(part.start.max(run.start)..part.end.min(run.end));
            *count += 1;
            *total = total.saturating_add(match cause {
                Cause::Backoff => take(time),
                _ => tree.busy(index).map(take).sum(),
            });
        }
    }

    /// The most time first.
    pub(super) fn finish(self) -> Vec<Loss> {
        let all =
            self.0.into_iter().map(|((cause, id), (count, time))| Loss { cause, id, count, time });
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|loss| Reverse(loss.time));
        all
    }
}

/// Each loss with its span and its time.
fn find(tree: &Tree, top: usize) -> Vec<(Cause, usize, Range<Nanos>)> {
    let mut steps: Vec<_> = tree.subtree(top).filter(|&it| tree.spans[it].is_step()).collect();
    steps.sort_by_key(|&it| tree.spans[it].start);
    let mut runs = vec![top; tree.subtree(top).len()];
    for index in tree.subtree(top).skip(1) {
        let is_run = tree.spans[index].role == Role::Run;
        runs[index - top] =
            tree.parent(index).filter(|_| !is_run).map_or(index, |it| runs[it - top]);
    }
    // What has been called, what has failed and may be tried again, and when each holder was last busy.
    let (mut called, mut failed, mut reached) =
        (HashSet::default(), HashSet::default(), HashMap::default());

    let mut found = Vec::new();
    for index in steps {
        let (span, holder) = (&tree.spans[index], tree.holder(index));
        let idle = reached.get(&holder).map_or(span.start, |&end| end)..span.start;
        reached.insert(holder, idle.start.max(span.end));
        // A call is tried again by the model, whose time is no backoff.
        if matches!(span.role, Role::Attempt | Role::ModelCall) {
            let step = (holder, span.phase(), span.model());
            let is_retry = failed.remove(&step) || span.attempt > 1;
            found.extend((is_retry && !idle.is_empty()).then_some((Cause::Backoff, index, idle)));
            failed.extend(span.failure.is_some().then_some(step));
        }
        let is_known = span.role == Role::Call && span.arguments != 0;
        let is_repeat =
            is_known && !called.insert((runs[index - top], span.tool(), span.arguments));
        let causes = [
            (Cause::Failed, span.failure.is_some()),
            (Cause::CutOff, span.is_cut_off()),
            (Cause::Repeated, is_repeat),
        ];
        found.extend(causes.into_iter().find(|it| it.1).map(|it| (it.0, index, span.time())));
    }
    found
}

/// The stretches of time that have been counted, as the end of each by its start.
#[derive(Default)]
struct Taken(BTreeMap<Nanos, Nanos>);

impl Taken {
    /// Returns how much of `time` is new.
    fn take(&mut self, time: Range<Nanos>) -> Nanos {
        if time.is_empty() {
            return 0;
        }
        let (mut whole, mut before) = (time.clone(), 0);
        while let Some((&start, &end)) =
            self.0.range(..=time.end).next_back().filter(|it| *it.1 >= time.start)
        {
            self.0.remove(&start);
            (whole, before) = (whole.start.min(start)..whole.end.max(end), before + (end - start));
        }
        self.0.insert(whole.start, whole.end);
        whole.end - whole.start - before
    }
}
