//! Finds secrets and replaces them, before anything is cut or stored.

mod extent;
mod json;
mod keys;
mod pairs;
mod shapes;

use std::ops::Range;

use regex::Regex;

pub(crate) const REDACTED: &str = "[redacted]";

/// Whether this is the key of a value that another field names.
pub(crate) fn is_named_value(key: &str) -> bool {
    matches!(key, "value" | "Value")
}

/// Redaction shrinks text, so more than the limit is read to fill it: this many times more.
const SHRINKAGE: usize = 8;

/// How far past that the search goes on, so that a secret which starts in view is seen whole.
const LOOKAHEAD: usize = 64 << 10;

/// What counts as a secret in metadata, arguments and error text.
///
/// By default: values under keys such as `password`, `api_key` and `*_token`, the same pairs inside
/// text, Bearer values, passwords in URLs, JWTs, PEM keys and well-known vendor key prefixes.
///
/// ```
/// use phasetrace::{Scrubbing, Sink};
///
/// let scrubbing = Scrubbing::default()
///     .secret_key("ssn")
///     .exempt_key("next_page_token")
///     .pattern(r"acme_[0-9a-f]{32}");
/// let builder = Sink::builder().scrubbing(scrubbing);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Scrubbing {
    off: bool,
    secret_keys: Vec<String>,
    exempt_keys: Vec<String>,
    patterns: Vec<String>,
}

impl Scrubbing {
    /// None of the built-in rules. Keys and patterns that you add still apply.
    pub fn off() -> Self {
        Self { off: true, ..Self::default() }
    }

    /// Also redacts the values under this key, at any depth and in any case.
    #[must_use]
    pub fn secret_key(mut self, key: impl Into<String>) -> Self {
        self.secret_keys.push(key.into());
        self
    }

    /// Keeps the values under this key, whatever its name says. Their text is still searched.
    #[must_use]
    pub fn exempt_key(mut self, key: impl Into<String>) -> Self {
        self.exempt_keys.push(key.into());
        self
    }

    /// Also redacts what this regular expression matches. If it is invalid, building the sink fails.
    #[must_use]
    pub fn pattern(mut self, regex: impl Into<String>) -> Self {
        self.patterns.push(regex.into());
        self
    }
}

pub(crate) struct Scrubber {
    /// The built-in shapes, unless the built-in rules are off.
    shapes: Option<&'static shapes::Shapes>,
    /// Matches where a key that names a secret may be followed by its value.
    pairs: Option<Regex>,
    patterns: Vec<Regex>,
    secret_keys: Vec<String>,
    exempt_keys: Vec<String>,
}

impl Scrubber {
    pub(crate) fn new(rules: Scrubbing) -> Result<Self, regex::Error> {
        let Scrubbing { off, secret_keys, exempt_keys, patterns } = rules;
        let built_in = keys::HINTS.iter().filter(|_| !off).map(|&hint| hint.to_owned());
        let hints: Vec<_> =
            built_in.chain(secret_keys.iter().map(|key| regex::escape(key))).collect();
        Ok(Self {
            shapes: (!off).then(shapes::Shapes::get).transpose()?,
            pairs: (!hints.is_empty()).then(|| pairs::finder(&hints)).transpose()?,
            patterns: patterns
                .iter()
                .map(|pattern| Regex::new(pattern))
                .collect::<Result<_, _>>()?,
            secret_keys,
            exempt_keys,
        })
    }

    /// Whether the value under `key`, which may be a dotted path, is a secret.
    pub(crate) fn names_secret(&self, key: &str) -> bool {
        let listed = |names: &[String]| names.iter().any(|name| keys::is_or_ends_in(key, name));
        if listed(&self.exempt_keys) {
            return false;
        }
        listed(&self.secret_keys) || (self.shapes.is_some() && keys::sounds_secret(key))
    }

    /// Redacts the secrets in `text`, the `known` ones too, and then cuts it to `limit` bytes.
    /// Says whether anything was cut.
    #[inline]
    pub(crate) fn clean(&self, text: &mut String, known: &[String], limit: usize) -> bool {
        let nothing_to_find = known.is_empty() && self.patterns.is_empty();
        if nothing_to_find && text.len() <= limit && shapes::is_plain(text) {
            return false;
        }
        self.redact(text, known, limit)
    }

    fn redact(&self, text: &mut String, known: &[String], limit: usize) -> bool {
        let in_view = text.floor_char_boundary(limit.saturating_mul(SHRINKAGE));
        let mut secrets = self.find(prefix(text, in_view.saturating_add(LOOKAHEAD)), known);
        if secrets.is_empty() {
            return cut(text, limit);
        }

        secrets.sort_unstable_by_key(|secret| secret.start);
        let (mut clean, mut read) = (String::new(), None);
        for secret in secrets.into_iter().take_while(|secret| secret.start < in_view) {
            if read < Some(secret.start) {
                clean.push_str(&text[read.unwrap_or(0)..secret.start]);
                clean.push_str(REDACTED);
            }
            read = read.max(Some(secret.end));
        }
        let read = read.unwrap_or(0);
        clean.push_str(text.get(read..in_view).unwrap_or_default());
        let unread = read.max(in_view) < text.len();
        *text = clean;
        cut(text, limit) || unread
    }

    fn find(&self, text: &str, known: &[String]) -> Vec<Range<usize>> {
        let mut secrets = Vec::new();
        if let Some(shapes) = self.shapes {
            shapes.find(text, &mut secrets);
        }
        if let Some(finder) = &self.pairs {
            pairs::find(finder, text, |key| self.names_secret(key), &mut secrets);
        }
        for pattern in &self.patterns {
            secrets.extend(pattern.find_iter(text).map(|found| found.range()));
        }
        for secret in known {
            secrets.extend(text.match_indices(secret).map(|(at, _)| at..at + secret.len()));
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets
    }
}

/// The longest beginning of `text` that has whole characters and at most `limit` bytes.
fn prefix(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// Cuts `text` to `limit` bytes, gives back the memory, and says whether it was too long.
fn cut(text: &mut String, limit: usize) -> bool {
    let too_long = text.len() > limit;
    if too_long {
        *text = prefix(text, limit).to_owned();
    }
    too_long
}
