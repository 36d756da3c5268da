//! Rows of figures under headings, in columns that fit a width.

use std::fmt::{self, Formatter};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::text::{FAINT, PLAIN, Painter, padding};

pub(super) const GAP: &str = "  ";

/// Names get this much room before any column is left out to give them more.
const NAME_WIDTH: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Column {
    pub(super) heading: &'static str,
    /// Where they do not all fit, the columns of the lowest rank are left out first.
    pub(super) rank: u8,
    pub(super) is_text: bool,
}

impl Column {
    pub(super) const fn figure(heading: &'static str, rank: u8) -> Self {
        Self { heading, rank, is_text: false }
    }

    pub(super) const fn text(heading: &'static str, rank: u8) -> Self {
        Self { heading, rank, is_text: true }
    }
}

#[derive(Clone, Default)]
pub(super) struct Cell {
    pub(super) text: String,
    pub(super) style: Style,
}

impl Cell {
    pub(super) fn new(text: impl Into<String>, style: Style) -> Self {
        Self { text: text.into(), style }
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
    painter: Painter,
}

impl<'a> Grid<'a> {
    /// Makes room for `rows`. A column in which they are all empty is left out.
    pub(super) fn new<'r>(
        columns: &'a [Column],
        rows: impl IntoIterator<Item = &'r Row>,
        width: usize,
        painter: Painter,
    ) -> Self {
        let mut widths = vec![0; columns.len()];
        for (index, cell) in rows.into_iter().flat_map(|row| row.iter().enumerate()) {
            if !cell.text.is_empty() || index == 0 {
                widths[index] =
                    widths[index].max(cell.text.width()).max(columns[index].heading.len());
            }
        }
        let room = |widths: &[usize]| {
            let shown = widths[1..].iter().filter(|&&width| width > 0);
            width.saturating_sub(shown.map(|width| GAP.len() + width).sum::<usize>() + GAP.len())
        };
        let mut by_rank: Vec<_> = (1..columns.len()).collect();
        by_rank.sort_by_key(|&index| std::cmp::Reverse(columns[index].rank));
        while room(&widths) < widths[0].min(NAME_WIDTH) && by_rank.len() > 1 {
            by_rank.pop().into_iter().for_each(|index| widths[index] = 0);
        }
        widths[0] = widths[0].min(room(&widths));
        Self { columns, widths, painter }
    }

    /// Writes the headings, then `rows`.
    pub(super) fn write(&self, f: &mut Formatter<'_>, rows: &[Row]) -> fmt::Result {
        let headings = self.columns.iter().map(|column| Cell::new(column.heading, FAINT)).collect();
        [&headings].into_iter().chain(rows).try_for_each(|row| self.write_row(f, row))
    }

    fn write_row(&self, f: &mut Formatter<'_>, row: &Row) -> fmt::Result {
        let mut line = String::new();
        for (index, (cell, &width)) in row.iter().zip(&self.widths).enumerate() {
            let (text, pad) =
                (self.painter.paint(cell.style, &cell.text), padding(&cell.text, width));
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
