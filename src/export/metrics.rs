//! Sends metrics over the span exporter's thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_sdk::error::{OTelSdkError, OTelSdkResult};
use opentelemetry_sdk::metrics::Temporality;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use parking_lot::Mutex;
use prost::Message;
use tokio::runtime::Handle;

use super::transport::{Reply, Transport, Verdict};
use crate::warning::Warning;

/// A receiver that takes no metrics may have been a collector that was still starting.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10 * 60);

/// Neither queues nor retries: the points are cumulative, so the next export makes up for one
/// that failed.
#[derive(Clone)]
pub(super) struct MetricExporter {
    inner: Arc<Inner>,
    runtime: Handle,
}

struct Inner {
    transport: Transport,
    support: Mutex<Support>,
    failing: Warning,
}

/// Whether the receiver takes metrics at all.
#[derive(Clone, Copy, PartialEq)]
enum Support {
    Unknown,
    Shown,
    Denied { at: Instant },
}

impl MetricExporter {
    pub(super) fn new(transport: Transport, runtime: Handle) -> Self {
        let inner =
            Inner { transport, support: Mutex::new(Support::Unknown), failing: Warning::default() };
        Self { inner: Arc::new(inner), runtime }
    }
}

impl Inner {
    fn conclude(&self, Reply { verdict, detail }: Reply) -> OTelSdkResult {
        let destination = self.transport.destination();
        let before = *self.support.lock();
        match verdict {
            Verdict::Accepted { rejected: 0 } => {
                *self.support.lock() = Support::Shown;
                Ok(())
            }
            Verdict::Unsupported if before != Support::Shown => {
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
                self.failing.give(format_args!("{message}"));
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
        let request = ExportMetricsServiceRequest::from(metrics).encode_to_vec();
        let inner = Arc::clone(&self.inner);
        // Any executor can await the task, and closing the span exporter cancels it.
        let task = self.runtime.spawn(async move { inner.transport.send(request.into()).await });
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
        Ok(())
    }

    fn temporality(&self) -> Temporality {
        Temporality::Cumulative
    }
}
