//! The agy-bridge adapter, against the real harness. Run it with `scripts/agy-harness test`.

mod calls;
mod errors;
mod host_spans;
mod model;
mod rig;
#[path = "../support/mod.rs"]
mod support;
mod tools;
mod transparency;
mod turns;
