//! What sending spans and querying a backend have in common: the client, credentials and errors.

pub(crate) mod backoff;
pub(crate) mod headers;
mod redact;

use std::error::Error;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, ClientBuilder, Url, redirect};

pub(crate) use self::redact::Redactor;

pub(crate) const USER_AGENT: &str = concat!("phasetrace/", env!("CARGO_PKG_VERSION"));

/// A client for requests to the host of `url`.
pub(crate) fn client(url: &Url) -> ClientBuilder {
    // The backend and the version are named because other crates' features change the defaults.
    let mut client = Client::builder()
        .tls_backend_rustls()
        .http1_only()
        .user_agent(USER_AGENT)
        // Following one would carry the headers to wherever it points.
        .redirect(redirect::Policy::none());
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        client = client.no_proxy();
    }
    // Loading the system's roots fails on a machine that has none.
    if url.scheme() == "https" { client } else { client.tls_certs_only([]) }
}

/// Removes the user and the password from `url`, and returns them as a value for `Authorization`.
pub(crate) fn take_basic_auth(url: &mut Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    // These fail only for a URL without a host, and an HTTP URL has one.
    let _ = (url.set_username(""), url.set_password(None));
    let decoded: Vec<u8> = percent_decode_str(&pair).collect();
    (pair != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(decoded)))
}

/// The URL as messages may show it: without its query, which may hold a token.
pub(crate) fn shown(url: &Url) -> String {
    let path = Some(url.path()).filter(|&path| path != "/");
    url.origin().ascii_serialization() + path.unwrap_or_default()
}

/// The pause that a reply asks for, in seconds or until a date.
pub(crate) fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    match value.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(now).ok(),
    }
}

/// An error and all that lies behind it.
pub(crate) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The outer layers of a client's error say little more than "error".
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_takes_seconds_or_a_date() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:30 GMT").unwrap();
        let values =
            ["7", "Sun, 06 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 08:49:00 GMT", "soon"];
        let headers = values.map(|value| [(RETRY_AFTER, value.parse().unwrap())]);
        let pauses = headers.map(|header| retry_after(&HeaderMap::from_iter(header), now));
        let seven = Some(Duration::from_secs(7));
        assert_eq!(pauses, [seven, seven, None, None]);
    }
}
