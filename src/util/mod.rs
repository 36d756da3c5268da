//! Small helpers that know nothing of agents.

pub(crate) mod clock;
pub(crate) mod generations;
#[cfg(feature = "_otlp")]
pub(crate) mod http;
pub(crate) mod json;
#[cfg(feature = "report")]
pub(crate) mod parallel;
pub(crate) mod paths;
pub(crate) mod printable;
pub(crate) mod text;
pub(crate) mod warning;
pub(crate) mod words;
