//! The exporter, under the real SDK.
//!
//! The receivers here are our own fault injectors on loopback, not real backends. They show how
//! the exporter answers each fault, not that any backend behaves that way.

mod accounting;
mod environment;
mod file;
mod host;
#[expect(dead_code, reason = "the tests of metrics use its other faults")]
#[path = "../support/receiver.rs"]
mod receiver;
mod refusals;
mod requests;
mod retries;
mod runtimes;
mod tls;
