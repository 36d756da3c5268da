//! Turns an agent's tool phases and errors into OpenTelemetry traces, one per run.

mod names;
