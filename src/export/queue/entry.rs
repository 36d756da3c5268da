//! A span as the queue holds it.

use opentelemetry::InstrumentationScope;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_sdk::trace::SpanData;
use prost::Message;

#[expect(
    clippy::large_enum_variant,
    reason = "a box would cost the host an allocation for each span"
)]
pub(crate) enum Entry {
    /// As the SDK handed it over, which costs the host least.
    Plain(SpanData),
    /// Encoded by the host's thread, because the worker had fallen behind.
    Encoded(EncodedSpan),
}

pub(crate) struct EncodedSpan {
    pub(crate) scope: InstrumentationScope,
    /// A `Span` in protobuf.
    pub(crate) bytes: Vec<u8>,
}

impl Entry {
    pub(crate) fn encode(self) -> EncodedSpan {
        match self {
            Self::Plain(span) => span.into(),
            Self::Encoded(span) => span,
        }
    }
}

impl From<SpanData> for EncodedSpan {
    fn from(mut span: SpanData) -> Self {
        let scope = std::mem::take(&mut span.instrumentation_scope);
        Self { scope, bytes: Span::from(span).encode_to_vec() }
    }
}
