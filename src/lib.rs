//! Turns an agent's tool phases and errors into OpenTelemetry traces, one per run.

mod anomaly;
pub mod event;
#[cfg(feature = "otlp")]
pub mod export;
mod hosts;
#[cfg(feature = "report")]
mod input;
mod limits;
mod names;
#[cfg(feature = "report")]
mod query;
#[cfg(feature = "report")]
pub mod report;
mod sink;
mod telemetry;
mod timeline;

pub use {opentelemetry, opentelemetry_sdk};

pub use self::anomaly::Anomaly;
pub use self::limits::Limits;
pub use self::sink::{
    BuildError, Builder, CallGuard, ErrorHook, Failure, FlushError, PhaseGuard, Phases, RunGuard,
    ShutdownGuard, Sink, Stats,
};
pub use self::telemetry::{IdGenerator, Scrubbing, trace_id, traceparent};
