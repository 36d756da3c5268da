//! When to try a failing receiver again.

use std::time::{Duration, Instant};

const FIRST_DELAY: Duration = Duration::from_millis(100);

/// Low, so that a receiver that has come back is found within the usual deadline for closing.
/// That costs it little, since only one request at a time probes it.
const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// A receiver's mistake must not stop delivery for days.
const LONGEST_REQUESTED_DELAY: Duration = Duration::from_secs(5 * 60);

/// Shared by all of a signal's requests, so that a failing receiver gets one at a time.
#[derive(Debug)]
pub(crate) struct Backoff {
    /// The last delay before jitter, or `None` while the receiver is answering.
    delay: Option<Duration>,
    resume_at: Instant,
}

impl Backoff {
    pub(crate) fn new(now: Instant) -> Self {
        Self { delay: None, resume_at: now }
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.delay.is_some()
    }

    /// Whether the receiver has failed so many times in a row that the delay has stopped growing.
    pub(crate) fn is_at_longest(&self) -> bool {
        self.delay == Some(LONGEST_DELAY)
    }

    /// Nothing is to be sent before this.
    pub(crate) fn resume_at(&self) -> Instant {
        self.resume_at
    }

    /// A pause that has begun is still kept, since the receiver may have asked for it.
    pub(crate) fn reset(&mut self) {
        self.delay = None;
    }

    /// Returns as much of the `requested` delay as is granted.
    pub(crate) fn failed(&mut self, now: Instant, requested: Option<Duration>) -> Duration {
        // Requests that were under way together fail together, and count as one failure.
        let delay = match self.delay {
            None => FIRST_DELAY,
            Some(delay) if now < self.resume_at => delay,
            Some(delay) => (delay * 2).min(LONGEST_DELAY),
        };
        self.delay = Some(delay);
        // Jitter comes on top of a requested delay, or all of a receiver's clients return at once.
        let jittered = delay.mul_f64(0.5 + fastrand::f64() / 2.0);
        let requested = requested.unwrap_or_default().min(LONGEST_REQUESTED_DELAY);
        self.resume_at = self.resume_at.max(now + requested + jittered);
        requested
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_longest() {
        let mut backoff = Backoff::new(Instant::now());
        for millis in [100, 200, 400, 800, 1600, 2000, 2000] {
            let (now, delay) = (backoff.resume_at(), Duration::from_millis(millis));
            backoff.failed(now, None);
            backoff.failed(now, None);
            assert!((delay / 2..=delay).contains(&(backoff.resume_at() - now)));
        }
    }

    #[test]
    fn a_requested_delay_is_kept_within_reason() {
        let now = Instant::now();
        let mut backoff = Backoff::new(now);
        backoff.failed(now, Some(Duration::MAX));
        backoff.reset();
        assert_eq!((backoff.resume_at() - now).as_secs(), LONGEST_REQUESTED_DELAY.as_secs());
    }
}
