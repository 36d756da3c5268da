//! Reading from stand-ins for Jaeger and Tempo. `tests/jaeger` has the real Jaeger.

mod jaeger_stores;
mod requests;
mod tempo;
