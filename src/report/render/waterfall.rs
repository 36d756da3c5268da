//! Draws runs as trees of bars on a time axis.

use std::fmt::{self, Formatter};
use std::ops::Range;
use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::span_text::{self, MAX_INDENT, flags, label, style_of};
use super::text::{ACCENT, FAINT, PLAIN, Painter, STRONG, WIDTH, padding, short_duration, wrap};
use crate::report::spans::{
    Lookup, LookupError, Node, Role, Span, add_running, arrange, assign_roles,
};
use crate::util::clock::{Nanos, timestamp};

// In hundredths of the width.
const MAX_LABEL: usize = 38;
const BAR: usize = 22;

/// The start and the duration, with the gaps around them.
const FIGURES: usize = 18;
const MIN_FLAGS: usize = 10;
const MIN_WIDTH: usize = 60;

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
    pub(super) traces: Vec<Vec<Node>>,
    painter: Painter,
    width: usize,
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

    /// Draws what `id` means: a run's id, a trace's, the parent id of some runs, or the beginning of
    /// one run's or trace's id. An exact id beats a beginning.
    ///
    /// # Errors
    ///
    /// If it means nothing, or is the beginning of several ids. The error names those that there are.
    pub fn find(spans: impl IntoIterator<Item = Span>, id: &str) -> Result<Self, LookupError> {
        let mut lookup = Lookup::new(id);
        let spans: Vec<_> = spans.into_iter().inspect(|span| _ = lookup.add(span)).collect();
        lookup.check()?;
        Ok(Self::of(spans, |span| lookup.means(span)))
    }

    fn of(spans: impl IntoIterator<Item = Span>, wanted: impl Fn(&Span) -> bool) -> Self {
        let sound = spans.into_iter().filter(|span| span.defect.is_none());
        let mut spans = sound.collect();
        add_running(&mut spans);
        let mut traces = arrange(spans, wanted);
        traces.iter_mut().for_each(|nodes| assign_roles(nodes));
        Self { traces, painter: Painter::default(), width: WIDTH }
    }

    /// Whether to use ANSI colours. The default is plain text.
    pub fn styled(mut self, styled: bool) -> Self {
        self.painter.styled = styled;
        self
    }

    /// The columns that it may take, from 60 up. The default is 100.
    pub fn width(self, columns: usize) -> Self {
        Self { width: columns.max(MIN_WIDTH), ..self }
    }

    /// Whether there is nothing to draw.
    pub fn is_empty(&self) -> bool {
        self.traces.is_empty()
    }

    fn write_trace(&self, f: &mut Formatter<'_>, nodes: &[Node]) -> fmt::Result {
        let axis = span_text::axis(nodes);
        for line in wrap(&span_text::title(nodes), self.width) {
            writeln!(f, "{}", self.painter.paint(STRONG, line))?;
        }
        let began = format!("{:.0}", timestamp(axis.start));
        let rows = rows(nodes);
        let widest = rows.iter().map(|row| row.branch.width() + row.label.width()).max();
        let labels = widest.unwrap_or(0).max(began.len()).min(self.width * MAX_LABEL / 100);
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
            Role::Notice | Role::Other => FAINT,
            Role::Call | Role::ModelCall | Role::Attempt | Role::Error => PLAIN,
        };
        write!(f, "{}{}", paint(FAINT, &row.branch), paint(label_style, &row.label))?;
        let used = format!("{}{}", row.branch, row.label);
        if used.width() > labels {
            write!(f, "\n{}{}", paint(FAINT, &row.trunk), padding(&row.trunk, labels))?;
        } else {
            f.write_str(&padding(&used, labels))?;
        }

        let offset = short_duration(Duration::from_nanos(span.start - axis.start));
        let bar = self.width * BAR / 100;
        let (style, cells) = (style_of(span), cells(span, axis, bar));
        let fill = match span.role {
            _ if span.nanos() == 0 => "▏",
            Role::Other => "▒",
            _ if span.completed_or_failed() => "█",
            _ => "░",
        };
        write!(
            f,
            "  {offset:>6}  {:>6}  {}{}{}",
            short_duration(span.duration()),
            paint(FAINT, &"·".repeat(cells.start)),
            paint(style, &fill.repeat(cells.len())),
            paint(FAINT, &"·".repeat(bar - cells.end)),
        )?;

        let flags = flags(row.node).join(", ");
        let style = if style == ACCENT { FAINT } else { style };
        let mut column = labels + FIGURES + bar + 2;
        // On a narrow terminal they go below the bar.
        let is_below = self.width < column + MIN_FLAGS;
        column -= if is_below { bar + 2 } else { 0 };
        for (nth, line) in wrap(&flags, self.width - column).into_iter().enumerate() {
            match nth {
                0 if !is_below => f.write_str("  ")?,
                _ => write!(f, "\n{}{}", paint(FAINT, &row.trunk), padding(&row.trunk, column))?,
            }
            f.write_str(&paint(style, line))?;
        }
        writeln!(f)
    }

    fn write_failure(&self, f: &mut Formatter<'_>, row: &Row<'_>) -> fmt::Result {
        let trunk = self.painter.paint(FAINT, &row.trunk);
        for (style, text) in span_text::failure(&row.node.span) {
            for line in wrap(&text, self.width - row.trunk.width()) {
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
            label: label(node),
        });
    }
    rows
}

/// The cells of the bar that a span fills: at least one, however short it is.
fn cells(span: &Span, axis: &Range<Nanos>, bar: usize) -> Range<usize> {
    let length = axis.end.saturating_sub(axis.start).max(1);
    let cell = |time: Nanos| time.saturating_sub(axis.start) as f64 / length as f64 * bar as f64;
    let first = (cell(span.start).round() as usize).min(bar - 1);
    first..(cell(span.end).round() as usize).clamp(first + 1, bar)
}
