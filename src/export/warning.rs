//! Warnings that can neither flood a host's log nor take the exporter down.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const QUIET_PERIOD: Duration = Duration::from_secs(30);

/// One kind of warning, given at most once in [`QUIET_PERIOD`].
#[derive(Debug, Default)]
pub(super) struct Warning {
    last_given: Mutex<Option<Instant>>,
}

impl Warning {
    /// Runs the host's log layers, so the caller must hold no lock.
    pub(super) fn give(&self, message: fmt::Arguments<'_>) {
        if self.take_turn() {
            // The panic hook has already reported a layer that panics; delivery goes on.
            let _ = catch_unwind(AssertUnwindSafe(|| {
                tracing::warn!(target: "phasetrace::export", "{message}");
            }));
        }
    }

    fn take_turn(&self) -> bool {
        let mut last_given = self.last_given.lock();
        let due = last_given.is_none_or(|at| at.elapsed() >= QUIET_PERIOD);
        if due {
            *last_given = Some(Instant::now());
        }
        due
    }
}
