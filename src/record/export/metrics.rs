//! Sends metrics over the span exporter's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use opentelemetry_sdk::error::{OTelSdkError, OTelSdkResult};
use opentelemetry_sdk::metrics::Temporality;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use parking_lot::{Condvar, Mutex};
use tokio::runtime::Handle;

use super::encoder::MetricEncoder;
use super::transport::{Reply, ReplyKind, Transport};
use crate::util::http::backoff::Backoff;
use crate::util::warning::Warning;

/// A receiver that takes no metrics may have been a collector that was still starting.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10 * 60);

/// A request that a receiver can never take must not hold up all later metrics.
const LONGEST_RETRYING: Duration = Duration::from_secs(10 * 60);

/// Retries an export only if no later one would carry its data: a delta, or the last.
///
/// It needs no queue. The SDK starts no export until the one before has returned, and goes on
/// aggregating meanwhile.
#[derive(Clone)]
pub(crate) struct MetricExporter {
    inner: Arc<Inner>,
    runtime: Handle,
}

struct Inner {
    encoder: MetricEncoder,
    transport: Transport,
    support: Mutex<Support>,
    /// Whether a failure to connect is an outage. A host that sets only the endpoint for traces
    /// leaves metrics going to a default where nothing may listen, and must not wait for that.
    receiver_exists: AtomicBool,
    closing: AtomicBool,
    /// Set once the SDK has made its last export.
    finished: Mutex<bool>,
    on_finish: Condvar,
    retrying: Warning,
    losing: Warning,
}

/// Whether the receiver takes metrics at all.
#[derive(Clone, Copy, PartialEq)]
enum Support {
    Unknown,
    Shown,
    Denied { at: Instant },
}

impl MetricExporter {
    /// `shares_receiver` says that spans go to the same server.
    pub(super) fn new(
        encoder: MetricEncoder,
        transport: Transport,
        shares_receiver: bool,
        runtime: Handle,
    ) -> Self {
        let inner = Inner {
            encoder,
            transport,
            support: Mutex::new(Support::Unknown),
            receiver_exists: AtomicBool::new(shares_receiver),
            closing: AtomicBool::new(false),
            finished: Mutex::new(false),
            on_finish: Condvar::new(),
            retrying: Warning::default(),
            losing: Warning::default(),
        };
        Self { inner: Arc::new(inner), runtime }
    }

    /// Calls `start_shutdown`, which has to shut the meter provider down without blocking. Then
    /// waits until the last export is answered for good, or `timeout` passes.
    ///
    /// The provider's own wait is always 5 seconds, which may be too long or too short.
    pub(crate) fn close(&self, timeout: Duration, start_shutdown: impl FnOnce()) {
        self.inner.closing.store(true, Ordering::Relaxed);
        start_shutdown();
        let mut finished = self.inner.finished.lock();
        self.inner.on_finish.wait_while_for(&mut finished, |finished| !*finished, timeout);
    }
}

impl Inner {
    async fn deliver(&self, request: Bytes) -> Reply {
        let started = Instant::now();
        let mut backoff = Backoff::new(started);
        loop {
            let reply = self.transport.send(request.clone()).await;
            if reply.kind != ReplyKind::Unreachable {
                self.receiver_exists.store(true, Ordering::Relaxed);
            }
            let requested = match reply.kind {
                ReplyKind::Retry { after, .. } => after,
                ReplyKind::Unreachable if self.receiver_exists.load(Ordering::Relaxed) => None,
                _ => return reply,
            };
            let next_export_has_it = self.encoder.temporality() == Temporality::Cumulative
                && !self.closing.load(Ordering::Relaxed);
            if next_export_has_it || started.elapsed() > LONGEST_RETRYING {
                return reply;
            }
            let (destination, detail) = (self.transport.destination(), &reply.detail);
            self.retrying
                .give(format_args!("cannot deliver metrics to {destination}, retrying: {detail}"));
            backoff.failed(Instant::now(), requested);
            tokio::time::sleep_until(backoff.resume_at().into()).await;
        }
    }

    fn conclude(&self, Reply { kind, detail }: Reply) -> OTelSdkResult {
        let destination = self.transport.destination();
        let before = *self.support.lock();
        match kind {
            ReplyKind::Accepted { rejected: 0 } => {
                *self.support.lock() = Support::Shown;
                Ok(())
            }
            ReplyKind::Unsupported if before != Support::Shown => {
                *self.support.lock() = Support::Denied { at: Instant::now() };
                if before == Support::Unknown {
                    Warning::default().give(format_args!(
                        "{destination} takes no metrics ({detail}), so only traces are sent; \
                         OTEL_METRICS_EXPORTER=none silences this"
                    ));
                }
                Ok(())
            }
            _ => {
                let message = format!("metrics were not delivered to {destination}: {detail}");
                self.losing.give(format_args!("{message}"));
                Err(OTelSdkError::InternalFailure(message))
            }
        }
    }
}

impl PushMetricExporter for MetricExporter {
    async fn export(&self, metrics: &ResourceMetrics) -> OTelSdkResult {
        if matches!(*self.inner.support.lock(), Support::Denied { at } if at.elapsed() < ASK_AGAIN_AFTER)
        {
            return Ok(());
        }
        let request = (self.inner.encoder.encode(metrics))
            .map_err(|error| OTelSdkError::InternalFailure(error.to_string()))?;
        let inner = Arc::clone(&self.inner);
        // Any executor can await the task, and closing the span exporter cancels it.
        let task = self.runtime.spawn(async move { inner.deliver(request).await });
        match task.await {
            Ok(reply) => self.inner.conclude(reply),
            Err(error) if error.is_cancelled() => Err(OTelSdkError::AlreadyShutdown),
            Err(error) => Err(OTelSdkError::InternalFailure(error.to_string())),
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _timeout: Duration) -> OTelSdkResult {
        *self.inner.finished.lock() = true;
        self.inner.on_finish.notify_all();
        Ok(())
    }

    fn temporality(&self) -> Temporality {
        self.inner.encoder.temporality()
    }
}
