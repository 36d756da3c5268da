//! Looks variables up, and remembers where each value came from.

use std::ffi::OsString;
use std::str::FromStr;

use super::ConfigError;

/// A kind of telemetry. Each has its own variant of every exporter variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Traces,
    Metrics,
}

impl Signal {
    pub(super) fn in_variables(self) -> &'static str {
        match self {
            Self::Traces => "TRACES",
            Self::Metrics => "METRICS",
        }
    }
}

type Lookup = dyn Fn(&str) -> Option<OsString>;

/// The environment: the process's, or a test's own.
pub(crate) struct Env(Box<Lookup>);

impl Env {
    pub(crate) fn process() -> Self {
        Self(Box::new(|name| std::env::var_os(name)))
    }

    #[cfg(test)]
    pub(crate) fn of(variables: &[(&str, &str)]) -> Self {
        let variables: std::collections::HashMap<String, OsString> =
            variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Self(Box::new(move |name| variables.get(name).cloned()))
    }

    /// The variable, unless it is unset or empty.
    pub(super) fn get(&self, name: &str) -> Result<Option<Variable>, ConfigError> {
        match (self.0)(name).map(OsString::into_string) {
            Some(Ok(value)) if !value.trim().is_empty() => Ok(Some(Variable::new(name, value))),
            Some(Err(_)) => Err(ConfigError::new(name, "is not valid UTF-8")),
            _ => Ok(None),
        }
    }

    /// The variable `specific`, or else `general`.
    pub(super) fn either(
        &self,
        specific: &str,
        general: &str,
    ) -> Result<Option<Variable>, ConfigError> {
        match self.get(specific)? {
            None => self.get(general),
            found => Ok(found),
        }
    }

    /// `OTEL_EXPORTER_OTLP_{signal}_{option}`, or else `OTEL_EXPORTER_OTLP_{option}`.
    pub(super) fn otlp(
        &self,
        signal: Signal,
        option: &str,
    ) -> Result<Option<Variable>, ConfigError> {
        self.either(
            &format!("OTEL_EXPORTER_OTLP_{}_{option}", signal.in_variables()),
            &format!("OTEL_EXPORTER_OTLP_{option}"),
        )
    }

    pub(super) fn sdk_disabled(&self) -> Result<bool, ConfigError> {
        self.get("OTEL_SDK_DISABLED")?.map_or(Ok(false), |variable| variable.boolean())
    }
}

/// A value, and the name to blame if it is malformed. Not `Debug`: the value may be a secret.
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) value: String,
}

impl Variable {
    pub(super) fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into() }
    }

    pub(super) fn error(&self, problem: impl Into<String>) -> ConfigError {
        ConfigError::new(&self.name, problem)
    }

    pub(super) fn parse<T: FromStr>(&self, expected: &str) -> Result<T, ConfigError> {
        self.value.parse().map_err(|_| self.error(format!("expected {expected}")))
    }

    pub(super) fn boolean(&self) -> Result<bool, ConfigError> {
        self.one_of(&[("true", true), ("false", false)])
    }

    /// The meaning of the value among `choices`, in any case.
    pub(super) fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, ConfigError> {
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(self.value.trim()));
        chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.error(format!("expected one of {}", names.join(", ")))
        })
    }
}
