//! The journal's side of the queue: it takes spans from the inbox, and gives them to the worker.

use std::collections::VecDeque;
use std::ops::Range;
use std::thread::Thread;
use std::time::Duration;

use opentelemetry::SpanId;
use opentelemetry_sdk::trace::SpanData;

use super::inbox::{Chunk, Content, ids};
use super::{Queue, Stage, State};
use crate::record::export::encoder::{Encoded, encoded_len};

/// What waits in memory for the network. The rest of an outage is only on disk.
const READY_BYTES: usize = 16 << 20;

pub(super) struct Journaled {
    pub(super) thread: Thread,
    ready: VecDeque<(Range<u64>, Encoded)>,
    pub(super) ready_bytes: usize,
    /// The serial numbers that have been written.
    pub(super) stored: Vec<Range<u64>>,
    /// It has yet to look for spans to recover.
    pub(super) is_starting: bool,
    pub(super) is_closed: bool,
}

impl Journaled {
    pub(super) fn pop(&mut self) -> Option<(Range<u64>, Encoded)> {
        self.ready.pop_front().inspect(|(_, request)| self.ready_bytes -= encoded_len(request))
    }

    fn note_stored(&mut self, serials: Range<u64>) {
        match self.stored.last_mut() {
            Some(last) if last.end == serials.start => last.end = serials.end,
            _ => self.stored.push(serials),
        }
    }
}

/// Spans that have ended, as one request.
pub(in crate::record) struct EncodedChunk {
    pub(in crate::record) serials: Range<u64>,
    pub(in crate::record) request: Encoded,
    pub(in crate::record) ids: Vec<SpanId>,
}

impl Queue {
    /// From now on spans go by way of `thread`. Returns false if another has that job.
    pub(in crate::record) fn route_through(&self, thread: Thread) -> bool {
        let mut state = self.state.lock();
        let is_first = state.journal.is_none();
        state.journal.get_or_insert(Journaled {
            thread,
            ready: VecDeque::new(),
            ready_bytes: 0,
            stored: Vec::new(),
            is_starting: true,
            is_closed: false,
        });
        is_first
    }

    /// The serial number of the next span to end.
    pub(in crate::record) fn cut(&self) -> u64 {
        let mut state = self.state.lock();
        state.inbox.seal();
        state.ledger.next_serial()
    }

    /// Takes all the spans from before a [`cut`](Self::cut).
    pub(in crate::record) fn take_ended(&self, cut: u64) -> Vec<EncodedChunk> {
        let (mut state, mut taken) = (self.state.lock(), Vec::new());
        while state.inbox.first_sealed().is_some_and(|first| first < cut) {
            match state.inbox.pop() {
                Some(chunk) => taken.push(chunk),
                // A host's thread is encoding it.
                None => drop(self.changed.wait_for(&mut state, Duration::from_millis(10))),
            }
        }
        self.changed.notify_all();
        drop(state);
        let encode = |(Chunk { serials, content }, _)| match content {
            Content::Spans { spans, .. } => {
                EncodedChunk { serials, ids: ids(&spans), request: self.encoder.encode(spans) }
            }
            Content::Encoded(request, ids) => EncodedChunk { serials, request, ids },
        };
        taken.into_iter().map(encode).collect()
    }

    pub(in crate::record) fn encode(&self, span: SpanData) -> Encoded {
        self.encoder.encode(vec![span])
    }

    pub(in crate::record) fn note_stored(&self, serials: Range<u64>) {
        self.with_journal(|journal| journal.note_stored(serials));
    }

    /// Counts in what a process that has died left, and returns the first serial number of it.
    pub(in crate::record) fn admit_recovered(&self, spans: u64) -> Option<u64> {
        let mut state = self.state.lock();
        let State { stage, inbox, ledger, journal, .. } = &mut *state;
        let journal = journal.as_mut().filter(|_| *stage < Stage::Closed)?;
        // The spans of a chunk are numbered in a row.
        inbox.seal();
        let first = ledger.admit_recovered(spans);
        journal.note_stored(first..first + spans);
        Some(first)
    }

    pub(in crate::record) fn wants_more(&self) -> bool {
        self.state.lock().bytes_to_send() < READY_BYTES.min(self.limit / 2)
    }

    pub(in crate::record) fn send(&self, serials: Range<u64>, request: Encoded) {
        self.with_journal(|journal| {
            journal.ready_bytes += encoded_len(&request);
            journal.ready.push_back((serials, request));
        });
        self.wake_worker.notify_one();
    }

    /// Calls `ask` with a test of whether spans are delivered, or refused for good.
    pub(in crate::record) fn with_answers(&self, ask: impl FnOnce(&dyn Fn(&Range<u64>) -> bool)) {
        let mut state = self.state.lock();
        let State { ledger, journal: Some(journal), .. } = &mut *state else { return };
        ask(&|serials| ledger.unsettled_in(serials) == 0);
        journal.stored.retain(|serials| ledger.unsettled_in(serials) > 0);
    }

    pub(in crate::record) fn is_closed(&self) -> bool {
        self.state.lock().stage >= Stage::Closed
    }

    pub(in crate::record) fn journal_started(&self) {
        self.with_journal(|journal| journal.is_starting = false);
    }

    /// Closes the queue too, if the journal's thread has died before that.
    pub(in crate::record) fn journal_gone(&self) {
        self.with_journal(|journal| (journal.is_starting, journal.is_closed) = (false, true));
        self.advance(&mut self.state.lock(), Stage::Closed);
    }

    fn with_journal(&self, change: impl FnOnce(&mut Journaled)) {
        self.state.lock().journal.as_mut().map(change);
        self.changed.notify_all();
    }
}
