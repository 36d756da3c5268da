//! Spans straight from the SDK.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::Context;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{self, SpanData, SpanProcessor};
use parking_lot::Mutex;

use crate::model::span::Span;
use crate::tracers::SpanReader;
use crate::tracers::formats::sdk;

/// A span processor that keeps ended spans for a waterfall in the same process.
///
/// Clones share the spans. It grows until they are taken, so it suits tests and short programs.
#[derive(Clone, Debug, Default)]
pub struct SpanBuffer {
    reader: SpanReader,
    spans: Arc<Mutex<Vec<Span>>>,
}

impl SpanBuffer {
    /// Removes the spans that have ended so far.
    pub fn take(&self) -> Vec<Span> {
        std::mem::take(&mut self.spans.lock())
    }
}

impl SpanProcessor for SpanBuffer {
    fn on_start(&self, _span: &mut trace::Span, _parent: &Context) {}

    fn on_end(&self, span: SpanData) {
        self.reader.each(|take| sdk::read(&span, take), |span| self.spans.lock().extend(span));
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _timeout: Duration) -> OTelSdkResult {
        Ok(())
    }
}
