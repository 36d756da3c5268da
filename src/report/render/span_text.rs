//! What is said of a span in a waterfall, in any format.

use std::ops::Range;
use std::time::Duration;

use anstyle::Style;

use super::text::{ACCENT, DOUBT, FAILURE, FAINT, short_count, short_duration};
use crate::report::spans::{Node, Role, Span};
use crate::util::clock::Nanos;
use crate::util::printable::printable;

/// Deeper spans are indented no further, and say how deep they are.
pub(super) const MAX_INDENT: usize = 8;

/// From the first start in a trace to its last end.
pub(super) fn axis(nodes: &[Node]) -> Range<Nanos> {
    let start = nodes.iter().map(|node| node.span.start).min().unwrap_or(0);
    start..nodes.iter().map(|node| node.span.end).max().unwrap_or(0)
}

pub(super) fn title(nodes: &[Node]) -> String {
    let run = nodes.iter().find_map(|node| node.span.run_id());
    let run = run.map(|id| format!("run {}", printable(id)));
    let trace = nodes.first().map(|node| format!("trace {}", node.span.trace_id));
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

pub(super) fn label(node: &Node) -> String {
    let span = &node.span;
    let tool = span.tool.as_deref().unwrap_or_default();
    // Names come from attributes, which keep the true value when a span's name says `_other`.
    let name = match (span.role, &span.phase) {
        (Role::Attempt, Some(phase)) if node.depth > 0 => phase.to_string(),
        (Role::Attempt, Some(phase)) => format!("{tool}/{phase}"),
        (Role::Call, _) => tool.to_owned(),
        (Role::Notice, _) => "still open".to_owned(),
        _ => span.name.to_string(),
    };
    let detail = match span.role {
        Role::Attempt => span.attempt.filter(|&n| n > 1).map(|n| format!(" #{n}")),
        Role::Call => span.call_id.as_ref().map(|id| format!(" ({id})")),
        Role::Run if node.depth > 0 => span.run_id().map(|id| format!(" ({id})")),
        _ => None,
    };
    printable(&(name + &detail.unwrap_or_default())).into_owned()
}

pub(super) fn flags(node: &Node) -> Vec<String> {
    let span = &node.span;
    let mut flags = Vec::new();
    if let Some(outcome) = span.unusual_outcome() {
        flags.push(printable(outcome).into_owned());
    }
    let facts = [
        (span.failure.is_some(), "failed"),
        (span.ambiguous, "ambiguous"),
        (span.unmatched, "unmatched"),
        (span.inferred, "inferred"),
        (span.late, "late"),
        (span.truncated, "truncated"),
        (span.unverified, "unverified"),
        (span.recovered, "recovered"),
        (node.depth == 0 && span.parent_key().is_some(), "parent not shown"),
    ];
    flags.extend(facts.into_iter().filter(|fact| fact.0).map(|fact| fact.1.to_owned()));
    if span.role != Role::Other {
        let tokens = span.tokens.iter().zip(["in", "out"]);
        flags.extend(
            tokens.filter_map(|(&count, kind)| Some(format!("{} {kind}", short_count(count?)))),
        );
    }
    flags.extend(
        span.open_ms
            .map(|[_, it]| format!("quiet for {}", short_duration(Duration::from_millis(it)))),
    );
    flags.extend((node.depth > MAX_INDENT).then(|| format!("depth {}", node.depth)));
    flags
}

pub(super) fn style_of(span: &Span) -> Style {
    match span.role {
        _ if span.failure.is_some() => FAILURE,
        _ if span.unusual_outcome().is_some() => DOUBT,
        Role::Notice | Role::Other => FAINT,
        _ => ACCENT,
    }
}
