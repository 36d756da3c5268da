//! Carries items from the thread that reads to the one that pairs.

use std::cell::RefCell;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, SyncSender};

use super::Item;

const BATCH: usize = 256;

/// Enough that neither thread waits for the other's hiccups.
const BATCHES_AHEAD: usize = 4;

pub(crate) struct Feed {
    batch: RefCell<Vec<Item>>,
    batches: SyncSender<Vec<Item>>,
}

impl Feed {
    pub(super) fn new() -> (Self, Receiver<Vec<Item>>) {
        let (batches, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
        (Self { batch: RefCell::default(), batches }, receiver)
    }

    pub(crate) fn add(&self, item: Item) {
        // A document of spans is a batch by itself, and may be a large one.
        let is_document = matches!(item, Item::Spans { .. });
        self.batch.borrow_mut().push(item);
        if is_document || self.batch.borrow().len() == BATCH {
            self.flush();
        }
    }

    /// Wraps the input, so that nothing is held back while a pipe is quiet: an event without a
    /// timestamp takes the time at which it is paired.
    pub(crate) fn ahead_of(&self, input: impl Read) -> impl Read {
        Flushing { feed: self, input }
    }

    fn flush(&self) {
        if !self.batch.borrow().is_empty() {
            // If the other thread has panicked, joining it will tell.
            let _ = self.batches.send(self.batch.replace(Vec::with_capacity(BATCH)));
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.flush();
    }
}

struct Flushing<'a, R> {
    feed: &'a Feed,
    input: R,
}

impl<R: Read> Read for Flushing<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.feed.flush();
        self.input.read(buffer)
    }
}
