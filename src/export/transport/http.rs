//! OTLP over HTTP.

use std::io::Write;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use prost::Message;
use reqwest::{Certificate, Client, Identity, Url};
use serde_json::Value;

use super::reply::complains_of_size;
use super::{Reply, Verdict};
use crate::export::Protocol;
use crate::export::config::Target;
use crate::http::{client, retry_after};

const LONGEST_RESPONSE: usize = 1024 * 1024;

pub(super) struct Http {
    client: Client,
    url: Url,
    gzip: bool,
    timeout: Duration,
}

impl Http {
    pub(super) fn new(target: &Target) -> reqwest::Result<Self> {
        let mut headers = target.headers.clone();
        let content_type = match target.protocol {
            Protocol::HttpJson => "application/json",
            _ => "application/x-protobuf",
        };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        if target.gzip {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }

        let mut client = client(&target.endpoint.url).default_headers(headers);
        if let Some(tls) = &target.tls {
            if let Some(roots) = &tls.roots {
                client = client.tls_certs_only(Certificate::from_pem_bundle(roots)?);
            }
            if let Some(identity) = &tls.identity {
                let pem = [&identity.key[..], b"\n", &identity.certificates].concat();
                client = client.identity(Identity::from_pem(&pem)?);
            }
        }
        Ok(Self {
            client: client.build()?,
            url: target.endpoint.url.clone(),
            gzip: target.gzip,
            timeout: target.timeout,
        })
    }

    pub(super) async fn send(&self, body: Bytes) -> Reply {
        let body = match self.gzip.then(|| gzip(&body)) {
            None => body,
            Some(Ok(compressed)) => compressed.into(),
            Some(Err(error)) => {
                return Reply::new(Verdict::Refused, format!("cannot compress: {error}"));
            }
        };
        match tokio::time::timeout(self.timeout, self.exchange(body)).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(error)) => {
                let while_connecting = error.is_connect();
                Reply::network_error(&error.without_url(), while_connecting)
            }
            Err(_) => Reply::timed_out(self.timeout),
        }
    }

    async fn exchange(&self, request: Bytes) -> reqwest::Result<Reply> {
        let mut response = self.client.post(self.url.clone()).body(request).send().await?;
        let mut body = Vec::new();
        while body.len() <= LONGEST_RESPONSE
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(interpret(response.status(), response.headers(), &body))
    }
}

fn gzip(body: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body)?;
    encoder.finish()
}

fn interpret(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Reply {
    let content_type =
        headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if status.is_success() {
        // A backend's web interface or a login page answers 200 to anything.
        let is_page = content_type.contains("html") && body.trim_ascii_start().starts_with(b"<");
        return if is_page || body.len() > LONGEST_RESPONSE {
            Reply::new(
                Verdict::Unsupported,
                format!("HTTP {status}, but not from an OTLP receiver"),
            )
        } else if content_type.contains("json") {
            accepted_in_json(body)
        } else {
            Reply::accepted_in_protobuf(body)
        };
    }

    let message = error_message(content_type, body);
    let verdict = match status.as_u16() {
        code @ (429 | 502..=504) => Verdict::Retry {
            after: retry_after(headers, SystemTime::now()),
            // A gateway may have passed the request on before it failed.
            in_doubt: matches!(code, 502 | 504),
        },
        413 => Verdict::TooLarge,
        400 if complains_of_size(&message) => Verdict::TooLarge,
        404 | 405 | 501 => Verdict::Unsupported,
        _ => Verdict::Refused,
    };
    Reply::with_status(verdict, format!("HTTP {status}"), &message)
}

fn accepted_in_json(body: &[u8]) -> Reply {
    let response: Value = serde_json::from_slice(body).unwrap_or_default();
    let partial = &response["partialSuccess"];
    // A 64-bit integer should come as a string, and may come as a number.
    let rejected = ["rejectedSpans", "rejectedDataPoints"]
        .iter()
        .find_map(|&key| partial[key].as_i64().or_else(|| partial[key].as_str()?.parse().ok()));
    Reply::accepted(rejected.unwrap_or(0), partial["errorMessage"].as_str().unwrap_or_default())
}

/// The part of `google.rpc.Status` that people read.
#[derive(Message, serde::Deserialize)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

fn error_message(content_type: &str, body: &[u8]) -> String {
    let status = if content_type.contains("protobuf") {
        Status::decode(body).ok()
    } else {
        serde_json::from_slice(body).ok()
    };
    match status {
        Some(Status { message }) => message,
        None if content_type.contains("html") => String::new(),
        None => String::from_utf8_lossy(body).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, content_type: &'static str, body: &[u8]) -> Verdict {
        let headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        interpret(StatusCode::from_u16(status).unwrap(), &headers, body).verdict
    }

    #[test]
    fn only_the_statuses_of_the_specification_are_retried() {
        let retried = |&status: &u16| matches!(answer(status, "", b""), Verdict::Retry { .. });
        assert_eq!((200..600).filter(retried).collect::<Vec<_>>(), [429, 502, 503, 504]);
    }

    #[test]
    fn a_web_page_is_no_delivery() {
        assert_eq!(answer(200, "text/html", b"\n<!doctype html>"), Verdict::Unsupported);
        assert_eq!(answer(200, "text/html", b"OK"), Verdict::Accepted { rejected: 0 });
    }

    #[test]
    fn a_bad_request_that_complains_of_size_is_too_large() {
        let body = br#"{"code":3,"message":"http: request body too large"}"#;
        assert_eq!(answer(400, "application/json", body), Verdict::TooLarge);
    }
}
