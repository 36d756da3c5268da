//! Answers as JSON, for programs.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::report::select::Caveats;
use crate::util::clock::{MILLISECOND, Nanos};
use crate::util::printable::is_unprintable;

/// JSON whose objects keep their order, so that new fields can come after the old ones.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(crate) enum Json {
    Value(Value),
    List(Vec<Json>),
    #[serde(serialize_with = "in_order")]
    Object(Vec<(&'static str, Json)>),
}

fn in_order<S: Serializer>(fields: &[(&str, Json)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(fields.iter().map(|(name, value)| (name, value)))
}

/// Makes a [`Json::Object`].
macro_rules! object {
    ($($name:literal: $value:expr),* $(,)?) => {
        Json::Object(vec![$(($name, Json::from($value))),*])
    };
}

pub(super) use object;

impl<T: Into<Value>> From<T> for Json {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}

impl Json {
    pub(super) const NULL: Self = Self::Value(Value::Null);

    pub(super) fn list<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> Self) -> Self {
        Self::List(items.into_iter().map(each).collect())
    }

    /// Replaces an object's field, or else adds it at the end.
    pub(super) fn with(mut self, name: &'static str, value: impl Into<Self>) -> Self {
        if let Self::Object(fields) = &mut self {
            match fields.iter_mut().find(|field| field.0 == name) {
                Some(field) => field.1 = value.into(),
                None => fields.push((name, value.into())),
            }
        }
        self
    }

    pub(super) fn with_caveats(self, Caveats { partial, warnings, .. }: &Caveats) -> Self {
        let json = self.with("partial", partial.clone());
        if warnings.is_empty() { json } else { json.with("warnings", warnings.clone()) }
    }

    pub(super) fn write(&self, mut out: impl Write) -> io::Result<()> {
        // JSON allows C1 and bidi controls in a string as they are, but a terminal obeys them.
        let must_escape = |c: char| c != '\n' && is_unprintable(c);
        for part in serde_json::to_string_pretty(self)?.split_inclusive(must_escape) {
            match part.strip_suffix(must_escape).zip(part.chars().next_back()) {
                Some((text, last)) => write!(out, "{text}\\u{:04x}", u32::from(last))?,
                None => out.write_all(part.as_bytes())?,
            }
        }
        writeln!(out)
    }
}

/// A length as a number of milliseconds, with no fraction unless it has one.
pub(super) fn millis(time: Nanos) -> Value {
    signed_millis(time.into())
}

pub(super) fn signed_millis(time: i128) -> Value {
    match time % i128::from(MILLISECOND) {
        0 => ((time / i128::from(MILLISECOND)) as i64).into(),
        _ => (time as f64 / MILLISECOND as f64).into(),
    }
}

/// A name, or null if it is not known.
pub(super) fn known(name: &str) -> Option<&str> {
    Some(name).filter(|name| !name.is_empty())
}
