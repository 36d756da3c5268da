//! The sink, through the real OpenTelemetry SDK.

mod corpus;
mod endings;
mod errors;
mod events;
mod foreign_code;
mod guards;
mod host_spans;
mod imports;
mod limits;
mod metadata;
mod metrics;
mod models;
mod pairing;
#[cfg(feature = "grpc")]
mod pipeline;
mod property;
mod reuse;
mod runs;
mod secrets;
mod stuck;
#[path = "../support/mod.rs"]
mod support;
mod threads;
