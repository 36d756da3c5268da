//! Where a sink's spans go: the host's provider, or one of our own.

use std::time::Duration;

use opentelemetry::metrics::Meter;
use opentelemetry_sdk::trace::SdkTracerProvider;

use super::background::Flusher;
use super::shutdown::Shortfall;

pub(super) struct Pipeline {
    pub(super) traces: SdkTracerProvider,
    pub(super) meter: Option<Meter>,
    /// False if `OTEL_SDK_DISABLED` says so.
    pub(super) enabled: bool,
    /// Set if the provider is ours.
    #[cfg(feature = "otlp")]
    pub(super) own: Option<super::otlp::Otlp>,
    /// Flushes the provider if it is the host's.
    pub(super) flusher: Flusher,
}

impl Pipeline {
    pub(super) fn on(traces: SdkTracerProvider, meter: Option<Meter>) -> Self {
        let flushed = traces.clone();
        Self {
            flusher: Flusher::new(move || flushed.force_flush()),
            traces,
            meter,
            enabled: true,
            #[cfg(feature = "otlp")]
            own: None,
        }
    }

    pub(super) fn flush(&self, timeout: Duration) -> Result<(), Shortfall> {
        #[cfg(feature = "otlp")]
        if let Some(own) = &self.own {
            return own.flush(timeout);
        }
        self.flusher.request().wait(timeout)
    }

    /// Closes a pipeline of our own. The host's is only flushed.
    pub(super) fn close(&self, timeout: Duration) -> Result<(), Shortfall> {
        #[cfg(feature = "otlp")]
        if let Some(own) = &self.own {
            return own.close(timeout);
        }
        self.flush(timeout)
    }
}
