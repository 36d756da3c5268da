//! Times how long delivery has gone without progress, for those who wait only while there is some.

use std::time::{Duration, Instant};

/// A wrong key or a full disk seldom mends itself, so nobody waits long for that.
const WHILE_DECLINED: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct PatienceTimer {
    /// Whether the latest request was turned down, as opposed to going unanswered.
    pub(super) is_declined: bool,
    /// `None` while there is nothing to send. A pause that does not count moves it forward.
    since: Option<Instant>,
    /// The end of the pause that does not count: the first one requested since the last progress.
    /// Later ones do, or a receiver could keep a replay waiting for ever.
    excused_until: Option<Instant>,
}

impl PatienceTimer {
    /// When someone with this much `patience` gives up, unless there is progress.
    pub(super) fn deadline(&self, patience: Duration) -> Option<Instant> {
        let patience = if self.is_declined { patience.min(WHILE_DECLINED) } else { patience };
        self.since.map(|since| super::after(since, patience))
    }

    /// Starts the timer, unless it is running.
    pub(super) fn start(&mut self, now: Instant) {
        self.since.get_or_insert(self.excused_until.map_or(now, |end| end.max(now)));
    }

    pub(super) fn restart(&mut self, now: Instant) {
        self.since = self.since.map(|since| since.max(now));
    }

    /// A request that was already under way can succeed during a pause, which then goes on.
    pub(super) fn progress(&mut self, now: Instant) {
        (self.since, self.is_declined) = (None, false);
        self.excused_until.take_if(|end| *end <= now);
    }

    pub(super) fn pause_requested(&mut self, now: Instant, pause: Duration) {
        if self.excused_until.is_none() && !pause.is_zero() {
            self.excused_until = Some(now + pause);
            self.since = self.since.map(|since| since + pause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAUSE: Duration = Duration::from_secs(45);

    #[test]
    fn only_the_first_pause_since_progress_is_left_out() {
        let (mut timer, mut now) = (PatienceTimer::default(), Instant::now());
        for _ in 0..2 {
            timer.start(now);
            timer.pause_requested(now, PAUSE);
            timer.pause_requested(now + PAUSE, PAUSE);
            assert_eq!(timer.since, Some(now + PAUSE));
            now += 2 * PAUSE;
            timer.progress(now);
        }
    }

    #[test]
    fn progress_during_a_pause_does_not_make_the_rest_of_it_count() {
        let (mut timer, now) = (PatienceTimer::default(), Instant::now());
        timer.start(now);
        timer.pause_requested(now, PAUSE);
        timer.progress(now + PAUSE / 9);
        timer.start(now + PAUSE / 9);
        assert_eq!(timer.since, Some(now + PAUSE));
    }
}
