//! Times as nanoseconds, and the two clocks that the timeline goes by.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant, SystemTime};

/// A length of time, or a time as the length since a clock's epoch.
pub(crate) type Nanos = u64;

pub(crate) const MILLISECOND: Nanos = 1_000_000;

/// The two clocks, as an event arrives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    /// Unix time: what an event without a timestamp takes.
    pub(crate) wall: Nanos,
    /// Monotonic time: what quiet is measured by.
    pub(crate) steady: Nanos,
}

/// The wall clock parts from the steady one only when it is set. So events that come within this
/// many nanoseconds of each other share one reading of it.
const FRESH_FOR: Nanos = MILLISECOND;

pub(crate) struct Clock {
    epoch: Instant,
    /// The wall clock minus the steady one.
    offset: AtomicU64,
    fresh_until: AtomicU64,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self { epoch: Instant::now(), offset: AtomicU64::new(0), fresh_until: AtomicU64::new(0) }
    }

    pub(crate) fn steady(&self) -> Nanos {
        nanos(self.epoch.elapsed())
    }

    #[inline]
    pub(crate) fn now(&self) -> Now {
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

pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

pub(crate) fn system_time(time: Nanos) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(time)
}

/// A time that prints in RFC 3339.
pub(crate) fn timestamp(time: Nanos) -> jiff::Timestamp {
    jiff::Timestamp::from_nanosecond(time.into()).unwrap_or(jiff::Timestamp::MAX)
}

/// `time` as OTLP has it, clamped to what OTLP can say.
pub(crate) fn unix_nanos(time: SystemTime) -> Nanos {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, nanos)
}

/// A duration with its units: `30s`, `1h30m`, `7d`.
pub(crate) fn parse_duration(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// Tells how much is left of a `timeout` that starts now.
pub(crate) fn countdown(timeout: Duration) -> impl Fn() -> Duration {
    let start = Instant::now();
    move || timeout.saturating_sub(start.elapsed())
}
