//! Waterfalls on a page.

use std::cmp::Reverse;

use super::{MAX_NAME, MAX_TEXT, class, name, shorten};
use crate::model::span::{Role, Span};
use crate::report::render::grid::Link;
use crate::report::render::span_text::{self, MAX_INDENT, Path};
use crate::report::render::text::{short_duration, utc_seconds};
use crate::report::tree::Tree;
use crate::util::clock::Nanos;

/// For one of several examples, and for all the runs of a gallery.
pub(super) const SPANS_OF_EXAMPLE: usize = 150;
pub(super) const SPANS_OF_GALLERY: usize = 3_000;

/// A gallery's first errors get several lines, and the rest one.
const LONG_ERRORS: usize = 100;
const LINES_OF_ERROR: usize = 8;

pub(super) struct Gallery {
    pub(super) title: &'static str,
    pub(super) drawings: Vec<Drawing>,
}

pub(super) struct Drawing {
    /// What tables may link to it by.
    pub(super) anchors: Vec<Link>,
    pub(super) title: String,
    pub(super) began: String,
    pub(super) took: String,
    pub(super) ticks: [(usize, String); 5],
    pub(super) bars: Vec<Bar>,
    pub(super) left_out: usize,
    pub(super) folded: usize,
}

pub(super) struct Bar {
    pub(super) label: String,
    pub(super) depth: usize,
    pub(super) took: String,
    pub(super) left: f64,
    pub(super) width: f64,
    pub(super) class: &'static str,
    /// The class for its place on the critical path.
    pub(super) path: &'static str,
    pub(super) flags: String,
    /// Lines, each with its class.
    pub(super) error: Vec<(&'static str, String)>,
}

impl Gallery {
    /// Draws the first trees, each with at most `each` spans, until it is full.
    pub(super) fn of(
        title: &'static str,
        trees: &[Tree],
        each: usize,
        is_folded: bool,
    ) -> Option<Self> {
        let (mut room, mut errors) = (SPANS_OF_GALLERY, 0);
        let draw = |tree: &Tree| {
            let shown = (room > 0).then(|| span_text::shown(tree, is_folded))?;
            let drawing = Drawing::of(&shown, each.min(room), &mut errors);
            room -= drawing.bars.len();
            Some(Drawing { folded: tree.spans.len() - shown.spans.len(), ..drawing })
        };
        let drawings: Vec<_> = trees.iter().map_while(draw).collect();
        (!drawings.is_empty()).then_some(Self { title, drawings })
    }
}

impl Drawing {
    fn of(tree: &Tree, room: usize, errors: &mut usize) -> Self {
        let (axis, path) = (span_text::axis(tree), Path::of(tree));
        let length = axis.end.saturating_sub(axis.start);
        let part = |time: Nanos| 100.0 * time as f64 / length.max(1) as f64;
        let bar = |index: usize| {
            let span = &tree.spans[index];
            *errors += usize::from(span.failure.is_some());
            Bar {
                label: name(&span_text::label(tree, index)),
                depth: tree.depth(index).min(MAX_INDENT),
                took: span_text::took(span),
                left: part(span.start - axis.start),
                width: part(span.length()),
                class: match (class(&span_text::style_of(span)), span.role) {
                    ("accent", _) if span.is_wait() => "c3",
                    ("accent", Role::ModelCall) => "c2",
                    ("accent", Role::Run) | ("faint", _) => "c0",
                    ("accent", _) => "c1",
                    (other, _) => other,
                },
                path: match path.has[index] {
                    _ if path.longest == Some(index) => "on longest",
                    true => "on",
                    false => "off",
                },
                flags: name(&span_text::flags(tree, index).join(", ")),
                error: error(span, *errors <= LONG_ERRORS),
            }
        };
        let bars: Vec<_> = most_important(tree, &path, room).map(bar).collect();
        let anchors = |top: &Span| [Some(top.id), None].map(|span| Link { trace: top.trace, span });
        Self {
            anchors: tree.spans.first().into_iter().flat_map(anchors).collect(),
            title: shorten(&span_text::title(tree), MAX_TEXT),
            began: utc_seconds(axis.start),
            took: span_text::length(tree),
            ticks: [0, 25, 50, 75, 100]
                .map(|at| (at, short_duration((length as f64 * at as f64 / 100.0) as u64))),
            left_out: tree.spans.len() - bars.len(),
            folded: 0,
            bars,
        }
    }
}

/// An error's cause is at its end, so what is left out is its middle.
fn error(span: &Span, is_long: bool) -> Vec<(&'static str, String)> {
    let [mut lines, metadata] = span_text::failure(span);
    if !is_long && !lines.is_empty() {
        return vec![("bad", shorten(&lines.join(" "), MAX_NAME))];
    }
    if lines.len() > LINES_OF_ERROR {
        lines.splice(2..lines.len() + 3 - LINES_OF_ERROR, ["…".to_owned()]);
    }
    let metadata = metadata.into_iter().take(LINES_OF_ERROR).map(|line| ("faint", line));
    let all = lines.into_iter().map(|line| ("bad", line)).chain(metadata);
    all.map(|(class, line)| (class, shorten(&line, MAX_TEXT))).collect()
}

/// The longest step on the path, the failed spans and then the longest, with all that is above them,
/// in their order.
fn most_important(tree: &Tree, path: &Path, room: usize) -> impl Iterator<Item = usize> + use<> {
    let worth = |(span, index): (&Span, _)| {
        (path.longest == Some(index), span.failure.is_some(), span.length())
    };
    let mut worth: Vec<_> = tree.spans.iter().zip(0..).map(worth).collect();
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
