//! GET with retries, and errors that give away no secret.

use std::io::Read;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, thread};

use reqwest::blocking::{Client, ClientBuilder};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{StatusCode, Url};
use serde::de::DeserializeOwned;

use super::error::{BackendError, MAX_REPLY_BYTES, REPLY_TOO_LARGE};
use crate::util::http::backoff::Backoff;
use crate::util::http::{
    Redactor, client, headers, retry_after, root_cause, shown, take_basic_auth,
};

/// As good as forever, yet safe to add to a clock.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);
/// Somebody is waiting for the answer.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Http {
    /// Without credentials, which travel in `headers`.
    base: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) timeout: Duration,
    pub(crate) retries: u32,
    /// Built by the first request.
    client: OnceLock<Result<Client, String>>,
}

pub(super) struct Reply<'a> {
    http: &'a Http,
    url: Url,
    retry_after: Option<Duration>,
    pub(super) status: StatusCode,
    pub(super) body: Vec<u8>,
}

impl Http {
    pub(super) fn new(url: &str) -> Result<Self, BackendError> {
        let mut http = Self {
            base: parse_base(url).map_err(|reason| BackendError::Url { reason })?,
            headers: HeaderMap::new(),
            timeout: Duration::from_secs(60),
            retries: 3,
            client: OnceLock::new(),
        };
        http.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        if let Some(basic) = take_basic_auth(&mut http.base) {
            let added = headers::insert(&mut http.headers, AUTHORIZATION.as_str(), basic);
            added.map_err(|problem| BackendError::Url { reason: format!("its user {problem}") })?;
        }
        Ok(http)
    }

    /// The first reply that is not worth retrying, or the last one, whatever its status.
    pub(super) fn get(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Reply<'_>, BackendError> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let mut backoff = Backoff::new(Instant::now());
        for _ in 0..self.retries {
            let requested = match self.get_once(&url) {
                Ok(reply) if reply.is_transient() => reply.retry_after,
                Err(BackendError::Unreachable { .. }) => None,
                settled => return settled,
            };
            backoff.failed(Instant::now(), requested.map(|pause| pause.min(LONGEST_PAUSE)));
            thread::sleep(backoff.resume_at() - Instant::now());
        }
        self.get_once(&url)
    }

    fn get_once(&self, url: &Url) -> Result<Reply<'_>, BackendError> {
        let unreachable = |reason: &str| BackendError::Unreachable {
            url: shown(url),
            reason: self.excerpt(reason),
        };
        let build = || ClientBuilder::from(client(url)).build().map_err(|error| root_cause(&error));
        let client = self.client.get_or_init(build);
        let client = client.as_ref().map_err(|reason| unreachable(reason))?;
        let request = client.get(url.clone()).headers(self.headers.clone());
        let response = (request.timeout(self.timeout.min(MAX_TIMEOUT)).send())
            .map_err(|error| unreachable(&root_cause(&error.without_url())))?;

        let mut reply = Reply {
            http: self,
            url: url.clone(),
            retry_after: retry_after(response.headers(), SystemTime::now()),
            status: response.status(),
            body: Vec::new(),
        };
        let mut body = response.take(MAX_REPLY_BYTES);
        (body.read_to_end(&mut reply.body)).map_err(|error| unreachable(&root_cause(&error)))?;
        if body.limit() == 0 {
            return Err(reply.unreadable(REPLY_TOO_LARGE));
        }
        Ok(reply)
    }

    /// The start of someone else's text, on one line and without our secrets.
    fn excerpt(&self, text: &str) -> String {
        Redactor::new(&self.base, &self.headers).excerpt(text)
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.base))
    }
}

impl Reply<'_> {
    fn is_transient(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504)
    }

    /// The body of a successful reply, as one JSON value.
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T, BackendError> {
        serde_json::from_slice(self.success()?).map_err(|error| self.unreadable(error))
    }

    pub(super) fn text(&self) -> Result<&str, BackendError> {
        str::from_utf8(self.success()?).map_err(|error| self.unreadable(error))
    }

    /// The body, if this is a success that comes from an API.
    fn success(&self) -> Result<&[u8], BackendError> {
        if !self.status.is_success() {
            let message = match self.body.trim_ascii() {
                _ if self.status.is_redirection() => "redirects are not followed".into(),
                [] | [b'<', ..] => self.status.canonical_reason().unwrap_or_default().into(),
                text => String::from_utf8_lossy(text),
            };
            return Err(BackendError::Refused {
                url: shown(&self.url),
                status: self.status.as_u16(),
                message: self.http.excerpt(&message),
            });
        }
        // Jaeger answers any path that it does not know with its UI, and a 200.
        if !self.body.trim_ascii_start().starts_with(b"{") {
            return Err(self.unreadable("it is not JSON; check the URL's port and path"));
        }
        Ok(&self.body)
    }

    pub(super) fn unreadable(&self, reason: impl fmt::Display) -> BackendError {
        BackendError::Unreadable {
            url: shown(&self.url),
            reason: self.http.excerpt(&reason.to_string()),
        }
    }
}

/// Parses a base URL. The reason for a refusal never quotes it.
fn parse_base(text: &str) -> Result<Url, String> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", text.trim())).map_err(|error| error.to_string())?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("it must start with http:// or https://".to_owned());
    }
    // `http://user:12/34@host` is valid, but names the host `user` and has a password for a path.
    let after_host = [Some(url.path()), url.query(), url.fragment()];
    if after_host.into_iter().flatten().any(|part| part.contains('@')) {
        return Err("it has an @ after the host; percent-encode the password".to_owned());
    }
    Ok(url)
}
