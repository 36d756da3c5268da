//! Turns a stored span into a [`Span`]. Any tracer may have written it under any rules, so all of
//! its text is scrubbed here, before it is cut.

use std::sync::Arc;

use compact_str::CompactString;

use super::dialects;
use super::formats::Take;
use super::wire::{Item, Origin, Place, WireSpan};
use crate::model::event::Outcome;
use crate::model::names::attr;
use crate::model::span::{Flags, Role, Span, SpanError, Text, pack};
use crate::pairing::scrub::Scrubber;
use crate::util::text::prefix;

/// Of a name, and of an attribute's value.
const NAME_BYTES: usize = 256;
const MESSAGE_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, Default)]
pub(crate) struct SpanReader {
    pub(crate) scrubber: Arc<Scrubber>,
    /// Whether to keep the attributes that a span has no field for.
    pub(crate) keeps_attributes: bool,
}

impl SpanReader {
    /// Gives `take` each span that `read` hands over, or else a sentence on why it is set aside.
    pub(crate) fn each<T>(
        &self,
        read: impl FnOnce(Take<'_>) -> T,
        mut take: impl FnMut(Result<Span, String>),
    ) -> T {
        let (mut service, mut resource) = (CompactString::default(), String::new());
        read(&mut |item| match item {
            Item::Origin(origin) => (service, resource) = self.origin(origin),
            Item::Span(wire) => take(self.span(wire).map(|mut span| {
                span.set(Text::Service, &service);
                span.set(Text::Resource, &resource);
                span
            })),
        })
    }

    fn origin(&self, Origin { resource }: &Origin<'_>) -> (CompactString, String) {
        let mut kept = String::new();
        for (key, value) in
            resource.0.iter().filter(|it| self.keeps_attributes && it.0 != attr::SERVICE)
        {
            pack(&mut kept, &self.scrubber.text(key), &self.value(key, &value.text(), NAME_BYTES));
        }
        (self.name(&resource.text(attr::SERVICE).unwrap_or_default()), kept)
    }

    fn span(&self, wire: &WireSpan<'_>) -> Result<Span, String> {
        let name = self.name(&wire.name);
        let Place { trace, id, parent, start, end } = wire
            .place()
            .map_err(|defect| format!("span `{}` is set aside: {defect}", prefix(&name, 100)))?;
        let mut span = Span { parent, ..Span::new(trace, id, &name, start, end) };
        let has = |key| wire.attributes.get(key).is_some();
        let is_notice = !has(attr::OUTCOME) && has(attr::OPEN_MS);
        let is_ours = has(attr::OUTCOME) || is_notice;

        let mut kept = String::new();
        for (key, value) in &wire.attributes.0 {
            let has_field = is_ours
                && !key.starts_with(attr::METADATA)
                && span.take_attribute(key, &value.text());
            if self.keeps_attributes && !has_field {
                let value = self.value(key, &value.text(), NAME_BYTES);
                pack(&mut kept, &self.scrubber.text(key), &value);
            }
        }
        if is_ours {
            span.flags |= Flags::OURS;
            span.role = if is_notice { Role::Notice } else { span.own_role(has(attr::PHASE)) };
        } else {
            dialects::interpret(wire, &mut span);
        }
        self.scrub_names(&mut span);
        span.set(Text::Attributes, &kept);

        if span.outcome == Outcome::Failed {
            span.failure = Some(Box::new(self.failure(wire)));
        } else if end == 0 {
            (span.outcome, span.flags) = (Outcome::Unfinished, span.flags | Flags::ENDLESS);
        }
        // A span that runs backwards must not pass for an instant.
        span.flags.set(Flags::UNVERIFIED, end < start || span.has(Flags::UNVERIFIED));
        Ok(span)
    }

    fn scrub_names(&self, span: &mut Span) {
        for text in [Text::Agent, Text::Model, Text::Tool, Text::Phase] {
            let name = self.name(span.text(text));
            if name != span.text(text) {
                span.set(text, &name);
            }
        }
        for text in [Text::RunId, Text::ParentRunId, Text::CallId, Text::Conversation] {
            if let std::borrow::Cow::Owned(clean) = self.scrubber.id(span.text(text)) {
                span.set(text, &clean);
            }
        }
    }

    fn failure(&self, wire: &WireSpan<'_>) -> SpanError {
        let mut failure = SpanError { message: self.message(&wire.message), ..Default::default() };
        let attributes =
            [&wire.attributes].into_iter().chain(wire.exceptions()).flat_map(|it| &it.0);
        for (key, value) in attributes.filter(|it| SpanError::takes(&it.0)) {
            let value = match &**key {
                attr::EXCEPTION_MESSAGE => self.message(&value.text()),
                _ => self.value(key, &value.text(), MESSAGE_BYTES),
            };
            failure.set(&self.scrubber.text(key), &value);
        }
        failure
    }

    fn name(&self, name: &str) -> CompactString {
        prefix(&self.scrubber.text(name), 4 * NAME_BYTES).into()
    }

    fn message(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.scrubber.clean_message(&mut text, &[], MESSAGE_BYTES);
        text
    }

    fn value(&self, key: &str, value: &str, limit: usize) -> String {
        let mut value = self.scrubber.hidden(key, value).to_owned();
        self.scrubber.clean(&mut value, &[], limit);
        value
    }
}
