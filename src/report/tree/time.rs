//! How time divides: into work, and waits for a person.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Tree;
use crate::model::span::{Flags, Role, Span, Tokens, add_tokens};
use crate::util::clock::Nanos;

/// Stretches of time, in order and apart.
#[derive(Clone, Debug, Default)]
pub(crate) struct Times(pub(crate) SmallVec<[Range<Nanos>; 8]>);

impl Times {
    /// The time in `whole` during which any of `parts` is open.
    pub(crate) fn within(whole: &Span, parts: impl IntoIterator<Item = Range<Nanos>>) -> Self {
        let cut = |part: Range<Nanos>| part.start.max(whole.start)..part.end.min(whole.end);
        let mut parts: SmallVec<[_; 8]> =
            parts.into_iter().map(cut).filter(|it| !it.is_empty()).collect();
        parts.sort_unstable_by_key(|part| part.start);
        parts.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            last.end = if touches { last.end.max(next.end) } else { last.end };
            touches
        });
        Self(parts)
    }

    pub(crate) fn total(&self) -> Nanos {
        self.0.iter().map(|part| part.end - part.start).sum()
    }

    /// The parts of `whole` that are not in these.
    fn gaps(&self, whole: Range<Nanos>) -> impl Iterator<Item = Range<Nanos>> {
        let first = self.0.partition_point(|part| part.end <= whole.start);
        let parts = self.0[first..].iter().take_while(move |part| part.start < whole.end).cloned();
        let mut reached = whole.start;
        let gap = move |part: Range<Nanos>| std::mem::replace(&mut reached, part.end)..part.start;
        parts.chain(std::iter::once(whole.end..whole.end)).map(gap).filter(|gap| !gap.is_empty())
    }
}

/// How the time of a run divides, and its tokens.
pub(crate) struct RunSplit {
    pub(crate) in_tools: Nanos,
    /// With no call at work.
    pub(crate) in_models: Nanos,
    pub(crate) tokens: Tokens,
}

impl Tree {
    /// A phase or a call waits while anything in it does. A run waits while all its open work does.
    pub(super) fn find_waits(&mut self) {
        self.waits.clear();
        if !self.spans.iter().any(Span::is_wait) {
            return;
        }
        self.put_waits_in_phases();
        let mut held = HashMap::<usize, Vec<usize>>::default();
        // A wait may come before the phase that holds it, so all waits go first.
        let (waits, rest): (Vec<_>, Vec<_>) =
            self.indices().rev().partition(|&it| self.spans[it].is_wait());
        for index in waits.into_iter().chain(rest) {
            let (span, work) = (&self.spans[index], held.remove(&index).unwrap_or_default());
            let waits = work.iter().filter_map(|it| self.waits.get(it)).flat_map(|it| it.0.clone());
            let waits = match (span.role, Times::within(span, waits)) {
                _ if span.is_wait() => Times::within(span, [span.time()]),
                (Role::Run, waits) if !waits.0.is_empty() => {
                    let busy = Times::within(span, work.iter().flat_map(|&it| self.busy(it)));
                    Times(waits.0.into_iter().flat_map(|wait| busy.gaps(wait)).collect())
                }
                (_, waits) => waits,
            };
            if !waits.0.is_empty() {
                self.waits.insert(index, waits);
            }
            if let Some(holder) = self.holder(index).filter(|_| self.spans[index].is_step()) {
                held.entry(holder).or_default().push(index);
            }
        }
    }

    /// Our spans for phases are all side by side, although a wait may lie inside another's time.
    fn put_waits_in_phases(&mut self) {
        let mut phases: Vec<_> =
            self.with_role(Role::Attempt).filter(|&it| self.spans[it].is_step()).collect();
        phases.sort_by_key(|&it| {
            (self.spans[it].start, Reverse(self.spans[it].end), self.spans[it].is_wait())
        });
        let mut last_to_end = HashMap::<usize, usize>::default();
        for index in phases {
            let (span, Some(holder)) = (&self.spans[index], self.holder(index)) else { continue };
            match last_to_end.get(&holder).copied().filter(|&it| span.end <= self.spans[it].end) {
                Some(phase) if span.is_wait() => self.links[index].holder = Some(phase),
                None if !span.is_wait() => _ = last_to_end.insert(holder, index),
                _ => {}
            }
        }
    }

    /// The time of a span in which it does not wait for a person.
    pub(crate) fn busy(&self, index: usize) -> impl Iterator<Item = Range<Nanos>> {
        let (whole, waits) = (self.spans[index].time(), self.waits.get(&index));
        let gaps = waits.map(|waits| waits.gaps(whole.clone()));
        gaps.into_iter().flatten().chain(waits.is_none().then_some(whole))
    }

    #[inline]
    pub(crate) fn waited(&self, index: usize) -> Nanos {
        if self.waits.is_empty() { 0 } else { self.waits.get(&index).map_or(0, Times::total) }
    }

    /// The length that percentiles are of. That of a wait is whole, and any other is less its waits.
    #[inline]
    pub(crate) fn duration(&self, index: usize) -> Nanos {
        let span = &self.spans[index];
        span.length() - if span.is_wait() { 0 } else { self.waited(index) }
    }

    /// The time in which a span is at work and so is any of `parts`.
    pub(crate) fn covered(&self, whole: usize, parts: impl Iterator<Item = usize>) -> Nanos {
        let span = &self.spans[whole];
        if self.waits.is_empty() {
            return Times::within(span, parts.map(|it| self.spans[it].time())).total();
        }
        let busy = Times::within(span, parts.flat_map(|it| self.busy(it)));
        let idle = self.busy(whole).flat_map(|time| busy.gaps(time)).map(|gap| gap.end - gap.start);
        span.length() - self.waited(whole) - idle.sum::<Nanos>()
    }

    /// The part of a span's duration that is in no step under it.
    pub(crate) fn own_time(&self, index: usize) -> Nanos {
        let inside = self.below(index, Span::is_step).filter(|&it| self.spans[it].is_step());
        match self.subtree(index).len() {
            1 => self.duration(index),
            _ => self.duration(index) - self.covered(index, inside),
        }
    }

    pub(crate) fn split(&self, run: usize) -> RunSplit {
        let work = self.below(run, |span| span.role == Role::Run || span.has(Flags::LATE));
        let work: SmallVec<[_; 32]> =
            work.filter(|&it| self.spans[it].is_work() && self.spans[it].is_step()).collect();
        let time_in = |roles: &[Role]| {
            self.covered(
                run,
                work.iter().copied().filter(|&it| roles.contains(&self.spans[it].role)),
            )
        };
        let in_tools = time_in(&[Role::Call]);
        let in_models = time_in(&[Role::Call, Role::ModelCall]) - in_tools;
        RunSplit { in_tools, in_models, tokens: self.tokens(run) }
    }

    /// Those of a run's model calls, or its own count where no model call under it has any.
    pub(crate) fn tokens(&self, run: usize) -> Tokens {
        let is_model = |span: &&Span| span.role == Role::ModelCall;
        let (own, mut tokens) = (&self.spans[run], Tokens::default());
        let models = self.work_of(run).map(|it| &self.spans[it]).filter(is_model);
        models.for_each(|model| add_tokens(&mut tokens, model.tokens));
        // Another tracer's count for a run may include those of its sub-agents.
        let is_counted_below = |kind: usize| {
            let mut below = self.spans[self.subtree(run)].iter().filter(is_model);
            !own.is_ours() && below.any(|model| model.tokens[kind].is_some())
        };
        std::array::from_fn(|kind| {
            tokens[kind].or_else(|| own.tokens[kind].filter(|_| !is_counted_below(kind)))
        })
    }
}
