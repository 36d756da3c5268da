//! Has opentelemetry-otlp build each request, and keeps the request instead of sending it.
//!
//! Its exporters hide a partial success, flatten errors to strings and stop retrying at their
//! timeout, so they cannot account for spans. They do hand each finished request to an HTTP client
//! of our choice. Ours only captures the body, which the worker then delivers.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, Once, OnceLock};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use flate2::read::GzDecoder;
use http::header::CONTENT_ENCODING;
use http::{HeaderValue, Request, Response};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{
    MetricExporter, Protocol, RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::Temporality;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::trace::{SpanData, SpanExporter as _};
use parking_lot::RwLock;
use ruzstd::decoding::StreamingDecoder;

use super::ConfigError;
use super::secrets::{scrub_span, scrubbed_resource};
use crate::model::names;
use crate::pairing::scrub::Scrubber;

/// A request in uncompressed protobuf.
pub(in crate::record) type Encoded = Result<Bytes, EncodeError>;

pub(super) fn encoded_len(request: &Encoded) -> usize {
    request.as_ref().map_or(0, Bytes::len)
}

#[derive(Debug, thiserror::Error)]
#[error("cannot encode: {0}")]
pub(in crate::record) struct EncodeError(String);

impl EncodeError {
    pub(in crate::record) fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}

/// Builds an `ExportTraceServiceRequest`. Several threads can use it at once.
pub(super) struct SpanEncoder {
    exporter: RwLock<SpanExporter>,
    resource: Once,
    scrubber: OnceLock<Arc<Scrubber>>,
}

impl SpanEncoder {
    pub(super) fn new() -> Result<Self, ConfigError> {
        let exporter = capturing(SpanExporter::builder().with_http()).build().map_err(unusable)?;
        Ok(Self {
            exporter: RwLock::new(exporter),
            resource: Once::new(),
            scrubber: OnceLock::new(),
        })
    }

    /// The first rules stay.
    pub(super) fn set_scrubber(&self, scrubber: Arc<Scrubber>) {
        let _ = self.scrubber.set(scrubber);
    }

    fn scrubber(&self) -> &Scrubber {
        self.scrubber.get_or_init(Arc::default)
    }

    /// The first provider's resource stays.
    pub(super) fn set_resource(&self, resource: &Resource) {
        self.resource.call_once(|| {
            self.exporter.write().set_resource(&scrubbed_resource(self.scrubber(), resource));
        });
    }

    /// The request groups the spans by scope, so it may hold them in another order.
    pub(super) fn encode(&self, mut spans: Vec<SpanData>) -> Encoded {
        let of_host = spans.iter_mut().filter(|it| it.instrumentation_scope.name() != names::SCOPE);
        of_host.for_each(|span| scrub_span(self.scrubber(), span));
        capture(self.exporter.read().export(spans))
    }
}

/// Builds an `ExportMetricsServiceRequest`.
pub(super) struct MetricEncoder(MetricExporter);

impl MetricEncoder {
    pub(super) fn new(temporality: Temporality) -> Result<Self, ConfigError> {
        let builder = MetricExporter::builder().with_temporality(temporality).with_http();
        capturing(builder).build().map(Self).map_err(unusable)
    }

    pub(super) fn temporality(&self) -> Temporality {
        self.0.temporality()
    }

    pub(super) fn encode(&self, metrics: &ResourceMetrics) -> Encoded {
        capture(self.0.export(metrics))
    }
}

/// Sets all that would otherwise depend on variables, or on features that other crates turn on.
fn capturing<B: WithExportConfig + WithHttpConfig>(builder: B) -> B {
    builder
        .with_http_client(CapturingClient)
        .with_endpoint("http://unused.invalid")
        .with_protocol(Protocol::HttpBinary)
        .with_retry_policy(RetryPolicy::disabled())
        .with_max_request_body_size(usize::MAX)
}

fn unusable(error: impl Display) -> ConfigError {
    ConfigError::new("exporter", error.to_string())
}

thread_local! {
    /// A stack, because an export can run a host's log layer, which can start another.
    static CAPTURED: RefCell<Vec<Request<Bytes>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
struct CapturingClient;

#[async_trait::async_trait]
impl HttpClient for CapturingClient {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        CAPTURED.try_with(|captured| captured.borrow_mut().push(request))?;
        Ok(Response::default())
    }
}

/// Runs an export on this thread. One poll finishes it, since its client never waits.
fn capture(export: impl Future<Output = OTelSdkResult>) -> Encoded {
    let poll = || pin!(export).poll(&mut Context::from_waker(Waker::noop()));
    let polled = catch_unwind(AssertUnwindSafe(poll));
    match (CAPTURED.try_with(|captured| captured.borrow_mut().pop()), polled) {
        (Ok(Some(request)), _) => uncompressed(request),
        (_, Ok(Poll::Ready(Err(error)))) => Err(EncodeError::new(error)),
        _ => Err(EncodeError::new("opentelemetry-otlp built no request")),
    }
}

/// If the host's build has the crate's `gzip-http` or `zstd-http` feature, it obeys
/// `OTEL_EXPORTER_OTLP_COMPRESSION`, and has no setting to stop that.
fn uncompressed(request: Request<Bytes>) -> Encoded {
    /// The key of a request's only field.
    const START_OF_REQUEST: &[u8] = b"\x0a";

    let (head, body) = request.into_parts();
    let mut plain = Vec::new();
    match head.headers.get(CONTENT_ENCODING).map(HeaderValue::as_bytes) {
        // `OTEL_EXPORTER_OTLP_HEADERS` can put the header on a body that is not compressed.
        Some(_) if body.starts_with(START_OF_REQUEST) => return Ok(body),
        None => return Ok(body),
        Some(b"gzip") => GzDecoder::new(&*body).read_to_end(&mut plain),
        Some(b"zstd") => {
            StreamingDecoder::new(&*body).map_err(EncodeError::new)?.read_to_end(&mut plain)
        }
        Some(_) => return Err(EncodeError::new("unknown Content-Encoding")),
    }
    .map_err(EncodeError::new)?;
    // The queue counts a request's length, so it must hold no spare capacity.
    Ok(plain.into_boxed_slice().into())
}

#[cfg(test)]
mod tests {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    /// The integration tests cover gzip, with the crate's own feature.
    #[test]
    fn a_body_is_kept_uncompressed_whatever_its_header() {
        let plain = SpanEncoder::new().unwrap().encode(Vec::new()).unwrap();
        let zstd = compress_to_vec(&*plain, CompressionLevel::Fastest);
        for (encoding, body) in [("zstd", zstd.into()), ("gzip", plain.clone())] {
            let request = Request::builder().header(CONTENT_ENCODING, encoding).body(body);
            assert_eq!(uncompressed(request.unwrap()).unwrap(), plain);
        }
    }
}
