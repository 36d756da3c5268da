//! Takes one request, over HTTP or gRPC, and answers it.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{CONTENT_ENCODING, CONTENT_TYPE, HOST};
use http::request::Parts;
use http::uri::Authority;
use http::{Method, Request};
use hyper::body::Incoming;

use super::Recording;
use super::body::{self, Budget};
use super::reply::{Encoding, Refusal, Rejected, Response};

/// Where each signal is sent, over HTTP and over gRPC. Spans come first.
const PATHS: [[&str; 2]; 3] = [
    ["/v1/traces", "/opentelemetry.proto.collector.trace.v1.TraceService/Export"],
    ["/v1/metrics", "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export"],
    ["/v1/logs", "/opentelemetry.proto.collector.logs.v1.LogsService/Export"],
];

/// Before a gRPC message: whether it is compressed, and its length.
const GRPC_PREFIX: usize = 5;

pub(super) struct Exchange {
    pub(super) recording: Arc<Recording>,
    pub(super) budget: Budget,
    pub(super) is_loopback: bool,
}

impl Exchange {
    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response {
        let (head, mut incoming) = request.into_parts();
        let encoding = Encoding::of(&header(&head, CONTENT_TYPE.as_str()));
        let outcome = self.take(&head, encoding, &mut incoming).await;
        if let Err(refusal) = &outcome {
            self.recording.note_refusal(refusal);
            tokio::spawn(body::discard(incoming));
        }
        encoding.unwrap_or(Encoding::Json).reply(outcome)
    }

    async fn take(
        &self,
        head: &Parts,
        encoding: Option<Encoding>,
        incoming: &mut Incoming,
    ) -> Result<Rejected, Refusal> {
        if self.is_loopback && !is_for_loopback(head) {
            return Err(Refusal::ForeignHost);
        }
        let is_grpc = encoding == Some(Encoding::Grpc);
        // An endpoint that ends in a slash often gives a path that begins with two.
        let is_path = |paths: &[&str; 2]| {
            paths[usize::from(is_grpc)][1..] == *head.uri.path().trim_matches('/')
        };
        let signal = PATHS.iter().position(is_path).ok_or(Refusal::UnknownPath)?;
        if head.method != Method::POST {
            return Err(Refusal::WrongMethod);
        }
        let encoding = encoding.ok_or(Refusal::UnknownType)?;
        let is_gzip =
            match &*header(head, if is_grpc { "grpc-encoding" } else { CONTENT_ENCODING.as_str() })
            {
                "gzip" => true,
                "" | "identity" => false,
                _ => return Err(Refusal::UnknownCompression),
            };

        let body = self.budget.receive(incoming, if is_grpc { GRPC_PREFIX } else { 0 }).await?;
        let recording = Arc::clone(&self.recording);
        let record = move || {
            let body = body;
            let (message, is_packed) =
                if is_grpc { grpc_message(&body.bytes)? } else { (&body.bytes[..], is_gzip) };
            let plain =
                (is_packed && !message.is_empty()).then(|| body::gunzip(message)).transpose()?;
            match signal {
                0 => recording.append(plain.as_deref().unwrap_or(message), encoding),
                _ => Ok(recording.leave_out()),
            }
        };
        let panicked = |_| Err(Refusal::Malformed("the request could not be handled".to_owned()));
        tokio::task::spawn_blocking(record).await.unwrap_or_else(panicked)
    }
}

/// In lower case, and empty if there is none.
fn header(head: &Parts, name: &str) -> String {
    head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase()
}

/// A web page can reach loopback by a name of its own, and must not be able to write to the file.
fn is_for_loopback(head: &Parts) -> bool {
    let named = head.headers.get(HOST).map(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(authority) = head.uri.authority().cloned().map(Some).or(named) else { return true };
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']', '.']);
        let address = host.parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|it| it.is_loopback() || it.is_unspecified())
    })
}

/// Also says whether it is compressed.
fn grpc_message(body: &[u8]) -> Result<(&[u8], bool), Refusal> {
    match body.split_first_chunk::<GRPC_PREFIX>() {
        Some((&[is_packed, length @ ..], message))
            if u32::from_be_bytes(length) as usize == message.len() =>
        {
            Ok((message, is_packed != 0))
        }
        _ => Err(Refusal::Malformed("the body is not one gRPC message".to_owned())),
    }
}
