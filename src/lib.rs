//! Turns an agent's tool phases and errors into OpenTelemetry traces, one per run.

#[cfg(feature = "otlp")]
pub mod export;
mod names;
