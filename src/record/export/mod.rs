//! Delivers spans to an OTLP receiver or a file, and accounts for every one.
//!
//! [`Exporter`] is a span processor for the OpenTelemetry SDK. It rides out bursts and outages in
//! a queue bounded in bytes, and says exactly what became of each span. It runs on a thread of its
//! own, so it needs no async runtime and disturbs none.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use opentelemetry_sdk::trace::SdkTracerProvider;
//! use phasetrace::export::Exporter;
//!
//! let exporter = Exporter::from_env()?;
//! let provider = SdkTracerProvider::builder()
//!     .with_span_processor(exporter.clone())
//!     .build();
//!
//! // The host does its work, and then:
//! exporter.close(Duration::from_secs(5))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// A span's way: `exporter` puts it in the `queue`; the `encoder` has opentelemetry-otlp build a
// request of it and its neighbours; the `worker` retries that until a `transport` gets a final
// reply; the queue's ledger counts the result. A `journal` goes between the queue and the worker.
pub(super) mod builder;
mod config;
mod delivery;
pub(super) mod encoder;
mod exporter;
pub(super) mod file;
mod metrics;
pub(super) mod queue;
mod secrets;
#[cfg(all(test, feature = "cli"))]
mod tests;
mod transport;
mod worker;

pub use builder::ExporterBuilder;
pub(crate) use config::Settings;
pub use config::{ConfigError, Protocol};
pub use delivery::{Delivery, Undelivered};
pub use exporter::Exporter;
pub(crate) use file::{LineWriter, SpanFile, real_path, survive_file_size_limit};
pub(crate) use metrics::MetricExporter;
pub(crate) use secrets::scrubbed_resource;
