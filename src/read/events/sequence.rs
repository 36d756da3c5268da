//! Gives each event its place in the order: by its time, and then by where it was written.

use super::Logged;
use crate::read::sort::{Key, Records};
use crate::util::clock::{MILLISECOND, Nanos};

/// The low bits of a place count events. The others rank the inputs.
const COUNT_BITS: u32 = 36;

#[derive(Debug, Default)]
pub(in crate::read) struct Sequence {
    count: u64,
    /// The first time in this input, once it has had one.
    first: Option<Nanos>,
    latest: Nanos,
    rank: u64,
    /// How much more often this input's time has gone back than forward.
    descents: i64,
}

impl Sequence {
    /// Gives the next events of an input their places. One with no time stays next to its neighbours.
    #[inline]
    pub(in crate::read) fn place<'a>(
        &mut self,
        events: &'a Records,
    ) -> impl Iterator<Item = (Key, &'a [u8])> {
        let mut times =
            events.index.iter().map(|entry| entry.0.0).filter(|&it| it != Logged::UNTIMED);
        if let Some(first) = times.next().filter(|_| self.first.is_none()) {
            // Inputs rank by the second in which they begin, so the order of their names does not matter.
            (self.first, self.latest) = (Some(first), first);
            self.rank = (first / (1_000 * MILLISECOND)) << COUNT_BITS;
        }
        events.iter().map(|((time, _), event)| {
            if time != Logged::UNTIMED {
                self.descents += std::mem::replace(&mut self.latest, time).cmp(&time) as i64;
            }
            self.count += 1;
            // In a log that has its newest lines first, those of one instant are backwards too.
            let count = if self.descents > 0 { !self.count } else { self.count };
            ((self.latest, self.rank | count & ((1 << COUNT_BITS) - 1)), event)
        })
    }

    pub(in crate::read) fn end_input(&mut self) {
        // The gap keeps the next input from looking like more of this one.
        *self = Self { count: self.count + 1, first: None, descents: 0, ..*self };
    }
}
