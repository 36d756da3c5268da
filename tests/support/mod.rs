//! What the test binaries share: a sink on the real SDK, and whole traces as readable text.

#![allow(dead_code, reason = "each test binary uses its own part")]

#[cfg(feature = "cli")]
pub(crate) mod command;
pub(crate) mod fleet;
#[cfg(feature = "cli")]
pub(crate) mod jaeger;
mod logs;
#[cfg(feature = "grpc")]
pub(crate) mod receiver;
pub(crate) mod script;
#[cfg(feature = "cli")]
pub(crate) mod spans;
#[cfg(feature = "cli")]
pub(crate) mod tempo;
mod trace;
#[cfg(feature = "cli")]
pub(crate) mod whole_runs;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, TracerProviderBuilder};
use phasetrace::{Anomaly, Builder, IdGenerator, Sink};

#[allow(unused_imports, reason = "each test binary uses its own part")]
pub(crate) use self::{
    logs::{Logs, subscribe},
    trace::{Seen, Trace},
};

/// Far longer than anything takes, so that a busy machine fails no test.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// A sink whose spans are kept in memory.
pub(crate) struct Traced {
    pub(crate) sink: Sink,
    pub(crate) provider: SdkTracerProvider,
    exporter: InMemorySpanExporter,
    panics: PanicCheck,
}

/// Fails the test if its sink contained a panic, which no other assertion might notice.
struct PanicCheck {
    sink: Sink,
    expected: AtomicU64,
}

impl PanicCheck {
    fn of(sink: &Sink) -> Self {
        Self { sink: sink.clone(), expected: AtomicU64::new(0) }
    }
}

impl Drop for PanicCheck {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let contained = self.sink.stats().count(Anomaly::Panic);
            assert_eq!(contained, self.expected.load(Relaxed), "panics that the sink contained");
        }
    }
}

impl Traced {
    pub(crate) fn new() -> Self {
        Self::with(Sink::builder())
    }

    pub(crate) fn with(sink: Builder) -> Self {
        Self::on(SdkTracerProvider::builder().with_id_generator(IdGenerator::default()), sink)
    }

    pub(crate) fn on(provider: TracerProviderBuilder, sink: Builder) -> Self {
        let exporter = InMemorySpanExporter::default();
        let provider = provider.with_simple_exporter(exporter.clone()).build();
        let sink = sink.tracer_provider(&provider).build().unwrap();
        Self { panics: PanicCheck::of(&sink), sink, provider, exporter }
    }

    /// Says that the test makes foreign code panic, this many times.
    pub(crate) fn expect_panics(&self, count: u64) {
        self.panics.expected.store(count, Relaxed);
    }

    /// Records the events of a [`script`].
    pub(crate) fn play(&self, script: &str) -> &Self {
        for event in script::events(script) {
            self.sink.record(serde_json::from_value::<phasetrace::event::Event>(event).unwrap());
        }
        self
    }

    /// The spans that have ended so far.
    pub(crate) fn ended(&self) -> Trace {
        Trace::from_sdk(&self.exporter.get_finished_spans().unwrap())
    }

    /// The kinds of the spans that have ended, in that order.
    pub(crate) fn kinds(&self) -> Vec<opentelemetry::trace::SpanKind> {
        self.exporter.get_finished_spans().unwrap().into_iter().map(|span| span.span_kind).collect()
    }

    /// Drops the last clone of the sink, and returns all its spans.
    pub(crate) fn drop_sink(self) -> Trace {
        drop((self.sink, self.panics));
        Trace::from_sdk(&self.exporter.get_finished_spans().unwrap())
    }

    /// Shuts the sink down, and returns all its spans.
    pub(crate) fn finish(&self) -> Trace {
        self.sink.shutdown(PATIENCE).unwrap();
        self.ended()
    }
}

/// Polls until `probe` gives something.
pub(crate) fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let start = std::time::Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}
