//! A report for people to read.

use std::fmt::{self, Formatter};
use std::ops::Range;

use anstyle::Style;
use foldhash::HashMap;

use super::grid::{Column, GAP, Grid, Row};
use super::rows::{self, SPREAD, at_least};
use super::text::{DOUBT, FAILURE, FAINT, Painter, STRONG, WIDTH, brief, plural, wrap};
use crate::analysis::{AgentRow, Bucket, Latency, Report, ToolRow};
use crate::printable::printable;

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

    /// Runs that are known only from progress have nothing to show.
    fn agents(&self) -> &[AgentRow] {
        let tells = |row: &AgentRow| {
            row.latency.is_some() || row.agent.is_some() || row.failed > 0 || row.input_tokens > 0
        };
        if self.report.agents.iter().any(tells) { &self.report.agents } else { &[] }
    }

    /// Writes a titled grid if it has rows, and the blank line that follows it if `more` does.
    fn write_block(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        columns: &[Column],
        rows: &[Row],
        more: bool,
    ) -> fmt::Result {
        if rows.is_empty() {
            return Ok(());
        }
        writeln!(f, "{}", self.painter.paint(STRONG, title))?;
        Grid::new(columns, rows, WIDTH, self.painter).write(f, rows)?;
        f.write_str(if more { "\n" } else { "" })
    }

    fn write_tools(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut phases = HashMap::<&str, Vec<Row>>::default();
        let scale = self.scale();
        for row in &self.report.phases {
            phases.entry(&row.tool).or_default().push(rows::phase(row, scale.clone()));
        }
        for tool in self.report.tools.iter().filter(|tool| !tool.unaccounted.is_zero()) {
            phases.entry(&tool.tool).and_modify(|phases| phases.push(rows::no_phase(tool)));
        }
        let columns = rows::phase_columns();
        let grid = Grid::new(&columns, phases.values().flatten(), WIDTH, self.painter);

        for (index, tool) in self.report.tools.iter().enumerate() {
            f.write_str(if index > 0 { "\n" } else { "" })?;
            self.write_summary(f, tool)?;
            phases.get(&*tool.tool).map_or(Ok(()), |phases| grid.write(f, phases))?;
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
        if let Some(Latency { p50, p95, p99, max, .. }) = tool.latency {
            let figures = [("p50", p50), ("p95", p95), ("p99", p99), ("max", max)];
            let figures =
                figures.map(|(name, time)| format!("{name} {}{}", at_least(tool), brief(time)));
            writeln!(f, "{GAP}a call: {}", figures.join(" · "))?;
        }

        let mut errors: Vec<_> = tool.errors.iter().collect();
        errors.sort_by(|a, b| b.1.cmp(a.1));
        let errors: Vec<_> = errors.iter().map(|(kind, n)| format!("{kind} ×{n}")).collect();
        if errors.is_empty() {
            return Ok(());
        }
        self.write_wrapped(f, FAILURE, GAP, &format!("errors: {}", errors.join(", ")))
    }

    /// Lists the slowest span of each row that has one, with its trace.
    fn write_slowest<'r>(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        rows: impl Iterator<Item = (String, &'r Option<Latency>)>,
    ) -> fmt::Result {
        let mut rows: Vec<_> = rows.filter_map(|(name, it)| Some((name, it.as_ref()?))).collect();
        if rows.is_empty() {
            return Ok(());
        }
        rows.sort_by_key(|(_, latency)| std::cmp::Reverse(latency.max));
        writeln!(f, "\n{}", self.painter.paint(STRONG, title))?;
        for (name, latency) in rows.iter().take(LIST_LENGTH) {
            let trace =
                self.painter.paint(FAINT, format_args!("trace {}", latency.slowest_trace_id));
            writeln!(f, "{GAP}{:>6}{GAP}{trace}{GAP}{}", brief(latency.max), printable(name))?;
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
            notes.push(format!("{SPREAD}: attempts up to {}", bounds.join(", ")));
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
        let Report { models, tools, phases, .. } = self.report;
        let agents: Vec<_> = self.agents().iter().map(rows::agent).collect();
        let models: Vec<_> = models.iter().map(rows::model).collect();
        if agents.is_empty() && models.is_empty() && tools.is_empty() {
            writeln!(f, "No calls or phases were found.")?;
        }
        let more = !models.is_empty() || !tools.is_empty();
        self.write_block(f, "Agents", &rows::agent_columns(), &agents, more)?;
        self.write_block(f, "Models", &rows::model_columns(), &models, !tools.is_empty())?;
        self.write_tools(f)?;

        let runs = self.agents().iter().map(|row| (rows::agent_name(row).to_owned(), &row.latency));
        self.write_slowest(f, "Slowest runs", runs)?;
        let attempts =
            phases.iter().map(|row| (format!("{}/{}", row.tool, row.phase), &row.latency));
        self.write_slowest(f, "Slowest attempts", attempts)?;
        self.write_legend(f)?;
        self.write_partial(f)
    }
}
