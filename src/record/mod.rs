//! What runs inside a host: the sink, and the way of its spans to a receiver or a file.

#[cfg(feature = "_otlp")]
pub mod export;
#[cfg(feature = "_journal")]
pub(crate) mod journal;
mod pipeline;
pub(crate) mod sink;
pub(crate) mod telemetry;
