//! The two ways in which a span reaches its processors.

use std::sync::Arc;

use opentelemetry::trace::{SpanContext, SpanKind, TraceFlags};
use opentelemetry::{InstrumentationScope, SpanId, TraceId};
use opentelemetry_sdk::trace::{Sampler, SamplingDecision, SdkTracer, ShouldSample, SpanProcessor};

use crate::model::names;

#[derive(Clone)]
pub(crate) enum Route {
    /// Spans start and end in the SDK, where a host's sampler and processors see them do so.
    Tracer(SdkTracer),
    /// Only our exporter would see them, and only their end. So it is handed what the SDK would
    /// have made, which is put together then, and outside the timeline's lock.
    #[cfg_attr(not(feature = "_otlp"), allow(dead_code, reason = "there is no exporter"))]
    Direct(Sampler, Arc<dyn SpanProcessor>),
}

/// The context that the SDK gives a new span under one of its standard samplers.
#[inline]
pub(crate) fn sampled_context(
    sampler: &Sampler,
    (trace, span): (TraceId, SpanId),
    parent: Option<&SpanContext>,
) -> SpanContext {
    let is_sampled = match (sampler, parent) {
        (Sampler::ParentBased(_), Some(parent)) => parent.is_sampled(),
        _ => {
            let sampling = sampler.should_sample(None, trace, "", &SpanKind::Internal, &[], &[]);
            sampling.decision == SamplingDecision::RecordAndSample
        }
    };
    let flags =
        parent.filter(|_| is_sampled).map_or(TraceFlags::NOT_SAMPLED, SpanContext::trace_flags);
    let state = parent.map(|parent| parent.trace_state().clone()).unwrap_or_default();
    SpanContext::new(trace, span, flags.with_sampled(is_sampled), false, state)
}

/// The scope of our own spans and metrics.
#[inline]
pub(crate) fn scope() -> InstrumentationScope {
    InstrumentationScope::builder(names::SCOPE).with_version(env!("CARGO_PKG_VERSION")).build()
}
