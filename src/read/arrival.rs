//! The time of arrival, for events without a timestamp.
//!
//! How fast we read says nothing of how long anything took. So this clock stands still, except when
//! a pipe makes us wait for its writer.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use crate::util::clock::{Now, nanos, unix_nanos};

/// A writer that delivers this much at once is copying data, and not reporting as things happen.
const BULK_BYTES: usize = 4_096;

/// Shorter waits may be only the scheduler's: in all since the clock last moved, and after bulk.
const SHORTEST_WAIT: Duration = Duration::from_millis(5);
const SHORTEST_WAIT_AFTER_BULK: Duration = Duration::from_millis(250);

/// Clones share the time.
#[derive(Clone, Debug)]
pub(super) struct ArrivalClock {
    start: Now,
    now: Arc<Mutex<Now>>,
}

impl ArrivalClock {
    pub(super) fn new() -> Self {
        let start = Now { wall: unix_nanos(SystemTime::now()), steady: 0 };
        Self { start, now: Arc::new(Mutex::new(start)) }
    }

    pub(super) fn start(&self) -> Now {
        self.start
    }

    pub(super) fn now(&self) -> Now {
        *self.now.lock()
    }

    /// Makes the waits for `input` move the clock, if it is a pipe.
    pub(super) fn watch<R: Read>(&self, input: R, is_pipe: bool) -> impl Read + use<R> {
        Watched { input, is_pipe, clock: self.clone(), waited: Duration::ZERO, was_bulk: false }
    }
}

struct Watched<R> {
    input: R,
    is_pipe: bool,
    clock: ArrivalClock,
    /// Not yet on the clock.
    waited: Duration,
    was_bulk: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        let read = self.input.read(buffer)?;
        let wait = start.elapsed();
        if !self.was_bulk || wait >= SHORTEST_WAIT_AFTER_BULK {
            self.waited += wait;
        }
        self.was_bulk = read >= BULK_BYTES;
        if self.is_pipe && self.waited >= SHORTEST_WAIT {
            let mut now = self.clock.now.lock();
            now.wall = unix_nanos(SystemTime::now());
            now.steady += nanos(std::mem::take(&mut self.waited));
        }
        Ok(read)
    }
}
