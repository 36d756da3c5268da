//! A sink that records nothing, so that code which is not traced can still hold guards.

use std::sync::Arc;

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;

use super::intake::HostSpans;
use super::{Engine, Pipeline, Sink, Timer};
use crate::telemetry::{Policy, Spans};
use crate::timeline::{Source, Timeline};
use crate::{Limits, Scrubbing, names};

impl Sink {
    /// Unlike [`Builder::build`](super::Builder::build) it starts no thread, so it cannot fail.
    pub(crate) fn disabled() -> Self {
        let (limits, provider) = (Limits::default(), SdkTracerProvider::builder().build());
        let spans = Spans::new(provider.tracer(names::SCOPE), &limits, false);
        let timeline = Timeline::new(spans, limits.clone(), Source::Live);
        let policy = Policy::new(limits, Scrubbing::off(), false).expect("it has no patterns");
        let engine = Engine::new(timeline, policy, HostSpans::default(), None, false);
        Self::assemble(Arc::new(engine), Pipeline::on(provider, None), Timer::idle())
    }
}
