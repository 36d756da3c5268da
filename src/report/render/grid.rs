//! Rows of figures under headings, in columns that fit a width.

use std::fmt::{self, Formatter};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::Look;
use super::text::{FAINT, PLAIN, padding, shorten};
use crate::util::printable::printable;

pub(super) const GAP: &str = "  ";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Column {
    pub(super) heading: &'static str,
    /// Where they do not all fit, the columns of the lowest rank are left out first.
    rank: u8,
    pub(super) is_text: bool,
    /// It gets this much room before any other is left out to give it more.
    room: usize,
}

impl Column {
    pub(super) const fn figure(heading: &'static str, rank: u8) -> Self {
        Self { heading, rank, is_text: false, room: usize::MAX }
    }

    pub(super) const fn text(heading: &'static str, rank: u8) -> Self {
        Self { is_text: true, ..Self::figure(heading, rank) }
    }

    /// Text that may be too long. As a row's name it then has a line of its own, and otherwise it
    /// is cut.
    pub(super) const fn elastic(heading: &'static str, room: usize) -> Self {
        Self { room, ..Self::text(heading, u8::MAX) }
    }

    /// A last column that a terminal shows on a line below its row.
    pub(super) const fn below(heading: &'static str) -> Self {
        Self::elastic(heading, 0)
    }
}

#[derive(Clone, Default)]
pub(super) struct Cell {
    pub(super) text: String,
    pub(super) style: Style,
    pub(super) link: Option<Link>,
}

/// The trace, or the run in it, that a cell names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Link {
    pub(super) trace: u128,
    pub(super) span: Option<u64>,
}

/// As an anchor on a page.
impl fmt::Display for Link {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "trace-{:032x}", self.trace)?;
        self.span.iter().try_for_each(|span| write!(f, "-{span:016x}"))
    }
}

impl Cell {
    pub(super) fn new(text: impl Into<String>, style: Style) -> Self {
        Self { text: printable(&text.into()).into_owned(), style, link: None }
    }

    pub(super) fn linked(self, trace: u128, span: Option<u64>) -> Self {
        Self { link: Some(Link { trace, span }), ..self }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::new(text, PLAIN)
    }
}

/// A cell for each column. The first is the row's name.
pub(super) type Row = Vec<Cell>;

pub(super) struct Grid<'a> {
    columns: &'a [Column],
    /// A column of width 0 is not shown.
    widths: Vec<usize>,
    look: Look,
}

impl<'a> Grid<'a> {
    /// Makes room for `rows`. A column in which they are all empty is left out.
    pub(super) fn new<'r>(
        columns: &'a [Column],
        rows: impl IntoIterator<Item = &'r Row>,
        look: Look,
    ) -> Self {
        let width = look.width;
        let mut widths = vec![0; columns.len()];
        for (index, cell) in rows.into_iter().flat_map(|row| row.iter().enumerate()) {
            if !cell.text.is_empty() || index == 0 {
                widths[index] =
                    widths[index].max(cell.text.width()).max(columns[index].heading.len());
            }
        }
        let wanted = widths.clone();
        widths.iter_mut().zip(columns).for_each(|(width, it)| *width = it.room.min(*width));
        let used = |widths: &[usize]| -> usize {
            widths.iter().filter(|&&width| width > 0).map(|width| GAP.len() + width).sum()
        };
        let mut by_rank: Vec<_> = (1..columns.len()).collect();
        by_rank.sort_by_key(|&index| std::cmp::Reverse(columns[index].rank));
        while used(&widths) > width && by_rank.len() > 1 {
            by_rank.pop().into_iter().for_each(|index| widths[index] = 0);
        }
        for (index, wanted) in wanted.into_iter().enumerate() {
            let others = used(&widths) - widths[index];
            if widths[index] > 0 {
                widths[index] = wanted.min(width.saturating_sub(others)).max(1);
            }
        }
        Self { columns, widths, look }
    }

    /// Writes the headings, then `rows`.
    pub(super) fn write(&self, f: &mut Formatter<'_>, rows: &[Row]) -> fmt::Result {
        let headings = self.columns.iter().map(|column| Cell::new(column.heading, FAINT)).collect();
        self.write_row(f, &headings)?;
        for row in rows {
            self.write_row(f, row)?;
            let below = row.iter().zip(self.columns).filter(|(_, column)| column.room == 0);
            for (cell, _) in below.filter(|(cell, _)| !cell.text.is_empty()) {
                let line = shorten(&format!("{GAP}{GAP}{}", cell.text), self.look.width);
                writeln!(f, "{}", self.look.paint(cell.style, line))?;
            }
        }
        Ok(())
    }

    fn write_row(&self, f: &mut Formatter<'_>, row: &Row) -> fmt::Result {
        let mut line = String::new();
        for (index, (cell, &width)) in row.iter().zip(&self.widths).enumerate() {
            let shown = if index == 0 { cell.text.clone() } else { shorten(&cell.text, width) };
            let (text, pad) = (self.look.paint(cell.style, &shown), padding(&shown, width));
            match index {
                // Cutting a name short could make two rows look like one.
                0 if cell.text.width() > width => {
                    writeln!(f, "{GAP}{text}")?;
                    line = format!("{GAP}{}", padding("", width));
                }
                _ if width == 0 => {}
                _ if self.columns[index].is_text => line += &format!("{GAP}{text}{pad}"),
                _ => line += &format!("{GAP}{pad}{text}"),
            }
        }
        writeln!(f, "{}", line.trim_end())
    }
}
