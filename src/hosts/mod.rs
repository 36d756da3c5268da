//! Adapters for host SDKs.

#[cfg(feature = "entelix")]
pub mod entelix;
