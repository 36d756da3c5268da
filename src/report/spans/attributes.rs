//! A span's value for a key that a user names.

use compact_str::{CompactString, ToCompactString};
use serde::{Deserialize, Serialize};

use super::model::{Role, Span};
use super::read::Attribute;
use crate::model::names::{attr, operation, short_key};
use crate::util::text::prefix;

/// Values are told apart by this much. Prompts and replies are attributes too, and must not be held.
const VALUE_BYTES: usize = 256;

/// The attributes that a [`Span`] has no field for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attributes(Vec<(CompactString, CompactString)>);

impl Attributes {
    pub(crate) fn set(&mut self, key: &str, value: &str) {
        self.0.push((key.into(), bounded(value).into()));
    }

    pub(crate) fn add(&mut self, attribute: &impl Attribute) {
        self.set(attribute.key(), &attribute.text());
    }

    pub(super) fn scrub(&mut self, scrubber: &crate::pairing::scrub::Scrubber) {
        for (key, value) in &mut self.0 {
            super::secrets::replace(value, |it| scrubber.value(key, it));
            super::secrets::replace(key, |it| scrubber.text(it));
        }
    }

    /// The attribute of this name, or else the metadata with this key.
    fn get(&self, key: &str) -> Option<&CompactString> {
        let named = self.0.iter().find(|(name, _)| name == key);
        let found = named.or_else(|| self.0.iter().find(|(name, _)| short_key(name) == key));
        found.map(|(_, value)| value)
    }
}

pub(super) fn bounded(value: &str) -> &str {
    prefix(value, VALUE_BYTES)
}

impl Span {
    /// Its own value, or else its resource's. [`Trace::inherit`](super::Trace::inherit) puts those
    /// of its call and its run between the two.
    pub(crate) fn value(&self, key: &str) -> Option<CompactString> {
        self.own_value(key).or_else(|| match key {
            attr::SERVICE => self.service.clone(),
            _ => self.resource.as_ref()?.get(key).cloned(),
        })
    }

    pub(super) fn own_value(&self, key: &str) -> Option<CompactString> {
        let flag = |is_set: bool| is_set.then(|| CompactString::const_new("true"));
        let from_field = match key {
            attr::RUN_ID => self.run_id.clone(),
            attr::PARENT_RUN_ID => self.parent_run_id.clone(),
            attr::AGENT => self.agent.clone(),
            attr::MODEL => self.model.clone(),
            attr::TOOL => self.tool.clone(),
            attr::CALL_ID => self.call_id.clone(),
            attr::PHASE => self.phase.clone(),
            attr::ATTEMPT => self.attempt.map(|attempt| attempt.to_compact_string()),
            attr::OUTCOME => self.outcome.clone(),
            attr::ERROR_TYPE => self.failure.as_ref().and_then(|it| it.error_type.clone()),
            attr::INFERRED => flag(self.inferred),
            attr::LATE => flag(self.late),
            attr::TRUNCATED => flag(self.truncated),
            attr::JOINED => flag(self.joined),
            attr::UNVERIFIED => flag(self.unverified),
            attr::RECOVERED => flag(self.recovered),
            attr::OPERATION if self.is_ours() => match self.role {
                Role::Run => Some(operation::RUN.into()),
                Role::Call => Some(operation::CALL.into()),
                Role::ModelCall => Some(operation::MODEL_CALL.into()),
                _ => None,
            },
            _ => None,
        };
        let of_error = || self.failure.as_ref()?.metadata.get(short_key(key));
        from_field
            .or_else(|| self.attributes.get(key).cloned())
            .or_else(|| of_error().map(|value| bounded(value).into()))
    }

    /// The keys that it has besides those of all spans.
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        let all = [&self.attributes].into_iter().chain(self.resource.as_deref());
        all.flat_map(|attributes| &attributes.0).map(|(name, _)| short_key(name))
    }

    /// Lets go of the attributes that none of `keys` can name.
    pub(crate) fn keep_only(&mut self, keys: &[String]) {
        let is_wanted = |name: &str| keys.iter().any(|key| key == name || key == short_key(name));
        self.attributes.0.retain(|(name, _)| is_wanted(name));
        self.attributes.0.shrink_to_fit();
        self.resource.take_if(|resource| !resource.0.iter().any(|(name, _)| is_wanted(name)));
    }
}
