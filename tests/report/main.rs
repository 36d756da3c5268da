//! Reports and waterfalls, through the public API.

mod dialects;
mod figures;
mod fixture;
mod formats;
mod jaeger_stores;
mod memory;
mod other_tracers;
mod requests;
mod tempo;
mod tempo_server;
mod waterfall;
