//! An answer as people read it, in no particular format.

use anstyle::Style;

use super::Answer;
use super::grid::{Cell, Column, Row};
use super::rows::SPREAD;
use super::text::{DOUBT, FAINT};
use crate::util::printable::printable;

/// A longer list is cut, and says so.
pub(super) const LIST_LENGTH: usize = 10;

/// An answer's own sections that are not empty, and then its caveats.
pub(super) fn sections_of(answer: &dyn Answer) -> Vec<Section> {
    let (mut sections, caveats) = (answer.sections(), answer.caveats());
    for (title, list) in
        [("", &caveats.warnings), ("This report may be partial:", &caveats.partial)]
    {
        let reasons = list.iter().take(LIST_LENGTH).map(|reason| Cell::new(reason, DOUBT));
        let notes = reasons.chain(overflow(list.len())).collect();
        sections.push(Section { notes, is_warning: true, ..Section::titled(title) });
    }
    sections.retain(|it| !(it.notes.is_empty() && it.rows.is_empty() && it.facts.is_empty()));
    sections
}

/// Ends a list of `length` items, saying how many did not fit.
pub(super) fn overflow(length: usize) -> Option<Cell> {
    let more = length.checked_sub(LIST_LENGTH).filter(|&more| more > 0)?;
    Some(Cell::new(format!("and {more} more, in the JSON"), FAINT))
}

/// Any part of it may be empty. All its text is printable.
#[derive(Default)]
pub(crate) struct Section {
    pub(super) title: String,
    /// What follows the title on its line.
    pub(super) facts: String,
    pub(super) notes: Vec<Cell>,
    pub(super) columns: Vec<Column>,
    pub(super) rows: Vec<Row>,
    /// If there are any: how unusual each row is. A page that cannot have all keeps the most unusual.
    pub(super) weights: Vec<f64>,
    pub(super) is_warning: bool,
    /// It explains the spread column, which only a terminal has.
    pub(super) is_terminal_only: bool,
}

impl Section {
    pub(super) fn titled(title: &str) -> Self {
        Self { title: printable(title).into_owned(), ..Self::default() }
    }

    pub(super) fn grid(title: &str, columns: Vec<Column>, rows: Vec<Row>) -> Self {
        Self { columns, rows, ..Self::titled(title) }
    }

    pub(super) fn note(text: impl Into<String>, style: Style) -> Self {
        Self { notes: vec![Cell::new(text, style)], ..Self::default() }
    }

    /// Keeps the columns that a page has: those with something in them, but for the spread.
    pub(super) fn for_page(mut self) -> Option<Self> {
        for (index, column) in self.columns.clone().into_iter().enumerate().rev() {
            self.rows.iter_mut().for_each(|row| row.resize(self.columns.len(), Cell::default()));
            if column.heading == SPREAD || self.rows.iter().all(|row| row[index].text.is_empty()) {
                self.columns.remove(index);
                self.rows.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
        (!self.is_terminal_only).then_some(self)
    }
}
