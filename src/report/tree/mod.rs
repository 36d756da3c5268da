//! The one tree that every answer is worked out from: the spans of a trace, each with its final role
//! and its place.
//!
//! A span comes with the role that its tracer's dialect gives it. The rules here, which are the same
//! for all tracers, then see to it that each piece of work counts once, and in its run.

mod adoption;
mod arrange;
mod calls;
mod models;
mod path;
mod phases;
mod running;
mod runs;
mod time;

use std::ops::Range;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

pub(crate) use self::time::RunSplit;
use self::time::Times;
use crate::model::span::{Flags, Role, Span};
use crate::util::clock::{MILLISECOND, Nanos};

/// Clocks that agree this well are taken for one.
const CLOCK_TOLERANCE: Nanos = 5 * MILLISECOND;

/// Among how many spans that began before it a span's twin, or its run, is sought. It keeps any input
/// from taking quadratic time.
const LOOK_BACK: usize = 256;

/// Spans, each with its new parent.
type Moves = Vec<(usize, usize)>;

/// All the trees of some input. They can be gone through several times, always in the same order.
pub(crate) trait Forest {
    /// Returns the reasons why the input may be incomplete or wrong.
    fn for_each(&self, take: &mut dyn FnMut(Tree)) -> Vec<String>;

    /// Where it was read from, as the arguments of a command. Empty if that is not known.
    fn name(&self) -> &str {
        ""
    }

    /// Values of an attribute that the input has, but that no tree may show.
    fn other_values(&self, _key: &str) -> Vec<String> {
        Vec::new()
    }
}

/// How spans are to be understood.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    /// Whether to leave out the spans of other tracers.
    pub(crate) own_only: bool,
    /// The tools in whose results an `error` is no failure.
    pub(crate) error_is_data: Vec<String>,
    /// It tells work that is still running from work that has stopped.
    pub(crate) now: Nanos,
}

/// Spans are named by their index. Each comes before those under it, and siblings come by their
/// starts. There may be several roots.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    pub(crate) spans: Vec<Span>,
    links: Vec<Link>,
    /// When spans wait for a person, for those that do.
    waits: HashMap<usize, Times>,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    parent: Option<usize>,
    holder: Option<usize>,
    depth: usize,
    /// The index after the last span under it.
    end: usize,
}

impl Tree {
    /// From the spans of one trace, each once and in any order.
    pub(crate) fn new(mut spans: Vec<Span>, rules: &Rules) -> Self {
        running::add_open_spans(&mut spans, rules.now);
        mark_doubled_runs(&mut spans);
        let mut tree = Self::by_parent_ids(spans);
        if rules.own_only {
            tree = tree.only(|_, span| span.is_ours());
        }
        if tree.is_plain() {
            return tree;
        }
        let mut tree = calls::settle(tree, rules);
        models::settle(&mut tree);
        let mut tree = adoption::settle(tree);
        models::end_held_open(&mut tree);
        runs::settle(tree)
    }

    /// Whether it is one run with its work, just as our sink makes it.
    fn is_plain(&self) -> bool {
        let is_plain = |span: &Span| span.flags & (Flags::OURS | Flags::PROXIED) == Flags::OURS;
        self.spans.len() > 1
            && self.subtree(0) == self.indices()
            && self.spans[0].role == Role::Run
            && self.spans.iter().all(is_plain)
    }

    pub(crate) fn indices(&self) -> Range<usize> {
        0..self.spans.len()
    }

    pub(crate) fn with_role(&self, role: Role) -> impl Iterator<Item = usize> {
        self.indices().filter(move |&index| self.spans[index].role == role)
    }

    pub(crate) fn parent(&self, index: usize) -> Option<usize> {
        self.links[index].parent
    }

    /// The run, call or phase whose time a span is a part of.
    pub(crate) fn holder(&self, index: usize) -> Option<usize> {
        self.links[index].holder
    }

    pub(crate) fn depth(&self, index: usize) -> usize {
        self.links[index].depth
    }

    /// A span, and all that is under it.
    pub(crate) fn subtree(&self, index: usize) -> Range<usize> {
        index..self.links[index].end
    }

    /// What is under a span, short of what is under the spans that `is_boundary`.
    fn below(
        &self,
        top: usize,
        is_boundary: impl Fn(&Span) -> bool,
    ) -> impl Iterator<Item = usize> {
        let next = move |&index: &usize| match index != top && is_boundary(&self.spans[index]) {
            true => Some(self.links[index].end).filter(|&next| next < self.links[top].end),
            false => Some(index + 1).filter(|&next| next < self.links[top].end),
        };
        std::iter::successors(Some(top), next).skip(1)
    }

    /// What is under a run. Its sub-agents are there, but not their work.
    pub(crate) fn work_of(&self, run: usize) -> impl Iterator<Item = usize> {
        self.below(run, |span| span.role == Role::Run)
    }

    /// The attempts that divide a call's time. A `late` one is in no call's time.
    pub(crate) fn attempts_of(&self, call: usize) -> impl Iterator<Item = usize> {
        let below = self.below(call, |span| matches!(span.role, Role::Run | Role::Call));
        below.filter(|&it| self.spans[it].role == Role::Attempt && self.spans[it].is_step())
    }

    /// For each span, whether any work is under it.
    fn has_work_below(&self) -> Vec<bool> {
        let mut has_work = vec![false; self.spans.len()];
        for (index, span) in self.spans.iter().enumerate().rev() {
            let passes_up = has_work[index] || span.is_work() || span.role == Role::Attempt;
            self.parent(index).into_iter().for_each(|parent| has_work[parent] |= passes_up);
        }
        has_work
    }

    /// For each span, the nearest one above it that `is_wanted`.
    pub(crate) fn nearest_above(&self, is_wanted: impl Fn(&Span) -> bool) -> Vec<Option<usize>> {
        let mut found: Vec<Option<usize>> = Vec::with_capacity(self.spans.len());
        for Link { parent, .. } in &self.links {
            found.push(
                parent.and_then(|it| if is_wanted(&self.spans[it]) { Some(it) } else { found[it] }),
            );
        }
        found
    }

    /// Why the figures of a span may be wrong, although it has no flag that says so.
    pub(crate) fn doubt(&self, index: usize) -> Option<&'static str> {
        let span = &self.spans[index];
        if span.has(Flags::DOUBLED) {
            return Some(
                "a run is in the input both as events and as spans that differ, and counts twice",
            );
        }
        let parent = &self.spans[self.holder(index)?];
        let is_outside = span.start.saturating_add(CLOCK_TOLERANCE) < parent.start
            || parent.end.saturating_add(CLOCK_TOLERANCE) < span.start;
        let flagged = Flags::LATE | Flags::INFERRED | Flags::UNVERIFIED;
        match span.role {
            _ if span.has(Flags::JOINED | Flags::DEFERRED) => None,
            Role::Attempt | Role::Call
                if is_outside
                    && !span.has(flagged)
                    && !parent.has(flagged)
                    && parent.ran_its_course() =>
            {
                Some(
                    "a phase or a call begins before its parent or after its parent's end, as on a wrong clock",
                )
            }
            _ => None,
        }
    }
}

/// Events make the very spans that their export did, unless their times or their order differ.
fn mark_doubled_runs(spans: &mut [Span]) {
    let is_run = |span: &Span, flags| {
        span.role == Role::Run && span.flags & (Flags::OURS | Flags::PAIRED) == flags
    };
    let exported = spans.iter().filter(|span| is_run(span, Flags::OURS));
    let exported: HashSet<CompactString> = exported.map(|run| run.run_id().into()).collect();
    for span in spans.iter_mut().filter(|span| is_run(span, Flags::OURS | Flags::PAIRED)) {
        span.flags.set(Flags::DOUBLED, exported.contains(span.run_id()));
    }
}
