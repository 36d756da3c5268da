//! The exporter's thread, and the runtime that it alone drives.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use opentelemetry::{Context, ContextGuard};
use tokio::runtime::{Builder, Handle, Runtime};

use super::{Spill, Worker};
use crate::record::export::queue::{Next, OnExit, Queue};
use crate::record::export::transport::Transport;
use crate::record::export::{ConfigError, survive_file_size_limit};

const NAME: &str = "phasetrace-export";

thread_local! {
    static EXPORTING: Cell<bool> = const { Cell::new(false) };
}

/// The thread before it starts. Its runtime exists already, for transports to be built on.
pub(crate) struct Thread {
    handle: Handle,
    /// `None` only while dropping.
    runtime: Option<Runtime>,
}

impl Thread {
    pub(crate) fn new() -> Result<Self, ConfigError> {
        let runtime = Builder::new_current_thread()
            .enable_all()
            // These apply to the threads that resolve names and write files.
            .thread_name(NAME)
            .on_thread_start(|| std::mem::forget(suppress_telemetry()))
            .max_blocking_threads(4)
            .build()
            .map_err(cannot_start)?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.handle
    }

    /// Runs until `queue` closes. Without a transport for `traces`, it serves only metrics.
    pub(crate) fn spawn(
        self,
        queue: Arc<Queue>,
        traces: Option<Transport>,
        spill: Option<Spill>,
    ) -> Result<(), ConfigError> {
        let run = move || {
            let _suppressed = suppress_telemetry();
            // The threads that write files start from this one, and inherit that.
            survive_file_size_limit();
            let _on_exit = OnExit(Arc::clone(&queue), Queue::worker_gone);
            self.block_on(async {
                match traces {
                    Some(transport) => Worker::new(&queue, transport, spill).run().await,
                    None => until_closed(&queue).await,
                }
            });
        };
        std::thread::Builder::new().name(NAME.into()).spawn(run).map(drop).map_err(cannot_start)
    }

    fn block_on(self, work: impl Future<Output = ()>) {
        if let Some(runtime) = &self.runtime {
            runtime.block_on(work);
        }
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // A plain drop would wait for a stuck name lookup, and panic inside a host's runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn until_closed(queue: &Queue) {
    while !matches!(queue.next(Instant::now(), false), Next::Closed) {
        queue.woken().await;
    }
}

/// Keeps the HTTP client's own spans from being exported, which would make more of them.
fn suppress_telemetry() -> ContextGuard {
    EXPORTING.set(true);
    Context::enter_telemetry_suppressed_scope()
}

/// Whether this thread is an exporter's. A `tracing` span that has no parent, like that of an HTTP/2
/// connection, leaves the suppressed context, so it can be known only by this.
pub(crate) fn is_exporting() -> bool {
    EXPORTING.get()
}

fn cannot_start(error: io::Error) -> ConfigError {
    ConfigError::new("exporter", format!("cannot start its thread: {error}"))
}
