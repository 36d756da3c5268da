//! An answer on a terminal.

use std::fmt::{self, Formatter};

use foldhash::HashMap;

use super::grid::{Column, GAP, Grid};
use super::section::{Answer, Section};
use super::text::{DOUBT, Painter, STRONG, WIDTH, wrap};
use crate::report::analysis::{Comparison, Report, RunList};

/// A [`Report`], a [`RunList`] or a [`Comparison`], laid out for a terminal. Print it with
/// `Display`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Table<'a> {
    answer: Answer<'a>,
    painter: Painter,
    width: usize,
}

/// Gives an answer the formats that are made of its sections.
macro_rules! formats_for_people {
    ($($type:ident as $variant:ident),*) => {$(
        impl $type {
            /// As a table, in plain text unless [`Table::styled`] says otherwise.
            pub fn table(&self) -> Table<'_> {
                Table::of(Answer::$variant(self))
            }

            /// Writes it in GitHub's Markdown.
            ///
            /// # Errors
            ///
            /// Only those of `out`.
            pub fn write_markdown(&self, out: impl std::io::Write) -> std::io::Result<()> {
                super::markdown::write(Answer::$variant(self), out)
            }

            /// Writes one web page, which needs no other file and no server.
            ///
            /// # Errors
            ///
            /// Only those of `out`.
            pub fn write_html(&self, out: impl std::io::Write) -> std::io::Result<()> {
                super::html::Page::of(Answer::$variant(self)).write(out)
            }
        }
    )*};
}

formats_for_people!(Report as Report, RunList as Runs, Comparison as Comparison);

impl<'a> Table<'a> {
    pub(super) fn of(answer: Answer<'a>) -> Self {
        Self { answer, painter: Painter::default(), width: WIDTH }
    }
}

impl Table<'_> {
    /// Whether to use ANSI colours.
    pub fn styled(mut self, styled: bool) -> Self {
        self.painter.styled = styled;
        self
    }

    /// The columns that it may take. The default is 100.
    pub fn width(self, columns: usize) -> Self {
        Self { width: columns, ..self }
    }

    fn write_title(&self, f: &mut Formatter<'_>, section: &Section) -> fmt::Result {
        let Section { title, facts, is_warning, .. } = section;
        let painted = self.painter.paint(if *is_warning { DOUBT.bold() } else { STRONG }, title);
        if facts.is_empty() {
            return if title.is_empty() { Ok(()) } else { writeln!(f, "{painted}") };
        }
        if wrap(&format!("{title}{GAP}{facts}"), self.width).len() == 1 {
            return writeln!(f, "{painted}{GAP}{facts}");
        }
        writeln!(f, "{painted}")?;
        let lines = wrap(facts, self.width.saturating_sub(GAP.len()));
        lines.into_iter().try_for_each(|line| writeln!(f, "{GAP}{line}"))
    }
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let sections = self.answer.sections();
        // Sections with the same columns line up.
        let mut grids = HashMap::<&[Column], Grid<'_>>::default();
        for (index, section) in sections.iter().enumerate() {
            f.write_str(if index > 0 { "\n" } else { "" })?;
            self.write_title(f, section)?;
            let indent = if section.title.is_empty() { "" } else { GAP };
            for note in &section.notes {
                // A conclusion stays one line, for whoever reads only the first.
                let width = if note.style == STRONG { usize::MAX } else { self.width };
                for line in wrap(&note.text, width.saturating_sub(indent.len())) {
                    writeln!(f, "{indent}{}", self.painter.paint(note.style, line))?;
                }
            }
            if !section.rows.is_empty() {
                let alike = sections.iter().filter(|other| other.columns == section.columns);
                let rows = alike.flat_map(|other| &other.rows);
                let lay_out = || Grid::new(&section.columns, rows, self.width, self.painter);
                grids.entry(&section.columns).or_insert_with(lay_out).write(f, &section.rows)?;
            }
        }
        Ok(())
    }
}
