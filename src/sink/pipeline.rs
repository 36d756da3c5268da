//! Where a sink's spans go: the host's provider, or one of our own.

use std::sync::mpsc;
use std::time::Duration;

use opentelemetry::metrics::Meter;
use opentelemetry_sdk::trace::SdkTracerProvider;

use super::shutdown::Shortfall;

pub(super) struct Pipeline {
    pub(super) traces: SdkTracerProvider,
    pub(super) meter: Option<Meter>,
    /// False if `OTEL_SDK_DISABLED` says so.
    pub(super) enabled: bool,
    /// Set if the provider is ours.
    #[cfg(feature = "otlp")]
    pub(super) own: Option<super::otlp::Otlp>,
}

impl Pipeline {
    pub(super) fn on(traces: SdkTracerProvider, meter: Option<Meter>) -> Self {
        Self {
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
            return own.flush(timeout).map_err(Shortfall::Undelivered);
        }
        let provider = self.traces.clone();
        let flushed = in_background(move || provider.force_flush()).recv_timeout(timeout);
        flushed.map_err(|_| Shortfall::NoAnswer)?.map_err(Shortfall::Provider)
    }

    /// Closes a pipeline of our own. The host's is only flushed.
    pub(super) fn close(&self, timeout: Duration) -> Result<(), Shortfall> {
        #[cfg(feature = "otlp")]
        if let Some(own) = &self.own {
            return own.close(timeout).map_err(Shortfall::Undelivered);
        }
        self.flush(timeout)
    }
}

/// Runs what takes no timeout, or ignores it, where it can be left behind. If there is no thread
/// to be had, or the work panics, the channel closes with no answer.
pub(super) fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> mpsc::Receiver<T> {
    let (answer, answered) = mpsc::channel();
    let _ = std::thread::Builder::new().name("phasetrace-flush".into()).spawn(move || {
        let _ = answer.send(work());
    });
    answered
}
