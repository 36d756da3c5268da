//! Draws runs as trees of bars on a time axis.

use std::fmt::{self, Formatter};
use std::ops::Range;
use std::time::Duration;

use anstyle::Style;
use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::text::{ACCENT, DOUBT, FAILURE, FAINT, PLAIN, Painter, STRONG, WIDTH};
use super::text::{brief, padding, rounded, wrap};
use crate::clock::Nanos;
use crate::names::OTHER_ERROR;
use crate::printable::printable;
use crate::spans::{Node, Role, Span, arrange, assign_roles};

const MAX_LABEL: usize = 38;
/// The start and the duration, with the gaps around them.
const FIGURES: usize = 18;
const BAR: usize = 22;
/// Deeper spans are indented no further, and say how deep they are.
const MAX_INDENT: usize = 8;

/// Spans as a tree with a time axis, one for each trace. Print it with `Display`.
///
/// ```text
/// run run-7 · trace b4c05df04575822cec8550e9491c58e1
/// 2026-01-01T00:00:00Z   start    took
/// invoke_agent planner     0ms      1s  ██████████████████████
/// └─ search (call_1)     100ms   800ms  ··██████████████████··
///    ├─ fetch            100ms   200ms  ··█████···············  failed
///    │    timeout
///    └─ fetch #2         300ms   600ms  ·······█████████████··
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Waterfall {
    traces: Vec<Vec<Node>>,
    painter: Painter,
}

/// A span's place in the drawing.
struct Row<'a> {
    node: &'a Node,
    /// The lines that lead to the span.
    branch: String,
    /// The lines that pass by below it.
    trunk: String,
    label: String,
}

impl Waterfall {
    /// Draws all of `spans`, which may come in any order and more than once.
    pub fn new(spans: impl IntoIterator<Item = Span>) -> Self {
        Self::of(spans, |_| true)
    }

    /// Draws one run, and whatever is nested in it: its sub-agents, and other libraries' spans.
    pub fn of_run(spans: impl IntoIterator<Item = Span>, run_id: &str) -> Self {
        // By its trace too, since a very long id is cut short in the attribute.
        let own_trace = crate::trace_id(run_id);
        Self::of(spans, |span| span.trace_id == own_trace || span.run_id() == Some(run_id))
    }

    fn of(spans: impl IntoIterator<Item = Span>, wanted: impl Fn(&Span) -> bool) -> Self {
        let sound = spans.into_iter().filter(|span| span.defect.is_none());
        let mut traces = arrange(sound.collect(), wanted);
        traces.iter_mut().for_each(|nodes| assign_roles(nodes));
        Self { traces, painter: Painter::default() }
    }

    /// Whether to use ANSI colours. The default is plain text.
    pub fn styled(mut self, styled: bool) -> Self {
        self.painter.styled = styled;
        self
    }

    /// Whether there is nothing to draw.
    pub fn is_empty(&self) -> bool {
        self.traces.is_empty()
    }

    fn write_trace(&self, f: &mut Formatter<'_>, nodes: &[Node]) -> fmt::Result {
        let spans = || nodes.iter().map(|node| &node.span);
        let start = spans().map(|span| span.start).min().unwrap_or(0);
        let axis = start..spans().map(|span| span.end).max().unwrap_or(0);

        let mut title = Vec::new();
        title.extend(spans().find_map(Span::run_id).map(|id| format!("run {}", printable(id))));
        title.extend(spans().next().map(|span| format!("trace {}", span.trace_id)));
        writeln!(f, "{}", self.painter.paint(STRONG, title.join(" · ")))?;

        let began = Timestamp::from_nanosecond(start.into()).unwrap_or(Timestamp::MAX);
        let began = format!("{began:.0}");
        let rows = rows(nodes);
        let widest = rows.iter().map(|row| row.branch.width() + row.label.width()).max();
        let labels = widest.unwrap_or(0).max(began.len()).min(MAX_LABEL);
        let heading = format!("{began:labels$}  {:>6}  {:>6}", "start", "took");
        writeln!(f, "{}", self.painter.paint(FAINT, heading))?;

        rows.iter().try_for_each(|row| {
            self.write_span(f, row, labels, &axis)?;
            self.write_failure(f, row)
        })
    }

    fn write_span(
        &self,
        f: &mut Formatter<'_>,
        row: &Row<'_>,
        labels: usize,
        axis: &Range<Nanos>,
    ) -> fmt::Result {
        let span = &row.node.span;
        let paint = |style, text: &str| self.painter.paint(style, text);
        let label_style = match span.role {
            Role::Run => STRONG,
            Role::Other => FAINT,
            Role::Call | Role::ModelCall | Role::Attempt | Role::Error => PLAIN,
        };
        write!(f, "{}{}", paint(FAINT, &row.branch), paint(label_style, &row.label))?;
        let used = format!("{}{}", row.branch, row.label);
        if used.width() > labels {
            write!(f, "\n{}{}", paint(FAINT, &row.trunk), padding(&row.trunk, labels))?;
        } else {
            f.write_str(&padding(&used, labels))?;
        }

        let offset = brief(Duration::from_nanos(span.start - axis.start));
        let (style, cells) = (style_of(span), cells(span, axis));
        let fill = match span.role {
            _ if span.nanos() == 0 => "▏",
            Role::Other => "▒",
            _ if span.ran_its_course() => "█",
            _ => "░",
        };
        write!(
            f,
            "  {offset:>6}  {:>6}  {}{}{}",
            brief(span.duration()),
            paint(FAINT, &"·".repeat(cells.start)),
            paint(style, &fill.repeat(cells.len())),
            paint(FAINT, &"·".repeat(BAR - cells.end)),
        )?;

        let flags = flags(row.node).join(", ");
        let style = if style == ACCENT { FAINT } else { style };
        let column = labels + FIGURES + BAR + 2;
        for (nth, line) in wrap(&flags, WIDTH - column).into_iter().enumerate() {
            match nth {
                0 => f.write_str("  ")?,
                _ => write!(f, "\n{}{}", paint(FAINT, &row.trunk), padding(&row.trunk, column))?,
            }
            f.write_str(&paint(style, line))?;
        }
        writeln!(f)
    }

    fn write_failure(&self, f: &mut Formatter<'_>, row: &Row<'_>) -> fmt::Result {
        let Some(failure) = &row.node.span.failure else {
            return Ok(());
        };
        let kind = failure.error_type.as_deref().filter(|&kind| kind != OTHER_ERROR);
        let message =
            Some(&*failure.message).filter(|&text| !text.is_empty() && Some(text) != kind);
        let summary: Vec<_> = kind.into_iter().chain(message).collect();
        let metadata =
            failure.metadata.iter().map(|(key, value)| (FAINT, format!("{key} = {value}")));

        let trunk = self.painter.paint(FAINT, &row.trunk);
        for (style, text) in [(FAILURE, summary.join(": "))].into_iter().chain(metadata) {
            for line in wrap(&printable(&text), WIDTH - row.trunk.width()) {
                writeln!(f, "{trunk}{}", self.painter.paint(style, line))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Waterfall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, nodes) in self.traces.iter().enumerate() {
            f.write_str(if index > 0 { "\n" } else { "" })?;
            self.write_trace(f, nodes)?;
        }
        Ok(())
    }
}

fn rows(nodes: &[Node]) -> Vec<Row<'_>> {
    // For each ancestor of the current span, the line that passes by below it.
    let mut rails = Vec::new();
    let mut rows = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let (elbow, rail) = match (node.depth, node.last) {
            (0, _) => ("", ""),
            (_, true) => ("└─ ", "   "),
            (_, false) => ("├─ ", "│  "),
        };
        rails.truncate(node.depth);
        let indent = rails[..node.depth.min(MAX_INDENT)].concat();
        rails.push(rail);
        let has_children = nodes.get(index + 1).is_some_and(|next| next.depth > node.depth);
        rows.push(Row {
            node,
            branch: format!("{indent}{elbow}"),
            trunk: format!("{indent}{rail}{}", if has_children { "│ " } else { "  " }),
            label: printable(&label(node)).into_owned(),
        });
    }
    rows
}

fn label(node: &Node) -> String {
    let span = &node.span;
    let tool = span.tool.as_deref().unwrap_or_default();
    // Names come from attributes, which keep the true value when a span's name says `_other`.
    let name = match (span.role, &span.phase) {
        (Role::Attempt, Some(phase)) if node.depth > 0 => phase.to_string(),
        (Role::Attempt, Some(phase)) => format!("{tool}/{phase}"),
        (Role::Call, _) => tool.to_owned(),
        _ => span.name.to_string(),
    };
    let detail = match span.role {
        Role::Attempt => span.attempt.filter(|&n| n > 1).map(|n| format!(" #{n}")),
        Role::Call => span.call_id.as_ref().map(|id| format!(" ({id})")),
        Role::Run if node.depth > 0 => span.run_id().map(|id| format!(" ({id})")),
        _ => None,
    };
    name + &detail.unwrap_or_default()
}

fn flags(node: &Node) -> Vec<String> {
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
        (node.depth == 0 && span.parent_key().is_some(), "parent not shown"),
    ];
    flags.extend(facts.into_iter().filter(|fact| fact.0).map(|fact| fact.1.to_owned()));
    if span.role != Role::Other {
        let tokens = span.tokens.iter().zip(["in", "out"]);
        flags.extend(
            tokens.filter_map(|(&count, kind)| Some(format!("{} {kind}", rounded(count?)))),
        );
    }
    flags.extend((node.depth > MAX_INDENT).then(|| format!("depth {}", node.depth)));
    flags
}

fn style_of(span: &Span) -> Style {
    match span.role {
        _ if span.failure.is_some() => FAILURE,
        _ if span.unusual_outcome().is_some() => DOUBT,
        Role::Other => FAINT,
        _ => ACCENT,
    }
}

/// The cells of the bar that a span fills: at least one, however short it is.
fn cells(span: &Span, axis: &Range<Nanos>) -> Range<usize> {
    let length = axis.end.saturating_sub(axis.start).max(1);
    let cell = |time: Nanos| time.saturating_sub(axis.start) as f64 / length as f64 * BAR as f64;
    let first = (cell(span.start).round() as usize).min(BAR - 1);
    first..(cell(span.end).round() as usize).clamp(first + 1, BAR)
}
