//! Turns an agent's tool phases and errors into OpenTelemetry traces, one for each run.
//!
//! Everything is recorded into a [`Sink`]. It pairs phase transitions into spans with exact
//! durations, scrubs secrets, and counts whatever it has to drop or repair. It never panics, and
//! recording never waits for the network.
//!
//! ```no_run
//! # #[cfg(feature = "_otlp")] {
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

// Each feature uses its own part of the core. CI looks for dead code with all of them on.
#![cfg_attr(
    not(all(feature = "cli", feature = "entelix", feature = "agy")),
    allow(dead_code, unused_imports)
)]

// Recording. docs/architecture.md shows the flow.
pub mod event;
#[cfg(feature = "_otlp")]
pub mod export;
mod hosts;
mod intake;
mod pipeline;
mod sink;
mod telemetry;
mod timeline;

// Reading back.
#[cfg(feature = "report")]
mod analysis;
#[cfg(feature = "report")]
mod backend;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "report")]
mod input;
#[cfg(all(feature = "cli", unix))]
mod mcp;
#[cfg(feature = "report")]
mod render;
#[cfg(feature = "report")]
mod replay;
#[cfg(feature = "report")]
pub mod report;
#[cfg(feature = "report")]
mod spans;

// Shared.
mod anomaly;
mod clock;
mod generations;
#[cfg(any(feature = "_otlp", feature = "report"))]
mod http;
mod ids;
mod limits;
mod names;
mod open_work;
mod paths;
mod printable;
mod scrub;
mod text;
mod traceparent;
mod warning;

pub use {opentelemetry, opentelemetry_sdk};

pub use self::anomaly::Anomaly;
#[cfg(feature = "agy")]
pub use self::hosts::agy;
#[cfg(feature = "entelix")]
pub use self::hosts::entelix;
pub use self::ids::trace_id;
pub use self::intake::Failure;
pub use self::limits::Limits;
pub use self::open_work::OpenWork;
pub use self::scrub::Scrubbing;
pub use self::sink::{
    BuildError, Builder, CallGuard, ErrorHook, FlushError, ModelGuard, PhaseGuard, Phases,
    RunGuard, ShutdownGuard, Sink, Stats,
};
pub use self::telemetry::IdGenerator;
pub use self::traceparent::traceparent;

/// Compiles the manual's snippets. The hosts' pages are their modules' docs.
#[cfg(all(doctest, feature = "cli", feature = "entelix"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/any-host.md")]
#[doc = include_str!("../docs/configuration.md")]
#[doc = include_str!("../docs/delivery.md")]
#[doc = include_str!("../docs/finding.md")]
#[doc = include_str!("../docs/production.md")]
#[doc = include_str!("../docs/secrets.md")]
struct Manual;
