//! The thread that serves the timeline's deadlines.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::Engine;

/// Deadlines that are close together are served together.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);

/// It sleeps for `longest` at most, so that recording never has to wake it.
pub(super) fn spawn(engine: Arc<Engine>, longest: Duration, stop: Receiver<()>) -> io::Result<()> {
    let serve = move || {
        let mut sleep = longest;
        while stop.recv_timeout(sleep.max(SHORTEST_SLEEP)) == Err(RecvTimeoutError::Timeout) {
            let due = engine.contain(|| engine.serve_deadlines()).flatten();
            sleep = due.map_or(longest, |due| due.min(longest));
        }
    };
    std::thread::Builder::new().name("phasetrace-timer".into()).spawn(serve).map(drop)
}
