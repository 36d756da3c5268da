//! Adapters for host SDKs.

#[cfg(feature = "agy")]
pub mod agy;
#[cfg(feature = "entelix")]
pub mod entelix;
#[cfg(all(feature = "cli", unix))]
pub(crate) mod mcp;
#[cfg(all(feature = "cli", unix))]
pub(crate) mod otlp;
#[cfg(any(feature = "agy", feature = "entelix"))]
mod serde_error;
