//! Tests against a real Jaeger v2. They need Go or `JAEGER_BIN`, so they run only when asked for:
//! `cargo test --features entelix --test jaeger`.

#[allow(dead_code, reason = "the tests of entelix use its other tools")]
#[path = "../entelix/agent.rs"]
mod agent;
mod end_to_end;
mod hung;
mod other_tracers;
mod query;
#[path = "../support/mod.rs"]
mod support;
