//! The items of one input, in the order in which they were written.

use std::io::{self, Read};

use super::pool::Pool;
use super::reader::{Reader, Rules};
use super::{ArrivalClock, Batch, Purpose};
use crate::read::input::{Documents, Fragments};

pub(crate) struct Items<'r> {
    documents: Documents<'r>,
    fragments: Fragments,
    rules: Rules,
    clock: ArrivalClock,
    pool: Option<Pool>,
    /// Up to this line the pool is not tried again.
    in_order_until: u64,
    /// It was met while reading ahead, and is told after all that came before it.
    error: Option<io::Error>,
}

impl<'r> Items<'r> {
    pub(crate) fn new(input: impl Read + 'r, purpose: Purpose<'_>, clock: &ArrivalClock) -> Self {
        Self {
            documents: Documents::new(input),
            fragments: Fragments::default(),
            rules: purpose.into(),
            clock: clock.clone(),
            pool: None,
            in_order_until: 0,
            error: None,
        }
    }

    /// Reads ahead, and parses on this many threads. That is not for a pipe, whose lines must not
    /// wait for later ones.
    pub(crate) fn on_threads(self, threads: usize) -> Self {
        Self { pool: Pool::start(&self.rules, threads), ..self }
    }

    /// Waits for one piece of the input, and takes all that has arrived with it. An error ends the
    /// input.
    pub(crate) fn next_batch(&mut self) -> io::Result<Option<Batch>> {
        if let Some(batch) = self.next_from_pool() {
            return Ok(Some(batch));
        }
        let piece = self.documents.next_piece()?;
        let mut reader = Reader::new(&self.rules, &mut self.fragments, self.clock.now());
        match piece {
            Some(piece) => reader.take(piece),
            None if let Some(error) = self.error.take() => return Err(error),
            None => return Ok(reader.take_unfinished().then_some(reader.batch)),
        }
        while self.documents.offer_line(|line| reader.try_line(line)) {}
        Ok(Some(reader.batch))
    }

    /// The pool takes each line to stand by itself. Where one does not, that block and those after
    /// it go back to be read in order, so the result is always the same as without a pool.
    fn next_from_pool(&mut self) -> Option<Batch> {
        let pool = self.pool.as_mut()?;
        if self.documents.line_number() < self.in_order_until || !self.fragments.is_empty() {
            return None;
        }
        while pool.has_room() {
            match self.documents.take_lines() {
                Ok(Some(lines)) => pool.push(lines, self.clock.now()),
                ended => {
                    self.error = self.error.take().or(ended.err());
                    break;
                }
            }
        }
        pool.pop().or_else(|| {
            self.in_order_until = self.documents.line_number();
            pool.clear().rev().for_each(|lines| self.documents.put_back(&lines));
            None
        })
    }
}
