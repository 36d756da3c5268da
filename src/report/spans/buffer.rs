//! Spans straight from the SDK.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::Context;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{self as sdk, SpanData, SpanProcessor};
use parking_lot::Mutex;

use super::Span;

/// A span processor that keeps ended spans for a waterfall or a report in the same process.
///
/// Clones share the spans. It grows until they are taken, so it suits tests and short programs.
#[derive(Clone, Debug, Default)]
pub struct SpanBuffer(Arc<Mutex<Vec<Span>>>);

impl SpanBuffer {
    /// Removes the spans that have ended so far.
    pub fn take(&self) -> Vec<Span> {
        std::mem::take(&mut self.0.lock())
    }
}

impl SpanProcessor for SpanBuffer {
    fn on_start(&self, _span: &mut sdk::Span, _parent: &Context) {}

    fn on_end(&self, span: SpanData) {
        self.0.lock().push(Span::from(&span));
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _timeout: Duration) -> OTelSdkResult {
        Ok(())
    }
}
