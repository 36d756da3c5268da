//! Adapters for host SDKs.
