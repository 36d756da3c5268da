//! The two clocks that the timeline goes by.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant, SystemTime};

use crate::timeline::{Nanos, Now, nanos};

/// The wall clock parts from the steady one only when it is set. So events that come within this
/// many nanoseconds of each other share one reading of it.
const FRESH_FOR: Nanos = 1_000_000;

pub(super) struct Clock {
    epoch: Instant,
    /// The wall clock minus the steady one.
    offset: AtomicU64,
    fresh_until: AtomicU64,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self { epoch: Instant::now(), offset: AtomicU64::new(0), fresh_until: AtomicU64::new(0) }
    }

    pub(super) fn steady(&self) -> Nanos {
        nanos(self.epoch.elapsed())
    }

    #[inline]
    pub(super) fn now(&self) -> Now {
        let mut steady = self.steady();
        if steady >= self.fresh_until.load(Acquire) {
            // In this order, a pause between the readings puts the offset behind and never ahead.
            let wall = unix_nanos(SystemTime::now());
            steady = self.steady();
            self.offset.store(wall.wrapping_sub(steady), Relaxed);
            self.fresh_until.store(steady + FRESH_FOR, Release);
        }
        Now { wall: steady.wrapping_add(self.offset.load(Relaxed)), steady }
    }
}

pub(super) fn unix_nanos(time: SystemTime) -> Nanos {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, nanos)
}

/// Tells how much is left of a `timeout` that starts now.
pub(super) fn countdown(timeout: Duration) -> impl Fn() -> Duration {
    let start = Instant::now();
    move || timeout.saturating_sub(start.elapsed())
}
