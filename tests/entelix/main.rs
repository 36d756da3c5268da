//! Real entelix agents with scripted models.

mod agent;
mod approval;
mod beside_otel;
mod calls;
mod drops;
mod failures;
mod model_server;
mod models;
#[path = "../support/mod.rs"]
mod support;
mod wiring;
