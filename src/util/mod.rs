//! Small helpers that know nothing of agents.

pub(crate) mod clock;
pub(crate) mod generations;
#[cfg(any(feature = "_otlp", feature = "report"))]
pub(crate) mod http;
pub(crate) mod paths;
pub(crate) mod printable;
pub(crate) mod text;
pub(crate) mod warning;
