//! Turns an agent's tool phases and errors into OpenTelemetry traces, one per run.

mod anomaly;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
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
mod replay;
#[cfg(feature = "report")]
pub mod report;
mod sink;
mod telemetry;
mod timeline;

pub use {opentelemetry, opentelemetry_sdk};

pub use self::anomaly::Anomaly;
#[cfg(feature = "agy")]
pub use self::hosts::agy;
#[cfg(feature = "entelix")]
pub use self::hosts::entelix;
pub use self::limits::Limits;
pub use self::sink::{
    BuildError, Builder, CallGuard, ErrorHook, Failure, FlushError, PhaseGuard, Phases, RunGuard,
    ShutdownGuard, Sink, Stats,
};
pub use self::telemetry::{IdGenerator, Scrubbing, trace_id, traceparent};
