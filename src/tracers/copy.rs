//! Copies spans in any format into lines of OTLP/JSON, without their secrets and, if asked, without
//! their content. Every figure is the same from the copy as from the original.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde_json::Value as Tree;

use super::dialects::{Dialect, Fact, Subject};
use super::formats::Take;
use super::formats::otlp_writer::{Request, Writer};
use super::keys::{Key, Keys};
use super::payload::{self, ErrorResult};
use super::reader::METADATA_OBJECT;
use super::value::{Attributes, MAX_TREE_BYTES, Value};
use super::wire::{Item, Origin, Part};
use crate::model::names::attr;
use crate::model::span::Role;
use crate::pairing::digest::Digester;
use crate::pairing::scrub::{Scrubber, Secret};
use crate::util::text::REDACTED;

/// A request ends once it is this long.
const REQUEST_BYTES: usize = 512 << 10;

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
    keys: Keys,
    keep: Keep,
    digester: Digester,
}

impl Copier {
    pub(crate) fn new(scrubber: Arc<Scrubber>, keep: Keep) -> Self {
        Self { keys: Keys::new(&scrubber), scrubber, keep, digester: Digester::default() }
    }

    /// Gives `take` the spans that `read` hands over, and a sentence on each that is set aside. The
    /// last request is returned instead, for the caller to drop if the reading has failed.
    pub(crate) fn each<T>(
        &self,
        read: impl FnOnce(Take<'_>) -> T,
        mut take: impl FnMut(Result<Request, String>),
    ) -> (T, Option<Request>) {
        let (mut request, mut service) = (Request::default(), String::new());
        let (mut origin, mut is_new_origin) = (self.origin(&Origin::default()), true);
        let result = read(&mut |item| match item {
            Item::Origin(new) => {
                service = new.resource.text(attr::SERVICE).unwrap_or_default().into();
                (origin, is_new_origin) = (self.origin(new), true);
            }
            Item::Span(wire) => {
                let place = match wire.place(&self.scrubber) {
                    Ok(place) => place,
                    Err(why) => return take(Err(why)),
                };
                if request.json.len() >= REQUEST_BYTES {
                    take(Ok(std::mem::take(&mut request).finish()));
                    is_new_origin = true;
                }
                let origin = std::mem::take(&mut is_new_origin).then_some(&origin[..]);
                request.span(origin, &place, |out| {
                    self.span(&Subject { wire, service: &service }, out)
                });
            }
        });
        (result, (!request.ids.is_empty()).then(|| request.finish()))
    }

    fn origin(&self, Origin { resource, scope }: &Origin<'_>) -> Vec<u8> {
        let mut copy = Copy { copier: self, secrets: Vec::new(), call: None, room: REQUEST_BYTES };
        let [resource, scope] =
            [(resource, None), (&scope.attributes, Some(scope))].map(|(attributes, scope)| {
                Writer::object(|out| {
                    for (key, text) in
                        scope.iter().flat_map(|it| [("name", &it.name), ("version", &it.version)])
                    {
                        out.text(key, &copy.text(text));
                    }
                    out.list("attributes", |out| copy.attributes(attributes, out));
                })
            });
        Request::origin(&resource, &scope)
    }

    /// Writes all of a span but its ids and times.
    fn span(&self, subject: &Subject<'_, '_>, out: &mut Writer<'_>) {
        let (wire, dialect) = (subject.wire, Dialect::of(subject));
        let call = (dialect.kind(subject).0 == Role::Call).then_some(dialect);
        let arguments = call.and_then(|dialect| payload::arguments(dialect, subject));
        let secrets = arguments.iter().flat_map(|it| self.scrubber.secrets_in(it)).collect();
        let mut copy = Copy { copier: self, secrets, call, room: SPAN_BYTES };

        out.text("name", &copy.text(&wire.name));
        out.number("kind", wire.kind.clamp(0, 5));
        out.member("status", |out| {
            out.number("code", wire.status.code.clamp(0, 2));
            out.text("message", &copy.text(&wire.status.message));
        });
        out.list("attributes", |out| {
            copy.attributes(&wire.attributes, out);
            // Scrubbing may change arguments and results too, so these go with every copy.
            let is_new = |key: &&str| wire.attributes.get(key).is_none();
            if let Some((key, arguments)) =
                Some(attr::ARGUMENTS_DIGEST).filter(is_new).zip(arguments)
            {
                out.attribute(key, &self.digester.of(&arguments).into());
            }
            let error =
                call.filter(|_| !wire.is_ours()).and_then(|it| ErrorResult::of(it, subject));
            if let Some((key, error)) = Some(attr::ERROR_RESULT).filter(is_new).zip(error) {
                out.string_attribute(key, error.mark());
            }
        });
        out.list("events", |out| wire.events.list.iter().for_each(|it| copy.event(it, out)));
        out.list("links", |out| wire.links.list.iter().for_each(|it| copy.link(it, out)));
    }
}

/// The copying of one span.
struct Copy<'a> {
    copier: &'a Copier,
    /// Those in its arguments, which any of its texts may quote.
    secrets: Vec<Secret>,
    /// Its dialect, if it is a call.
    call: Option<&'static Dialect>,
    room: usize,
}

impl Copy<'_> {
    /// Says whether there is room for one more attribute, event or link.
    fn take_room(&mut self, bytes: usize) -> bool {
        self.room = self.room.saturating_sub(ATTRIBUTE_BYTES + bytes);
        self.room > 0
    }

    fn event(&mut self, Part { name, time, attributes, .. }: &Part<'_>, out: &mut Writer<'_>) {
        let is_kept =
            |(name, value): &(Cow<'_, str>, _)| self.keeps(name, self.copier.keys.get(name), value);
        // Such an event is one message, or one chunk of a reply.
        let is_message = name.starts_with("gen_ai.")
            && self.copier.keep != Keep::Everything
            && (attributes.0.is_empty() || !attributes.0.iter().all(is_kept));
        if !is_message && self.take_room(0) {
            out.item(|out| {
                out.time("timeUnixNano", *time);
                out.text("name", &self.text(name));
                out.list("attributes", |out| self.attributes(attributes, out));
            });
        }
    }

    fn link(&mut self, Part { trace, id, attributes, .. }: &Part<'_>, out: &mut Writer<'_>) {
        if self.take_room(0) {
            out.item(|out| {
                out.ids(*trace, *id);
                out.list("attributes", |out| self.attributes(attributes, out));
            });
        }
    }

    fn keeps(&self, name: &str, key: Key, value: &Value<'_>) -> bool {
        let is_of_tool = || {
            let has_it = |dialect: &Dialect| {
                [Fact::Arguments, Fact::Result].iter().any(|&it| dialect.has_under(it, name))
            };
            key.may_be_of_tool && self.call.is_some_and(has_it)
        };
        match self.copier.keep {
            Keep::Everything => true,
            keep if is_of_tool() => keep == Keep::OfTools,
            _ => !key.is_content(value),
        }
    }

    fn attributes(&mut self, attributes: &Attributes<'_>, out: &mut Writer<'_>) {
        for (name, value) in &attributes.0 {
            let key = self.copier.keys.get(name);
            if self.keeps(name, key, value) && self.take_room(name.len()) {
                let shown = if key.is_clean { Cow::Borrowed(&**name) } else { self.text(name) };
                match value.string() {
                    Some(text) => out.string_attribute(&shown, &self.string(name, key, &text)),
                    None => out.attribute(&shown, &self.tree(key, value.tree())),
                }
            }
        }
    }

    fn string<'t>(&mut self, name: &str, key: Key, text: &'t str) -> Cow<'t, str> {
        match text {
            // Two ids must stay two, even if both have a secret.
            _ if key.is_id
                && let Cow::Owned(id) = self.copier.scrubber.id(text) =>
            {
                self.text(&id).into_owned().into()
            }
            // It has to stay JSON, and its keys say what is a secret.
            _ if name == METADATA_OBJECT
                && text.len() <= MAX_TREE_BYTES
                && let Ok(tree @ Tree::Object(_)) = serde_json::from_str(text) =>
            {
                self.json(&tree).into()
            }
            _ if !key.is_id && key.secrecy.hides_text(text) => REDACTED.into(),
            _ => self.text(text),
        }
    }

    fn tree(&mut self, key: Key, tree: Tree) -> Tree {
        match &tree {
            _ if key.secrecy.hides(&tree) => REDACTED.into(),
            Tree::Array(_) | Tree::Object(_) => {
                let json = self.json(&tree);
                serde_json::from_str(&json).unwrap_or(json.into())
            }
            Tree::String(text) => self.text(text).into(),
            _ => tree,
        }
    }

    fn json(&mut self, tree: &Tree) -> String {
        let (json, _) = self.copier.scrubber.json_text(tree, &self.secrets, self.room / 2);
        self.room -= json.len();
        self.without_addresses(json.into()).into()
    }

    fn text<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let text = self.copier.scrubber.cleaned(text, &self.secrets, self.room / 2);
        self.room = self.room.saturating_sub(text.len());
        self.without_addresses(text)
    }

    /// Puts a digest in place of each email address, so that users can still be told apart.
    fn without_addresses<'t>(&self, text: Cow<'t, str>) -> Cow<'t, str> {
        static ADDRESS: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"(\\[nrt])?([\w.%+-]+@(?:[\w-]+\.)+[A-Za-z]{2,})\b").ok());
        let digest = |found: &Captures<'_>| {
            let escape = found.get(1).map_or("", |it| it.as_str());
            format!("{escape}[email {:08x}]", self.copier.digester.of(&found[2].into()) as u32)
        };
        match self.copier.keep != Keep::Everything && text.contains('@') {
            true if let Some(address) = &*ADDRESS => {
                address.replace_all(&text, digest).into_owned().into()
            }
            _ => text,
        }
    }
}
