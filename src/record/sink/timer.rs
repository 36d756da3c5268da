//! The thread that serves the timeline's deadlines, and looks for work that is stuck.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Engine;
use super::notices::Notices;

/// Deadlines that are close together are served together.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);

/// No event can set a deadline sooner than `shortest_wait`, so recording never has to wake the thread.
/// A replay has none, as it serves its own deadlines.
pub(super) fn spawn(
    engine: Arc<Engine>,
    shortest_wait: Option<Duration>,
    notices: Notices,
    stop: Receiver<()>,
) -> io::Result<()> {
    let Some(longest) = shortest_wait.into_iter().chain(notices.period()).min() else {
        return Ok(());
    };
    let serve = move || {
        let (mut sleep, mut looked) = (longest, Instant::now());
        while stop.recv_timeout(sleep.max(SHORTEST_SLEEP)) == Err(RecvTimeoutError::Timeout) {
            let due =
                shortest_wait.and_then(|_| engine.catch_panics(|| engine.serve_deadlines())?);
            if notices.period().is_some_and(|period| looked.elapsed() >= period) {
                looked = Instant::now();
                engine.catch_panics(|| notices.export_due(&engine));
            }
            sleep = due.map_or(longest, |due| due.min(longest));
        }
    };
    std::thread::Builder::new().name("phasetrace-timer".into()).spawn(serve).map(drop)
}
