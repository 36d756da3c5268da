//! The thread that serves the timeline's deadlines.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use super::engine::Engine;

/// Deadlines that are close together are served together.
const SHORTEST_NAP: Duration = Duration::from_millis(1);

pub(super) struct Timer {
    stop: Sender<()>,
}

impl Timer {
    pub(super) fn start(engine: Arc<Engine>) -> io::Result<Self> {
        let limits = &engine.policy.limits;
        // No event can set a deadline sooner than this, so recording never has to wake the thread.
        let longest_nap = limits
            .call_quiet
            .min(limits.run_quiet)
            .min(limits.unfinished_quiet)
            .min(limits.remember_for);
        let (stop, stopped) = mpsc::channel();
        let serve = move || {
            let mut nap = longest_nap;
            while stopped.recv_timeout(nap.max(SHORTEST_NAP)) == Err(RecvTimeoutError::Timeout) {
                nap = longest_nap;
                engine.contain(|| nap = engine.serve_deadlines().map_or(nap, |due| due.min(nap)));
            }
        };
        std::thread::Builder::new().name("phasetrace-timer".into()).spawn(serve)?;
        Ok(Self { stop })
    }

    /// One without a thread, for a sink that never has a deadline.
    #[cfg(feature = "agy")]
    pub(super) fn idle() -> Self {
        let (stop, _) = mpsc::channel();
        Self { stop }
    }

    pub(super) fn stop(&self) {
        // It fails only if the thread is gone already.
        let _ = self.stop.send(());
    }
}
