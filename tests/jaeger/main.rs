//! Tests against a real Jaeger v2. They need Go or `JAEGER_BIN`, so they run only when asked for:
//! `cargo test --test jaeger`.

#[path = "../report/fixture.rs"]
mod fixture;
mod query;
mod server;
