//! All input: logs, files of spans, Jaeger and Tempo.

pub(crate) mod backend;
pub(crate) mod input;
pub(crate) mod replay;
