//! Finds the span of the host's that a run or a call starts in.

use opentelemetry::Context;
use opentelemetry::trace::SpanContext;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::model::traceparent::{parse_traceparent, span_in};
use crate::pairing::intake::Intake;
use crate::pairing::timeline::HostRelation;

#[derive(Default)]
pub(super) struct HostSpans {
    pub(super) join: bool,
    pub(super) traceparent: Option<Box<dyn Fn() -> Option<String> + Send + Sync>>,
    /// The span that started this process.
    inherited: Option<SpanContext>,
}

impl HostSpans {
    /// Reads the variable `TRACEPARENT`, which CI systems and `otel-cli` set.
    pub(super) fn inherit(&mut self, intake: &Intake) {
        let header = std::env::var("TRACEPARENT").ok().filter(|header| !header.trim().is_empty());
        self.inherited = header.and_then(|header| intake.traceparent(header));
    }

    /// The one that is current on this thread, if any.
    pub(super) fn current(&self) -> Option<SpanContext> {
        Context::map_current(span_in)
            // A `tracing` layer may have been told not to activate contexts.
            .or_else(|| span_in(&tracing::Span::current().context()))
            .or_else(|| parse_traceparent(self.traceparent.as_ref()?()?))
            .or_else(|| self.inherited.clone())
    }

    /// How a run that starts here relates to it.
    pub(super) fn of_run(&self) -> Option<HostRelation<SpanContext>> {
        self.current().map(if self.join { HostRelation::Join } else { HostRelation::Link })
    }
}
