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

// docs/architecture.md shows how these depend on each other.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "report")]
mod library;
mod model;
mod pairing;
#[cfg(feature = "report")]
mod read;
mod record;
#[cfg(feature = "report")]
pub mod report;
mod sources;
#[cfg(feature = "report")]
mod tracers;
mod util;

pub use {opentelemetry, opentelemetry_sdk};

pub use self::model::anomaly::Anomaly;
pub use self::model::event;
pub use self::model::limits::Limits;
pub use self::model::open_work::OpenWork;
pub use self::model::trace_id::trace_id;
pub use self::model::traceparent::traceparent;
pub use self::pairing::intake::Failure;
pub use self::pairing::scrub::Scrubbing;
#[cfg(feature = "_otlp")]
pub use self::record::export;
pub use self::record::sink::{
    BuildError, Builder, CallGuard, ErrorHook, FlushError, ModelGuard, PhaseGuard, Phases,
    RunGuard, ShutdownGuard, Sink, Stats,
};
pub use self::record::telemetry::IdGenerator;
#[cfg(feature = "agy")]
pub use self::sources::agy;
#[cfg(feature = "entelix")]
pub use self::sources::entelix;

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
