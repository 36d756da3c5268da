//! An answer as one web page. The template escapes all text, and the page has no script.
//!
//! Every list on it is bounded, so that it stays small enough to send.

mod charts;
mod summary;
mod waterfall;

use std::io::{self, Write};

use anstyle::Style;
use askama::Template;

use self::charts::{Distributions, Split, Trend};
use self::summary::Tile;
use self::waterfall::{Drawing, Gallery};
use super::Answer;
use super::grid::Cell;
use super::section::{Section, sections_of};
use super::text::{ACCENT, DOUBT, FAILURE, FAINT, STRONG};
use crate::report::analysis::{Comparison, Gate, Report};
use crate::report::tree::Tree;
use crate::util::printable::printable;

const MAX_SECTIONS: usize = 150;
const MAX_ROWS: usize = 1_000;
// In bytes, once escaped.
const MAX_TEXT: usize = 300;
const MAX_NAME: usize = 120;

#[derive(Default, Template)]
#[template(path = "page.html")]
pub(crate) struct Page {
    title: &'static str,
    /// The answer, in a sentence or two.
    lead: String,
    is_alarming: bool,
    tiles: Vec<Tile>,
    /// What has to be read before the charts.
    warnings: Vec<Section>,
    splits: Vec<Split>,
    distributions: Option<Distributions>,
    trends: Vec<Trend>,
    galleries: Vec<Gallery>,
    sections: Vec<Section>,
}

impl Page {
    pub(super) fn of(answer: &dyn Answer) -> Self {
        let sections = sections_of(answer).into_iter().filter_map(Section::for_page);
        let (warnings, mut sections): (Vec<_>, Vec<_>) = sections.partition(|it| it.is_warning);
        let page = answer.page();
        let is_lead = |it: &mut Section| it.notes.first().is_some_and(|note| note.style == STRONG);
        let lead = sections.extract_if(.., is_lead).next().map(|it| it.notes[0].text.clone());
        let lead = shorten(&lead.unwrap_or(page.lead), 2 * MAX_TEXT);
        Self { lead, warnings: bounded(warnings), sections: bounded(sections), ..page }
    }

    pub(super) fn titled(title: &'static str, lead: String) -> Self {
        Self { title, lead, ..Self::default() }
    }

    pub(super) fn of_comparison(comparison: &Comparison) -> Self {
        Self {
            title: "Comparison",
            is_alarming: comparison.gate() == Gate::Failed,
            distributions: Distributions::of_comparison(comparison),
            ..Self::default()
        }
    }

    pub(super) fn of_trees(trees: &[Tree]) -> Self {
        let drawings = Drawing::all(trees);
        let page = Self::titled("Trace", summary::of_trees(trees, drawings.len()));
        Self { galleries: vec![Gallery { title: "", drawings }], ..page }
    }

    pub(super) fn of_report(report: &Report) -> Self {
        let titles = ["Slowest runs", "Latest runs with a failure"];
        let galleries = titles.into_iter().zip(&report.examples);
        Self {
            title: "Report",
            lead: summary::of_report(report),
            is_alarming: report.gate() == Gate::Failed,
            tiles: summary::tiles(report),
            splits: Split::all(report),
            distributions: Distributions::of_report(report),
            trends: Trend::all(report),
            galleries: galleries.filter_map(|(title, runs)| Gallery::of(title, runs)).collect(),
            ..Self::default()
        }
    }

    pub(super) fn write(&self, mut out: impl Write) -> io::Result<()> {
        self.write_into(&mut out)
    }
}

fn bounded(mut sections: Vec<Section>) -> Vec<Section> {
    let mut is_cut = sections.len() > MAX_SECTIONS;
    sections.truncate(MAX_SECTIONS);
    let share = MAX_ROWS / sections.len().max(1);
    let mut spare = MAX_ROWS - sections.iter().map(|it| it.rows.len().min(share)).sum::<usize>();
    for section in &mut sections {
        let extra = section.rows.len().saturating_sub(share).min(spare);
        spare -= extra;
        is_cut |= section.rows.len() > share + extra;
        section.rows.truncate(share + extra);
        section.title = shorten(&section.title, MAX_NAME);
        let cut = |cell: &mut Cell, bytes| cell.text = shorten(&cell.text, bytes);
        section.notes.iter_mut().for_each(|note| cut(note, MAX_TEXT));
        section.rows.iter_mut().flatten().for_each(|cell| cut(cell, MAX_TEXT / 2));
    }
    sections
        .extend(is_cut.then(|| Section::note("Some rows are left out. The JSON has all.", DOUBT)));
    sections
}

/// `text`, cut so that it takes about `bytes` on the page.
fn shorten(text: &str, bytes: usize) -> String {
    let mut used = 0;
    let overflow = text.find(|c: char| {
        used += if "<>&\"'".contains(c) { "&#60;".len() } else { c.len_utf8() };
        used > bytes
    });
    overflow.map_or_else(|| text.to_owned(), |end| format!("{}…", &text[..end]))
}

fn name(text: &str) -> String {
    shorten(&printable(text), MAX_NAME)
}

/// The page's class for a style of the terminal.
fn class(style: &Style) -> &'static str {
    match *style {
        FAILURE => "bad",
        DOUBT => "doubt",
        FAINT => "faint",
        ACCENT => "accent",
        _ => "",
    }
}
