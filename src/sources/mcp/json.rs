//! JSON that stays in its own text, so that a change to one member leaves every other byte as it was.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::model::event::lenient_value;

/// A value's text. That of a missing member is empty.
#[derive(Clone, Copy, Default)]
pub(super) struct Json<'a>(pub(super) &'a str);

/// An object's keys and values. Any other value has none.
#[derive(Default)]
pub(super) struct Object<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

/// A request's id or a progress token, however it was spelled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Id {
    Text(String),
    Number(String),
}

impl<'a> Json<'a> {
    /// `None` unless all of `text` is one value.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str::<IgnoredAny>(text).ok().map(|_| Self(text.trim_ascii()))
    }

    /// Splits off the first value. `None` if nothing shows that it is whole.
    fn first(text: &'a str) -> Option<(Self, &'a str)> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let (value, rest) = text.split_at(values.byte_offset());
        (!rest.is_empty()).then(|| (Self(value.trim_ascii_start()), rest.trim_ascii_start()))
    }

    /// The values after `bracket`, as far as they are whole.
    fn parts(self, bracket: char) -> impl Iterator<Item = Self> {
        let mut rest = self.0.trim_ascii_start().strip_prefix(bracket);
        std::iter::from_fn(move || {
            let (part, after) = Self::first(rest?)?;
            rest = after.strip_prefix([',', ':']);
            Some(part)
        })
    }

    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        self.parts('[')
    }

    /// The items of a batch, or else itself.
    pub(super) fn messages(self) -> impl Iterator<Item = Self> {
        self.items().chain(self.is_object().then_some(self))
    }

    pub(super) fn object(self) -> Object<'a> {
        let mut parts = self.parts('{');
        Object(std::iter::from_fn(|| Some((parts.next()?.string()?, parts.next()?))).collect())
    }

    pub(super) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub(super) fn is_missing(self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_given(self) -> bool {
        !matches!(self.0, "" | "null")
    }

    pub(super) fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub(super) fn value(self) -> Value {
        if self.is_missing() { Value::Null } else { lenient_value(self.0) }
    }

    /// One with half a surrogate pair keeps its escapes.
    fn string(self) -> Option<Cow<'a, str>> {
        let escaped = self.0.strip_prefix('"')?.strip_suffix('"')?;
        let unescaped = escaped.contains('\\').then(|| serde_json::from_str(self.0).ok());
        Some(unescaped.flatten().map_or(escaped.into(), Cow::Owned))
    }

    pub(super) fn text(self) -> Option<String> {
        self.string().map(Cow::into_owned)
    }

    pub(super) fn is(self, text: &str) -> bool {
        self.string().is_some_and(|it| it == text)
    }

    pub(super) fn is_id(self) -> bool {
        self.0.starts_with(|first| matches!(first, '"' | '-' | '0'..='9'))
    }

    pub(super) fn id(self) -> Option<Id> {
        let whole = || self.0.parse::<i128>().map(|it| it.to_string());
        let number = || whole().or_else(|_| self.0.parse::<f64>().map(|it| it.to_string())).ok();
        self.text().map(Id::Text).or_else(|| number().map(Id::Number))
    }

    /// Where it is in the text that it was parsed from.
    pub(super) fn place_in(self, text: &str) -> Range<usize> {
        let start = self.0.as_ptr().addr() - text.as_ptr().addr();
        start..start + self.0.len()
    }
}

impl<'a> Object<'a> {
    /// Of two members with one key the last counts, as it does in JavaScript and Python.
    pub(super) fn get(&self, key: &str) -> Json<'a> {
        self.0.iter().rfind(|member| member.0 == key).map(|member| member.1).unwrap_or_default()
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&str, Json<'a>)> {
        self.0.iter().map(|(key, value)| (&**key, *value))
    }

    pub(super) fn values(&self) -> impl Iterator<Item = Json<'a>> {
        self.0.iter().map(|member| member.1)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Id {
    /// Turns a number into text, and text into a number.
    pub(super) fn respell(&mut self) {
        *self = match self {
            Self::Text(text) => Self::Number(std::mem::take(text)),
            Self::Number(text) => Self::Text(std::mem::take(text)),
        };
    }

    pub(super) fn as_str(&self) -> &str {
        let (Self::Text(text) | Self::Number(text)) = self;
        text
    }
}
