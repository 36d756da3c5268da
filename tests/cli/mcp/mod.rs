//! `phasetrace mcp`. The tests that are ignored need Python, Node.js and Jaeger:
//! `cargo test --test cli mcp -- --ignored`.

#![cfg(unix)]

mod calls;
mod phases;
mod process;
mod sdks;
mod transparency;
mod wire;
