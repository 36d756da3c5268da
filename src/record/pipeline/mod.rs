//! Where a sink's spans go, and how to flush that by a deadline.

mod background;
#[cfg(feature = "_otlp")]
mod extra;
#[cfg(feature = "_otlp")]
pub(crate) mod own;

use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};

use self::background::Flusher;
pub(crate) use self::background::in_background;
use crate::record::telemetry::{Route, scope};

pub(crate) enum Pipeline {
    /// Nothing is recorded.
    Off,
    /// The host's provider, which we flush but never shut down.
    Host(SdkTracerProvider, Flusher),
    #[cfg(feature = "_otlp")]
    Own(own::Own),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FlushFailure {
    #[cfg(feature = "_otlp")]
    #[error(transparent)]
    Undelivered(crate::record::export::Undelivered),
    #[error("a span processor could not flush: {0}")]
    Processor(String),
    #[error("the flush did not finish in time")]
    NoAnswer,
    #[error("the open spans could not be ended in time: a sampler or a processor may be stuck")]
    SpansStillOpen,
    #[error("a sink cannot be shut down from inside its own sampler or processor")]
    Reentered,
}

impl Pipeline {
    pub(crate) fn host(traces: SdkTracerProvider) -> Self {
        Self::Host(traces.clone(), Flusher::new(move || traces.force_flush()))
    }

    pub(crate) fn traces(&self) -> SdkTracerProvider {
        match self {
            Self::Off => SdkTracerProvider::builder().with_sampler(Sampler::AlwaysOff).build(),
            Self::Host(traces, _) => traces.clone(),
            #[cfg(feature = "_otlp")]
            Self::Own(own) => own.traces.clone(),
        }
    }

    pub(crate) fn route(&self) -> Route {
        match self {
            #[cfg(feature = "_otlp")]
            Self::Own(own) if own.is_direct => {
                Route::Direct(own.sampler.clone(), std::sync::Arc::new(own.exporter.clone()))
            }
            _ => Route::Tracer(self.traces().tracer_with_scope(scope())),
        }
    }

    #[cfg(feature = "_otlp")]
    pub(crate) fn own(&self) -> Option<&own::Own> {
        if let Self::Own(own) = self { Some(own) } else { None }
    }

    pub(crate) fn flush(&self, timeout: Duration) -> Result<(), FlushFailure> {
        match self {
            Self::Off => Ok(()),
            Self::Host(_, flusher) => flusher.request().wait(timeout),
            #[cfg(feature = "_otlp")]
            Self::Own(own) => own.flush(timeout),
        }
    }

    pub(crate) fn close(&self, timeout: Duration) -> Result<(), FlushFailure> {
        match self {
            #[cfg(feature = "_otlp")]
            Self::Own(own) => own.close(timeout),
            _ => self.flush(timeout),
        }
    }
}
