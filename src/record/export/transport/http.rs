//! OTLP over HTTP.

use std::error::Error;
use std::io::Write;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use reqwest::{Client, Url};
use serde_json::Value;

use super::reply::complains_of_size;
use super::{Reply, ReplyKind, tls};
use crate::record::export::Protocol;
use crate::record::export::config::Target;
use crate::util::http::{client, retry_after};

const LONGEST_RESPONSE: usize = 1024 * 1024;

pub(super) struct Http {
    client: Client,
    url: Url,
    gzip: bool,
    timeout: Duration,
}

impl Http {
    pub(super) fn new(target: &Target) -> Result<Self, Box<dyn Error>> {
        let mut headers = target.headers.clone();
        let content_type = match target.protocol {
            Protocol::HttpJson => "application/json",
            _ => "application/x-protobuf",
        };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        if target.gzip {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }

        let client = client(&target.endpoint.url)
            .tls_backend_preconfigured(tls::client_config(target.tls.as_ref())?)
            .default_headers(headers);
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
                return Reply::new(ReplyKind::Refused, format!("cannot compress: {error}"));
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
        // A backend's web interface, a login page or a health check answers 200 to anything.
        return accepted(content_type, body).unwrap_or_else(|| {
            let status = format!("HTTP {status}, but not an OTLP answer");
            Reply::with_status(ReplyKind::Unsupported, status, &error_message(content_type, body))
        });
    }

    let message = error_message(content_type, body);
    let kind = match status.as_u16() {
        code @ (429 | 502..=504) => ReplyKind::Retry {
            after: retry_after(headers, SystemTime::now()),
            // A gateway may have passed the request on before it failed.
            in_doubt: matches!(code, 502 | 504),
        },
        413 => ReplyKind::TooLarge,
        400 if complains_of_size(&message) => ReplyKind::TooLarge,
        404 | 405 | 501 => ReplyKind::Unsupported,
        // That is how a server which wants TLS answers any plain request.
        400 if memchr::memmem::find(body, b"HTTPS").is_some() => ReplyKind::Declined,
        400 | 422 => ReplyKind::Refused,
        _ => ReplyKind::Declined,
    };
    Reply::with_status(kind, format!("HTTP {status}"), &message)
}

/// `None` unless the body is an OTLP answer. Receivers are lax about its content type.
fn accepted(content_type: &str, body: &[u8]) -> Option<Reply> {
    if body.trim_ascii().is_empty() {
        return Some(Reply::accepted(0, ""));
    }
    if let Ok(response) = serde_json::from_slice(body) {
        return accepted_in_json(&response);
    }
    // Short text can happen to be protobuf with only unknown fields.
    let response = ExportTraceServiceResponse::decode(body).ok()?;
    (content_type.contains("protobuf") || response.partial_success.is_some())
        .then(|| Reply::accepted_in_protobuf(response))
}

/// OTLP has a client ignore the members that it does not know, and some receivers add their own.
fn accepted_in_json(response: &Value) -> Option<Reply> {
    let is_set = |key| match &response[key] {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        other => other == true,
    };
    if !response.is_object() || is_set("error") || is_set("errors") {
        return None;
    }
    let partial = &response["partialSuccess"];
    // A 64-bit integer should come as a string, and may come as a number.
    let rejected = ["rejectedSpans", "rejectedDataPoints"]
        .iter()
        .find_map(|&key| partial[key].as_i64().or_else(|| partial[key].as_str()?.parse().ok()));
    let message = partial["errorMessage"].as_str().unwrap_or_default();
    Some(Reply::accepted(rejected.unwrap_or(0), message))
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

    fn answer(status: u16, content_type: &'static str, body: &[u8]) -> ReplyKind {
        let headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        interpret(StatusCode::from_u16(status).unwrap(), &headers, body).kind
    }

    #[test]
    fn only_the_statuses_of_the_specification_are_retried() {
        let retried = |&status: &u16| matches!(answer(status, "", b""), ReplyKind::Retry { .. });
        assert_eq!((200..600).filter(retried).collect::<Vec<_>>(), [429, 502, 503, 504]);
    }

    #[test]
    fn a_web_page_is_no_delivery() {
        assert_eq!(answer(200, "text/html", b"\n<!doctype html>"), ReplyKind::Unsupported);
        assert_eq!(answer(200, "text/html", b""), ReplyKind::Accepted { rejected: 0 });
    }

    #[test]
    fn a_bad_request_that_complains_of_size_is_too_large() {
        let body = br#"{"code":3,"message":"http: request body too large"}"#;
        assert_eq!(answer(400, "application/json", body), ReplyKind::TooLarge);
    }
}
