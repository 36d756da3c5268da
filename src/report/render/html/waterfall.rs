//! Waterfalls on a page.

use std::cmp::Reverse;

use super::{MAX_TEXT, class, name, shorten};
use crate::model::span::Role;
use crate::report::render::span_text::{self, MAX_INDENT};
use crate::report::render::text::{short_duration, utc_seconds};
use crate::report::tree::Tree;
use crate::util::clock::Nanos;

/// For one run in a report, and for all that `show` draws.
const SPANS_OF_EXAMPLE: usize = 150;
const SPANS_OF_PAGE: usize = 3_000;

const ERRORS_OF_TRACE: usize = 20;
const LINES_OF_ERROR: usize = 6;

pub(super) struct Gallery {
    pub(super) title: &'static str,
    pub(super) drawings: Vec<Drawing>,
}

pub(super) struct Drawing {
    pub(super) title: String,
    pub(super) began: String,
    pub(super) took: String,
    pub(super) bars: Vec<Bar>,
    pub(super) left_out: usize,
}

pub(super) struct Bar {
    pub(super) label: String,
    pub(super) depth: usize,
    pub(super) took: String,
    pub(super) left: f64,
    pub(super) width: f64,
    pub(super) class: &'static str,
    pub(super) flags: String,
    /// Lines, each with its class.
    pub(super) error: Vec<(&'static str, String)>,
}

impl Gallery {
    pub(super) fn of(title: &'static str, runs: &[Tree]) -> Option<Self> {
        let drawings: Vec<_> =
            runs.iter().map(|tree| Drawing::of(tree, SPANS_OF_EXAMPLE)).collect();
        (!drawings.is_empty()).then_some(Self { title, drawings })
    }
}

impl Drawing {
    pub(super) fn all(trees: &[Tree]) -> Vec<Self> {
        let mut room = SPANS_OF_PAGE;
        let draw = |tree| {
            let drawing = (room > 0).then(|| Self::of(tree, room))?;
            room -= drawing.bars.len();
            Some(drawing)
        };
        trees.iter().map_while(draw).collect()
    }

    fn of(tree: &Tree, room: usize) -> Self {
        let axis = span_text::axis(tree);
        let length = axis.end.saturating_sub(axis.start);
        let part = |time: Nanos| 100.0 * time as f64 / length.max(1) as f64;
        let mut errors = 0..ERRORS_OF_TRACE;
        let bar = |index: usize| {
            let span = &tree.spans[index];
            let has_room = span.failure.is_some() && errors.next().is_some();
            let error = span_text::failure(span).take(if has_room { LINES_OF_ERROR } else { 0 });
            Bar {
                label: name(&span_text::label(tree, index)),
                depth: tree.depth(index).min(MAX_INDENT),
                took: short_duration(span.length()),
                left: part(span.start - axis.start),
                width: part(span.length()),
                class: match (class(&span_text::style_of(span)), span.role) {
                    ("accent", Role::ModelCall) => "c2",
                    ("accent", Role::Run) | ("faint", _) => "c0",
                    ("accent", _) => "c1",
                    (other, _) => other,
                },
                flags: name(&span_text::flags(tree, index).join(", ")),
                error: error
                    .map(|(style, text)| (class(&style), shorten(&text, MAX_TEXT)))
                    .collect(),
            }
        };
        let bars: Vec<_> = most_important(tree, room).map(bar).collect();
        Self {
            title: shorten(&span_text::title(tree), MAX_TEXT),
            began: utc_seconds(axis.start),
            took: short_duration(length),
            left_out: tree.spans.len() - bars.len(),
            bars,
        }
    }
}

/// The failed spans and then the longest, with all that is above them, in their order.
fn most_important(tree: &Tree, room: usize) -> impl Iterator<Item = usize> {
    let mut worth: Vec<_> =
        tree.spans.iter().map(|it| (it.failure.is_some(), it.length())).collect();
    for place in tree.indices().rev() {
        tree.parent(place)
            .into_iter()
            .for_each(|parent| worth[parent] = worth[parent].max(worth[place]));
    }
    let mut places: Vec<_> = tree.indices().collect();
    places.sort_by_key(|&place| Reverse(worth[place]));
    places.truncate(room);
    places.sort_unstable();
    places.into_iter()
}
