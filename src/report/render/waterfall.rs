//! Draws runs as trees of bars on a time axis.

use std::fmt::{self, Formatter};
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::html::Page;
use super::json::{Json, known, millis, object};
use super::section::Section;
use super::span_text::{self, MAX_INDENT, Path, flags, label, style_of};
use super::text::{ACCENT, FAILURE, FAINT, PLAIN, STRONG, padding, short_duration, wrap};
use super::{Answer, Look, Table};
use crate::model::filter::Filter;
use crate::model::span::{Role, Span};
use crate::report::select::{self, Caveats, LookupError};
use crate::report::tree::{Forest, Tree};
use crate::util::clock::{Nanos, timestamp};
use crate::util::text::plural;

// In hundredths of the width.
const MAX_LABEL: usize = 38;
const BAR: usize = 22;

/// The start and the duration, with the gaps around them.
const FIGURES: usize = 19;
const MIN_FLAGS: usize = 10;
const MIN_WIDTH: usize = 60;

/// Spans as a tree with a time axis, one for each trace. Print it with `Display`.
///
/// ```text
/// run run-7 · trace b4c05df04575822cec8550e9491c58e1
/// 2026-01-01T00:00:00Z   start    took
/// invoke_agent planner     0ms      1s • ██████████████████████
/// └─ search (call_1)     100ms   800ms • ··██████████████████··
///    ├─ fetch            100ms   200ms • ··█████···············  failed
///    │    timeout
///    └─ fetch #2         300ms   600ms ◆ ·······█████████████··
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Waterfall {
    pub(super) trees: Vec<Tree>,
    caveats: Caveats,
    look: Look,
    pub(super) is_folded: bool,
}

/// A span's place in the drawing.
struct Row {
    index: usize,
    /// The lines that lead to the span.
    branch: String,
    /// The lines that pass by below it.
    trunk: String,
    label: String,
}

impl Waterfall {
    /// One span that `filter` selects brings in all of its tree.
    pub(crate) fn of_all(forest: &dyn Forest, filter: &Filter) -> Self {
        let mut trees = Vec::new();
        let caveats = select::for_each(forest, filter, None, |selection| {
            trees.extend(selection.has_any().then(|| selection.tree.clone()));
            selection.has_any()
        });
        Self::of(trees, caveats)
    }

    pub(crate) fn of_id(
        forest: &dyn Forest,
        filter: &Filter,
        id: &str,
    ) -> Result<Self, LookupError> {
        let (trees, caveats) = select::find(forest, filter, id)?;
        Ok(Self::of(trees, caveats))
    }

    fn of(mut trees: Vec<Tree>, caveats: Caveats) -> Self {
        trees.sort_by_key(|tree| tree.spans.first().map(|it| (it.start, it.end, it.trace)));
        Self { trees, caveats, look: Look::default(), is_folded: true }
    }

    /// Whether to use ANSI colours. The default is plain text.
    pub fn styled(mut self, styled: bool) -> Self {
        self.look.is_styled = styled;
        self
    }

    /// The columns that it may take, from 60 up. The default is 100.
    pub fn width(mut self, columns: usize) -> Self {
        self.look.width = columns;
        self
    }

    /// Also draws the spans that only wrap others, such as a graph's nodes.
    pub fn unfolded(self) -> Self {
        Self { is_folded: false, ..self }
    }

    /// Whether there is nothing to draw.
    pub fn is_empty(&self) -> bool {
        self.trees.is_empty()
    }
}

impl fmt::Display for Waterfall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Table { answer: self, look: self.look }.fmt(f)
    }
}

impl Answer for Waterfall {
    fn caveats(&self) -> &Caveats {
        &self.caveats
    }

    fn sections(&self) -> Vec<Section> {
        Vec::from_iter(self.is_empty().then(|| Section::note("There is no run to show.", PLAIN)))
    }

    fn json(&self) -> Json {
        let spans = self.trees.iter().flat_map(|tree| {
            let times = Path::of(tree).times.into_iter().enumerate();
            times.map(|(index, time)| json(tree, index).with("path_ms", millis(time)))
        });
        object! { "spans": Json::List(spans.collect()) }
    }

    fn page(&self) -> Page {
        Page::of_waterfall(self)
    }

    fn draw(&self, f: &mut Formatter<'_>, look: Look) -> fmt::Result {
        let look = Look { width: look.width.max(MIN_WIDTH), ..look };
        let mut folded = 0;
        for whole in &self.trees {
            let tree = &*span_text::shown(whole, self.is_folded);
            folded += (whole.spans.len() - tree.spans.len()) as u64;
            Drawing { tree, path: Path::of(tree), look }.write(f)?;
            writeln!(f)?;
        }
        let folded = (folded > 0)
            .then(|| format!("{} folded: --unfold draws them", plural(folded, "wrapper span")));
        let legend =
            (!self.is_empty()).then(|| "• on the critical path   ◆ its longest step".to_owned());
        legend
            .into_iter()
            .chain(folded)
            .try_for_each(|line| writeln!(f, "{}", look.paint(FAINT, line)))
    }
}

fn json(tree: &Tree, index: usize) -> Json {
    let span = &tree.spans[index];
    let parent = tree.parent(index).map_or(span.parent, |parent| tree.spans[parent].id);
    object! {
        "trace_id": format!("{:032x}", span.trace),
        "span_id": format!("{:016x}", span.id),
        "parent_id": (parent != 0).then(|| format!("{parent:016x}")),
        "run_id": known(span.run_id()),
        "name": span.name(),
        "start": timestamp(span.start).to_string(),
        "duration_ms": millis(span.length()),
        "outcome": (span.is_ours() && span.role != Role::Notice).then(|| span.outcome_word()),
        "flags": flags(tree, index),
        "input_tokens": span.tokens[0],
        "output_tokens": span.tokens[1],
        "error": span.failure.as_ref().map(|failure| failure.summary()),
    }
}

struct Drawing<'a> {
    tree: &'a Tree,
    path: Path,
    look: Look,
}

impl Drawing<'_> {
    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let axis = span_text::axis(self.tree);
        for line in wrap(&span_text::title(self.tree), self.look.width) {
            writeln!(f, "{}", self.look.paint(STRONG, line))?;
        }
        let began = format!("{:.0}", timestamp(axis.start));
        let rows = rows(self.tree, self.look.width);
        let widest = rows.iter().map(|row| row.branch.width() + row.label.width()).max();
        let labels = widest.unwrap_or(0).max(began.len()).min(self.look.width * MAX_LABEL / 100);
        let heading = format!("{began:labels$}  {:>6}  {:>6}", "start", "took");
        writeln!(f, "{}", self.look.paint(FAINT, heading))?;

        rows.iter().try_for_each(|row| {
            self.write_span(f, row, labels, &axis)?;
            self.write_failure(f, row)
        })
    }

    fn write_span(
        &self,
        f: &mut Formatter<'_>,
        row: &Row,
        labels: usize,
        axis: &Range<Nanos>,
    ) -> fmt::Result {
        let span = &self.tree.spans[row.index];
        let paint = |style, text: &str| self.look.paint(style, text);
        let label_style = match span.role {
            Role::Run => STRONG,
            Role::Notice | Role::Other => FAINT,
            Role::Call | Role::ModelCall | Role::Attempt | Role::Error => PLAIN,
        };
        write!(f, "{}{}", paint(FAINT, &row.branch), paint(label_style, &row.label))?;
        let used = format!("{}{}", row.branch, row.label);
        let trunk: String = row.trunk.chars().take(labels).collect();
        if used.width() > labels {
            write!(f, "\n{}{}", paint(FAINT, &trunk), padding(&trunk, labels))?;
        } else {
            f.write_str(&padding(&used, labels))?;
        }

        let offset = short_duration(span.start - axis.start);
        let bar = self.look.width * BAR / 100;
        let (style, cells) = (style_of(span), cells(span, axis, bar));
        let fill = match span.role {
            _ if span.length() == 0 => "▏",
            Role::Other => "▒",
            _ if span.ran_its_course() => "█",
            _ => "░",
        };
        let mark = match self.path.has[row.index] {
            _ if self.path.longest == Some(row.index) => paint(STRONG, "◆"),
            true => "•".to_owned(),
            false => " ".to_owned(),
        };
        write!(
            f,
            "  {offset:>6} {:>7} {mark} {}{}{}",
            span_text::took(span),
            paint(FAINT, &"·".repeat(cells.start)),
            paint(style, &fill.repeat(cells.len())),
            paint(FAINT, &"·".repeat(bar - cells.end)),
        )?;

        let flags = flags(self.tree, row.index).join(", ");
        let style = if style == ACCENT { FAINT } else { style };
        let mut column = labels + FIGURES + bar + 2;
        // On a narrow terminal they go below the bar.
        let is_below = self.look.width < column + MIN_FLAGS;
        column -= if is_below { bar + 2 } else { 0 };
        for (nth, line) in wrap(&flags, self.look.width - column).into_iter().enumerate() {
            match nth {
                0 if !is_below => f.write_str("  ")?,
                _ => write!(f, "\n{}{}", paint(FAINT, &trunk), padding(&trunk, column))?,
            }
            f.write_str(&paint(style, &line))?;
        }
        writeln!(f)
    }

    fn write_failure(&self, f: &mut Formatter<'_>, row: &Row) -> fmt::Result {
        let trunk = self.look.paint(FAINT, &row.trunk);
        let parts = span_text::failure(&self.tree.spans[row.index]);
        for (style, texts) in [FAILURE, FAINT].into_iter().zip(parts) {
            for line in
                texts.iter().flat_map(|text| wrap(text, self.look.width - row.trunk.width()))
            {
                writeln!(f, "{trunk}{}", self.look.paint(style, line))?;
            }
        }
        Ok(())
    }
}

fn rows(tree: &Tree, width: usize) -> Vec<Row> {
    // Where levels would take half the width, each gets one column in place of three.
    let deepest = tree.indices().map(|index| tree.depth(index)).max().unwrap_or(0).min(MAX_INDENT);
    let is_tight = 3 * deepest > width / 2;
    // For each ancestor of the current span, the line that passes by below it.
    let mut rails = Vec::new();
    let row = |index| {
        let (depth, below) = (tree.depth(index), tree.subtree(index));
        let (elbow, rail) = match tree.parent(index) {
            None => ("", ""),
            Some(parent) => match (tree.subtree(parent).end == below.end, is_tight) {
                (true, false) => ("└─ ", "   "),
                (false, false) => ("├─ ", "│  "),
                (true, true) => ("└", " "),
                (false, true) => ("├", "│"),
            },
        };
        rails.truncate(depth);
        let indent = rails[..depth.min(MAX_INDENT)].concat();
        rails.push(rail);
        Row {
            index,
            branch: format!("{indent}{elbow}"),
            trunk: format!("{indent}{rail}{}", if below.len() > 1 { "│ " } else { "  " }),
            label: label(tree, index),
        }
    };
    tree.indices().map(row).collect()
}

/// The cells of the bar that a span fills: at least one, however short it is.
fn cells(span: &Span, axis: &Range<Nanos>, bar: usize) -> Range<usize> {
    let length = axis.end.saturating_sub(axis.start).max(1);
    let cell = |time: Nanos| time.saturating_sub(axis.start) as f64 / length as f64 * bar as f64;
    let first = (cell(span.start).round() as usize).min(bar - 1);
    first..(cell(span.end).round() as usize).clamp(first + 1, bar)
}
