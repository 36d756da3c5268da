//! Writes OTLP/JSON, and leaves out what is empty. The generated types would write every field, and
//! allocate each.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::Value as Tree;

use crate::model::span::EncodedSpans;
use crate::tracers::wire::Place;
use crate::util::clock::Nanos;

/// A request, with the ids of its spans.
#[derive(Default)]
pub(crate) struct Request {
    pub(crate) json: Vec<u8>,
    pub(crate) ids: Vec<u64>,
}

/// Ends the spans of one scope and resource.
const END_OF_ORIGIN: &[u8] = b"]}]}";

impl Request {
    /// What stands before the spans of a resource and a scope, which are objects.
    pub(in crate::tracers) fn origin(resource: &[u8], scope: &[u8]) -> Vec<u8> {
        [br#"{"resource":"#, resource, br#","scopeSpans":[{"scope":"#, scope, br#","spans":["#]
            .concat()
    }

    /// Adds a span, with an [`origin`](Self::origin) unless it has that of the span before.
    pub(in crate::tracers) fn span(
        &mut self,
        origin: Option<&[u8]>,
        place: &Place,
        rest: impl FnOnce(&mut Writer<'_>),
    ) {
        if let Some(origin) = origin {
            let before: [&[u8]; 2] = if self.ids.is_empty() {
                [br#"{"resourceSpans":"#, b"["]
            } else {
                [END_OF_ORIGIN, b","]
            };
            before.into_iter().chain([origin]).for_each(|bytes| self.json.extend_from_slice(bytes));
        }
        self.ids.push(place.id);
        Writer(&mut self.json).item(|out| {
            out.ids(place.trace, place.id);
            if place.parent != 0 {
                out.hex("parentSpanId", &place.parent.to_be_bytes());
            }
            out.time("startTimeUnixNano", place.start);
            out.time("endTimeUnixNano", place.end);
            rest(out);
        });
    }

    pub(in crate::tracers) fn finish(mut self) -> Self {
        self.json.extend([END_OF_ORIGIN, b"]}"].concat());
        self
    }

    /// In protobuf, for an exporter.
    pub(crate) fn encoded(self) -> Result<EncodedSpans, String> {
        let request: ExportTraceServiceRequest = serde_json::from_slice(&self.json)
            .map_err(|error| format!("some spans cannot be encoded: {error}"))?;
        Ok(EncodedSpans {
            request: request.encode_to_vec(),
            ids: self.ids.into_iter().map(Into::into).collect(),
        })
    }
}

/// Adds members to an object, or items to a list. Writing to memory cannot fail.
pub(in crate::tracers) struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    pub(in crate::tracers) fn object(members: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
        let mut json = Vec::new();
        Writer(&mut json).item(members);
        json
    }

    #[inline]
    fn separate(&mut self) {
        if !matches!(self.0.last(), None | Some(b'{' | b'[' | b':')) {
            self.0.push(b',');
        }
    }

    #[inline]
    fn key(&mut self, key: &str) {
        self.separate();
        [b"\"", key.as_bytes(), b"\":"]
            .into_iter()
            .for_each(|bytes| self.0.extend_from_slice(bytes));
    }

    #[inline]
    fn json(&mut self, key: &str, value: &(impl serde::Serialize + ?Sized)) {
        self.key(key);
        let _ = serde_json::to_writer(&mut *self.0, value);
    }

    #[inline]
    pub(in crate::tracers) fn item(&mut self, members: impl FnOnce(&mut Writer<'_>)) {
        self.separate();
        self.0.push(b'{');
        members(self);
        self.0.push(b'}');
    }

    #[inline]
    pub(in crate::tracers) fn member(&mut self, key: &str, members: impl FnOnce(&mut Writer<'_>)) {
        self.key(key);
        self.item(members);
    }

    #[inline]
    pub(in crate::tracers) fn list(&mut self, key: &str, items: impl FnOnce(&mut Writer<'_>)) {
        let before = self.0.len();
        self.key(key);
        self.0.push(b'[');
        items(self);
        // The generated types need `values` even if there are none.
        if self.0.ends_with(b"[") && key != "values" {
            self.0.truncate(before)
        } else {
            self.0.push(b']')
        }
    }

    pub(in crate::tracers) fn text(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.json(key, text);
        }
    }

    pub(in crate::tracers) fn number(&mut self, key: &str, number: i32) {
        if number != 0 {
            self.json(key, &number);
        }
    }

    pub(in crate::tracers) fn time(&mut self, key: &str, time: Nanos) {
        self.quoted(key, &time);
    }

    /// Numbers of 64 bits are strings.
    fn quoted(&mut self, key: &str, number: &impl serde::Serialize) {
        self.key(key);
        self.0.push(b'"');
        let _ = serde_json::to_writer(&mut *self.0, number);
        self.0.push(b'"');
    }

    pub(in crate::tracers) fn ids(&mut self, trace: u128, span: u64) {
        self.hex("traceId", &trace.to_be_bytes());
        self.hex("spanId", &span.to_be_bytes());
    }

    fn hex(&mut self, key: &str, bytes: &[u8]) {
        let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        self.key(key);
        self.0.push(b'"');
        self.0.extend(digits.map(|digit| b"0123456789abcdef"[usize::from(digit)]));
        self.0.push(b'"');
    }

    pub(in crate::tracers) fn string_attribute(&mut self, key: &str, text: &str) {
        self.item(|out| {
            out.json("key", key);
            out.member("value", |out| out.json("stringValue", text));
        });
    }

    pub(in crate::tracers) fn attribute(&mut self, key: &str, value: &Tree) {
        self.item(|out| {
            out.json("key", key);
            out.member("value", |out| out.any(value));
        });
    }

    fn any(&mut self, value: &Tree) {
        match value {
            Tree::Null => self.json("stringValue", ""),
            Tree::String(text) => self.json("stringValue", text),
            Tree::Bool(flag) => self.json("boolValue", flag),
            Tree::Number(number) if number.is_i64() => self.quoted("intValue", number),
            Tree::Number(number) => self.json("doubleValue", &number.as_f64()),
            Tree::Array(items) => self.member("arrayValue", |out| {
                out.list("values", |out| {
                    items.iter().for_each(|item| out.item(|out| out.any(item)))
                });
            }),
            Tree::Object(members) => self.member("kvlistValue", |out| {
                out.list("values", |out| {
                    members.iter().for_each(|(key, value)| out.attribute(key, value))
                });
            }),
        }
    }
}
