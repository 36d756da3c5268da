//! Walks through JSON once, and leaves the values that nobody asks for as text.

mod mend;

use std::borrow::Cow;

use jiter::{Jiter, JiterError, Peek};

pub(crate) use self::mend::{mend, quote_long_integers};

pub(crate) type Parsed<T = ()> = Result<T, JiterError>;

/// A place in a JSON text. Each method consumes one value, and one of another shape is passed over.
pub(crate) struct Cursor<'a> {
    json: &'a str,
    parser: Jiter<'a>,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn new(json: &'a str) -> Self {
        Self { json, parser: Jiter::new(json.as_bytes()) }
    }

    /// The text of the next value.
    #[inline]
    pub(crate) fn raw(&mut self) -> Parsed<&'a str> {
        let (shape, start) = (self.parser.peek()?, self.parser.current_index());
        self.parser.known_skip(shape)?;
        Ok(&self.json[start..self.parser.current_index()])
    }

    pub(crate) fn skip(&mut self) -> Parsed {
        self.parser.next_skip()
    }

    /// A string's text, a number's digits, or else nothing.
    pub(crate) fn text(&mut self) -> Parsed<Cow<'a, str>> {
        let is_number = |json: &&str| json.starts_with(|it: char| it.is_ascii_digit());
        Ok(match self.parser.peek()? {
            Peek::String => borrowed(self.json, self.parser.known_str()?),
            _ => Some(self.raw()?).filter(is_number).unwrap_or_default().into(),
        })
    }

    pub(crate) fn is_at_object(&mut self) -> bool {
        self.parser.peek().is_ok_and(|shape| shape == Peek::Object)
    }

    /// Calls `member` with each key of an object. It must consume the key's value.
    #[inline]
    pub(crate) fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, Cow<'a, str>) -> Parsed,
    ) -> Parsed {
        if !self.is_at_object() {
            return self.skip();
        }
        let mut next = self.parser.known_object()?.map(|key| borrowed(self.json, key));
        while let Some(key) = next {
            member(self, key)?;
            next = self.parser.next_key()?.map(|key| borrowed(self.json, key));
        }
        Ok(())
    }

    /// Calls `item` at each item of a list. It must consume the item.
    pub(crate) fn list(&mut self, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        if self.parser.peek()? != Peek::Array {
            return self.skip();
        }
        let mut next = self.parser.known_array()?;
        while next.is_some() {
            item(self)?;
            next = self.parser.array_step()?;
        }
        Ok(())
    }

    /// Fails unless the text has ended.
    pub(crate) fn finish(&mut self) -> Parsed {
        self.parser.finish()
    }
}

/// The parser lends `text` out of `json`, unless it had to undo an escape.
#[inline]
fn borrowed<'a>(json: &'a str, text: &str) -> Cow<'a, str> {
    let start = text.as_ptr().addr().wrapping_sub(json.as_ptr().addr());
    let inside = json.get(start..start.wrapping_add(text.len()));
    inside.map_or_else(|| text.to_owned().into(), Cow::Borrowed)
}

/// The keys of an object, each with the text of its value. Any other text has none.
#[derive(Default)]
pub(crate) struct Members<'a>(pub(crate) Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Members<'a> {
    pub(crate) fn of(json: &'a str) -> Self {
        let mut members = Vec::new();
        let read = Cursor::new(json).object(|cursor, key| {
            members.push((key, cursor.raw()?));
            Ok(())
        });
        read.map(|()| Self(members)).unwrap_or_default()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|member| member.0 == key).map(|member| member.1)
    }
}

/// The text of each item of a list. Any other text has none.
pub(crate) fn items(json: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let read = Cursor::new(json).list(|cursor| cursor.raw().map(|item| items.push(item)));
    read.map(|()| items).unwrap_or_default()
}

/// The text of a JSON string.
#[inline]
pub(crate) fn string(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    match inner.contains('\\') {
        false => Some(inner.into()),
        true => Cursor::new(json).text().ok(),
    }
}
