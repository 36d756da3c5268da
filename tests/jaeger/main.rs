//! Tests against a real Jaeger v2. They need Go or `JAEGER_BIN`, so they run only when asked for:
//! `cargo test --features entelix --test jaeger`.

#[allow(dead_code, reason = "the tests of entelix use its other tools")]
#[path = "../entelix/agent.rs"]
mod agent;
mod end_to_end;
#[path = "../report/fixture.rs"]
mod fixture;
mod hung;
mod other_tracers;
mod query;
mod server;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "here it only passes requests on")]
#[path = "../report/tempo_server.rs"]
mod tempo_server;
