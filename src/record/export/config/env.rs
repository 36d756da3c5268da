//! Looks variables up, and remembers where each value came from.

use std::ffi::OsString;
use std::str::FromStr;

use parking_lot::Mutex;

use super::ConfigError;
use crate::util::warning::Warning;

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

    /// The names of an exporter's `option`: this signal's own, and then the general one.
    pub(super) fn variables(self, option: &str) -> [String; 2] {
        [
            format!("OTEL_EXPORTER_OTLP_{}_{option}", self.in_variables()),
            format!("OTEL_EXPORTER_OTLP_{option}"),
        ]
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

    /// `OTEL_EXPORTER_OTLP_{signal}_{option}`, or else `OTEL_EXPORTER_OTLP_{option}`.
    pub(super) fn otlp(
        &self,
        signal: Signal,
        option: &str,
    ) -> Result<Option<Variable>, ConfigError> {
        let [specific, general] = signal.variables(option);
        match self.get(&specific)? {
            None => self.get(&general),
            found => Ok(found),
        }
    }

    /// The first of these variables that `parse` accepts. As the specification asks, one that it
    /// rejects is warned of and treated as unset: the variables are shared with other SDKs, which
    /// know other values, and must not stop a host from starting.
    pub(super) fn first_valid<T>(
        &self,
        names: &[impl AsRef<str>],
        parse: impl Fn(&Variable) -> Result<T, ConfigError>,
    ) -> Option<T> {
        names.iter().find_map(|name| {
            let variable = self.get(name.as_ref()).transpose()?;
            variable.and_then(|variable| parse(&variable)).map_err(warn_once).ok()
        })
    }

    pub(super) fn sdk_disabled(&self) -> bool {
        self.first_valid(&["OTEL_SDK_DISABLED"], Variable::boolean).unwrap_or(false)
    }
}

/// A variable is read for each signal, and by each exporter and sink.
fn warn_once(error: ConfigError) {
    static WARNED: Mutex<Vec<ConfigError>> = Mutex::new(Vec::new());
    let mut warned = WARNED.lock();
    if !warned.contains(&error) {
        warned.push(error.clone());
        drop(warned);
        Warning::default().give(format_args!("ignoring {error}"));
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
        self.value.trim().parse().map_err(|_| self.error(format!("expected {expected}")))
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
