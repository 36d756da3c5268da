//! Flattens JSON metadata into typed attributes.

use std::borrow::Cow;
use std::iter;

use opentelemetry::{Array, KeyValue, StringValue};
use serde_json::{Number, Value};

use super::detail::KeyBits;
use super::intern::intern;
use super::key_cache::{self, KeyCache, KnownKey};
use super::{Detail, Policy};
use crate::model::event::{PHASE_ID, Progress, WAITING};
use crate::model::names::attr;
use crate::pairing::scrub::{Secrecy, Secret, is_name_of_value, is_named_value};
use crate::util::text::REDACTED;

/// Keys have at most this many parts after the prefix. What is deeper becomes JSON text.
const MAX_DEPTH: usize = 4;

/// `known` are secrets that the metadata may quote. `detail` has no metadata yet.
pub(super) fn flatten(policy: &Policy, metadata: Value, known: &[Secret], detail: &mut Detail) {
    key_cache::with(policy.id, |cache| Flattener { policy, known, cache, detail }.top(metadata));
}

type Member = (String, Value);

struct Flattener<'a> {
    policy: &'a Policy,
    known: &'a [Secret],
    cache: &'a mut KeyCache,
    detail: &'a mut Detail,
}

impl Flattener<'_> {
    fn top(&mut self, metadata: Value) {
        match metadata {
            Value::Object(fields) => {
                if self.detail.metadata.attributes.capacity() == 0 {
                    let keys = fields.len().min(self.policy.limits.metadata_keys);
                    self.detail.metadata.attributes = Vec::with_capacity(keys);
                }
                let mut fields = fields.into_iter();
                if let Some(other) = self.plain_fields(&mut fields) {
                    self.object(None, &mut iter::once(other).chain(fields), 1);
                }
            }
            other => {
                let value = self.value(other);
                self.add(KeyValue::new(attr::METADATA, value), KeyBits::of(attr::METADATA));
            }
        }
    }

    /// Nearly all fields have a known key and a simple value, and need none of the rules below. This
    /// adds those up to the first that is not so, which it returns.
    #[inline]
    fn plain_fields(&mut self, fields: &mut impl Iterator<Item = Member>) -> Option<Member> {
        for (name, value) in fields {
            let is_full = self.is_full();
            let (Some(&KnownKey { plain: Some(key), bit, .. }), false) =
                (self.cache.get(&name), is_full)
            else {
                return Some((name, value));
            };
            match value {
                Value::Bool(flag) => self.detail.metadata.push(key, flag.into(), bit),
                Value::Number(ref number) if let Some(integer) = number.as_i64() => {
                    self.detail.metadata.push(key, integer.into(), bit)
                }
                Value::Number(ref number) => self.detail.metadata.push(key, non_i64(number), bit),
                Value::String(text) => {
                    let text = self.text(text);
                    self.detail.metadata.push(key, text.into(), bit)
                }
                other => return Some((name, other)),
            }
        }
        None
    }

    fn is_full(&self) -> bool {
        self.detail.metadata.attributes.len() >= self.policy.limits.metadata_keys
    }

    fn object(
        &mut self,
        parent: Option<&str>,
        fields: &mut dyn Iterator<Item = Member>,
        depth: usize,
    ) {
        // In `{"name": "Cookie", "value": "x"}`, another field tells that the value is a secret.
        let (mut named_values, mut named) = (Vec::new(), Secrecy::Unrelated);
        for (name, value) in fields {
            if name == PHASE_ID && depth == 1 {
                self.detail.phase_id = Progress::digest_of_id(&value);
            }
            self.detail.waiting |= name == WAITING && depth == 1 && value == true;
            if is_named_value(&name) {
                named_values.push((name, value));
                continue;
            }
            named = named.max(self.policy.scrubber.secrecy_by_name(&name, &value));
            self.field(parent, &name, value, depth);
        }
        for (name, value) in named_values {
            let value = if named.hides(&value) { REDACTED.into() } else { value };
            self.field(parent, &name, value, depth);
        }
    }

    fn field(&mut self, parent: Option<&str>, name: &str, value: Value, depth: usize) {
        if value.is_null() {
            return;
        }
        if self.is_full() {
            self.detail.truncated = true;
            return;
        }
        let nested = parent.map(|parent| [parent, ".", name].concat());
        let path = nested.as_deref().unwrap_or(name);
        let KnownKey { key, bit, secrecy, .. } = match self.cache.get(path) {
            Some(known) => known.clone(),
            None => self.learn(path),
        };
        let value = match value {
            _ if secrecy != Secrecy::Unrelated && secrecy.hides(&value) => REDACTED.into(),
            // Under a key that is cut already, all keys would be the same one.
            Value::Object(fields)
                if depth < MAX_DEPTH
                    && !fields.is_empty()
                    && path.len() < self.policy.limits.name_bytes =>
            {
                return self.object(Some(path), &mut fields.into_iter(), depth + 1);
            }
            value => self.value(value),
        };
        self.add(KeyValue::new(key, value), bit);
    }

    #[cold]
    fn learn(&mut self, path: &str) -> KnownKey {
        let limit = self.policy.limits.name_bytes.saturating_sub(attr::METADATA.len() + 1).max(1);
        let mut shown = path.to_owned();
        let truncated = self.policy.scrubber.clean(&mut shown, self.known, limit);
        self.detail.truncated |= truncated;

        let recurs = shown == path && self.cache.len() < key_cache::CAPACITY;
        let key = format!("{}.{shown}", attr::METADATA);
        let (bit, secrecy) = (KeyBits::of(&key), self.policy.scrubber.secrecy(path));
        let key = if recurs { intern(&key) } else { key.into() };
        let has_meaning = secrecy != Secrecy::Unrelated
            || [PHASE_ID, WAITING].contains(&path)
            || is_named_value(path)
            || is_name_of_value(path);
        // Other paths can give a key that has a dot, or that looks cut or redacted.
        let is_unique = !path.contains(['.', '[']) && path.len() + size_of::<char>() <= limit;
        let plain = match key {
            Cow::Borrowed(key) if is_unique && !has_meaning => Some(key),
            _ => None,
        };
        let known = KnownKey { key: key.into(), bit, secrecy, plain };
        if recurs {
            self.cache.insert(path, known.clone());
        }
        known
    }

    fn value(&mut self, value: Value) -> opentelemetry::Value {
        match value {
            Value::Bool(flag) => flag.into(),
            Value::Number(number) => number.as_i64().map_or_else(|| non_i64(&number), Into::into),
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => self.array(items),
            other => self.json_text(&other),
        }
    }

    fn add(&mut self, attribute: KeyValue, bit: KeyBits) {
        let max_keys = self.policy.limits.metadata_keys;
        let before = self.detail.metadata.attributes.len();
        self.detail.metadata.set(attribute, bit, max_keys);
        // There was no room, or it replaced a value: `a.b` is also `b` inside `a`.
        self.detail.truncated |= self.detail.metadata.attributes.len() == before;
    }

    fn array(&mut self, mut items: Vec<Value>) -> opentelemetry::Value {
        self.detail.truncated |= items.len() > self.policy.limits.array_items;
        items.truncate(self.policy.limits.array_items);

        let array = if items.iter().all(Value::is_string) {
            self.policy.scrubber.redact_items(&mut items);
            let texts = items.into_iter().filter_map(|item| match item {
                Value::String(text) => Some(self.text(text)),
                _ => None,
            });
            Array::String(texts.collect())
        } else if let Some(flags) = items.iter().map(Value::as_bool).collect() {
            Array::Bool(flags)
        } else if let Some(integers) = items.iter().map(Value::as_i64).collect() {
            Array::I64(integers)
        } else if let Some(floats) = items.iter().map(exact_float).collect() {
            Array::F64(floats)
        } else if items.iter().all(|item| item.is_u64() || item.is_i64()) {
            Array::String(items.iter().map(|integer| integer.to_string().into()).collect())
        } else {
            return self.json_text(&Value::Array(items));
        };
        opentelemetry::Value::Array(array)
    }

    #[inline(always)]
    fn text(&mut self, mut text: String) -> StringValue {
        let limit = self.policy.limits.value_bytes;
        self.detail.truncated |= self.policy.scrubber.clean(&mut text, self.known, limit);
        text.into()
    }

    fn json_text(&mut self, value: &Value) -> opentelemetry::Value {
        let (text, cut) =
            self.policy.scrubber.json_text(value, self.known, self.policy.limits.value_bytes);
        self.detail.truncated |= cut;
        text.into()
    }
}

/// A float, or an integer so large that only text holds it.
#[inline]
fn non_i64(number: &Number) -> opentelemetry::Value {
    let float = number.as_f64().filter(|_| number.is_f64());
    float.map_or_else(|| number.to_string().into(), Into::into)
}

/// A number as a float, unless that would round it. JSON writers print `1.0` as `1`.
fn exact_float(value: &Value) -> Option<f64> {
    let fits = |integer: i64| integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
    value.as_f64().filter(|_| value.is_f64() || value.as_i64().is_some_and(fits))
}
