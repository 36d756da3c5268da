//! Reads and checks the configuration: settings in code first, then the `OTEL_*` variables.

mod endpoint;
mod env;
mod headers;
mod protocol;
mod resource;
mod settings;
mod target;
mod tls;

pub(super) use env::{Env, Signal};
pub use protocol::Protocol;
pub(crate) use settings::Settings;
pub(super) use target::{Overrides, Target, temporality};
pub(super) use tls::Tls;

/// A setting or variable cannot be used. The message names it, and shows no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{setting}: {problem}")]
pub struct ConfigError {
    setting: String,
    problem: String,
}

impl ConfigError {
    pub(super) fn new(setting: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { setting: setting.into(), problem: problem.into() }
    }
}
