//! Sends what a database holds as the queue has room, and forgets it once it is answered.

use std::ops::Range;
use std::path::Path;

use rusqlite::OpenFlags;

use super::files::{self, Claim};
use super::store::{JournalError, Result, Store, VERSION};
use crate::export::encoder::EncodeError;
use crate::export::queue::Queue;

pub(super) struct Outbox {
    pub(super) store: Store,
    pub(super) claim: Claim,
    /// The id of the last row that was sent.
    cursor: i64,
    /// For the database of a process that has died, the serial numbers that are left for its rows.
    recovered: Option<Range<u64>>,
    unanswered: Vec<(i64, Range<u64>)>,
    answered: Vec<i64>,
    is_all_sent: bool,
}

impl Outbox {
    pub(super) fn create(folder: &Path) -> Result<Self> {
        let claim = Claim::create(folder)?;
        match Store::create(&claim) {
            Ok(store) => Ok(Self::new(store, claim, None)),
            Err(error) => claim.remove().map_err(Into::into).and(Err(error)),
        }
    }

    /// Takes over the database at `path` if its process has died. Also returns how many of its open
    /// spans are lost.
    pub(super) fn recover(path: &Path, queue: &Queue) -> Result<Option<(Self, u64)>> {
        if let Ok(Some(newer)) = files::version(path)
            && newer > VERSION
        {
            return Err(JournalError::Newer(newer));
        }
        let Some(claim) = Claim::take(path)? else { return Ok(None) };
        // Another process may have finished with it meanwhile.
        let store = path.exists().then(|| Store::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE));
        let ended = store.transpose().and_then(|store| {
            store
                .flatten()
                .map(|mut store| Ok((store.end_open(claim.is_stale())?, store)))
                .transpose()
        });
        match ended {
            Ok(Some(((spans, lost), store))) => Ok(queue
                .admit_recovered(spans)
                .map(|first| (Self::new(store, claim, Some(first..first + spans)), lost))),
            Ok(None) => Ok(claim.remove().map(|()| None)?),
            Err(error) if error.is_damage() => {
                claim.set_aside().map_err(Into::into).and(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    fn new(store: Store, claim: Claim, recovered: Option<Range<u64>>) -> Self {
        let (unanswered, answered) = Default::default();
        Self { store, claim, cursor: 0, recovered, unanswered, answered, is_all_sent: false }
    }

    /// A damaged row is an error, but those behind it are still sent.
    pub(super) fn send(&mut self, queue: &Queue) -> Result<()> {
        let mut damage = Ok(());
        while queue.wants_more() {
            let next = self.store.after(self.cursor);
            let Some(row) = next.inspect_err(|error| self.give_up(queue, error))? else {
                self.is_all_sent = true;
                break;
            };
            let first = self.recovered.as_ref().map_or(row.first_serial, |left| left.start);
            let serials = first..first + row.spans;
            self.recovered.iter_mut().for_each(|left| left.start = serials.end);
            self.cursor = row.id;
            let request = row.request().map_err(|error| {
                self.answered.push(row.id);
                damage = Err(error);
                EncodeError::new("the journal is damaged")
            });
            self.unanswered.extend(request.is_ok().then(|| (row.id, serials.clone())));
            queue.send(serials, request);
        }
        damage
    }

    /// Counts the recovered spans that cannot be read as lost, so that nobody waits for them.
    fn give_up(&mut self, queue: &Queue, why: &JournalError) {
        if let Some(left) = self.recovered.as_mut().filter(|left| !left.is_empty()) {
            queue.send(left.clone(), Err(EncodeError::new(why)));
            (left.start, self.cursor) = (left.end, i64::MAX);
        }
    }

    /// Recovered spans that were refused stay, since it may be only the address that was wrong.
    pub(super) fn note_answers(
        &mut self,
        is_settled: &dyn Fn(&Range<u64>) -> bool,
        refused: &[Range<u64>],
    ) {
        self.unanswered.retain(|(id, serials)| {
            let is_refused =
                refused.iter().any(|it| it.start < serials.end && serials.start < it.end);
            if is_refused && self.recovered.is_some() {
                return false;
            }
            let is_settled = is_settled(serials);
            self.answered.extend(is_settled.then_some(*id));
            !is_settled
        });
    }

    pub(super) fn forget_answered(&mut self) -> Result<()> {
        if !self.answered.is_empty() {
            self.store.forget(&self.answered)?;
            self.answered.clear();
        }
        Ok(())
    }

    pub(super) fn is_done(&self) -> bool {
        self.is_all_sent && self.unanswered.is_empty()
    }

    /// Removes its files, unless they hold something.
    pub(super) fn close(self) -> Result<()> {
        let is_empty = self.store.is_empty();
        drop(self.store);
        if is_empty? {
            self.claim.remove()?;
        }
        Ok(())
    }
}
