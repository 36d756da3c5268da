//! The sink, through the real OpenTelemetry SDK.

mod guards;
#[path = "../support/mod.rs"]
mod support;
