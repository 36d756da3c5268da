//! An answer on a terminal.

use std::fmt::{self, Formatter};

use foldhash::HashMap;

use super::grid::{Column, GAP, Grid};
use super::section::{Section, sections_of};
use super::text::{DOUBT, STRONG, wrap};
use super::{Answer, Look};

/// An answer, laid out for a terminal. Print it with `Display`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Table<'a> {
    pub(crate) answer: &'a dyn Answer,
    pub(crate) look: Look,
}

impl Table<'_> {
    /// Whether to use ANSI colours.
    pub fn styled(mut self, styled: bool) -> Self {
        self.look.is_styled = styled;
        self
    }

    /// The columns that it may take. The default is 100.
    pub fn width(mut self, columns: usize) -> Self {
        self.look.width = columns;
        self
    }

    fn write_title(&self, f: &mut Formatter<'_>, section: &Section) -> fmt::Result {
        let Section { title, facts, is_warning, .. } = section;
        let painted = self.look.paint(if *is_warning { DOUBT.bold() } else { STRONG }, title);
        if facts.is_empty() {
            return if title.is_empty() { Ok(()) } else { writeln!(f, "{painted}") };
        }
        if wrap(&format!("{title}{GAP}{facts}"), self.look.width).len() == 1 {
            return writeln!(f, "{painted}{GAP}{facts}");
        }
        writeln!(f, "{painted}")?;
        let lines = wrap(facts, self.look.width.saturating_sub(GAP.len()));
        lines.into_iter().try_for_each(|line| writeln!(f, "{GAP}{line}"))
    }
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.answer.draw(f, self.look)?;
        let sections = sections_of(self.answer);
        // Sections with the same columns line up.
        let mut grids = HashMap::<&[Column], Grid<'_>>::default();
        for (index, section) in sections.iter().enumerate() {
            f.write_str(if index > 0 { "\n" } else { "" })?;
            self.write_title(f, section)?;
            let indent = if section.title.is_empty() { "" } else { GAP };
            for note in &section.notes {
                // A conclusion stays one line, for whoever reads only the first.
                let width = if note.style == STRONG { usize::MAX } else { self.look.width };
                for line in wrap(&note.text, width.saturating_sub(indent.len())) {
                    writeln!(f, "{indent}{}", self.look.paint(note.style, line))?;
                }
            }
            if !section.rows.is_empty() {
                let alike = sections.iter().filter(|other| other.columns == section.columns);
                let rows = alike.flat_map(|other| &other.rows);
                let lay_out = || Grid::new(&section.columns, rows, self.look);
                grids.entry(&section.columns).or_insert_with(lay_out).write(f, &section.rows)?;
            }
        }
        Ok(())
    }
}
