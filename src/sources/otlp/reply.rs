//! The answers that the OTLP specification gives, in each of its encodings.

use std::convert::Infallible;

use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use prost::Message;
use serde_json::json;
use tonic::{Code, Status};

pub(super) type Response = http::Response<BoxBody<Bytes, Infallible>>;

/// The spans of a request that can never be stored, if there are any.
pub(super) type Rejected = Option<ExportTracePartialSuccess>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("{0}")]
    Malformed(String),
    #[error("on loopback the `Host` must be localhost: to take others, listen on their address")]
    ForeignHost,
    #[error("the paths are /v1/traces, /v1/metrics and /v1/logs, and OTLP's three over gRPC")]
    UnknownPath,
    #[error("the method must be POST")]
    WrongMethod,
    #[error(
        "the `Content-Type` must be application/x-protobuf, application/json or application/grpc"
    )]
    UnknownType,
    #[error("the body must be plain or gzip")]
    UnknownCompression,
    #[error("the body is too large: the limit is 64 MiB, also once it is unpacked")]
    TooLarge,
    #[error("the body took too long to arrive")]
    Slow,
    #[error("too many requests are under way")]
    Busy,
    #[error("the file cannot be written: {0}")]
    CannotWrite(std::io::Error),
}

impl Refusal {
    fn statuses(&self) -> (StatusCode, Code) {
        match self {
            Self::Malformed(_) => (StatusCode::BAD_REQUEST, Code::InvalidArgument),
            Self::ForeignHost => (StatusCode::FORBIDDEN, Code::PermissionDenied),
            Self::UnknownPath => (StatusCode::NOT_FOUND, Code::Unimplemented),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, Code::Unimplemented),
            Self::UnknownType | Self::UnknownCompression => {
                (StatusCode::UNSUPPORTED_MEDIA_TYPE, Code::Unimplemented)
            }
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, Code::ResourceExhausted),
            // Only with these do senders try again.
            Self::Slow | Self::Busy | Self::CannotWrite(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Protobuf,
    Json,
    Grpc,
}

impl Encoding {
    pub(super) fn of(content_type: &str) -> Option<Self> {
        let name = content_type.split(';').next()?.trim().trim_end_matches("+proto");
        [Self::Protobuf, Self::Json, Self::Grpc].into_iter().find(|it| it.content_type() == name)
    }

    fn content_type(self) -> &'static str {
        ["application/x-protobuf", "application/json", "application/grpc"][self as usize]
    }

    pub(super) fn reply(self, outcome: Result<Rejected, Refusal>) -> Response {
        let (status, code) =
            outcome.as_ref().map_or_else(Refusal::statuses, |_| (StatusCode::OK, Code::Ok));
        let message = outcome.as_ref().err().map(Refusal::to_string).unwrap_or_default();
        let accepted =
            |partial_success| ExportTraceServiceResponse { partial_success }.encode_to_vec();
        let body = match (self, outcome) {
            (Self::Grpc, outcome) => {
                return grpc(outcome.ok().map(accepted), &Status::new(code, message));
            }
            (Self::Protobuf, Ok(rejected)) => accepted(rejected),
            (Self::Protobuf, Err(_)) => {
                tonic_types::Status { code: code.into(), message, details: Vec::new() }
                    .encode_to_vec()
            }
            (Self::Json, Ok(None)) => b"{}".into(),
            (Self::Json, Ok(Some(it))) => {
                let rejected = json!({"rejectedSpans": it.rejected_spans.to_string(), "errorMessage": it.error_message});
                json!({"partialSuccess": rejected}).to_string().into()
            }
            (Self::Json, Err(_)) => {
                json!({"code": i32::from(code), "message": message}).to_string().into()
            }
        };
        let mut response = self.response(Full::from(body).boxed());
        *response.status_mut() = status;
        response.headers_mut().extend(match status {
            StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, HeaderValue::from_static("POST"))),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        });
        response
    }

    fn response(self, body: BoxBody<Bytes, Infallible>) -> Response {
        let mut response = Response::new(body);
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(self.content_type()));
        response
    }
}

fn grpc(message: Option<Vec<u8>>, status: &Status) -> Response {
    let framed = message.map(|it| [&[0][..], &(it.len() as u32).to_be_bytes(), &it].concat());
    let mut trailers = HeaderMap::new();
    // It fails only for details, and there are none.
    let _ = status.add_header(&mut trailers);
    let body = Full::from(framed.unwrap_or_default())
        .with_trailers(std::future::ready(Some(Ok(trailers))));
    let mut response = Encoding::Grpc.response(body.boxed());
    response.headers_mut().insert("grpc-accept-encoding", HeaderValue::from_static("gzip"));
    response
}
