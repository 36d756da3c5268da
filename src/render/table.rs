//! A report for people to read.

use std::fmt::{self, Formatter};
use std::ops::Range;

use anstyle::Style;
use foldhash::HashMap;
use unicode_width::UnicodeWidthStr;

use super::text::{ACCENT, DOUBT, FAILURE, FAINT, PLAIN, Painter, STRONG, WIDTH};
use super::text::{brief, padding, percent, plural, wrap};
use crate::analysis::{Bucket, PhaseRow, Report, ToolRow};
use crate::printable::printable;

const HEADINGS: [&str; 9] =
    ["count", "failed", "unmeasured", "p50", "p95", "p99", "max", "total", "share"];
const FAILED: usize = 1;
const UNMEASURED: usize = 2;
const HISTOGRAM: &str = "spread";
const NO_PHASE: &str = "(no phase)";
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const GAP: &str = "  ";
const LIST_LENGTH: usize = 10;

/// A [`Report`] laid out for a terminal of 100 columns. Print it with `Display`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Table<'a> {
    report: &'a Report,
    painter: Painter,
}

impl Report {
    /// The report as a table, in plain text unless [`Table::styled`] says otherwise.
    pub fn table(&self) -> Table<'_> {
        Table { report: self, painter: Painter::default() }
    }
}

/// One line of the grid.
struct Line {
    name: String,
    figures: [String; HEADINGS.len()],
    histogram: String,
    /// The style of the whole line, for one that is not a phase.
    style: Option<Style>,
}

/// Column widths. A column of width 0 is not shown.
struct Grid {
    name: usize,
    figures: [usize; HEADINGS.len()],
}

impl Table<'_> {
    /// Whether to use ANSI colours.
    pub fn styled(mut self, styled: bool) -> Self {
        self.painter.styled = styled;
        self
    }

    fn buckets(&self) -> impl Iterator<Item = &[Bucket]> {
        let latencies = self.report.phases.iter().filter_map(|row| row.latency.as_ref());
        latencies.map(|latency| &latency.histogram[..])
    }

    /// The buckets from the first to the last that any row uses.
    fn scale(&self) -> Range<usize> {
        let used = || {
            let buckets = self.buckets().flat_map(|buckets| buckets.iter().enumerate());
            buckets.filter(|(_, bucket)| bucket.count > 0).map(|(index, _)| index)
        };
        used().min().unwrap_or(0)..used().max().map_or(0, |last| last + 1)
    }

    fn write_tools(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let scale = self.scale();
        let mut lines = HashMap::<&str, Vec<Line>>::default();
        for row in &self.report.phases {
            lines.entry(&row.tool).or_default().push(Line::phase(row, scale.clone()));
        }
        for tool in self.report.tools.iter().filter(|tool| !tool.unaccounted.is_zero()) {
            if let Some(phases) = lines.get_mut(&*tool.tool) {
                phases.push(Line::no_phase(tool));
            }
        }
        let heading = Line::heading();
        let mut grid = Grid::fitting(lines.values().flatten().chain([&heading]));
        if self.report.phases.iter().all(|row| row.unmeasured == 0) {
            grid.figures[UNMEASURED] = 0;
        }
        grid.leave_room(scale.len().max(HISTOGRAM.len()));

        for (index, tool) in self.report.tools.iter().enumerate() {
            f.write_str(if index > 0 { "\n" } else { "" })?;
            self.write_summary(f, tool)?;
            if let Some(lines) = lines.get(&*tool.tool) {
                for line in [&heading].into_iter().chain(lines) {
                    self.write_line(f, &grid, line)?;
                }
            }
        }
        Ok(())
    }

    fn write_summary(&self, f: &mut Formatter<'_>, tool: &ToolRow) -> fmt::Result {
        let mut facts = vec![plural(tool.calls, "call")];
        facts.extend((tool.failed > 0).then(|| format!("{} failed", tool.failed)));
        facts.extend((tool.unmeasured > 0).then(|| format!("{} unmeasured", tool.unmeasured)));
        if tool.calls > tool.unmeasured {
            facts.push(format!("{}{} in all", at_least(tool), brief(tool.total)));
        }
        let name = self.painter.paint(STRONG, printable(&tool.tool));
        writeln!(f, "{name}{GAP}{}", facts.join(" · "))?;

        let mut errors: Vec<_> = tool.errors.iter().collect();
        errors.sort_by(|a, b| b.1.cmp(a.1));
        let errors: Vec<_> = errors.iter().map(|(kind, n)| format!("{kind} ×{n}")).collect();
        if errors.is_empty() {
            return Ok(());
        }
        self.write_wrapped(f, FAILURE, GAP, &format!("errors: {}", errors.join(", ")))
    }

    fn write_line(&self, f: &mut Formatter<'_>, grid: &Grid, line: &Line) -> fmt::Result {
        let paint = |style, text: &str| self.painter.paint(line.style.unwrap_or(style), text);
        let mut text = format!("{GAP}{}", paint(PLAIN, &line.name));
        if line.name.width() > grid.name {
            // Cutting the name short could make two phases look like one.
            writeln!(f, "{text}")?;
            text = format!("{GAP}{}", padding("", grid.name));
        } else {
            text += &padding(&line.name, grid.name);
        }
        for (column, (figure, width)) in line.figures.iter().zip(grid.figures).enumerate() {
            let style = match column {
                FAILED | UNMEASURED if figure == "0" => FAINT,
                FAILED => FAILURE,
                UNMEASURED => DOUBT,
                _ => PLAIN,
            };
            if width > 0 {
                text += &format!("{GAP}{}{}", padding(figure, width), paint(style, figure));
            }
        }
        text += &format!("{GAP}{}", paint(ACCENT, &line.histogram));
        writeln!(f, "{}", text.trim_end())
    }

    fn write_slowest(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> = (self.report.phases.iter())
            .filter_map(|row| Some((row, row.latency.as_ref()?)))
            .collect();
        if rows.is_empty() {
            return Ok(());
        }
        rows.sort_by_key(|(_, latency)| std::cmp::Reverse(latency.max));
        writeln!(f, "\n{}", self.painter.paint(STRONG, "Slowest attempts"))?;
        for (row, latency) in rows.iter().take(LIST_LENGTH) {
            let trace =
                self.painter.paint(FAINT, format_args!("trace {}", latency.slowest_trace_id));
            let (tool, phase) = (printable(&row.tool), printable(&row.phase));
            writeln!(f, "{GAP}{:>6}{GAP}{trace}{GAP}{tool}/{phase}", brief(latency.max))?;
        }
        self.write_overflow(f, rows.len())
    }

    fn write_partial(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let reasons = &self.report.partial;
        if reasons.is_empty() {
            return Ok(());
        }
        let warning = "This report may be partial:";
        writeln!(f, "\n{}", self.painter.paint(DOUBT.bold(), warning))?;
        for reason in reasons.iter().take(LIST_LENGTH) {
            self.write_wrapped(f, DOUBT, GAP, reason)?;
        }
        self.write_overflow(f, reasons.len())
    }

    /// Ends a list of `length` items, saying how many did not fit.
    fn write_overflow(&self, f: &mut Formatter<'_>, length: usize) -> fmt::Result {
        match length.saturating_sub(LIST_LENGTH) {
            0 => Ok(()),
            more => self.write_wrapped(f, FAINT, GAP, &format!("and {more} more, in the JSON")),
        }
    }

    fn write_legend(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut notes = Vec::new();
        if let Some(buckets) = self.buckets().next().and_then(|all| all.get(self.scale())) {
            let bound = |bucket: &Bucket| bucket.up_to.map_or("more".to_owned(), brief);
            let bounds: Vec<_> = buckets.iter().map(bound).collect();
            notes.push(format!("{HISTOGRAM}: attempts up to {}", bounds.join(", ")));
        }
        if self.report.tools.iter().any(|tool| tool.inferred > 0) {
            notes.push("≥: some calls reported no end, and count up to their last activity".into());
        }
        f.write_str(if notes.is_empty() { "" } else { "\n" })?;
        notes.iter().try_for_each(|note| self.write_wrapped(f, FAINT, "", note))
    }

    fn write_wrapped(
        &self,
        f: &mut Formatter<'_>,
        style: Style,
        indent: &str,
        text: &str,
    ) -> fmt::Result {
        wrap(&printable(text), WIDTH - indent.len())
            .into_iter()
            .try_for_each(|line| writeln!(f, "{indent}{}", self.painter.paint(style, line)))
    }
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.report.tools.is_empty() {
            writeln!(f, "No calls or phases were found.")?;
        }
        self.write_tools(f)?;
        self.write_slowest(f)?;
        self.write_legend(f)?;
        self.write_partial(f)
    }
}

impl Line {
    fn heading() -> Self {
        Self {
            name: "phase".to_owned(),
            figures: HEADINGS.map(String::from),
            histogram: HISTOGRAM.to_owned(),
            style: Some(FAINT),
        }
    }

    fn phase(row: &PhaseRow, scale: Range<usize>) -> Self {
        let latency = row.latency.as_ref();
        let none = || "-".to_owned();
        let [count, failed, mut unmeasured] =
            [row.count, row.failed, row.unmeasured].map(|n| n.to_string());
        if !row.unmeasured_time.is_zero() {
            unmeasured += &format!(" ({})", brief(row.unmeasured_time));
        }
        let [p50, p95, p99, max, total] = latency.map_or_else(
            || std::array::from_fn(|_| none()),
            |l| [l.p50, l.p95, l.p99, l.max, row.total].map(brief),
        );
        let share = row.share.map_or_else(none, percent);
        let buckets = latency.and_then(|latency| latency.histogram.get(scale));
        Self {
            name: printable(&row.phase).into_owned(),
            figures: [count, failed, unmeasured, p50, p95, p99, max, total, share],
            histogram: sparkline(buckets.unwrap_or_default()),
            style: None,
        }
    }

    fn no_phase(tool: &ToolRow) -> Self {
        let mut figures = <[String; HEADINGS.len()]>::default();
        let [.., total, share] = &mut figures;
        *total = format!("{}{}", at_least(tool), brief(tool.unaccounted));
        *share = tool.share_of(tool.unaccounted).map(percent).unwrap_or_default();
        Self { name: NO_PHASE.to_owned(), figures, histogram: String::new(), style: Some(FAINT) }
    }
}

impl Grid {
    fn fitting<'a>(lines: impl Iterator<Item = &'a Line>) -> Self {
        let mut grid = Self { name: 0, figures: Default::default() };
        for line in lines {
            grid.name = grid.name.max(line.name.width());
            for (width, figure) in grid.figures.iter_mut().zip(&line.figures) {
                *width = figure.width().max(*width);
            }
        }
        grid
    }

    /// Narrows the names so that a histogram of this width still fits on the line.
    fn leave_room(&mut self, histogram: usize) {
        let shown = self.figures.into_iter().filter(|&width| width > 0);
        let taken: usize = shown.chain([histogram]).map(|width| GAP.len() + width).sum();
        let room = (WIDTH - GAP.len()).saturating_sub(taken);
        self.name = self.name.min(room.max(NO_PHASE.len()));
    }
}

/// A single attempt still gets a bar: the tail is what people look for.
fn sparkline(buckets: &[Bucket]) -> String {
    let tallest = buckets.iter().map(|bucket| bucket.count).max().unwrap_or(0);
    let bar = |bucket: &Bucket| match bucket.count {
        0 => '·',
        count => BARS[(count * BARS.len() as u64).div_ceil(tallest) as usize - 1],
    };
    buckets.iter().map(bar).collect()
}

fn at_least(tool: &ToolRow) -> &'static str {
    if tool.inferred > 0 { "≥" } else { "" }
}
