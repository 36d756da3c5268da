//! Flushing and shutting down, always by a deadline.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, SystemTime};

use futures_channel::oneshot;
use tracing::subscriber::NoSubscriber;

use super::{Shared, Sink};
use crate::record::pipeline::{FlushFailure, in_background};
use crate::util::clock::countdown;

const GUARD_TIMEOUT: Duration = Duration::from_secs(5);

/// Even a shutdown with no time to deliver gets this long to end its spans, so that it can count them.
const TIME_TO_END_SPANS: Duration = Duration::from_millis(100);

const TIME_TO_WARN: Duration = Duration::from_secs(1);

/// A flush or a shutdown could not deliver every span.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct FlushError(#[from] FlushFailure);

impl FlushError {
    /// How many spans were not delivered. On a host's own provider the sink cannot know.
    pub fn undelivered(&self) -> Option<u64> {
        match &self.0 {
            #[cfg(feature = "_otlp")]
            FlushFailure::Undelivered(undelivered) => Some(undelivered.spans()),
            _ => None,
        }
    }
}

impl Sink {
    /// Sends the spans that have ended, and blocks until they are delivered or `timeout` passes.
    /// Open spans stay open.
    ///
    /// # Errors
    ///
    /// If some are not yet delivered, or were lost since the last flush.
    pub fn flush(&self, timeout: Duration) -> Result<(), FlushError> {
        Ok(self.shared.pipeline.flush(timeout)?)
    }

    /// Ends every open span, and blocks until all are delivered or `timeout` passes. It acts on
    /// all clones: what they record afterwards is dropped and counted.
    ///
    /// # Errors
    ///
    /// If any span in the sink's life was not delivered. The error says how many, and why. A
    /// host's own provider is only flushed, and the result is that of its `force_flush`.
    pub fn shutdown(&self, timeout: Duration) -> Result<(), FlushError> {
        Ok(self.shared.shut_down(timeout)?)
    }

    /// [`flush`](Self::flush) without blocking the caller's runtime, whichever it is.
    pub async fn flush_async(&self, timeout: Duration) -> Result<(), FlushError> {
        self.off_thread(move |sink| sink.flush(timeout)).await
    }

    /// [`shutdown`](Self::shutdown) without blocking the caller's runtime, whichever it is.
    pub async fn shutdown_async(&self, timeout: Duration) -> Result<(), FlushError> {
        self.off_thread(move |sink| sink.shutdown(timeout)).await
    }

    /// A guard that shuts the sink down when it is dropped. Keep it until the end of `main`.
    pub fn guard(&self) -> ShutdownGuard {
        ShutdownGuard { sink: self.clone(), timeout: GUARD_TIMEOUT }
    }

    async fn off_thread(
        &self,
        work: impl FnOnce(&Self) -> Result<(), FlushError> + Send + 'static,
    ) -> Result<(), FlushError> {
        let (sink, (answer, answered)) = (self.clone(), oneshot::channel());
        in_background(move || answer.send(work(&sink)));
        answered.await.map_err(|_| FlushFailure::NoAnswer)?
    }
}

impl Shared {
    fn shut_down(&self, timeout: Duration) -> Result<(), FlushFailure> {
        let Some(engine) = &self.engine else { return Ok(()) };
        if engine.is_starting_a_span() {
            return Err(FlushFailure::Reentered);
        }
        // A host's processor may hang, on this thread or on one that holds the lock.
        let (left, finish) = (countdown(timeout), engine.finish(Some(SystemTime::now()), timeout));
        let logs = tracing::dispatcher::get_default(Clone::clone);
        let finishing = in_background(move || tracing::dispatcher::with_default(&logs, finish));
        let finished = finishing.recv_timeout((timeout / 2).max(TIME_TO_END_SPANS)).or_else(|_| {
            // What has ended need not wait for it.
            let _ = self.pipeline.flush(left() / 2);
            finishing.recv_timeout(left())
        });
        let closed = self.pipeline.close(left());
        finished.map_err(|_| FlushFailure::SpansStillOpen).and(closed)
    }

    /// For when there is no caller to return an error to. Whoever shut the sink down before has
    /// had their answer.
    fn shut_down_and_report(&self, timeout: Duration) {
        if self.engine.as_ref().is_none_or(|engine| engine.is_finished()) {
            return;
        }
        let _ = catch_unwind(AssertUnwindSafe(|| match self.shut_down(timeout) {
            Ok(()) => {}
            Err(error) if tracing::dispatcher::get_default(|logs| logs.is::<NoSubscriber>()) => {
                // A pipe that nobody reads must not keep the host from exiting.
                let say = move || writeln!(std::io::stderr(), "phasetrace: {error}");
                let _ = in_background(say).recv_timeout(TIME_TO_WARN);
            }
            Err(error) => tracing::warn!(target: "phasetrace", "{error}"),
        }));
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.shut_down_and_report(GUARD_TIMEOUT);
    }
}

/// Shuts its [`Sink`] down when dropped, however many clones are still alive.
///
/// Spans that could not be delivered are reported through `tracing`, or on standard error if the
/// host has no subscriber.
#[derive(Debug)]
#[must_use = "dropping the guard shuts the sink down"]
pub struct ShutdownGuard {
    sink: Sink,
    timeout: Duration,
}

impl ShutdownGuard {
    /// Sets how long the drop may block. The default is 5 seconds.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }
}

impl Drop for ShutdownGuard {
    fn drop(&mut self) {
        self.sink.shared.shut_down_and_report(self.timeout);
    }
}
