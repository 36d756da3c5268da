//! The `phasetrace` binary, as a user runs it.
//!
//! The OTLP receiver and the Tempo here are stand-ins of our own on loopback.

mod comparing;
mod export;
mod finding;
mod grouping;
mod hostile;
mod input;
mod logs;
mod lone_events;
mod order;
#[cfg(unix)]
mod out_file;
mod output;
#[allow(dead_code, reason = "the exporter's tests use its other faults")]
#[path = "../export/receiver.rs"]
mod receiver;
mod released;
mod secrets;
mod selection;
mod shortcuts;
mod sources;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "the client's tests use its other faults")]
#[path = "../report/tempo_server.rs"]
mod tempo_server;
mod time;
mod worked_cases;
