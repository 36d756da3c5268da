//! The trace that a run's id stands for.

use opentelemetry::TraceId;
use sha2::{Digest, Sha256};

/// The id of a run's trace: the first 16 bytes of the SHA-256 of its run id.
///
/// ```
/// assert_eq!(phasetrace::trace_id("abc").to_string(), "ba7816bf8f01cfea414140de5dae2223");
/// ```
pub fn trace_id(run_id: &str) -> TraceId {
    let digest = Sha256::digest(run_id);
    TraceId::from_bytes(std::array::from_fn(|index| digest[index]))
}
