//! Everything that a transport needs to reach a receiver.

use std::fmt;
use std::time::Duration;

use http::HeaderMap;
use opentelemetry_sdk::metrics::Temporality;

use super::endpoint::Endpoint;
use super::env::Variable;
use super::tls::Tls;
use super::{ConfigError, Env, Protocol, Signal, headers};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Settings made in code, which beat their variables.
#[derive(Default)]
pub(crate) struct Overrides {
    pub(crate) endpoint: Option<String>,
    pub(crate) protocol: Option<Protocol>,
    pub(crate) headers: Vec<(String, String)>,
}

impl fmt::Debug for Overrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The endpoint is not parsed yet, so no part of it is known to be safe.
        f.debug_struct("Overrides").field("protocol", &self.protocol).finish_non_exhaustive()
    }
}

/// The receiver of one signal.
pub(crate) struct Target {
    pub(crate) signal: Signal,
    pub(crate) protocol: Protocol,
    pub(crate) endpoint: Endpoint,
    pub(crate) headers: HeaderMap,
    pub(crate) gzip: bool,
    /// For one attempt at one request.
    pub(crate) timeout: Duration,
    /// `None` for a plain endpoint.
    pub(crate) tls: Option<Tls>,
}

impl Target {
    /// `None` if the environment turns the signal off.
    pub(crate) fn resolve(
        signal: Signal,
        overrides: &Overrides,
        env: &Env,
    ) -> Result<Option<Self>, ConfigError> {
        if env.sdk_disabled() || !wants_otlp(signal, env) {
            return Ok(None);
        }
        let protocol = protocol(signal, overrides.protocol, env)?;
        let url = overrides.endpoint.as_deref().filter(|url| !url.trim().is_empty());
        let endpoint = Endpoint::resolve(signal, protocol, url, env)?;
        let gzip = env
            .first_valid(&signal.variables("COMPRESSION"), |compression| {
                compression.one_of(&[("gzip", true), ("none", false)])
            })
            .unwrap_or(false);
        let millis = |timeout: &Variable| timeout.parse("a number of milliseconds");
        let timeout = match env.first_valid(&signal.variables("TIMEOUT"), millis) {
            Some(0) => Duration::MAX,
            Some(millis) => Duration::from_millis(millis),
            None => DEFAULT_TIMEOUT,
        };
        let headers = headers::resolve(signal, &endpoint, &overrides.headers, env)?;
        let tls = endpoint.is_encrypted().then(|| Tls::resolve(signal, env)).transpose()?;
        Ok(Some(Self { signal, protocol, endpoint, headers, gzip, timeout, tls }))
    }
}

/// Reads `OTEL_TRACES_EXPORTER` or `OTEL_METRICS_EXPORTER`, each a list of exporters.
fn wants_otlp(signal: Signal, env: &Env) -> bool {
    let parse = |list: &Variable| {
        let has = |want| list.value.split(',').any(|name| name.trim().eq_ignore_ascii_case(want));
        // A host may send its own metrics elsewhere and still want its spans exported.
        let elsewhere = signal == Signal::Metrics && (has("prometheus") || has("console"));
        if has("otlp") {
            Ok(true)
        } else if has("none") || elsewhere {
            Ok(false)
        } else {
            Err(list.error("expected otlp or none"))
        }
    };
    env.first_valid(&[format!("OTEL_{}_EXPORTER", signal.in_variables())], parse).unwrap_or(true)
}

fn protocol(signal: Signal, setting: Option<Protocol>, env: &Env) -> Result<Protocol, ConfigError> {
    let parse = |variable: &Variable| Ok((Protocol::named_by(variable)?, variable.name.clone()));
    let chosen = (setting.map(|protocol| (protocol, "protocol".into())))
        .or_else(|| env.first_valid(&signal.variables("PROTOCOL"), parse));
    match chosen.unwrap_or_default() {
        (Protocol::Grpc, source) if cfg!(not(feature = "_grpc")) => Err(ConfigError::new(
            source,
            "grpc needs phasetrace to be built with its `grpc` feature",
        )),
        (protocol, _) => Ok(protocol),
    }
}

pub(crate) fn temporality(env: &Env) -> Temporality {
    let choices = [
        ("cumulative", Temporality::Cumulative),
        ("delta", Temporality::Delta),
        ("lowmemory", Temporality::LowMemory),
    ];
    let name = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE";
    env.first_valid(&[name], |preference| preference.one_of(&choices)).unwrap_or_default()
}

#[cfg(test)]
mod tests;
