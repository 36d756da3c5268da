//! Reads a pipe that may never end, and passes its events on promptly.
//!
//! They can be sorted only within a short window. The pipe is read on a thread of its own, so that
//! nothing else is ever stuck in a read.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use super::arrival::ArrivalClock;
use super::events::{Logged, SameInstantOrder, Sequence};
use super::input::{Block, Documents, Fragments};
use super::parser::{Parsed, Parser};
use super::sort::{Key, Records};
use super::{Account, Collector, Skipped};
use crate::model::anomaly::Anomalies;
use crate::model::event::Event;
use crate::util::clock::{Now, nanos};

const POLL: Duration = Duration::from_millis(15);
const BLOCKS_AHEAD: usize = 4;

/// An event waits until the first of these is reached. With the polling, that is under 100 ms.
const MAX_WAIT: Duration = Duration::from_millis(70);
const MAX_EVENTS: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;

impl Collector {
    /// Gives `take` each event with its time of arrival, and only the time while the pipe is quiet.
    /// Once `must_stop`, it ends with what has been read.
    pub(crate) fn follow<R: Read>(
        &mut self,
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
        anomalies: &Anomalies,
        must_stop: impl Fn() -> bool,
        mut on_skip: impl FnMut(Skipped, &Account),
        mut take: impl FnMut(Option<Event>, Now),
    ) -> io::Result<()> {
        let (sender, blocks) = mpsc::sync_channel(BLOCKS_AHEAD);
        let (parser, clock) = (self.parser.clone(), self.clock.clone());
        let reading =
            std::thread::Builder::new().spawn(move || parse(open()?, &parser, &clock, &sender))?;

        let (mut window, mut order) = (Window::default(), SameInstantOrder::of_live(anomalies));
        let (mut now, mut after_stop) = (self.clock.now(), 0..=BLOCKS_AHEAD);
        loop {
            let start = Instant::now();
            let mut next = match must_stop() {
                true => after_stop
                    .next()
                    .and_then(|_| blocks.try_recv().ok())
                    .ok_or(RecvTimeoutError::Disconnected),
                false => blocks.recv_timeout(POLL),
            };
            window.waited += start.elapsed();
            match &mut next {
                Ok((parsed, arrived)) => {
                    self.account.count(parsed, &mut on_skip);
                    window.add(&parsed.events);
                    parsed.requests.drain(..).for_each(&self.forward);
                    now = *arrived;
                }
                Err(RecvTimeoutError::Timeout) => now.steady += nanos(POLL),
                Err(RecvTimeoutError::Disconnected) => window.waited += MAX_WAIT,
            }
            let mut due = window.take_due();
            order.settle(&mut due);
            for logged in due.iter().filter_map(|(_, event)| Logged::decode(event)) {
                take(logged.outline.event(), logged.arrived.unwrap_or(now));
            }
            match next {
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => take(None, now),
                Err(RecvTimeoutError::Disconnected) if must_stop() => return Ok(()),
                Err(RecvTimeoutError::Disconnected) => {
                    return reading.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug));
                }
            }
        }
    }
}

fn parse(
    pipe: impl Read,
    parser: &Parser,
    clock: &ArrivalClock,
    blocks: &SyncSender<(Parsed, Now)>,
) -> io::Result<()> {
    let (mut documents, mut fragments) =
        (Documents::new(clock.watch(pipe, true)), Fragments::default());
    let mut send = |block: Option<&Block>| {
        let mut parsed = parser.parse(block, std::mem::take(&mut fragments), clock.now());
        fragments = std::mem::take(&mut parsed.fragments);
        blocks.send((parsed, clock.now())).is_ok()
    };
    loop {
        let mut block = Block::default();
        let has_more = documents.fill_block(&mut block, true);
        if !send(Some(&block)) || !has_more? {
            send(None);
            return Ok(());
        }
    }
}

/// Holds events for a moment, since some that happened earlier may be about to come.
#[derive(Default)]
struct Window {
    sequence: Sequence,
    held: BTreeMap<Key, Box<[u8]>>,
    bytes: usize,
    /// The time of each event as they came, with `waited` at that moment.
    arrivals: VecDeque<(u64, Duration)>,
    /// How long the pipe has been waited for in all.
    waited: Duration,
}

impl Window {
    fn add(&mut self, events: &Records) {
        for (key, event) in self.sequence.place(events) {
            self.held.insert(key, event.into());
            self.bytes += event.len();
            self.arrivals.push_back((key.0, self.waited));
        }
    }

    /// All events up to the time of the latest one that has waited long enough.
    fn take_due(&mut self) -> Records {
        // Before the first timestamp there is no order to wait for.
        let (mut due, mut until) = (Records::default(), 0);
        loop {
            while let Some(first) = self.held.first_entry().filter(|first| first.key().0 <= until) {
                let (key, event) = first.remove_entry();
                self.bytes -= event.len();
                due.push_bytes(key, &event);
            }
            let is_full = self.arrivals.len() > MAX_EVENTS || self.bytes > MAX_BYTES;
            match self
                .arrivals
                .pop_front_if(|(_, since)| is_full || self.waited - *since >= MAX_WAIT)
            {
                Some((time, _)) => until = time,
                None => return due,
            }
        }
    }
}
