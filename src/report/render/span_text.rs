//! What is said of a span in a waterfall, in any format.

use std::borrow::Cow;
use std::ops::Range;

use anstyle::Style;

use super::json::known;
use super::text::{ACCENT, DOUBT, FAILURE, FAINT, short_count, short_duration, shorten};
use crate::model::names::{operation, titled};
use crate::model::span::{Flags, Role, Span};
use crate::report::tree::Tree;
use crate::util::clock::{MILLISECOND, Nanos};
use crate::util::printable::printable;

/// Deeper spans are indented no further, and say how deep they are.
pub(super) const MAX_INDENT: usize = 20;

const MAX_ID: usize = 20;

const FLAGS: [(Flags, &str); 8] = [
    (Flags::WAITING, "waits for a person"),
    (Flags::AMBIGUOUS, "ambiguous"),
    (Flags::UNMATCHED, "unmatched"),
    (Flags::INFERRED, "inferred"),
    (Flags::LATE, "late"),
    (Flags::TRUNCATED, "truncated"),
    (Flags::UNVERIFIED, "unverified"),
    (Flags::RECOVERED, "recovered"),
];

/// A tree as it is drawn. Folding leaves out the wrappers, unless there is nothing else.
pub(super) fn shown(tree: &Tree, is_folded: bool) -> Cow<'_, Tree> {
    let is_wrapper = |span: &Span| span.role == Role::Other && span.has(Flags::WRAPPER);
    match is_folded && tree.spans.iter().any(is_wrapper) && tree.spans.iter().any(Span::is_work) {
        true => Cow::Owned(tree.clone().only(|_, span| !is_wrapper(span))),
        false => Cow::Borrowed(tree),
    }
}

/// The critical paths of all the top-level work in a tree.
pub(super) struct Path {
    /// For each span, the time on a path that is its own.
    pub(super) times: Vec<Nanos>,
    /// Whether a path leads through it.
    pub(super) has: Vec<bool>,
    /// The step with the most time. A run's own time is scattered, so it is the last resort.
    pub(super) longest: Option<usize>,
}

impl Path {
    pub(super) fn of(tree: &Tree) -> Self {
        let mut times = vec![0; tree.spans.len()];
        for top in
            tree.indices().filter(|&it| tree.spans[it].is_step() && tree.holder(it).is_none())
        {
            times[tree.subtree(top)].copy_from_slice(&tree.critical_path(top));
        }
        let mut has: Vec<_> = times.iter().map(|&time| time > 0).collect();
        for index in tree.indices().rev() {
            tree.holder(index).into_iter().for_each(|holder| has[holder] |= has[index]);
        }
        let longest = tree
            .indices()
            .rev()
            .filter(|&it| times[it] > 0)
            .max_by_key(|&it| (tree.spans[it].role != Role::Run, times[it]));
        Self { times, has, longest }
    }
}

/// A span's length, with a mark if it may be longer.
pub(super) fn took(span: &Span) -> String {
    format!(
        "{}{}",
        if span.is_work() && !span.is_exact() { "≥" } else { "" },
        short_duration(span.length())
    )
}

/// The length of a whole tree, with a mark if it may be longer.
pub(super) fn length(tree: &Tree) -> String {
    let is_exact = tree
        .with_role(Role::Run)
        .all(|run| tree.holder(run).is_some() || tree.spans[run].is_exact());
    let axis = axis(tree);
    format!("{}{}", if is_exact { "" } else { "≥" }, short_duration(axis.end - axis.start))
}

/// From the first start in a tree to its last end.
pub(super) fn axis(tree: &Tree) -> Range<Nanos> {
    let start = tree.spans.iter().map(|span| span.start).min().unwrap_or(0);
    start..tree.spans.iter().map(|span| span.end).max().unwrap_or(0)
}

pub(super) fn title(tree: &Tree) -> String {
    let run = tree.spans.iter().find_map(|span| known(span.run_id()));
    let run = run.map(|id| format!("run {}", printable(id)));
    let trace = tree.spans.first().map(|span| format!("trace {:032x}", span.trace));
    run.into_iter().chain(trace).collect::<Vec<_>>().join(" · ")
}

/// The lines of a span's error, and those of the error's metadata.
pub(super) fn failure(span: &Span) -> [Vec<String>; 2] {
    let Some(failure) = &span.failure else { return Default::default() };
    let metadata = failure
        .metadata
        .iter()
        .map(|(key, value)| printable(&format!("{key} = {value}")).into_owned());
    let summary = failure.summary();
    let lines = summary.lines().filter(|line| !line.trim().is_empty());
    [lines.map(|line| printable(line).into_owned()).collect(), metadata.collect()]
}

pub(super) fn label(tree: &Tree, index: usize) -> String {
    let (span, is_nested) = (&tree.spans[index], tree.depth(index) > 0);
    // Names come from attributes, which keep the true value when a span's name says `_other`.
    let name = match span.role {
        Role::Attempt if is_nested => span.phase().to_string(),
        Role::Attempt => format!("{}/{}", span.tool(), span.phase()),
        Role::Call => span.tool().to_string(),
        Role::Run if !span.agent().is_empty() => titled(operation::RUN, span.agent()),
        Role::ModelCall if !span.model().is_empty() => titled(operation::MODEL_CALL, span.model()),
        Role::Notice => "still open".to_owned(),
        _ => span.name().to_string(),
    };
    let detail = match span.role {
        Role::Attempt if span.attempt > 1 => Some(format!(" #{}", span.attempt)),
        Role::Call => known(span.call_id()).map(|id| format!(" ({})", shorten(id, MAX_ID))),
        Role::Run if is_nested => known(span.run_id()).map(|id| format!(" ({id})")),
        _ => None,
    };
    printable(&(name + &detail.unwrap_or_default())).into_owned()
}

pub(super) fn flags(tree: &Tree, index: usize) -> Vec<String> {
    let (span, depth) = (&tree.spans[index], tree.depth(index));
    let outcome =
        Some(span.outcome_word()).filter(|_| !span.ran_its_course() || span.failure.is_some());
    let set = FLAGS.into_iter().filter(|(flag, _)| span.has(*flag)).map(|(_, word)| word);
    let is_cut_loose = (depth == 0 && span.parent != 0).then_some("parent not shown");
    let mut flags: Vec<_> =
        outcome.into_iter().chain(set).chain(is_cut_loose).map(str::to_owned).collect();
    if span.role != Role::Other {
        let tokens = span.tokens.iter().zip(["in", "out"]);
        flags.extend(
            tokens.filter_map(|(&count, kind)| Some(format!("{} {kind}", short_count(count?)))),
        );
    }
    let quiet = || short_duration(span.open_ms[1].saturating_mul(MILLISECOND));
    flags.extend((span.role == Role::Notice).then(|| format!("quiet for {}", quiet())));
    flags.extend((depth > MAX_INDENT).then(|| format!("depth {depth}")));
    flags
}

pub(super) fn style_of(span: &Span) -> Style {
    match span.role {
        _ if span.failure.is_some() => FAILURE,
        _ if !span.ran_its_course() => DOUBT,
        Role::Notice | Role::Other => FAINT,
        _ => ACCENT,
    }
}
