//! The `phasetrace` binary, as a user runs it.
//!
//! The OTLP receiver and the Tempo here are stand-ins of our own on loopback.

mod backends;
mod coding_agents;
mod comparing;
mod explaining;
mod export;
mod figures;
mod finding;
mod formats;
mod grouping;
mod hostile;
mod input;
mod journal;
mod logs;
mod lone_events;
mod manual;
mod mcp;
mod order;
mod other_tracers;
#[cfg(unix)]
mod out_file;
mod output;
mod real_agents;
mod record;
mod released;
mod secrets;
mod selection;
mod shortcuts;
mod sources;
mod span_formats;
#[path = "../support/mod.rs"]
mod support;
mod time;
mod waits;
mod waterfall;
mod worked_cases;
