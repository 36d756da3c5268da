//! `phasetrace mcp`. The tests that are ignored need Python, Node.js and Jaeger:
//! `cargo test --test mcp -- --ignored`.

#![cfg(unix)]

mod calls;
#[allow(dead_code, reason = "the tests of Jaeger use its other ports")]
#[path = "../jaeger/server.rs"]
mod jaeger;
mod phases;
mod process;
#[allow(dead_code, reason = "the exporter's tests use its other faults")]
#[path = "../export/receiver.rs"]
mod receiver;
mod sdks;
#[path = "../support/mod.rs"]
mod support;
mod transparency;
mod wire;
