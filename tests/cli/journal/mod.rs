//! What is stuck now, and what outlasts a crash, with real processes and a real terminal.
//!
//! The OTLP receiver here is a stand-in of our own on loopback, which fails on demand.

#![cfg(target_os = "linux")]

mod faults;
mod host;
mod kills;
mod recovery;
mod top;
