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
#[derive(Clone)]
pub(crate) struct ArrivalClock(Arc<Mutex<Now>>);

impl ArrivalClock {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(Now { wall: unix_nanos(SystemTime::now()), steady: 0 })))
    }

    pub(crate) fn now(&self) -> Now {
        *self.0.lock()
    }

    /// Makes the waits for `pipe` move the clock.
    pub(crate) fn watch<R: Read>(&self, pipe: R) -> impl Read + use<R> {
        Watched { pipe, clock: self.clone(), waited: Duration::ZERO, was_bulk: false }
    }
}

struct Watched<R> {
    pipe: R,
    clock: ArrivalClock,
    /// Not yet on the clock.
    waited: Duration,
    was_bulk: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        let read = self.pipe.read(buffer)?;
        let wait = start.elapsed();
        if !self.was_bulk || wait >= SHORTEST_WAIT_AFTER_BULK {
            self.waited += wait;
        }
        self.was_bulk = read >= BULK_BYTES;
        if self.waited >= SHORTEST_WAIT {
            let mut now = self.clock.0.lock();
            now.wall = unix_nanos(SystemTime::now());
            now.steady += nanos(std::mem::take(&mut self.waited));
        }
        Ok(read)
    }
}
