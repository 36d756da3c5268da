//! How a span's fields and its attributes correspond, in both directions.

use compact_str::{CompactString, ToCompactString};
use xxhash_rust::xxh3::xxh3_64;

use super::{Flags, Role, Span, SpanError, Text};
use crate::model::event::Outcome;
use crate::model::names::{attr, operation, short_key};
use crate::util::text::prefix;

/// Values are told apart by this much, so that a long one is not held.
const VALUE_BYTES: usize = 256;

const FLAGS: [(&str, Flags); 7] = [
    (attr::WAITING, Flags::WAITING),
    (attr::INFERRED, Flags::INFERRED),
    (attr::LATE, Flags::LATE),
    (attr::TRUNCATED, Flags::TRUNCATED),
    (attr::UNVERIFIED, Flags::UNVERIFIED),
    (attr::RECOVERED, Flags::RECOVERED),
    (attr::JOINED, Flags::JOINED),
];

const TEXTS: [(&str, Text); 9] = [
    (attr::RUN_ID, Text::RunId),
    (attr::TOOL, Text::Tool),
    (attr::CALL_ID, Text::CallId),
    (attr::PHASE, Text::Phase),
    (attr::AGENT, Text::Agent),
    (attr::MODEL, Text::Model),
    (attr::CONVERSATION_ID, Text::Conversation),
    (attr::PARENT_RUN_ID, Text::ParentRunId),
    (attr::SERVICE, Text::Service),
];

/// Adds an attribute to a text of keys and values, each of which is followed by a NUL.
pub(crate) fn pack(attributes: &mut String, key: &str, value: &str) {
    for text in [key, value] {
        match bounded(text) {
            text if text.bytes().any(|byte| byte == 0) => attributes.extend(text.split('\0')),
            text => attributes.push_str(text),
        }
        attributes.push('\0');
    }
}

fn unpack(attributes: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut texts = attributes.split('\0');
    std::iter::from_fn(move || texts.next().zip(texts.next()))
}

/// The attribute of this name, or else the metadata with this key.
fn look_up<'a>(attributes: &'a str, key: &str) -> Option<&'a str> {
    memchr::memmem::find(attributes.as_bytes(), key.as_bytes())?;
    let named = unpack(attributes).find(|(name, _)| *name == key);
    named.or_else(|| unpack(attributes).find(|(name, _)| short_key(name) == key)).map(|it| it.1)
}

pub(crate) fn bounded(value: &str) -> &str {
    prefix(value, VALUE_BYTES)
}

impl Span {
    /// Takes an attribute of our own conventions. Says whether a field has all of it.
    pub(crate) fn take_attribute(&mut self, key: &str, value: &str) -> bool {
        match key {
            _ if let Some(&(_, text)) = TEXTS.iter().find(|it| it.0 == key) => {
                self.set(text, value)
            }
            attr::ATTEMPT => self.attempt = value.parse().unwrap_or(0),
            attr::OPEN_MS => self.open_ms[0] = value.parse().unwrap_or(0),
            attr::QUIET_MS => self.open_ms[1] = value.parse().unwrap_or(0),
            attr::OUTCOME => {
                self.outcome = Outcome::from_word(value).unwrap_or(Outcome::Unfinished)
            }
            attr::ARGUMENTS_DIGEST => self.arguments = xxh3_64(value.as_bytes()),
            attr::OPERATION => {}
            _ => return self.set_in_part(key, value),
        }
        true
    }

    fn set_in_part(&mut self, key: &str, value: &str) -> bool {
        match (key, value) {
            (attr::INPUT_TOKENS, _) => self.tokens[0] = value.parse().ok(),
            (attr::OUTPUT_TOKENS, _) => self.tokens[1] = value.parse().ok(),
            (attr::CACHE_READ_TOKENS, _) => self.tokens[2] = value.parse().ok(),
            (attr::MCP_METHOD, _) => self.flags |= Flags::PROXIED,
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
            (attr::CALL_ID, Role::ModelCall) => "",
            _ if let Some(&(_, text)) = TEXTS.iter().find(|it| it.0 == key) => self.text(text),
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
        let found =
            Some(field).filter(|it| !it.is_empty()).or_else(|| look_up(self.attributes(), key));
        found.or_else(of_error).map(|value| bounded(value).into())
    }

    pub(crate) fn resource_value(&self, key: &str) -> Option<CompactString> {
        look_up(self.resource(), key).map(Into::into)
    }

    /// The attributes that it has besides those of all spans, by their short keys.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        unpack(self.attributes()).map(|(name, value)| (short_key(name), value))
    }

    pub(crate) fn resource_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        unpack(self.resource()).map(|(name, value)| (short_key(name), value))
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
            _ if key.starts_with(attr::METADATA) => {
                self.metadata.insert(short_key(key).to_owned(), value.to_owned());
            }
            _ => {}
        }
    }
}
