//! Warnings that can neither flood a host's log nor let a log layer's panic through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use parking_lot::Mutex;

/// How long to keep quiet about something that may go on happening.
pub(crate) const NOW_AND_THEN: Duration = Duration::from_secs(60);
pub(crate) const ONCE: Duration = Duration::MAX;

/// One kind of warning. Giving it runs the host's log layers, so the caller must hold no lock.
#[derive(Debug, Default)]
pub(crate) struct Warning {
    last_given: Mutex<Option<Instant>>,
}

impl Warning {
    /// Warns of trouble with delivery.
    pub(crate) fn give(&self, message: fmt::Arguments<'_>) {
        // The panic hook has already reported a layer that panics; delivery goes on.
        let _ =
            self.log(NOW_AND_THEN, || tracing::warn!(target: "phasetrace::export", "{message}"));
    }

    /// Calls `log` unless that was done within `period`. Fails if it panics.
    pub(crate) fn log(&self, period: Duration, log: impl FnOnce()) -> thread::Result<()> {
        let mut last_given = self.last_given.lock();
        if last_given.is_some_and(|at| at.elapsed() < period) {
            return Ok(());
        }
        *last_given = Some(Instant::now());
        drop(last_given);
        catch_unwind(AssertUnwindSafe(log))
    }
}
