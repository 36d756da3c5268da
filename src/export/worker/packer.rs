//! Encodes spans one at a time into requests of a bounded size.
//!
//! A span is several times smaller in protobuf than as `SpanData`, so encoding it at once lets the
//! same queue ride out a much longer outage. opentelemetry-proto encodes every message; this only
//! nests them, which protobuf allows because a repeated field can be appended to a finished message.

use std::ops::Range;
use std::time::Instant;

use opentelemetry::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1 as resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans};
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use opentelemetry_sdk::Resource;
use prost::Message;

use super::batch::{Backlog, Batch};
use crate::export::queue::{EncodedSpan, Parcel};

/// The keys of `ExportTraceServiceRequest.resource_spans`, `ResourceSpans.scope_spans` and
/// `ScopeSpans.spans`: the field's number, and 2 for a length-delimited value.
const RESOURCE_SPANS: u8 = 1 << 3 | 2;
const SCOPE_SPANS: u8 = 2 << 3 | 2;
const SPANS: u8 = 2 << 3 | 2;

/// The most that a key and a length add to a value.
const FIELD_OVERHEAD: usize = 6;

/// A receiver that refuses everything for a while must not leave us sending spans one by one.
const SMALLEST_TARGET: usize = 8 * 1024;

pub(super) struct Packer {
    /// A batch is sealed before a span would take it past this many bytes.
    target: usize,
    open: Option<OpenBatch>,
}

/// Spans stay in order, so a scope appears once for each run of its spans.
struct OpenBatch {
    serials: Range<u64>,
    due: Instant,
    /// A `ResourceSpans` with every finished run.
    resource_spans: Vec<u8>,
    /// The scope of the current run, and the run as a `ScopeSpans`.
    scope: InstrumentationScope,
    scope_spans: Vec<u8>,
}

impl Packer {
    pub(super) fn new(target: usize) -> Self {
        Self { target, open: None }
    }

    /// Adds the parcel's spans to the open batch, and puts each batch that fills into `backlog`.
    pub(super) fn pack(
        &mut self,
        parcel: Parcel,
        resource: Option<&Resource>,
        backlog: &mut Backlog,
    ) {
        for (serial, span) in (parcel.first..).zip(parcel.spans) {
            let EncodedSpan { scope, bytes } = span.encode();
            if self.bytes() + FIELD_OVERHEAD + bytes.len() > self.target
                && let Some(full) = self.seal()
            {
                backlog.insert(full);
            }
            let open = self.open.get_or_insert_with(|| OpenBatch {
                serials: serial..serial,
                due: parcel.due,
                resource_spans: empty_resource_spans(resource),
                scope: scope.clone(),
                scope_spans: empty_scope_spans(&scope),
            });
            if open.scope != scope {
                append_field(&mut open.resource_spans, SCOPE_SPANS, &open.scope_spans);
                open.scope_spans = empty_scope_spans(&scope);
                open.scope = scope;
            }
            append_field(&mut open.scope_spans, SPANS, &bytes);
            open.serials.end += 1;
        }
    }

    pub(super) fn seal(&mut self) -> Option<Batch> {
        let OpenBatch { serials, mut resource_spans, scope_spans, .. } = self.open.take()?;
        append_field(&mut resource_spans, SCOPE_SPANS, &scope_spans);
        let mut request = Vec::new();
        append_field(&mut request, RESOURCE_SPANS, &resource_spans);
        Some(Batch { serials, request: request.into(), in_doubt: false })
    }

    /// The size of the open batch, never less than that of the request it becomes.
    pub(super) fn bytes(&self) -> usize {
        self.open.as_ref().map_or(0, |open| {
            2 * FIELD_OVERHEAD + open.resource_spans.len() + open.scope_spans.len()
        })
    }

    /// When the open batch should leave, full or not.
    pub(super) fn due(&self) -> Option<Instant> {
        self.open.as_ref().map(|open| open.due)
    }

    /// Makes the open batch due if it starts below the serial number `urgent_below`.
    pub(super) fn hurry(&mut self, urgent_below: u64, now: Instant) {
        if let Some(open) = &mut self.open
            && open.serials.start < urgent_below
        {
            open.due = now;
        }
    }

    /// Learns from a batch that proved too large, so that not every later one has to be halved.
    pub(super) fn stay_below(&mut self, bytes: usize) {
        self.target = self.target.min((bytes / 2).max(SMALLEST_TARGET));
    }
}

fn append_field(message: &mut Vec<u8>, key: u8, value: &[u8]) {
    message.reserve(1 + prost::length_delimiter_len(value.len()) + value.len());
    message.push(key);
    // Encoding fails only for want of room, and a vector grows.
    let _ = prost::encode_length_delimiter(value.len(), message);
    message.extend_from_slice(value);
}

fn empty_resource_spans(resource: Option<&Resource>) -> Vec<u8> {
    let ResourceAttributesWithSchema { attributes, schema_url } =
        resource.map(Into::into).unwrap_or_default();
    ResourceSpans {
        resource: Some(resource::Resource { attributes: attributes.0, ..Default::default() }),
        scope_spans: Vec::new(),
        schema_url: schema_url.unwrap_or_default(),
    }
    .encode_to_vec()
}

fn empty_scope_spans(scope: &InstrumentationScope) -> Vec<u8> {
    ScopeSpans {
        scope: Some((scope, None).into()),
        spans: Vec::new(),
        schema_url: scope.schema_url().unwrap_or_default().into(),
    }
    .encode_to_vec()
}
