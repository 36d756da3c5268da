//! An answer as one web page. The template escapes all text, and the page has no script.
//!
//! Every list on it is bounded, so that it stays small enough to send.

mod charts;
mod summary;
mod waterfall;

use std::io::{self, Write};

use anstyle::Style;
use askama::Template;
use foldhash::HashSet;

use self::charts::{Distributions, Split, Trend};
use self::summary::Tile;
use self::waterfall::{Gallery, SPANS_OF_EXAMPLE, SPANS_OF_GALLERY};
use super::grid::{Cell, Link};
use super::section::{Section, sections_of};
use super::text::{ACCENT, DOUBT, FAILURE, FAINT, STRONG, without_middle};
use super::{Answer, Waterfall};
use crate::report::analysis::{Comparison, Explanation, Gate, Report};
use crate::report::tree::Tree;
use crate::util::printable::printable;

const MAX_SECTIONS: usize = 150;
const MAX_ROWS: usize = 1_000;
const MAX_CONTENTS: usize = 24;
// In bytes, once escaped.
const MAX_TEXT: usize = 300;
const MAX_NAME: usize = 120;

#[derive(Default, Template)]
#[template(path = "page.html")]
pub(crate) struct Page {
    title: &'static str,
    /// The answer, in a sentence or two.
    lead: String,
    /// What it covers, and the source to name in a command.
    scope: String,
    source: String,
    is_alarming: bool,
    /// Whether its tables are its answer, and so come before its charts.
    leads_with_figures: bool,
    tiles: Vec<Tile>,
    /// What has to be read before the charts.
    warnings: Vec<Section>,
    splits: Vec<Split>,
    splits_left_out: usize,
    distributions: Option<Distributions>,
    trends: Vec<Trend>,
    galleries: Vec<Gallery>,
    /// The runs and traces that are drawn.
    drawn: HashSet<Link>,
    sections: Vec<Section>,
}

impl Page {
    pub(super) fn of(answer: &dyn Answer) -> Self {
        let sections = sections_of(answer).into_iter().filter_map(Section::for_page);
        let (warnings, mut sections): (Vec<_>, Vec<_>) = sections.partition(|it| it.is_warning);
        let (mut page, caveats) = (answer.page(), answer.caveats());
        let is_lead = |it: &mut Section| it.notes.first().is_some_and(|note| note.style == STRONG);
        let lead = sections.extract_if(.., is_lead).next().map(|it| it.notes[0].text.clone());
        let lead = [page.lead, lead.unwrap_or_default()].join(" ");
        // A run may be in two galleries, and an anchor must be on the page once.
        for drawing in page.galleries.iter_mut().flat_map(|gallery| &mut gallery.drawings) {
            drawing.anchors.retain(|&anchor| page.drawn.insert(anchor));
        }
        Self {
            lead: shorten(lead.trim(), 2 * MAX_TEXT),
            scope: shorten(&printable(&caveats.scope), 2 * MAX_TEXT),
            source: Some(printable(&caveats.source).into_owned())
                .filter(|it| (1..MAX_NAME).contains(&it.len()))
                .unwrap_or_else(|| "FILE".to_owned()),
            warnings: bounded(warnings),
            sections: bounded(sections),
            ..page
        }
    }

    fn with_figures_first(title: &'static str, gallery: Option<Gallery>) -> Self {
        Self {
            title,
            leads_with_figures: true,
            galleries: Vec::from_iter(gallery),
            ..Self::default()
        }
    }

    pub(super) fn of_runs(lead: String, runs: &[Tree]) -> Self {
        let gallery = Gallery::of("Waterfalls", runs, SPANS_OF_EXAMPLE, true);
        Self { lead, ..Self::with_figures_first("Runs", gallery) }
    }

    pub(super) fn of_explanation(explanation: &Explanation) -> Self {
        let title = if explanation.is_of_id { "Waterfall" } else { "Slowest runs" };
        let gallery = Gallery::of(title, &explanation.examples, 4 * SPANS_OF_EXAMPLE, true);
        Self::with_figures_first("Explanation", gallery)
    }

    pub(super) fn of_comparison(comparison: &Comparison) -> Self {
        Self {
            is_alarming: comparison.gate() == Gate::Failed,
            distributions: Distributions::of_comparison(comparison),
            ..Self::with_figures_first("Comparison", None)
        }
    }

    pub(super) fn of_waterfall(Waterfall { trees, is_folded, .. }: &Waterfall) -> Self {
        let gallery = Gallery::of("Waterfalls", trees, SPANS_OF_GALLERY, *is_folded);
        let lead = summary::of_trees(trees, gallery.as_ref().map_or(0, |it| it.drawings.len()));
        Self { lead, ..Self::with_figures_first("Trace", gallery) }
    }

    pub(super) fn of_report(report: &Report) -> Self {
        let titles = ["Waterfalls of the slowest runs", "Waterfalls of the latest failures"];
        let gallery =
            |(title, runs): (_, &Vec<Tree>)| Gallery::of(title, runs, SPANS_OF_EXAMPLE, true);
        let (splits, splits_left_out) = Split::all(report);
        Self {
            title: "Report",
            lead: summary::of_report(report),
            is_alarming: report.gate() == Gate::Failed,
            leads_with_figures: report.grouped_by.is_some(),
            tiles: summary::tiles(report),
            splits,
            splits_left_out,
            distributions: Distributions::of_report(report),
            trends: Trend::all(report),
            galleries: titles.into_iter().zip(&report.examples).filter_map(gallery).collect(),
            ..Self::default()
        }
    }

    /// The anchor and the title of each part, if there are several.
    fn contents(&self) -> Vec<(String, &str)> {
        let charts = [
            (!self.splits.is_empty(), "split", "Where the time goes"),
            (self.distributions.is_some(), "lengths", "How long each step takes"),
            (!self.trends.is_empty(), "trends", "Over time"),
        ];
        let charts = charts.into_iter().filter(|it| it.0).map(|it| (it.1.to_owned(), it.2));
        let galleries =
            self.galleries.iter().zip(1..).map(|(it, n)| (format!("runs-{n}"), it.title));
        let figures = self.sections.iter().zip(1..).filter(|(it, _)| !it.title.is_empty());
        let figures =
            figures.map(|(it, n)| (format!("figures-{n}"), &*it.title)).take(MAX_CONTENTS);
        let all: Vec<_> = match self.leads_with_figures {
            true => figures.chain(charts).chain(galleries).collect(),
            false => charts.chain(galleries).chain(figures).collect(),
        };
        if all.len() > 2 { all } else { Vec::new() }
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
        keep_most_unusual(section, share + extra);
        section.title = shorten(&section.title, MAX_NAME);
        let cut = |cell: &mut Cell, bytes| cell.text = shorten(&cell.text, bytes);
        section.notes.iter_mut().for_each(|note| cut(note, MAX_TEXT));
        section.rows.iter_mut().flatten().for_each(|cell| cut(cell, MAX_TEXT / 2));
    }
    sections
        .extend(is_cut.then(|| Section::note("Some rows are left out. The JSON has all.", DOUBT)));
    sections
}

fn keep_most_unusual(section: &mut Section, count: usize) {
    let weight = |index: usize| section.weights.get(index).copied().unwrap_or_default();
    let mut kept = Vec::from_iter(0..section.rows.len());
    kept.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
    kept.truncate(count);
    kept.sort_unstable();
    section.rows = kept.into_iter().map(|index| std::mem::take(&mut section.rows[index])).collect();
}

/// `text`, cut so that it takes about `bytes` on the page.
fn shorten(text: &str, bytes: usize) -> String {
    without_middle(text, bytes, |c| if "<>&\"'".contains(c) { "&#60;".len() } else { c.len_utf8() })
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
