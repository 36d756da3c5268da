//! What travels from an input to the timeline.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::Skipped;
use crate::model::event::{BareProgress, Event, Logged, tree_bytes};
use crate::report::spans::Span;
use crate::util::clock::{Nanos, Now, system_time, unix_nanos};

/// Events are boxed, as they are moved several times on their way.
pub(crate) enum Item {
    Event(Box<Event>),
    Bare(Box<BareProgress>),
    /// From one document.
    Spans(Vec<Span>),
    /// A live pipe has gone quiet, so nothing should wait for its next entry.
    Pause,
}

pub(crate) struct Entry {
    pub(crate) item: Item,
    /// An event's timestamp.
    pub(super) time: Option<Nanos>,
    pub(crate) arrived: Now,
    /// Of its text, to know it when it comes again.
    pub(super) digest: u64,
    /// About how much memory it takes.
    pub(super) bytes: usize,
    /// Which of the inputs it is from.
    pub(super) input: usize,
}

impl Entry {
    #[inline]
    pub(super) fn new(item: Item, json: &str, arrived: Now) -> Self {
        let bytes = json.len() + if matches!(item, Item::Bare(_)) { 0 } else { tree_bytes(json) };
        Self { item, time: None, arrived, digest: xxh3_64(json.as_bytes()), bytes, input: 0 }
    }

    #[inline]
    pub(super) fn of_event(event: Logged, json: &str, arrived: Now) -> Self {
        let (time, item) = match event {
            Logged::Event(event) => (event.timestamp().map(unix_nanos), Item::Event(event)),
            Logged::Bare(progress, time) => (Some(time), Item::Bare(progress)),
        };
        Self { time, ..Self::new(item, json, arrived) }
    }

    pub(crate) fn is_event(&self) -> bool {
        matches!(self.item, Item::Event(_) | Item::Bare(_))
    }

    pub(crate) fn into_event(self) -> Option<Event> {
        match self.item {
            Item::Event(event) => Some(*event),
            Item::Bare(bare) => Some(bare.to_progress().at(system_time(self.time?)).into()),
            Item::Spans(_) | Item::Pause => None,
        }
    }
}

/// What arrived together.
pub(crate) struct Batch {
    pub(crate) entries: Vec<Entry>,
    pub(crate) skipped: Vec<Skipped>,
    /// Whether an event took a logger's time that has no zone.
    pub(crate) assumed_utc: bool,
    pub(crate) now: Now,
    /// How long a live pipe made us wait for it. It is zero where no entry has to be prompt.
    pub(crate) waited: Duration,
}

impl Batch {
    pub(crate) fn new(now: Now) -> Self {
        Self {
            entries: Vec::new(),
            skipped: Vec::new(),
            assumed_utc: false,
            now,
            waited: Duration::ZERO,
        }
    }
}
