//! Runs a call that has no timeout on another thread, so that we can stop waiting for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use opentelemetry_sdk::error::OTelSdkResult;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::FlushFailure;

/// If there is no thread to be had, or the work panics, the channel closes with no answer.
pub(crate) fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> mpsc::Receiver<T> {
    let (answer, answered) = mpsc::channel();
    spawn(move || drop(answer.send(work())));
    answered
}

/// Says whether the thread started.
fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
    std::thread::Builder::new().name("phasetrace-flush".into()).spawn(work).is_ok()
}

/// A flush that may hang. However often it is asked for, it takes one thread: the requests that
/// come while it runs share the next flush.
pub(crate) struct Flusher(Arc<Shared>);

struct Shared {
    flush: Box<dyn Fn() -> OTelSdkResult + Send + Sync>,
    turns: Mutex<Turns>,
    turned: Condvar,
}

#[derive(Default)]
struct Turns {
    requested: u64,
    served: u64,
    running: bool,
    /// Why the latest turn failed.
    error: Option<String>,
}

/// A flush that has been asked for.
pub(super) struct Request<'a> {
    flusher: &'a Shared,
    number: u64,
}

impl Flusher {
    pub(super) fn new(flush: impl Fn() -> OTelSdkResult + Send + Sync + 'static) -> Self {
        let flush = Box::new(flush);
        Self(Arc::new(Shared { flush, turns: Mutex::default(), turned: Condvar::new() }))
    }

    pub(super) fn request(&self) -> Request<'_> {
        let mut turns = self.0.turns.lock();
        turns.requested += 1;
        if !turns.running {
            let shared = Arc::clone(&self.0);
            turns.running = spawn(move || shared.serve());
        }
        Request { flusher: &self.0, number: turns.requested }
    }
}

impl Shared {
    fn serve(&self) {
        let mut turns = self.turns.lock();
        while turns.served < turns.requested {
            let serving = turns.requested;
            let flush = || catch_unwind(AssertUnwindSafe(&self.flush));
            turns.error = match MutexGuard::unlocked(&mut turns, flush) {
                Ok(flushed) => flushed.err().map(|error| error.to_string()),
                Err(_) => Some("it panicked".into()),
            };
            turns.served = serving;
            self.turned.notify_all();
        }
        turns.running = false;
    }
}

impl Request<'_> {
    pub(super) fn wait(self, timeout: Duration) -> Result<(), FlushFailure> {
        let mut turns = self.flusher.turns.lock();
        let is_pending = |turns: &mut Turns| turns.served < self.number;
        self.flusher.turned.wait_while_for(&mut turns, is_pending, timeout);
        if is_pending(&mut turns) {
            return Err(FlushFailure::NoAnswer);
        }
        turns.error.clone().map_or(Ok(()), |error| Err(FlushFailure::Processor(error)))
    }
}
