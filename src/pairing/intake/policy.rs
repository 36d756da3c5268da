//! What a sink lets out: its limits and its scrubbing, applied to the parts of an event.

use std::num::NonZeroI64;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use super::{Detail, metadata};
use crate::Limits;
use crate::model::names::OTHER_ERROR;
use crate::pairing::digest::Digester;
use crate::pairing::ids;
use crate::pairing::scrub::{Scrubber, Secret};
use crate::pairing::timeline::Name;

/// The metadata key that names an error's type.
pub(super) const ERROR_KIND: &str = "error_kind";

pub(crate) struct Policy {
    pub(crate) limits: Limits,
    pub(crate) scrubber: Arc<Scrubber>,
    /// Tells this policy's entries in a thread's cache from another sink's.
    pub(crate) id: u64,
    pub(crate) capture_arguments: bool,
    digester: Digester,
}

impl Policy {
    pub(crate) fn new(limits: Limits, scrubber: Arc<Scrubber>, capture_arguments: bool) -> Self {
        static POLICIES: AtomicU64 = AtomicU64::new(1);
        Self {
            limits,
            scrubber,
            id: POLICIES.fetch_add(1, Ordering::Relaxed),
            capture_arguments,
            digester: Digester::default(),
        }
    }

    /// A name or an id in bounded memory. Events pair by it, so it is scrubbed only on its span.
    #[inline]
    pub(crate) fn name(&self, mut name: String) -> String {
        self.shorten(&mut name);
        name
    }

    /// Bounds a name or an id in place.
    #[inline]
    pub(super) fn shorten<'a>(&self, name: &'a mut String) -> &'a str {
        if name.len() > self.limits.name_bytes {
            ids::shorten_name(name, self.limits.name_bytes);
        }
        name
    }

    /// Adds metadata, less the `secrets` that it may quote. Its values replace earlier ones.
    #[inline]
    pub(crate) fn add_metadata(&self, detail: &mut Detail, metadata: Value, secrets: &[Secret]) {
        match (metadata, detail.metadata.attributes.is_empty()) {
            (Value::Null, _) => {}
            (metadata, true) => metadata::flatten(self, metadata, secrets, detail),
            (metadata, false) => self.add_more_metadata(detail, metadata, secrets),
        }
    }

    fn add_more_metadata(&self, detail: &mut Detail, metadata: Value, secrets: &[Secret]) {
        let mut later = Detail::default();
        metadata::flatten(self, metadata, secrets, &mut later);
        detail.absorb(&mut later, self.limits.metadata_keys);
    }

    /// Adds attributes under their own keys.
    #[cfg(all(feature = "cli", unix))]
    pub(crate) fn add_attributes(
        &self,
        detail: &mut Detail,
        attributes: Vec<opentelemetry::KeyValue>,
    ) {
        for mut attribute in attributes {
            if let opentelemetry::Value::String(text) = &mut attribute.value {
                let mut clean = text.to_string();
                detail.truncated |= self.scrubber.clean(&mut clean, &[], self.limits.name_bytes);
                *text = clean.into();
            }
            let bit = super::detail::KeyBits::of(attribute.key.as_str());
            detail.metadata.set(attribute, bit, usize::MAX);
        }
    }

    pub(crate) fn add_arguments(&self, detail: &mut Detail, arguments: &Value, secrets: &[Secret]) {
        if arguments.is_null() {
            return;
        }
        detail.arguments_digest = NonZeroI64::new(self.digester.of(arguments));
        if self.capture_arguments {
            let (text, cut) = self.scrubber.json_text(arguments, secrets, self.limits.value_bytes);
            detail.truncated |= cut;
            detail.texts().arguments = Some(text);
        }
    }

    /// Adds an error's message, less the `secrets` that it may quote.
    pub(crate) fn add_message(&self, detail: &mut Detail, mut message: String, secrets: &[Secret]) {
        detail.truncated |=
            self.scrubber.clean_message(&mut message, secrets, self.limits.value_bytes);
        detail.texts().message = Some(message);
    }

    /// The value of `error.type`: the `given` one, else `metadata.error_kind`, else `_OTHER`.
    pub(crate) fn error_type(
        &self,
        detail: &mut Detail,
        given: Option<String>,
        metadata: &Value,
        secrets: &[Secret],
    ) -> Name {
        let kind = || match metadata.get(ERROR_KIND) {
            Some(Value::String(kind)) => Some(kind.clone()),
            Some(Value::Number(code)) => Some(code.to_string()),
            _ => None,
        };
        let is_named = |name: &String| !name.is_empty();
        let Some(mut name) = given.filter(is_named).or_else(kind).filter(is_named) else {
            return OTHER_ERROR.into();
        };
        detail.truncated |= self.scrubber.clean(&mut name, secrets, self.limits.name_bytes);
        name.into()
    }
}
