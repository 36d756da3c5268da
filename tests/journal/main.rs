//! What is stuck now, and what outlasts a crash, with real processes and a real terminal.
//!
//! The OTLP receiver here is a stand-in of our own on loopback, which fails on demand.

#![cfg(target_os = "linux")]

mod faults;
mod host;
mod kills;
#[allow(dead_code, reason = "the exporter's tests use its other faults")]
#[path = "../export/receiver.rs"]
mod receiver;
mod recovery;
#[path = "../support/mod.rs"]
mod support;
mod top;
