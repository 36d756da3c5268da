//! What Jaeger and Tempo have in common: a search that returns only so many traces, and cannot page.

use std::fmt;
use std::ops::Range;

use super::http::Http;
use super::{BackendError, Partial};
use crate::model::filter::Filter;
use crate::model::span::Span;
use crate::tracers::SpanReader;
use crate::tracers::formats::otlp;
use crate::util::clock::{MILLISECOND, Nanos};
use crate::util::json::{Parsed, mend};

pub(super) const MICROSECOND: Nanos = 1_000;
pub(super) const SECOND: Nanos = 1_000 * MILLISECOND;
pub(super) const DAY: Nanos = 86_400 * SECOND;

/// One backend's query API.
pub(super) trait Api: fmt::Debug + Sync {
    /// The finest step in which it tells times apart.
    fn tick(&self) -> Nanos;

    /// The longest window to try at first.
    fn max_window(&self) -> Nanos;

    /// The searches that together cover the query, if none of them is cut or refused.
    fn plan(&self, http: &Http, query: Query<'_>, now: Nanos) -> Result<Plan, BackendError>;

    fn search(&self, http: &Http, query: Query<'_>, search: &Search) -> Result<Hits, BackendError>;

    /// The limit that a refusal of `search` points to, if any.
    fn exceeded(&self, search: &Search, status: u16, message: &str) -> Option<Maximum>;

    /// The values of an attribute that a search narrows by, and so does not show. Otherwise none.
    fn values(&self, http: &Http, key: &str) -> Result<Vec<String>, BackendError>;

    /// A whole trace. It has no spans if the backend does not know it.
    fn trace(&self, http: &Http, query: Query<'_>, id: u128) -> Result<Trace, BackendError>;
}

/// What to look for. A backend may return more.
#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub(super) filter: &'a Filter,
    /// A name and a value that one span must have.
    pub(super) attribute: Option<(&'a str, &'a str)>,
    /// How many traces to ask for at first.
    pub(super) limit: usize,
    pub(super) reader: &'a SpanReader,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) searches: Vec<Search>,
    pub(super) partial: Vec<Partial>,
}

#[derive(Clone)]
pub(super) struct Search {
    pub(super) service: Option<String>,
    /// In whole ticks, and not empty.
    pub(super) window: Range<Nanos>,
    pub(super) limit: usize,
}

/// The most that a backend allows in one search.
pub(super) enum Maximum {
    Traces(usize),
    Window(Nanos),
}

/// The answer to a search.
pub(super) struct Hits {
    /// As many as the limit means that there may be more.
    pub(super) traces: Vec<Hit>,
    pub(super) rows: Rows,
    pub(super) unfinished: bool,
    pub(super) damage: Option<String>,
}

/// A trace that matched.
pub(super) struct Hit {
    pub(super) id: u128,
    /// The times that decide which windows it matches.
    pub(super) times: Vec<Nanos>,
    /// None, from a backend whose search returns only ids.
    pub(super) spans: Vec<Span>,
}

/// What an answer shows of a limit on index rows, by which a store may stop short of the traces
/// that were asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    BelowLimit,
    MaybeAtLimit,
    /// This backend has no such limit.
    Unlimited,
}

#[derive(Default)]
pub(super) struct Trace {
    pub(super) spans: Vec<Span>,
    pub(super) cut: bool,
    /// What is wrong with the first span that was set aside.
    pub(super) damage: Option<String>,
}

impl Trace {
    /// Adds the spans of a document. One that has to be mended gives some of them twice.
    pub(super) fn read(&mut self, json: &str, reader: &SpanReader) -> Parsed {
        let mut read = |json: &str| {
            reader.each(
                |take| otlp::read(json, take),
                |span| match span {
                    Ok(span) => self.spans.push(span),
                    Err(damage) => _ = self.damage.get_or_insert(damage),
                },
            )
        };
        read(json).or_else(|error| read(&mend(json).ok_or(error)?))
    }
}

impl Search {
    pub(super) fn length(&self) -> Nanos {
        self.window.end - self.window.start
    }
}

/// The smallest window of whole ticks that holds `since..until`.
pub(super) fn whole_ticks(since: Nanos, until: Nanos, tick: Nanos) -> Range<Nanos> {
    // Backends count nanoseconds in an `i64`.
    let until = until.min(i64::MAX.unsigned_abs() - tick);
    since - since % tick..until.next_multiple_of(tick)
}
