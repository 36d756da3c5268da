//! JSON values as writers really type them. What has the wrong shape reads as missing, so that it
//! costs one fact and not a document.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use compact_str::{CompactString, ToCompactString, format_compact};
use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::report::spans::read::Attribute;

/// What to make of each shape. The default passes over it.
trait Shapes<'de>: Default {
    fn scalar(_: Text) -> Self {
        Self::default()
    }

    fn list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Self::default())
    }

    fn object<A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(object).map(|_| Self::default())
    }

    fn read<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor(PhantomData))
    }
}

struct ShapeVisitor<T>(PhantomData<T>);

macro_rules! visit_scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, value: $type) -> Result<T, E> {
            Ok(T::scalar(Text { text: value.to_compact_string(), is_string: false }))
        }
    )*};
}

impl<'de, T: Shapes<'de>> Visitor<'de> for ShapeVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    visit_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64));

    fn visit_f64<E>(self, value: f64) -> Result<T, E> {
        Ok(T::scalar(Text { text: format_compact!("{value}"), is_string: false }))
    }

    fn visit_str<E>(self, text: &str) -> Result<T, E> {
        Ok(T::scalar(Text { text: text.into(), is_string: true }))
    }

    fn visit_unit<E>(self) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::list(list)
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<T, A::Error> {
        T::object(object)
    }
}

/// A value as the SDK would print it, bare or in OTLP's wrapping. So a span reads the same from
/// every source.
#[derive(Default)]
pub(super) struct Text {
    pub(super) text: CompactString,
    is_string: bool,
}

impl<'de> Shapes<'de> for Text {
    fn scalar(text: Text) -> Self {
        text
    }

    fn list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let mut items = Vec::new();
        while let Some(Self { text, is_string }) = list.next_element()? {
            items.push(if is_string { format_compact!("\"{text}\"") } else { text });
        }
        Ok(Self { text: format_compact!("[{}]", items.join(",")), is_string: false })
    }

    fn object<A: MapAccess<'de>>(mut object: A) -> Result<Self, A::Error> {
        let mut found = Self::default();
        while let Some((kind, value)) = object.next_entry::<CompactString, Self>()? {
            let is_wrapping = kind.ends_with("alue") || kind == "values";
            if is_wrapping && !kind.starts_with("kvlist") && found.text.is_empty() {
                found = Self { is_string: kind.starts_with("string"), ..value };
            }
        }
        Ok(found)
    }
}

/// An object, or nothing.
#[derive(Default)]
pub(super) struct Object<T>(pub(super) T);

impl<'de, T: Deserialize<'de> + Default> Shapes<'de> for Object<T> {
    fn object<A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(object)).map(Self)
    }
}

/// A list of objects.
#[derive(Default)]
pub(super) struct Objects<T>(pub(super) Vec<T>);

impl<'de, T: Deserialize<'de> + Default> Shapes<'de> for Objects<T> {
    fn list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let items = std::iter::from_fn(|| list.next_element::<Object<T>>().transpose());
        items.map(|item| item.map(|item| item.0)).collect::<Result<_, _>>().map(Self)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pair {
    key: Text,
    value: Text,
}

impl Attribute for Pair {
    fn key(&self) -> &str {
        &self.key.text
    }

    fn text(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.value.text)
    }
}

/// A list of `key` and `value`, or an object.
#[derive(Default)]
pub(super) struct Attributes(pub(super) Vec<Pair>);

impl Attributes {
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|pair| pair.key.text == key).map(|pair| &*pair.value.text)
    }
}

impl<'de> Shapes<'de> for Attributes {
    fn list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        Objects::list(list).map(|pairs| Self(pairs.0))
    }

    fn object<A: MapAccess<'de>>(mut object: A) -> Result<Self, A::Error> {
        let entries = std::iter::from_fn(|| object.next_entry().transpose());
        let pairs = entries.map(|entry| entry.map(|(key, value)| Pair { key, value }));
        pairs.collect::<Result<_, _>>().map(Self)
    }
}

macro_rules! deserialize_by_shape {
    ($($name:ident $(<$item:ident>)?),*) => {$(
        impl<'de $(, $item: Deserialize<'de> + Default)?> Deserialize<'de> for $name $(<$item>)? {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::read(deserializer)
            }
        }
    )*};
}

deserialize_by_shape!(Text, Attributes, Object<T>, Objects<T>);
