//! The one tree that every answer is worked out from: the spans of a trace, each with its final role
//! and its place.

mod arrange;
mod roles;
mod running;

use std::ops::Range;

use compact_str::CompactString;
use foldhash::HashSet;

use crate::model::span::{Flags, Role, Span, Tokens, add_tokens};
use crate::util::clock::{MILLISECOND, Nanos};

/// Clocks that agree this well are taken for one.
const CLOCK_TOLERANCE: Nanos = 5 * MILLISECOND;

/// All the trees of some input. They can be gone through several times, always in the same order.
pub(crate) trait Forest {
    /// Returns the reasons why the input may be incomplete or wrong.
    fn for_each(&self, take: &mut dyn FnMut(Tree)) -> Vec<String>;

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
    /// It tells work that is still running from work that has stopped.
    pub(crate) now: Nanos,
}

/// Spans are named by their index. Each comes before those under it, and siblings come by their
/// starts. There may be several roots.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    pub(crate) spans: Vec<Span>,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    parent: Option<usize>,
    depth: usize,
    /// The index after the last span under it.
    end: usize,
}

/// How the time of a run divides, and its tokens.
pub(crate) struct RunSplit {
    pub(crate) in_tools: Nanos,
    /// With no call open.
    pub(crate) in_models: Nanos,
    pub(crate) tokens: Tokens,
}

impl Tree {
    /// From the spans of one trace, each once and in any order.
    pub(crate) fn new(mut spans: Vec<Span>, rules: &Rules) -> Self {
        running::add_open_spans(&mut spans, rules.now);
        mark_doubled_runs(&mut spans);
        let tree = Self::by_parent_ids(spans);
        match tree.spans.iter().all(Span::is_ours) {
            true => tree,
            false if rules.own_only => tree.only(|_, span| span.is_ours()),
            false => roles::assign(tree),
        }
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
    pub(crate) fn attempts_of(&self, call: usize) -> impl Iterator<Item = &Span> {
        let below = self.below(call, |span| matches!(span.role, Role::Run | Role::Call));
        below
            .map(|it| &self.spans[it])
            .filter(|it| it.role == Role::Attempt && !it.has(Flags::LATE))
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

    pub(crate) fn split(&self, run: usize) -> RunSplit {
        let (whole, mut tokens) = (&self.spans[run], Tokens::default());
        let model_calls =
            self.work_of(run).map(|it| &self.spans[it]).filter(|it| it.role == Role::ModelCall);
        model_calls.for_each(|model_call| add_tokens(&mut tokens, model_call.tokens));

        let work = self.below(run, |span| span.role == Role::Run || span.has(Flags::LATE));
        let work: Vec<_> =
            work.map(|it| &self.spans[it]).filter(|it| !it.has(Flags::LATE)).collect();
        let time_in = |roles: &[Role]| {
            covered(whole, work.iter().copied().filter(|it| roles.contains(&it.role)))
        };
        let in_tools = time_in(&[Role::Call]);
        RunSplit {
            in_tools,
            in_models: time_in(&[Role::Call, Role::ModelCall]) - in_tools,
            tokens: std::array::from_fn(|kind| tokens[kind].or(whole.tokens[kind])),
        }
    }

    /// Why the figures of a span may be wrong, although it has no flag that says so.
    pub(crate) fn doubt(&self, index: usize) -> Option<&'static str> {
        let span = &self.spans[index];
        if span.has(Flags::DOUBLED) {
            return Some(
                "a run is in the input both as events and as spans that differ, and counts twice",
            );
        }
        let parent = &self.spans[self.parent(index)?];
        let is_outside = span.start.saturating_add(CLOCK_TOLERANCE) < parent.start
            || parent.end.saturating_add(CLOCK_TOLERANCE) < span.start;
        let flagged = Flags::LATE | Flags::INFERRED | Flags::UNVERIFIED;
        match span.role {
            _ if span.has(Flags::JOINED) => None,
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

/// The time in `whole` during which any of `parts` is open.
pub(crate) fn covered<'a>(whole: &Span, parts: impl Iterator<Item = &'a Span>) -> Nanos {
    let mut parts: smallvec::SmallVec<[_; 16]> = parts.map(|part| (part.start, part.end)).collect();
    parts.sort_unstable();
    let (mut total, mut reached) = (0, whole.start);
    for (start, end) in parts {
        let end = end.min(whole.end);
        total += end.saturating_sub(start.max(reached));
        reached = reached.max(end);
    }
    total
}
