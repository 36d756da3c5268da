//! Puts the entries of one input in the order of their timestamps, as far as a bounded window can.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Batch, Entry, Item};
use crate::util::clock::Nanos;

/// An entry waits until this many more have come.
const MAX_ENTRIES: usize = 10_000;

/// On a live pipe it waits no longer than this, which with the reader's polling is under 100 ms.
const MAX_WAIT: Duration = Duration::from_millis(70);

/// An entry's time, then its number in the input. One without a timestamp has the time of the last.
type Place = (Nanos, u64);

pub(crate) struct Window<'a> {
    /// `None` at its end, which closes the file.
    batches: Option<Box<dyn Iterator<Item = Batch> + 'a>>,
    /// The rest of the latest batch. Entries are taken from it one by one, so that the result does not
    /// depend on how many came together.
    incoming: std::vec::IntoIter<Entry>,
    /// In order. Most entries come in order too, and are added at the back.
    entries: VecDeque<(Place, Entry)>,
    bytes: usize,
    /// The entries that are still waiting, as they came, each with `waited` at that moment.
    waiting: VecDeque<(Place, Duration)>,
    waited: Duration,
    last: Place,
    /// Entries up to this place have waited long enough.
    due: Place,
    /// Follows the entries that a pause has made due.
    pause: Option<Entry>,
}

impl<'a> Window<'a> {
    pub(crate) fn new(batches: impl Iterator<Item = Batch> + 'a) -> Self {
        Self {
            batches: Some(Box::new(batches)),
            incoming: Vec::new().into_iter(),
            entries: VecDeque::new(),
            bytes: 0,
            waiting: VecDeque::new(),
            waited: Duration::ZERO,
            last: (0, 0),
            due: (0, 0),
            pause: None,
        }
    }

    /// The time and the digest of the next entry, reading as far as it takes to know them. It holds
    /// about `max_bytes` at most.
    pub(super) fn peek(&mut self, max_bytes: usize) -> Option<(Nanos, u64)> {
        loop {
            let must_go = self.batches.is_none() || self.bytes > max_bytes;
            match (self.entries.front(), &self.pause) {
                // Before the first timestamp there is no order to wait for.
                (Some((place, entry)), _) if must_go || *place <= self.due || place.0 == 0 => {
                    return Some((place.0, entry.digest));
                }
                (_, Some(_)) => return Some((0, 0)),
                _ => {}
            }
            if let Some(entry) = self.incoming.next() {
                self.add(entry);
                continue;
            }
            match self.batches.as_mut()?.next() {
                Some(batch) => self.receive(batch),
                None => self.batches = None,
            }
        }
    }

    pub(super) fn pop(&mut self, max_bytes: usize) -> Option<Entry> {
        self.peek(max_bytes)?;
        let (due, is_paused) = (self.due, self.pause.is_some());
        match self.entries.pop_front_if(|(place, _)| !is_paused || *place <= due || place.0 == 0) {
            Some((_, entry)) => {
                self.bytes -= entry.bytes;
                Some(entry)
            }
            None => self.pause.take(),
        }
    }

    /// Lets go of the entries that the wait for this batch has made overdue.
    fn receive(&mut self, Batch { entries, waited, now, .. }: Batch) {
        self.waited += waited;
        let mut has_paused = entries.is_empty() && !waited.is_zero();
        self.incoming = entries.into_iter();
        self.due = (0, 0);
        while let Some((place, _)) =
            self.waiting.pop_front_if(|(_, since)| self.waited - *since >= MAX_WAIT)
        {
            has_paused = true;
            self.due = self.due.max(place);
        }
        self.pause = has_paused.then(|| Entry::new(Item::Pause, "", now));
    }

    fn add(&mut self, entry: Entry) {
        let place = (entry.time.unwrap_or(self.last.0), self.last.1 + 1);
        self.bytes += entry.bytes;
        match self.entries.back() {
            Some((back, _)) if *back > place => {
                self.entries
                    .insert(self.entries.partition_point(|entry| entry.0 < place), (place, entry));
            }
            _ => self.entries.push_back((place, entry)),
        }
        self.waiting.push_back((place, self.waited));
        self.last = place;
        let oldest = (self.waiting.len() > MAX_ENTRIES).then(|| self.waiting.pop_front()).flatten();
        self.due = oldest.map_or((0, 0), |(place, _)| place);
    }
}
