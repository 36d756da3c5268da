//! Copies spans in any format into OTLP requests, without their secrets and, if asked, without their
//! content. Every figure is the same from the copy as from the original.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use opentelemetry::SpanId;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest as Request;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{
    AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList,
};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status};
use prost::Message;
use regex::{Captures, Regex};
use serde_json::Value as Tree;

use super::content::is_content;
use super::dialects::{Dialect, Fact, Subject, keys_of};
use super::formats::Take;
use super::payload::{self, ErrorResult};
use super::reader::METADATA_OBJECT;
use super::value::{Attributes, MAX_TREE_BYTES, Value};
use super::wire::{Item, Origin, Part, Place};
use crate::model::names::attr;
use crate::model::span::{EncodedSpans, Role};
use crate::pairing::scrub::{Scrubber, Secret};

/// A request ends once it has about this much, in protobuf.
const REQUEST_BYTES: usize = 256 << 10;

/// Of one span's texts. Each gets at most half of what is left, so that a long one spares the rest.
const SPAN_BYTES: usize = 2 << 20;

/// About what an attribute takes besides its texts.
const ATTRIBUTE_BYTES: usize = 64;

/// Which content a copy keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    Everything,
    /// A call's arguments and its result.
    OfTools,
    Nothing,
}

#[derive(Clone, Debug)]
pub(crate) struct Copier {
    scrubber: Arc<Scrubber>,
    keep: Keep,
    /// Its random key is never written, so nobody can test a guess against a digest.
    hasher: RandomState,
    /// Two ids must stay two, even if both have a secret.
    id_keys: Vec<&'static str>,
}

impl Copier {
    pub(crate) fn new(scrubber: Arc<Scrubber>, keep: Keep) -> Self {
        let ids = [Fact::RunId, Fact::CallId, Fact::ResponseId, Fact::Conversation].map(keys_of);
        let id_keys =
            ids.into_iter().flatten().chain([attr::RUN_ID, attr::PARENT_RUN_ID]).collect();
        Self { scrubber, keep, hasher: RandomState::new(), id_keys }
    }

    /// Gives `take` the spans that `read` hands over, and a sentence on each that is set aside. The
    /// last request is returned instead, for the caller to drop if the reading has failed.
    pub(crate) fn each<T>(
        &self,
        read: impl FnOnce(Take<'_>) -> T,
        mut take: impl FnMut(Result<Request, String>),
    ) -> (T, Option<Request>) {
        let (mut request, mut bytes, mut service) = (Request::default(), 0, String::new());
        let (mut origin, mut is_new_origin) = (self.origin(&Origin::default()), true);
        let result = read(&mut |item| match item {
            Item::Origin(new) => {
                service = new.resource.text(attr::SERVICE).unwrap_or_default().into();
                (origin, is_new_origin) = (self.origin(new), true);
            }
            Item::Span(wire) => match self.span(&Subject { wire, service: &service }) {
                Err(why) => take(Err(why)),
                Ok(span) => {
                    if bytes >= REQUEST_BYTES {
                        take(Ok(std::mem::take(&mut request)));
                        (bytes, is_new_origin) = (0, true);
                    }
                    if std::mem::take(&mut is_new_origin) {
                        request.resource_spans.push(origin.clone());
                        bytes += origin.encoded_len();
                    }
                    bytes += span.encoded_len();
                    let group = request.resource_spans.last_mut().map(|it| &mut it.scope_spans[0]);
                    group.map(|group| group.spans.push(span));
                }
            },
        });
        (result, (bytes > 0).then_some(request))
    }

    /// A resource with one scope, which has no span yet.
    fn origin(&self, Origin { resource, scope }: &Origin<'_>) -> ResourceSpans {
        let mut writer =
            Writer { copier: self, secrets: Vec::new(), call: None, room: REQUEST_BYTES };
        let resource = Resource { attributes: writer.attributes(resource), ..Resource::default() };
        let scope = InstrumentationScope {
            name: writer.text(&scope.name),
            version: writer.text(&scope.version),
            attributes: writer.attributes(&scope.attributes),
            ..InstrumentationScope::default()
        };
        let scope_spans = vec![ScopeSpans { scope: Some(scope), ..ScopeSpans::default() }];
        ResourceSpans { resource: Some(resource), scope_spans, ..ResourceSpans::default() }
    }

    fn span(&self, subject: &Subject<'_, '_>) -> Result<Span, String> {
        let (wire, dialect) = (subject.wire, Dialect::of(subject));
        let Place { trace, id, parent, start, end } = wire.place(&self.scrubber)?;
        let call = (dialect.kind(subject).0 == Role::Call).then_some(dialect);
        let arguments = call.and_then(|dialect| payload::arguments(dialect, subject));
        let secrets = arguments.iter().flat_map(|it| self.scrubber.secrets_in(it)).collect();
        let mut writer = Writer { copier: self, secrets, call, room: SPAN_BYTES };

        let (name, message) = (writer.text(&wire.name), writer.text(&wire.status.message));
        let mut attributes = writer.attributes(&wire.attributes);
        // Scrubbing may change arguments and results too, so these go with every copy.
        let digest = arguments.map(|it| format!("{:016x}", self.hasher.hash_one(it.to_string())));
        let error = call.filter(|_| !wire.is_ours()).and_then(|it| ErrorResult::of(it, subject));
        for (key, text) in [
            (attr::ARGUMENTS_DIGEST, digest),
            (attr::ERROR_RESULT, error.map(|it| it.mark().into())),
        ] {
            let text = text.filter(|_| wire.attributes.get(key).is_none());
            attributes.extend(text.map(|text| pair(key.into(), Any::StringValue(text))));
        }
        Ok(Span {
            trace_id: trace.to_be_bytes().into(),
            span_id: id.to_be_bytes().into(),
            parent_span_id: if parent == 0 { Vec::new() } else { parent.to_be_bytes().into() },
            name,
            kind: if (0..=5).contains(&wire.kind) { wire.kind } else { 0 },
            start_time_unix_nano: start,
            end_time_unix_nano: end,
            attributes,
            events: wire.events.list.iter().filter_map(|it| writer.event(it)).collect(),
            links: wire.links.list.iter().filter_map(|it| writer.link(it)).collect(),
            status: Some(Status { message, code: wire.status.code }),
            ..Span::default()
        })
    }
}

/// Copies the parts of one span.
struct Writer<'a> {
    copier: &'a Copier,
    /// Those in its arguments, which any of its texts may quote.
    secrets: Vec<Secret>,
    /// Its dialect, if it is a call.
    call: Option<&'static Dialect>,
    room: usize,
}

impl Writer<'_> {
    /// Says whether there is room for one more attribute, event or link.
    fn take_room(&mut self) -> bool {
        self.room = self.room.saturating_sub(ATTRIBUTE_BYTES);
        self.room > 0
    }

    fn event(&mut self, Part { name, time, attributes, .. }: &Part<'_>) -> Option<Event> {
        let is_kept = |(key, value): &(Cow<'_, str>, _)| self.keeps(key, value);
        // Such an event is one message, or one chunk of a reply.
        let is_message = name.starts_with("gen_ai.")
            && self.copier.keep != Keep::Everything
            && (attributes.0.is_empty() || !attributes.0.iter().all(is_kept));
        (!is_message && self.take_room()).then(|| Event {
            time_unix_nano: *time,
            name: self.text(name),
            attributes: self.attributes(attributes),
            ..Event::default()
        })
    }

    fn link(&mut self, Part { trace, id, attributes, .. }: &Part<'_>) -> Option<Link> {
        self.take_room().then(|| Link {
            trace_id: trace.to_be_bytes().into(),
            span_id: id.to_be_bytes().into(),
            attributes: self.attributes(attributes),
            ..Link::default()
        })
    }

    fn keeps(&self, key: &str, value: &Value<'_>) -> bool {
        let is_of_tool = |dialect: &Dialect| {
            [Fact::Arguments, Fact::Result].iter().any(|&it| dialect.has_under(it, key))
        };
        match self.copier.keep {
            Keep::Everything => true,
            Keep::OfTools if self.call.is_some_and(is_of_tool) => true,
            _ => {
                !(is_content(key, value)
                    || key.ends_with(".email")
                    || self.call.is_some_and(is_of_tool))
            }
        }
    }

    fn attributes(&mut self, attributes: &Attributes<'_>) -> Vec<KeyValue> {
        let mut copies = Vec::with_capacity(attributes.0.len() + 2);
        for (key, value) in &attributes.0 {
            if self.keeps(key, value) && self.take_room() {
                copies.push(pair(self.text(key), self.value(key, value)));
            }
        }
        copies
    }

    fn value(&mut self, key: &str, value: &Value<'_>) -> Any {
        let scrubber = &self.copier.scrubber;
        let tree = match value.string() {
            Some(id) if self.copier.id_keys.contains(&key) => {
                return self.string(&scrubber.id(&id));
            }
            // It has to stay JSON, and its keys say what is a secret.
            Some(text)
                if key == METADATA_OBJECT
                    && text.len() <= MAX_TREE_BYTES
                    && let Ok(tree @ Tree::Object(_)) = serde_json::from_str(&text) =>
            {
                let json = self.json(&tree);
                return Any::StringValue(self.without_addresses(json));
            }
            Some(text) => return self.string(scrubber.hidden(key, &text)),
            None => value.tree(),
        };
        match &tree {
            _ if scrubber.secrecy(key).hides(&tree) => self.string(crate::util::text::REDACTED),
            Tree::Array(_) | Tree::Object(_) => {
                let json = self.json(&tree);
                let json = self.without_addresses(json);
                any(serde_json::from_str(&json).unwrap_or(json.into()))
            }
            Tree::String(text) => self.string(text),
            _ => any(tree),
        }
    }

    fn json(&mut self, tree: &Tree) -> String {
        let (json, _) = self.copier.scrubber.json_text(tree, &self.secrets, self.room / 2);
        self.room -= json.len();
        json
    }

    fn string(&mut self, text: &str) -> Any {
        Any::StringValue(self.text(text))
    }

    fn text(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        self.copier.scrubber.clean(&mut text, &self.secrets, self.room / 2);
        self.room -= text.len();
        self.without_addresses(text)
    }

    /// Puts a digest in place of each email address, so that users can still be told apart.
    fn without_addresses(&self, text: String) -> String {
        static ADDRESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r"(?:\\[nrt])?([\w.%+-]+@(?:[\w-]+\.)+[A-Za-z]{2,})\b").ok()
        });
        let digest = |found: &Captures<'_>| {
            let escape = &found[0][..found[0].len() - found[1].len()];
            format!("{escape}[email {:08x}]", self.copier.hasher.hash_one(&found[1]) as u32)
        };
        let may_have_one = self.copier.keep != Keep::Everything && text.contains('@');
        match ADDRESS.as_ref().filter(|_| may_have_one).map(|it| it.replace_all(&text, digest)) {
            Some(Cow::Owned(clean)) => clean,
            _ => text,
        }
    }
}

pub(crate) fn spans_of(request: &Request) -> impl Iterator<Item = &Span> {
    request.resource_spans.iter().flat_map(|it| &it.scope_spans).flat_map(|it| &it.spans)
}

pub(crate) fn encoded(request: &Request) -> EncodedSpans {
    let id = |span: &Span| SpanId::from_bytes(span.span_id[..].try_into().unwrap_or_default());
    EncodedSpans { request: request.encode_to_vec(), ids: spans_of(request).map(id).collect() }
}

fn pair(key: String, value: Any) -> KeyValue {
    KeyValue { key, value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() }
}

fn any(tree: Tree) -> Any {
    match tree {
        Tree::Null => Any::StringValue(String::new()),
        Tree::Bool(flag) => Any::BoolValue(flag),
        Tree::Number(number) => {
            number.as_i64().map_or(Any::DoubleValue(number.as_f64().unwrap_or(0.0)), Any::IntValue)
        }
        Tree::String(text) => Any::StringValue(text),
        Tree::Array(items) => Any::ArrayValue(ArrayValue {
            values: items.into_iter().map(|item| AnyValue { value: Some(any(item)) }).collect(),
        }),
        Tree::Object(members) => Any::KvlistValue(KeyValueList {
            values: members.into_iter().map(|(key, value)| pair(key, any(value))).collect(),
        }),
    }
}
