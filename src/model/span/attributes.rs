//! How a span's fields and its attributes correspond, in both directions.

use compact_str::{CompactString, ToCompactString};
use serde::{Deserialize, Serialize};

use super::{Flags, Role, Span, SpanError};
use crate::model::event::Outcome;
use crate::model::names::{attr, operation, short_key};
use crate::util::text::prefix;

/// Values are told apart by this much, so that a long one is not held.
const VALUE_BYTES: usize = 256;

const FLAGS: [(&str, Flags); 6] = [
    (attr::INFERRED, Flags::INFERRED),
    (attr::LATE, Flags::LATE),
    (attr::TRUNCATED, Flags::TRUNCATED),
    (attr::UNVERIFIED, Flags::UNVERIFIED),
    (attr::RECOVERED, Flags::RECOVERED),
    (attr::JOINED, Flags::JOINED),
];

/// Keys and values in one text, each followed by a NUL, so that they are cheap to store and copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attributes(String);

impl Attributes {
    pub(crate) fn push(&mut self, key: &str, value: &str) {
        for text in [key, value] {
            self.0.extend(bounded(text).split('\0'));
            self.0.push('\0');
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut texts = self.0.split('\0');
        std::iter::from_fn(move || texts.next().zip(texts.next()))
    }

    /// The attribute of this name, or else the metadata with this key.
    fn get(&self, key: &str) -> Option<&str> {
        let named = self.iter().find(|(name, _)| *name == key);
        named.or_else(|| self.iter().find(|(name, _)| short_key(name) == key)).map(|it| it.1)
    }
}

pub(crate) fn bounded(value: &str) -> &str {
    prefix(value, VALUE_BYTES)
}

impl Span {
    /// Takes an attribute of our own conventions. Says whether a field has all of it.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> bool {
        match key {
            attr::RUN_ID => self.run_id = value.into(),
            attr::PARENT_RUN_ID => self.parent_run_id = value.into(),
            attr::CALL_ID => self.call_id = value.into(),
            attr::CONVERSATION_ID => self.conversation = value.into(),
            attr::AGENT => self.agent = value.into(),
            attr::MODEL => self.model = value.into(),
            attr::TOOL => self.tool = value.into(),
            attr::PHASE => self.phase = value.into(),
            attr::ATTEMPT => self.attempt = value.parse().unwrap_or(0),
            attr::OPEN_MS => self.open_ms[0] = value.parse().unwrap_or(0),
            attr::QUIET_MS => self.open_ms[1] = value.parse().unwrap_or(0),
            attr::OUTCOME => {
                self.outcome = Outcome::from_word(value).unwrap_or(Outcome::Unfinished)
            }
            attr::OPERATION => {}
            _ => return self.set_in_part(key, value),
        }
        true
    }

    fn set_in_part(&mut self, key: &str, value: &str) -> bool {
        match (key, value) {
            (attr::INPUT_TOKENS, _) => self.tokens[0] = value.parse().ok(),
            (attr::OUTPUT_TOKENS, _) => self.tokens[1] = value.parse().ok(),
            (attr::CORRELATION, "ambiguous") => self.flags |= Flags::AMBIGUOUS,
            (attr::CORRELATION, "unmatched") => self.flags |= Flags::UNMATCHED,
            _ if let Some(&(_, flag)) = FLAGS.iter().find(|it| it.0 == key) => {
                self.flags.set(flag, value == "true");
                return true;
            }
            _ => {}
        }
        false
    }

    /// Its own value for a key that a user names.
    pub(crate) fn value(&self, key: &str) -> Option<CompactString> {
        let field = match (key, self.role) {
            (attr::RUN_ID, _) => &*self.run_id,
            (attr::PARENT_RUN_ID, _) => &self.parent_run_id,
            (attr::CALL_ID, _) => &self.call_id,
            (attr::CONVERSATION_ID, _) => &self.conversation,
            (attr::AGENT, _) => &self.agent,
            (attr::MODEL, _) => &self.model,
            (attr::TOOL, _) => &self.tool,
            (attr::PHASE, _) => &self.phase,
            (attr::SERVICE, _) => &self.service,
            (attr::ATTEMPT, _) if self.attempt > 0 => &self.attempt.to_compact_string(),
            (attr::OUTCOME, _) => self.outcome_word(),
            (attr::ERROR_TYPE, _) => self.failure.as_ref().map_or("", |it| it.error_type()),
            (attr::OPERATION, Role::Run) if self.is_ours() => operation::RUN,
            (attr::OPERATION, Role::Call) if self.is_ours() => operation::CALL,
            (attr::OPERATION, Role::ModelCall) if self.is_ours() => operation::MODEL_CALL,
            _ if FLAGS.iter().any(|&(name, flag)| name == key && self.has(flag)) => "true",
            _ => "",
        };
        let of_error = || self.failure.as_ref()?.metadata.get(short_key(key)).map(String::as_str);
        let found = Some(field).filter(|it| !it.is_empty()).or_else(|| self.attributes.get(key));
        found.or_else(of_error).map(|value| bounded(value).into())
    }

    pub(crate) fn resource_value(&self, key: &str) -> Option<CompactString> {
        self.resource.get(key).map(Into::into)
    }

    /// The keys that it has besides those of all spans.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.attributes.iter().chain(self.resource.iter()).map(|(name, _)| short_key(name))
    }
}

impl SpanError {
    /// Whether an attribute of a span, or of its `exception` event, says something of its failure.
    pub(crate) fn takes(key: &str) -> bool {
        matches!(key, attr::ERROR_TYPE | attr::EXCEPTION_TYPE | attr::EXCEPTION_MESSAGE)
            || key.starts_with(attr::METADATA)
    }

    pub(crate) fn set(&mut self, key: &str, value: &str) {
        match key {
            attr::ERROR_TYPE => self.error_type = bounded(value).into(),
            attr::EXCEPTION_TYPE if self.error_type.is_empty() => {
                self.error_type = bounded(value).into();
            }
            attr::EXCEPTION_MESSAGE if self.message.is_empty() => self.message = value.to_owned(),
            attr::METADATA => drop(self.metadata.insert("metadata".to_owned(), value.to_owned())),
            _ if short_key(key) != key => {
                self.metadata.insert(short_key(key).to_owned(), value.to_owned());
            }
            _ => {}
        }
    }
}
