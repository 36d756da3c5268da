//! A host's processor beside our exporter, flushed and shut down within the sink's deadlines.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::Context;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::{OTelSdkError, OTelSdkResult};
use opentelemetry_sdk::trace::{Span, SpanData, SpanProcessor};

use super::FlushFailure;
use super::background::{Flusher, in_background};

pub(super) struct ExtraProcessor {
    pub(super) processor: Arc<dyn SpanProcessor>,
    pub(super) flusher: Flusher,
}

impl ExtraProcessor {
    pub(super) fn new(mut processor: Box<dyn SpanProcessor>, resource: &Resource) -> Self {
        processor.set_resource(resource);
        let processor: Arc<dyn SpanProcessor> = processor.into();
        let flushed = Arc::clone(&processor);
        Self { processor, flusher: Flusher::new(move || flushed.force_flush()) }
    }

    /// Starts to shut it down, and returns the way to wait for that.
    pub(super) fn shut_down(
        &self,
        timeout: Duration,
    ) -> impl FnOnce(Duration) -> Result<(), FlushFailure> + use<> {
        let processor = Arc::clone(&self.processor);
        let answer = in_background(move || processor.shutdown_with_timeout(timeout));
        move |left| match answer.recv_timeout(left) {
            Ok(Ok(()) | Err(OTelSdkError::AlreadyShutdown)) => Ok(()),
            Ok(Err(error)) => Err(FlushFailure::Processor(error.to_string())),
            Err(_) => Err(FlushFailure::NoAnswer),
        }
    }
}

/// What the provider gets, since it would flush and shut down with no deadline.
#[derive(Debug)]
pub(super) struct SpansOnly(pub(super) Arc<dyn SpanProcessor>);

impl SpanProcessor for SpansOnly {
    fn on_start(&self, span: &mut Span, parent: &Context) {
        self.0.on_start(span, parent);
    }

    fn on_end(&self, span: SpanData) {
        self.0.on_end(span);
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _timeout: Duration) -> OTelSdkResult {
        Ok(())
    }
}
