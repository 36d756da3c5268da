//! Gives the SDK the ids that we derive.

use std::cell::Cell;

use opentelemetry::{SpanId, TraceId};
use opentelemetry_sdk::trace::{IdGenerator as SdkIdGenerator, RandomIdGenerator};

thread_local! {
    static NEXT_TRACE_ID: Cell<Option<TraceId>> = const { Cell::new(None) };
    static NEXT_SPAN_ID: Cell<Option<SpanId>> = const { Cell::new(None) };
}

/// Makes [`IdGenerator`] give these ids to the next span that starts on this thread, for as long
/// as the guard lives. The SDK has no other way to choose them and still get a true root.
pub(super) fn choose(trace: Option<TraceId>, span: SpanId) -> impl Drop {
    struct Chosen;
    impl Drop for Chosen {
        fn drop(&mut self) {
            NEXT_TRACE_ID.set(None);
            NEXT_SPAN_ID.set(None);
        }
    }
    NEXT_TRACE_ID.set(trace);
    NEXT_SPAN_ID.set(Some(span));
    Chosen
}

/// Gives phasetrace's spans their derived ids on a host's own tracer provider.
///
/// Every other span gets its ids from the wrapped generator, which is random by default.
///
/// ```
/// use opentelemetry_sdk::trace::SdkTracerProvider;
///
/// let provider = SdkTracerProvider::builder()
///     .with_id_generator(phasetrace::IdGenerator::default())
///     .build();
/// ```
#[derive(Debug)]
pub struct IdGenerator(Box<dyn SdkIdGenerator>);

impl IdGenerator {
    /// Leaves the host's own spans to `others`.
    pub fn wrapping(others: impl SdkIdGenerator + 'static) -> Self {
        Self(Box::new(others))
    }
}

impl Default for IdGenerator {
    fn default() -> Self {
        Self::wrapping(RandomIdGenerator::default())
    }
}

impl SdkIdGenerator for IdGenerator {
    fn new_trace_id(&self) -> TraceId {
        NEXT_TRACE_ID.take().unwrap_or_else(|| self.0.new_trace_id())
    }

    fn new_span_id(&self) -> SpanId {
        NEXT_SPAN_ID.take().unwrap_or_else(|| self.0.new_span_id())
    }
}
