//! What an event carries besides its meaning, scrubbed and cut to size.

use std::num::{NonZeroI64, NonZeroU64};
use std::time::Duration;

use opentelemetry::{Array, Key, KeyValue, Value};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::event::Usage;

/// A generous guess at what one attribute takes on the wire besides its text.
pub(crate) const ATTRIBUTE_OVERHEAD: usize = 16;

#[derive(Default)]
pub(crate) struct Detail {
    pub(crate) metadata: Metadata,
    /// Boxed, as the events that matter for speed have none.
    pub(crate) texts: Option<Box<Texts>>,
    pub(crate) model: Option<Box<ModelFacts>>,
    /// A digest of the attempt's id, if its metadata has one.
    pub(crate) phase_id: Option<NonZeroU64>,
    pub(crate) arguments_digest: Option<NonZeroI64>,
    /// Whether a limit cut any of it.
    pub(crate) truncated: bool,
    /// Whether it may be wrong: a call's metadata that may be another's, or a run's presumed end.
    pub(crate) unverified: bool,
    /// Whether it is a call that went under a span of the host's, away from its run.
    pub(crate) joined: bool,
    /// Whether it waits for a person, or was interrupted to.
    pub(crate) waiting: bool,
}

#[derive(Default)]
pub(crate) struct Texts {
    pub(crate) message: Option<String>,
    pub(crate) arguments: Option<String>,
    /// A run's, if its start did not name it.
    pub(crate) conversation: Option<String>,
    /// Whether the message gets an `exception` event, as that of a tool error always does.
    pub(crate) is_exception: bool,
    /// A tool error's metadata, which goes on that event.
    pub(crate) error_metadata: Metadata,
}

/// What is known of a model call besides its model. A run may have the usage.
#[derive(Default)]
pub(crate) struct ModelFacts {
    pub(crate) provider: Option<String>,
    pub(crate) response_model: Option<String>,
    pub(crate) first_chunk: Option<Duration>,
    pub(crate) usage: Usage,
}

impl Detail {
    pub(crate) fn texts(&mut self) -> &mut Texts {
        self.texts.get_or_insert_default()
    }

    /// The part of [`Self::absorb`] that metrics need, whether or not the span is sampled.
    #[inline]
    pub(crate) fn absorb_figures(&mut self, later: &mut Self) {
        self.unverified |= later.unverified;
        self.joined |= later.joined;
        self.waiting |= later.waiting;
        if let Some(mut model) = later.model.take() {
            model.provider = self.model.take().and_then(|start| start.provider).or(model.provider);
            self.model = Some(model);
        }
    }

    /// Moves in what a later event of the same span carries. Its metadata wins.
    #[inline]
    pub(crate) fn absorb(&mut self, later: &mut Self, max_keys: usize) {
        self.absorb_figures(later);
        self.truncated |= later.truncated;
        self.arguments_digest = self.arguments_digest.or(later.arguments_digest);
        self.truncated |= !self.metadata.merge(&mut later.metadata, max_keys);
        if let Some(later) = later.texts.take() {
            let texts = self.texts();
            texts.message = later.message.or(texts.message.take());
            texts.conversation = later.conversation.or(texts.conversation.take());
            texts.is_exception |= later.is_exception;
            texts.error_metadata = later.error_metadata;
            // The arguments at the start are the call's own; an error may carry another call's.
            texts.arguments = texts.arguments.take().or(later.arguments);
        }
    }
}

/// Attributes under `phasetrace.metadata`, no key twice.
#[derive(Default)]
pub(crate) struct Metadata {
    pub(crate) attributes: Vec<KeyValue>,
    /// At least their size on the wire.
    pub(crate) bytes: usize,
    /// The [`KeyBits`] of its keys, so that most new keys need no search.
    key_bits: u64,
}

/// A bit for each key of a set, chosen by its hash.
#[derive(Clone, Copy)]
pub(super) struct KeyBits(u64);

impl KeyBits {
    pub(super) fn of(key: &str) -> Self {
        Self(1 << (xxh3_64(key.as_bytes()) % 64))
    }
}

impl Metadata {
    /// What [`Self::bytes`] was for these attributes.
    pub(crate) fn bytes_of(attributes: &[KeyValue]) -> usize {
        attributes.iter().map(wire_bytes).sum()
    }

    /// Adds an attribute whose key is new, and for which there is room.
    #[inline(always)]
    pub(super) fn push(&mut self, key: &'static str, value: Value, bit: KeyBits) {
        self.key_bits |= bit.0;
        self.bytes += key.len() + value_bytes(&value);
        self.attributes.push(KeyValue::new(Key::from_static_str(key), value));
    }

    /// Adds or replaces an attribute, and says whether there was room for it.
    #[inline(always)]
    pub(super) fn set(&mut self, attribute: KeyValue, bit: KeyBits, max_keys: usize) -> bool {
        if self.key_bits & bit.0 != 0 {
            self.remove(&attribute.key);
        }
        self.key_bits |= bit.0;
        if self.attributes.len() >= max_keys {
            return false;
        }
        self.bytes += wire_bytes(&attribute);
        self.attributes.push(attribute);
        true
    }

    /// Moves in `later`, whose values win, and says whether there was room for all.
    fn merge(&mut self, later: &mut Self, max_keys: usize) -> bool {
        if self.attributes.is_empty() {
            std::mem::swap(self, later);
            return true;
        }
        let all_are_new = self.key_bits & later.key_bits == 0;
        if all_are_new && self.attributes.len() + later.attributes.len() <= max_keys {
            self.attributes.append(&mut later.attributes);
            self.key_bits |= later.key_bits;
            self.bytes += later.bytes;
            return true;
        }
        let mut all_fit = true;
        for attribute in later.attributes.drain(..) {
            all_fit &= self.set(attribute, KeyBits(later.key_bits), max_keys);
        }
        all_fit
    }

    /// The value under `key`, if it is a string or an integer.
    pub(crate) fn text_of(&self, key: &str) -> Option<String> {
        let value = &self.attributes.iter().find(|known| known.key.as_str() == key)?.value;
        matches!(value, Value::String(_) | Value::I64(_)).then(|| value.to_string())
    }

    fn remove(&mut self, key: &Key) {
        if let Some(position) = self.attributes.iter().position(|known| known.key == *key) {
            self.bytes -= wire_bytes(&self.attributes.remove(position));
        }
    }

    /// Drops the largest attributes until the rest fit in `limit`.
    pub(crate) fn shrink_to(&mut self, limit: usize) {
        while self.bytes > limit {
            let sizes = self.attributes.iter().map(wire_bytes).enumerate();
            let Some((largest, bytes)) = sizes.max_by_key(|&(_, bytes)| bytes) else {
                return;
            };
            self.attributes.remove(largest);
            self.bytes -= bytes;
        }
    }
}

fn wire_bytes(attribute: &KeyValue) -> usize {
    attribute.key.as_str().len() + value_bytes(&attribute.value)
}

#[inline(always)]
fn value_bytes(value: &Value) -> usize {
    let value = match value {
        Value::String(text) => text.as_str().len(),
        Value::Array(Array::String(items)) => {
            items.iter().map(|item| item.as_str().len() + ATTRIBUTE_OVERHEAD).sum()
        }
        Value::Array(Array::Bool(items)) => items.len() * ATTRIBUTE_OVERHEAD,
        Value::Array(Array::I64(items)) => items.len() * ATTRIBUTE_OVERHEAD,
        Value::Array(Array::F64(items)) => items.len() * ATTRIBUTE_OVERHEAD,
        _ => 8,
    };
    value + ATTRIBUTE_OVERHEAD
}
