//! What is said of a span in a waterfall, in any format.

use std::ops::Range;

use anstyle::Style;

use super::json::known;
use super::text::{ACCENT, DOUBT, FAILURE, FAINT, short_count, short_duration};
use crate::model::span::{Flags, Role, Span};
use crate::report::tree::Tree;
use crate::util::clock::{MILLISECOND, Nanos};
use crate::util::printable::printable;

/// Deeper spans are indented no further, and say how deep they are.
pub(super) const MAX_INDENT: usize = 8;

const FLAGS: [(Flags, &str); 7] = [
    (Flags::AMBIGUOUS, "ambiguous"),
    (Flags::UNMATCHED, "unmatched"),
    (Flags::INFERRED, "inferred"),
    (Flags::LATE, "late"),
    (Flags::TRUNCATED, "truncated"),
    (Flags::UNVERIFIED, "unverified"),
    (Flags::RECOVERED, "recovered"),
];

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

/// The lines that tell why a span failed.
pub(super) fn failure(span: &Span) -> impl Iterator<Item = (Style, String)> {
    span.failure.iter().flat_map(|failure| {
        let metadata =
            failure.metadata.iter().map(|(key, value)| (FAINT, format!("{key} = {value}")));
        let lines = [(FAILURE, failure.summary())].into_iter().chain(metadata);
        lines.map(|(style, text)| (style, printable(&text).into_owned()))
    })
}

pub(super) fn label(tree: &Tree, index: usize) -> String {
    let (span, is_nested) = (&tree.spans[index], tree.depth(index) > 0);
    // Names come from attributes, which keep the true value when a span's name says `_other`.
    let name = match span.role {
        Role::Attempt if is_nested => span.phase().to_string(),
        Role::Attempt => format!("{}/{}", span.tool(), span.phase()),
        Role::Call => span.tool().to_string(),
        Role::Notice => "still open".to_owned(),
        _ => span.name().to_string(),
    };
    let detail = match span.role {
        Role::Attempt if span.attempt > 1 => Some(format!(" #{}", span.attempt)),
        Role::Call => known(span.call_id()).map(|id| format!(" ({id})")),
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
