//! Attributes whose values stay unparsed until they are asked for. Most bytes of a framework's
//! spans are prompts, which no figure needs.

use std::borrow::Cow;

use serde_json::Value as Tree;

use crate::util::json::{self, Cursor, Parsed};

/// Of one span or event. The rest are left out, as an SDK does past its own limit.
const MAX_ATTRIBUTES: usize = 10_000;

/// A tree can take a hundred times the memory of its text.
pub(super) const MAX_TREE_BYTES: usize = 1 << 20;
const TOO_LARGE: &str = "[too large]";

#[derive(Clone)]
pub(super) enum Value<'a> {
    /// JSON text: bare, or in OTLP's wrapping.
    Json(&'a str),
    Tree(Tree),
    /// OTLP's `AnyValue`.
    #[cfg(feature = "cli")]
    Protobuf(&'a [u8]),
}

#[derive(Clone, Default)]
pub(super) struct Attributes<'a>(pub(super) Vec<(Cow<'a, str>, Value<'a>)>);

impl Value<'_> {
    /// A string as it is, and anything else as JSON. So a span reads the same from every source.
    pub(super) fn text(&self) -> Cow<'_, str> {
        match self {
            _ if let Some(text) = self.string() => text,
            _ => match self.tree() {
                Tree::Null => "".into(),
                Tree::String(text) => text.into(),
                Tree::Number(number)
                    if let (true, Some(it)) = (number.is_f64(), number.as_f64()) =>
                {
                    it.to_string().into()
                }
                other => other.to_string().into(),
            },
        }
    }

    /// `None` for any other type, and for a string in an unusual form.
    pub(super) fn string(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Json(json) => usual_string(json),
            Self::Tree(tree) => tree.as_str().map(Cow::Borrowed),
            #[cfg(feature = "cli")]
            Self::Protobuf(bytes) => super::formats::protobuf::string(bytes),
        }
    }

    /// The plain JSON value that it stands for.
    pub(super) fn tree(&self) -> Tree {
        match self {
            _ if self.stored().len() > MAX_TREE_BYTES => TOO_LARGE.into(),
            Self::Json(json) => unwrapped(serde_json::from_str(json).unwrap_or_default()),
            Self::Tree(tree) => tree.clone(),
            #[cfg(feature = "cli")]
            Self::Protobuf(bytes) => super::formats::protobuf::tree(bytes, 0),
        }
    }

    /// False if `word` is nowhere in it. This parses nothing.
    pub(super) fn may_mention(&self, word: &str) -> bool {
        matches!(self, Self::Tree(_))
            || memchr::memmem::find(self.stored(), word.as_bytes()).is_some()
    }

    fn stored(&self) -> &[u8] {
        match self {
            Self::Json(json) => json.as_bytes(),
            Self::Tree(_) => &[],
            #[cfg(feature = "cli")]
            Self::Protobuf(bytes) => bytes,
        }
    }
}

/// The text of a string, which is what most values are, without building a tree.
fn usual_string(json: &str) -> Option<Cow<'_, str>> {
    let wrapped = json
        .strip_prefix('{')
        .and_then(|it| it.trim_ascii_start().strip_prefix(r#""stringValue":"#));
    match wrapped.map(str::trim_ascii_start) {
        Some(rest) if rest.starts_with('"') => Cursor::new(rest).text().ok(),
        _ => json::string(json),
    }
}

/// Takes off OTLP's wrapping, such as `{"intValue": "7"}`, at every depth.
fn unwrapped(tree: Tree) -> Tree {
    let members = match tree {
        Tree::Array(items) => return items.into_iter().map(unwrapped).collect(),
        Tree::Object(members) => members,
        bare => return bare,
    };
    let Some((kind, mut value)) = members.into_iter().find(|it| it.0.ends_with("alue")) else {
        return Tree::Null;
    };
    let mut items = || match value.get_mut("values").map(Tree::take) {
        Some(Tree::Array(items)) => items.into_iter(),
        _ => Vec::new().into_iter(),
    };
    let member = |mut pair: Tree| {
        Some((pair["key"].as_str()?.to_owned(), unwrapped(pair.get_mut("value")?.take())))
    };
    match kind.get(..3).unwrap_or_default() {
        "arr" => items().map(unwrapped).collect(),
        "kvl" => Tree::Object(items().filter_map(member).collect()),
        "int" if let Some(Ok(number)) = value.as_str().map(str::parse::<i64>) => number.into(),
        "dou" if let Some(number) = value.as_f64() => number.into(),
        _ => value,
    }
}

impl<'a> Attributes<'a> {
    /// From a list of `key` and `value`, or from an object.
    pub(super) fn parse(cursor: &mut Cursor<'a>) -> Parsed<Self> {
        let mut attributes = Self(Vec::with_capacity(16));
        if cursor.is_at_object() {
            cursor.object(|cursor, key| {
                cursor.raw().map(|it| attributes.push(key, Value::Json(it)))
            })?;
            return Ok(attributes);
        }
        cursor.list(|cursor| {
            let (mut key, mut value) = (Cow::default(), "null");
            cursor.object(|cursor, member| match &*member {
                "key" => cursor.text().map(|text| key = text),
                "value" => cursor.raw().map(|json| value = json),
                _ => cursor.skip(),
            })?;
            attributes.push(key, Value::Json(value));
            Ok(())
        })?;
        Ok(attributes)
    }

    pub(super) fn push(&mut self, key: impl Into<Cow<'a, str>>, value: Value<'a>) {
        if self.0.len() < MAX_ATTRIBUTES {
            self.0.push((key.into(), value));
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub(super) fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key).map(Value::text)
    }
}
