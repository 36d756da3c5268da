//! Ids that follow from what a span is, so that the same input always gives the same trace.
//!
//! Stored spans depend on these derivations: a replay must never give an old span a new id.

use std::cell::Cell;

use opentelemetry::{SpanId, TraceId};
use opentelemetry_sdk::trace::{IdGenerator as SdkIdGenerator, RandomIdGenerator};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use crate::timeline::{CallIdentity, Nanos, Subject};

/// The id of a run's trace: the first 16 bytes of the SHA-256 of its run id.
///
/// ```
/// assert_eq!(phasetrace::trace_id("abc").to_string(), "ba7816bf8f01cfea414140de5dae2223");
/// ```
pub fn trace_id(run_id: &str) -> TraceId {
    let digest = Sha256::digest(run_id);
    TraceId::from_bytes(std::array::from_fn(|index| digest[index]))
}

pub(super) fn span_id(subject: Subject<'_>, parent: SpanId, start: Nanos, twin: u32) -> SpanId {
    let parent = u64::from_be_bytes(parent.to_bytes());
    let of_name = |name: &str, seed| xxh3_64_with_seed(name.as_bytes(), seed);
    let of_call = |call: &CallIdentity| {
        of_name(call.id.as_deref().unwrap_or_default(), of_name(&call.tool, parent))
    };
    let (kind, identity, attempt) = match subject {
        Subject::Run(run) => (0, of_name(run.id, parent), 0),
        Subject::Call(call) => (1, of_call(call), 0),
        Subject::Phase { phase, attempt, .. } => (2, of_name(phase, parent), attempt),
        Subject::LateError(_) => (3, parent, 0),
    };
    let numbers = u128::from(start) << 64 | u128::from(attempt) << 32 | u128::from(twin);
    // Zero is no valid id.
    xxh3_64_with_seed(&numbers.to_le_bytes(), identity.wrapping_add(kind)).max(1).into()
}

/// The trace id of a call outside any run.
pub(super) fn runless_trace_id(span: SpanId, start: Nanos) -> TraceId {
    xxh3_128_with_seed(&span.to_bytes(), start).max(1).into()
}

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
