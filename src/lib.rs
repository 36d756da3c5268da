//! Turns an agent's tool phases and errors into OpenTelemetry traces, one for each run.
//!
//! Everything is recorded into a [`Sink`]. It pairs phase transitions into spans with exact
//! durations, scrubs secrets, and counts whatever it has to drop or repair. It never panics, and
//! recording never waits for the network.
//!
//! ```no_run
//! # #[cfg(feature = "otlp")] {
//! let sink = phasetrace::Sink::from_env()?;
//! let _guard = sink.guard();
//!
//! let run = sink.run("run-7");
//! let call = run.call("read_config");
//! let text = call.phase("load").scope(|_| std::fs::read_to_string("config.toml"))?;
//! call.complete();
//! run.complete();
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | See | Feature |
//! |---|---|---|
//! | trace an entelix agent | module `entelix` | `entelix` |
//! | trace an agy-bridge agent | module `agy` | `agy` |
//! | trace any other Rust host | [`Sink::run`], or [`Sink::record`] and [`event`] | |
//! | use the host's own providers | [`Builder::tracer_provider`] | |
//! | send by OTLP, or write a file | module `export` | `otlp`, `grpc` |
//! | get percentiles and waterfalls | module `report` | `report` |
//!
//! The versions of [`opentelemetry`] and [`opentelemetry_sdk`] that appear in this API are
//! re-exported.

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

/// Compiles the manual's snippets. The hosts' pages are their modules' docs.
#[cfg(all(doctest, feature = "cli", feature = "entelix"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/any-host.md")]
#[doc = include_str!("../docs/configuration.md")]
#[doc = include_str!("../docs/delivery.md")]
#[doc = include_str!("../docs/production.md")]
struct Manual;
