//! What travels from an input to the timeline.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::Skipped;
use crate::clock::Now;
use crate::event::{Event, tree_bytes};
use crate::spans::Span;

#[expect(clippy::large_enum_variant, reason = "nearly all are events, and a line is boxed whole")]
pub(crate) enum Item {
    Event(Event),
    /// From an OTLP/JSON document.
    Spans(Vec<Span>),
    /// A live pipe has gone quiet, so nothing should wait for its next line.
    Pause,
}

pub(crate) struct Line {
    pub(crate) item: Item,
    pub(crate) arrived: Now,
    /// Of its text, to know it when it comes again.
    pub(super) digest: u64,
    /// About how much memory it takes.
    pub(super) bytes: usize,
    /// Which of the inputs it is from.
    pub(super) input: usize,
}

impl Line {
    /// Boxed, as it is moved several times on its way.
    pub(super) fn new(item: Item, json: &str, arrived: Now) -> Box<Self> {
        let bytes = json.len() + tree_bytes(json);
        Box::new(Self { item, arrived, digest: xxh3_64(json.as_bytes()), bytes, input: 0 })
    }
}

/// What arrived together.
pub(crate) struct Batch {
    #[expect(clippy::vec_box, reason = "lines are passed on one by one")]
    pub(crate) lines: Vec<Box<Line>>,
    pub(crate) skipped: Vec<Skipped>,
    /// Whether an event took a logger's time that has no zone.
    pub(crate) assumed_utc: bool,
    pub(crate) now: Now,
    /// How long a live pipe made us wait for it. It is zero where no line has to be prompt.
    pub(crate) waited: Duration,
}

impl Batch {
    pub(crate) fn new(now: Now) -> Self {
        Self {
            lines: Vec::new(),
            skipped: Vec::new(),
            assumed_utc: false,
            now,
            waited: Duration::ZERO,
        }
    }
}
