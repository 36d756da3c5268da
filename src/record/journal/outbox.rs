//! Sends what a database holds as the queue has room, and forgets it once it is answered.

use std::ops::Range;
use std::path::Path;

use rusqlite::OpenFlags;

use super::files::{self, Claim, Condition};
use super::store::{JournalError, Owner, Result, Store, VERSION};
use crate::record::export::encoder::EncodeError;
use crate::record::export::queue::Queue;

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

/// What came of a look at another process's database.
pub(super) enum Found {
    /// Its process lives, or it held nothing.
    Nothing,
    /// It is not ours to deliver.
    Foreign(Owner),
    /// With the number of its open spans that are lost.
    Recovered(Box<Outbox>, u64),
}

impl Outbox {
    pub(super) fn create(folder: &Path, owner: &Owner) -> Result<Self> {
        let claim = Claim::create(folder)?;
        match Store::create(&claim, owner) {
            Ok(store) => Ok(Self::new(store, claim, None)),
            Err(error) => claim.remove().map_err(Into::into).and(Err(error)),
        }
    }

    /// Takes over the database at `path` if its process has died, and it is of the `wanted` owner.
    pub(super) fn recover(path: &Path, wanted: Option<&Owner>, queue: &Queue) -> Result<Found> {
        // Taking the lock would create it, and a newer version's files must stay as they are.
        if !files::has_lock(path)
            && let Ok(Some(newer)) = files::version(path)
            && newer > VERSION
        {
            return Err(JournalError::Newer(newer));
        }
        let Some(claim) = Claim::take(path)? else { return Ok(Found::Nothing) };
        let mut claim = Some(claim);
        let found = Self::take_over(path, &mut claim, wanted, queue);
        match (&found, claim) {
            (Err(error), Some(claim)) if error.is_damage() => claim.set_aside()?,
            (Ok(Found::Nothing), Some(claim)) => claim.remove()?,
            _ => {}
        }
        found
    }

    /// It takes the `claim` if the files are to stay.
    fn take_over(
        path: &Path,
        claim: &mut Option<Claim>,
        wanted: Option<&Owner>,
        queue: &Queue,
    ) -> Result<Found> {
        let Some(mut store) = Store::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)? else {
            return Ok(Found::Nothing);
        };
        if store.is_empty()? {
            return Ok(Found::Nothing);
        }
        let owner = store.owner()?;
        if wanted.is_some_and(|wanted| *wanted != owner) {
            return Ok(Found::Foreign(owner));
        }
        let (spans, lost) = store.end_open(files::condition(path) == Condition::Stale)?;
        Ok(match claim.take().zip(queue.admit_recovered(spans)) {
            Some((claim, first)) => {
                Found::Recovered(Self::new(store, claim, Some(first..first + spans)).into(), lost)
            }
            None => Found::Nothing,
        })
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

    pub(super) fn note_answers(&mut self, is_settled: &dyn Fn(&Range<u64>) -> bool) {
        self.unanswered.retain(|(id, serials)| {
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
