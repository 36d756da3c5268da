//! JSON that stays in its own text, so that a change to one member leaves every other byte as it was.

use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::event::lenient_value;

/// A value's text. That of a missing member is empty.
#[derive(Clone, Copy, Default)]
pub(super) struct Json<'a>(pub(super) &'a str);

/// An object's keys and values. Any other value has none.
#[derive(Default)]
pub(super) struct Object<'a>(Vec<(Json<'a>, Json<'a>)>);

/// A request's id or a progress token, however it was spelled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Id {
    Text(String),
    Number(String),
}

impl<'a> Json<'a> {
    /// `None` unless all of `text` is one value.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let (value, rest) = Self::first(text)?;
        rest.trim_ascii().is_empty().then_some(value)
    }

    fn first(text: &'a str) -> Option<(Self, &'a str)> {
        let text = text.trim_ascii_start();
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        text.split_at_checked(values.byte_offset()).map(|(value, rest)| (Self(value), rest))
    }

    /// The values after `bracket`, as far as they are whole.
    fn parts(self, bracket: char) -> impl Iterator<Item = Self> {
        let mut rest = self.0.trim_ascii_start().strip_prefix(bracket);
        std::iter::from_fn(move || {
            let (part, after) = Self::first(rest?)?;
            rest = after.trim_ascii_start().strip_prefix([',', ':']);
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
        Object(std::iter::from_fn(|| Some((parts.next()?, parts.next()?))).collect())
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

    /// A string. One with half a surrogate pair keeps its escapes.
    pub(super) fn text(self) -> Option<String> {
        let escaped = self.0.strip_prefix('"')?.strip_suffix('"')?;
        Some(serde_json::from_str(self.0).unwrap_or_else(|_| escaped.to_owned()))
    }

    pub(super) fn is(self, text: &str) -> bool {
        match self.0.contains('\\') {
            true => self.text().is_some_and(|it| it == text),
            false => self.0.strip_prefix('"').and_then(|it| it.strip_suffix('"')) == Some(text),
        }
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
        self.0.iter().rfind(|member| member.0.is(key)).map(|member| member.1).unwrap_or_default()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = Json<'a>> {
        self.0.iter().map(|member| member.1)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Id {
    pub(super) fn as_str(&self) -> &str {
        let (Self::Text(text) | Self::Number(text)) = self;
        text
    }
}
