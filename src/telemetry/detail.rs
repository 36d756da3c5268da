//! What an event carries besides its meaning, scrubbed and cut to size.

use opentelemetry::KeyValue;

/// A generous guess at what one attribute takes on the wire besides its text.
pub(super) const ATTRIBUTE_OVERHEAD: usize = 16;

#[derive(Default)]
pub(crate) struct Detail {
    pub(super) metadata: Metadata,
    /// Boxed, as the events that matter for speed have none.
    pub(super) texts: Option<Box<Texts>>,
    /// Whether a limit cut any of it.
    pub(super) truncated: bool,
}

#[derive(Default)]
pub(super) struct Texts {
    pub(super) message: Option<String>,
    pub(super) arguments: Option<String>,
    /// Whether the host may have mixed up the metadata and arguments with another call's.
    pub(super) unverified: bool,
}

impl Detail {
    pub(super) fn texts(&mut self) -> &mut Texts {
        self.texts.get_or_insert_default()
    }

    pub(crate) fn mark_unverified(&mut self) {
        self.texts().unverified = true;
    }

    /// Moves in what a later event of the same span carries. Its metadata wins.
    pub(super) fn absorb(&mut self, later: &mut Self, max_keys: usize) {
        self.truncated |= later.truncated;
        if self.metadata.attributes.is_empty() {
            std::mem::swap(&mut self.metadata, &mut later.metadata);
        }
        for attribute in later.metadata.attributes.drain(..) {
            self.truncated |= !self.metadata.set(attribute, max_keys);
        }
        if let Some(later) = later.texts.take() {
            let texts = self.texts();
            texts.message = later.message.or(texts.message.take());
            // The arguments at the start are the call's own; an error's may be hearsay.
            texts.arguments = texts.arguments.take().or(later.arguments);
            texts.unverified |= later.unverified;
        }
    }
}

/// Attributes under `phasetrace.metadata`, no key twice.
#[derive(Default)]
pub(super) struct Metadata {
    pub(super) attributes: Vec<KeyValue>,
    /// At least their size on the wire.
    pub(super) bytes: usize,
}

impl Metadata {
    /// Adds or replaces an attribute, and says whether there was room for it.
    pub(super) fn set(&mut self, attribute: KeyValue, max_keys: usize) -> bool {
        let bytes = size_of(&attribute);
        let has_room = self.attributes.len() < max_keys;
        match self.attributes.iter_mut().find(|known| known.key == attribute.key) {
            Some(known) => self.bytes -= size_of(&std::mem::replace(known, attribute)),
            None if has_room => self.attributes.push(attribute),
            None => return false,
        }
        self.bytes += bytes;
        true
    }

    /// Drops the largest attributes until the rest fit in `limit`.
    pub(super) fn shrink_to(&mut self, limit: usize) {
        while self.bytes > limit {
            let sizes = self.attributes.iter().map(size_of).enumerate();
            let Some((largest, bytes)) = sizes.max_by_key(|&(_, bytes)| bytes) else {
                return;
            };
            self.attributes.remove(largest);
            self.bytes -= bytes;
        }
    }
}

fn size_of(attribute: &KeyValue) -> usize {
    use opentelemetry::{Array, Value};
    let value = match &attribute.value {
        Value::String(text) => text.as_str().len(),
        Value::Array(Array::String(items)) => {
            items.iter().map(|item| item.as_str().len() + ATTRIBUTE_OVERHEAD).sum()
        }
        Value::Array(Array::Bool(items)) => items.len() * ATTRIBUTE_OVERHEAD,
        Value::Array(Array::I64(items)) => items.len() * ATTRIBUTE_OVERHEAD,
        Value::Array(Array::F64(items)) => items.len() * ATTRIBUTE_OVERHEAD,
        _ => 8,
    };
    attribute.key.as_str().len() + value + ATTRIBUTE_OVERHEAD
}
