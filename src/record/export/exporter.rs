//! The handle that hosts hold.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::Context;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::{OTelSdkError, OTelSdkResult};
use opentelemetry_sdk::trace::{Span, SpanData, SpanProcessor};

use super::metrics::MetricExporter;
use super::queue::Queue;
use super::worker::is_exporting;
use super::{ConfigError, Delivery, ExporterBuilder, Undelivered};
use crate::model::names;
use crate::pairing::scrub::Scrubber;
use crate::util::warning::Warning;

/// The SDK gives `force_flush` no timeout. This is the one it gives `shutdown`.
const FORCE_FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// A span processor that delivers at least once, and counts what it cannot.
///
/// Clones share one queue: give one to a tracer provider, and keep another to read
/// [`delivery`](Self::delivery) and to [`close`](Self::close). An exporter serves one provider,
/// whose resource it puts on every span.
#[derive(Clone)]
pub struct Exporter {
    inner: Arc<Inner>,
}

struct Inner {
    queue: Arc<Queue>,
    /// False if the environment has turned traces off.
    takes_spans: bool,
    metrics: Option<MetricExporter>,
    /// A receiver, a stream or a file's real path. A journal is taken over only for the same place.
    place: String,
    dropping: Warning,
}

impl Exporter {
    /// Starts an exporter configured by the standard `OTEL_*` variables.
    ///
    /// # Errors
    ///
    /// If the endpoint, a header or a certificate is malformed. The error names the variable.
    pub fn from_env() -> Result<Self, ConfigError> {
        Self::builder().build()
    }

    /// Configures an exporter in code. What is left unset comes from the `OTEL_*` variables.
    pub fn builder() -> ExporterBuilder {
        ExporterBuilder::default()
    }

    pub(super) fn new(
        queue: Arc<Queue>,
        takes_spans: bool,
        metrics: Option<MetricExporter>,
        place: String,
    ) -> Self {
        let inner = Inner { queue, takes_spans, metrics, place, dropping: Warning::default() };
        Self { inner: Arc::new(inner) }
    }

    /// Where spans go, with no secret in it.
    pub(crate) fn destination(&self) -> &str {
        self.inner.queue.destination()
    }

    /// What has become of the spans so far.
    pub fn delivery(&self) -> Delivery {
        self.inner.queue.delivery()
    }

    /// Sends the spans that have ended so far, and blocks until they are answered or `timeout`
    /// passes. Spans that end meanwhile are not waited for.
    ///
    /// # Errors
    ///
    /// If any of them is still queued, or any span has been lost since the last flush.
    pub fn flush(&self, timeout: Duration) -> Result<(), Undelivered> {
        self.inner.queue.flush(timeout)
    }

    /// Stops taking spans, blocks until the queue is empty or `timeout` passes, and gives up on
    /// the rest. Closing again changes nothing.
    ///
    /// # Errors
    ///
    /// If any span in the exporter's life was not delivered.
    pub fn close(&self, timeout: Duration) -> Result<(), Undelivered> {
        self.inner.queue.close(timeout)
    }

    /// Like [`close`](Self::close), but waits for as long as spans keep leaving the queue. Time
    /// that delivery has already spent stuck counts against `patience`.
    pub(crate) fn drain(&self, patience: Duration) -> Result<(), Undelivered> {
        self.inner.queue.drain(patience)
    }

    /// Blocks until the queue is empty, and returns true, or delivery has been stuck for `patience`.
    pub(crate) fn wait_until_empty(&self, patience: Duration) -> bool {
        self.inner.queue.wait_until_empty(patience)
    }

    /// Takes spans that are encoded and scrubbed already, each with its own resource.
    #[cfg(feature = "cli")]
    pub(crate) fn push_encoded(&self, spans: crate::model::span::EncodedSpans) {
        if self.inner.takes_spans {
            self.inner.queue.push_encoded(spans.request.into(), spans.ids);
        }
    }

    /// Gives it the rules of its sink, unless it has its own.
    pub(crate) fn set_scrubber(&self, scrubber: Arc<Scrubber>) {
        self.inner.queue.encoder().set_scrubber(scrubber);
    }

    /// Its queue and its place, for a journal. `None` if the environment has turned traces off.
    pub(in crate::record) fn queue_and_place(&self) -> Option<(&Arc<Queue>, &str)> {
        self.inner.takes_spans.then_some((&self.inner.queue, &self.inner.place))
    }

    /// An exporter of metrics that works until this one closes. `None` if metrics are turned off
    /// or spans go to a file.
    pub(crate) fn metric_exporter(&self) -> Option<MetricExporter> {
        self.inner.metrics.clone()
    }
}

impl SpanProcessor for Exporter {
    fn on_start(&self, _span: &mut Span, _parent: &Context) {}

    fn on_end(&self, span: SpanData) {
        let Inner { queue, takes_spans, dropping, .. } = &*self.inner;
        // A log layer may record into a sink from there, and such spans count like any other.
        let is_echo = is_exporting() && span.instrumentation_scope.name() != names::SCOPE;
        if *takes_spans
            && !is_echo
            && span.span_context.is_sampled()
            && let Err(cause) = queue.push(span)
        {
            dropping.give(format_args!("dropping spans for {}: {cause}", queue.destination()));
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.flush(FORCE_FLUSH_TIMEOUT).map_err(sdk_error)
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.close(timeout).map_err(sdk_error)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.queue.encoder().set_resource(resource);
    }
}

fn sdk_error(undelivered: Undelivered) -> OTelSdkError {
    OTelSdkError::InternalFailure(undelivered.to_string())
}

impl fmt::Debug for Exporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exporter")
            .field("destination", &self.inner.queue.destination())
            .field("delivery", &self.delivery())
            .finish_non_exhaustive()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // A provider closes its processors before it drops them, so there is nothing to wait
        // for. This only ends the thread of an exporter that never had a provider.
        let _ = self.queue.close(Duration::ZERO);
    }
}
