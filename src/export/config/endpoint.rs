//! The receiver's URL.

use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::env::Variable;
use super::{ConfigError, Env, Protocol, Signal};

/// Where one signal's requests go. Not `Debug`: the query and the credentials are secrets.
pub(crate) struct Endpoint {
    /// Without its userinfo.
    pub(crate) url: Url,
    /// The user and password that the URL came with.
    pub(super) credentials: Option<(String, String)>,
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
            let insecure =
                env.otlp(signal, "INSECURE")?.map_or(Ok(false), |flag| flag.boolean())?;
            let scheme = if insecure { "http" } else { "https" };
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
            let base = url.path().trim_end_matches('/');
            let path = format!("{base}/v1/{}", signal.in_variables().to_lowercase());
            url.set_path(&path);
        }
        let credentials = take_credentials(&mut url);
        Ok(Self { url, credentials })
    }

    pub(super) fn is_encrypted(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// The URL as messages may show it.
    pub(crate) fn public(&self) -> String {
        let origin = self.url.origin().ascii_serialization();
        match self.url.path() {
            "/" => origin,
            path => origin + path,
        }
    }

    pub(crate) fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    }
}

fn take_credentials(url: &mut Url) -> Option<(String, String)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let user = decode(url.username());
    let password = decode(url.password().unwrap_or_default());
    // These fail only for a URL without a host, and an HTTP URL has one.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    (!user.is_empty() || !password.is_empty()).then_some((user, password))
}
