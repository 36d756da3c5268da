//! The receiver's URL.

use reqwest::Url;

use super::env::Variable;
use super::{ConfigError, Env, Protocol, Signal};
use crate::util::http::take_basic_auth;

/// Where one signal's requests go. Not `Debug`: the query and the credentials are secrets.
pub(crate) struct Endpoint {
    /// Without its userinfo.
    pub(crate) url: Url,
    /// The user and password that the URL came with, as a header's value.
    pub(super) basic_auth: Option<String>,
}

impl Endpoint {
    pub(super) fn resolve(
        signal: Signal,
        protocol: Protocol,
        setting: Option<&str>,
        env: &Env,
    ) -> Result<Self, ConfigError> {
        let grpc = protocol == Protocol::Grpc;
        let mut source = match setting {
            Some(url) => Variable::new("endpoint", url),
            None => env.otlp(signal, "ENDPOINT")?.unwrap_or_else(|| {
                let port = if grpc { 4317 } else { 4318 };
                Variable::new("endpoint", format!("http://localhost:{port}"))
            }),
        };
        if grpc && !source.value.contains("://") {
            let insecure = env.first_valid(&signal.variables("INSECURE"), Variable::boolean);
            let scheme = if insecure == Some(true) { "http" } else { "https" };
            source.value = format!("{scheme}://{}", source.value.trim());
        }

        let mut url = Url::parse(&source.value)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| source.error("expected a URL that starts with http:// or https://"))?;
        // Only a signal's own variable holds a whole URL; every other source holds a base.
        let is_base = !source.name.contains(signal.in_variables());
        if grpc {
            url.set_path("");
        } else if is_base {
            // Other SDKs take the whole URL for traces here, so people give it.
            let base = url.path().trim_end_matches('/');
            let base = base.strip_suffix("/v1/traces").unwrap_or(base);
            let path = format!("{base}/v1/{}", signal.in_variables().to_lowercase());
            url.set_path(&path);
        }
        let basic_auth = take_basic_auth(&mut url);
        Ok(Self { url, basic_auth })
    }

    pub(super) fn is_encrypted(&self) -> bool {
        self.url.scheme() == "https"
    }
}
