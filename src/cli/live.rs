//! Reads a pipe without ever being stuck in a read, so that what has come is passed on promptly.

use std::io::{self, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::read::replay::{ArrivalClock, Batch, Items, Purpose};
use crate::util::clock::nanos;

const POLL: Duration = Duration::from_millis(15);
const BATCHES_AHEAD: usize = 4;

/// Gives an empty batch whenever the pipe is quiet. Once `must_stop`, it ends with what is read.
pub(super) fn batches<F: Fn() -> bool, O: FnOnce() -> io::Result<R> + Send + 'static, R: Read>(
    open: O,
    clock: &ArrivalClock,
    must_stop: F,
) -> impl FnMut() -> io::Result<Option<Batch>> + use<F, O, R> {
    let (sender, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
    let (reader_clock, failure) = (clock.clone(), sender.clone());
    let read = move || {
        let mut items = match open() {
            Ok(pipe) => Items::new(reader_clock.watch(pipe), Purpose::Events, &reader_clock),
            Err(error) => return drop(sender.send(Err(error))),
        };
        let _ = std::iter::from_fn(|| items.next_batch().transpose())
            .try_for_each(|batch| sender.send(batch).map_err(drop));
    };
    if let Err(error) = std::thread::Builder::new().spawn(read) {
        let _ = failure.send(Err(error));
    }

    let (mut now, mut after_stop) = (clock.now(), 0..=BATCHES_AHEAD);
    move || {
        if must_stop() {
            return after_stop.next().and_then(|_| receiver.try_recv().ok()).transpose();
        }
        let start = Instant::now();
        let batch = match receiver.recv_timeout(POLL) {
            Ok(batch) => batch?,
            Err(RecvTimeoutError::Timeout) => {
                now.steady += nanos(POLL);
                Batch::new(now)
            }
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
        };
        now = batch.now;
        Ok(Some(Batch { waited: start.elapsed(), ..batch }))
    }
}
