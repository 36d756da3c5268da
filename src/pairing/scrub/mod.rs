//! Finds secrets and replaces them, before anything is cut or stored.

mod arguments;
mod extent;
mod json;
mod keys;
mod pairs;
mod shapes;
mod values;
mod words;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::util::text::{REDACTED, cut, prefix, suffix};

pub(crate) use self::arguments::MAX_SECRETS;
pub(crate) use self::values::{Secrecy, is_distinctive};

/// Stands for the middle of a long message.
const GAP: &str = " […] ";

/// Two ends shorter than this say less than one head.
const SHORTEST_END: usize = 16;

/// A secret from a call's arguments, which other text may quote.
pub(crate) type Secret = Arc<str>;

/// Whether this is the key of a value that another field names.
pub(crate) fn is_named_value(key: &str) -> bool {
    matches!(key, "value" | "Value")
}

/// Whether this is the key of that other field.
pub(crate) fn is_name_of_value(key: &str) -> bool {
    matches!(key, "name" | "key" | "Name" | "Key")
}

/// Redaction shrinks text, so more than the limit is read to fill it: this many times more.
const SHRINKAGE: usize = 8;

/// How far past that the search goes on, so that a secret which starts in view is seen whole.
const LOOKAHEAD: usize = 64 << 10;

/// What counts as a secret in metadata, arguments and error text.
///
/// By default: values under keys such as `password`, `api_key` and `*_token`, the same pairs inside
/// text, passwords in URLs, commands and SQL, Bearer values, JWTs, PEM keys and vendors' keys.
///
/// ```
/// use phasetrace::{Scrubbing, Sink};
///
/// let scrubbing = Scrubbing::default()
///     .secret_key("ssn")
///     .exempt_key("design_token")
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

/// The tables, compiled once for all sinks.
struct Rules {
    keys: keys::Keys,
    pairs: pairs::Pairs,
    shapes: shapes::Shapes,
}

impl Rules {
    fn get() -> Result<&'static Self, regex::Error> {
        static RULES: LazyLock<Result<Rules, regex::Error>> = LazyLock::new(|| {
            Ok(Rules {
                keys: keys::Keys::compile()?,
                pairs: pairs::Pairs::compile()?,
                shapes: shapes::Shapes::compile()?,
            })
        });
        RULES.as_ref().map_err(Clone::clone)
    }
}

pub(crate) struct Scrubber {
    rules: &'static Rules,
    /// Whether the built-in keys and shapes apply.
    is_built_in: bool,
    /// Matches each key that may name a secret.
    key_finder: Option<Regex>,
    patterns: Vec<Regex>,
    secret_keys: Vec<String>,
    exempt_keys: Vec<String>,
}

impl std::fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scrubber").finish_non_exhaustive()
    }
}

impl Default for Scrubber {
    fn default() -> Self {
        Self::new(Scrubbing::default()).expect("the built-in patterns are valid")
    }
}

impl Scrubber {
    pub(crate) fn new(scrubbing: Scrubbing) -> Result<Self, regex::Error> {
        let Scrubbing { off, mut secret_keys, exempt_keys, patterns } = scrubbing;
        // It would be found everywhere.
        secret_keys.retain(|key| !key.is_empty());
        let built_in = (!off).then(|| keys::HINTS.to_owned());
        let hints: Vec<_> =
            secret_keys.iter().map(|key| regex::escape(key)).chain(built_in).collect();
        Ok(Self {
            rules: Rules::get()?,
            is_built_in: !off,
            key_finder: (!hints.is_empty()).then(|| pairs::key_finder(&hints)).transpose()?,
            patterns: patterns
                .iter()
                .map(|pattern| Regex::new(pattern))
                .collect::<Result<_, _>>()?,
            secret_keys,
            exempt_keys,
        })
    }

    /// What `key`, which may be a dotted path, says of its value.
    pub(crate) fn secrecy(&self, key: &str) -> Secrecy {
        let listed = |names: &[String]| names.iter().any(|name| keys::is_or_ends_in(key, name));
        if listed(&self.exempt_keys) {
            Secrecy::Unrelated
        } else if listed(&self.secret_keys) {
            Secrecy::Always
        } else if self.is_built_in {
            self.rules.keys.secrecy(key)
        } else {
            Secrecy::Unrelated
        }
    }

    /// Whether any rule may find a secret in this JSON, which has no escape. It takes one pass.
    pub(crate) fn suspects(&self, json: &str) -> bool {
        !(self.secret_keys.is_empty() && self.patterns.is_empty() && self.rules.shapes.clears(json))
    }

    /// All of `text` without its secrets. It is borrowed exactly if it has none.
    #[inline]
    pub(crate) fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if (self.patterns.is_empty() && shapes::is_plain(text)) || self.find(text, &[]).is_empty() {
            return text.into();
        }
        let mut clean = text.to_owned();
        self.redact(&mut clean, &[], text.len());
        clean.into()
    }

    /// Like [`Self::text`], but two ids that differ only in a secret still differ.
    #[inline]
    pub(crate) fn id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        match self.text(id) {
            Cow::Owned(clean) => {
                format!("{clean}#{:08x}", xxhash_rust::xxh3::xxh3_64(id.as_bytes()) as u32).into()
            }
            whole => whole,
        }
    }

    /// Like [`Self::text`], for a value whose key may say that all of it is a secret.
    pub(crate) fn value<'a>(&self, key: &str, value: &'a str) -> Cow<'a, str> {
        match self.secrecy(key).hides_text(value) {
            true => REDACTED.to_owned().into(),
            false => self.text(value),
        }
    }

    /// Scrubs a list, in which one item may name the next: `["--password", "x"]`.
    pub(crate) fn values<'a>(
        &self,
        key: &str,
        items: impl Iterator<Item = &'a str>,
    ) -> Vec<String> {
        let mut items: Vec<_> = items.map(Value::from).collect();
        self.redact_items(&mut items);
        items.iter().filter_map(Value::as_str).map(|item| self.value(key, item).into()).collect()
    }

    /// Redacts the secrets in `text`, the `known` ones too, and then cuts it to `limit` bytes.
    /// Says whether anything was cut.
    #[inline]
    pub(crate) fn clean(&self, text: &mut String, known: &[Secret], limit: usize) -> bool {
        let nothing_to_find = known.is_empty() && self.patterns.is_empty();
        if nothing_to_find && text.len() <= limit && shapes::is_plain(text) {
            return false;
        }
        self.clean_beginning(text, known, limit)
    }

    /// Like [`Self::clean`]. It copies nothing for a short text that has no secret.
    #[inline]
    pub(crate) fn cleaned<'a>(
        &self,
        text: &'a str,
        known: &[Secret],
        limit: usize,
    ) -> Cow<'a, str> {
        if known.is_empty() && text.len() <= limit {
            return self.text(text);
        }
        let mut text =
            prefix(text, limit.saturating_mul(SHRINKAGE).saturating_add(LOOKAHEAD)).to_owned();
        self.clean_beginning(&mut text, known, limit);
        text.into()
    }

    fn clean_beginning(&self, text: &mut String, known: &[Secret], limit: usize) -> bool {
        let in_view = text.floor_char_boundary(limit.saturating_mul(SHRINKAGE));
        let unread = self.redact(text, known, in_view);
        cut(text, limit) || unread
    }

    /// Like [`Self::clean`], but it cuts out the middle: a traceback has its cause at one end or the other.
    /// All of the text is searched, since a secret that reaches into the end may begin anywhere.
    pub(crate) fn clean_message(&self, text: &mut String, known: &[Secret], limit: usize) -> bool {
        self.redact(text, known, text.len());
        let half = limit.saturating_sub(GAP.len()) / 2;
        if text.len() <= limit || half < SHORTEST_END {
            return cut(text, limit);
        }
        *text = [prefix(text, half), GAP, suffix(text, half)].concat();
        true
    }

    /// Redacts the first `in_view` bytes. Says whether it dropped text after them, as it may.
    fn redact(&self, text: &mut String, known: &[Secret], in_view: usize) -> bool {
        let mut secrets = self.find(prefix(text, in_view.saturating_add(LOOKAHEAD)), known);
        if secrets.is_empty() {
            return false;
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
        unread
    }

    fn find(&self, text: &str, known: &[Secret]) -> Vec<Range<usize>> {
        let mut secrets = Vec::new();
        if !(self.is_built_in && self.secret_keys.is_empty() && self.rules.shapes.clears(text)) {
            if self.is_built_in {
                self.rules.shapes.find(text, &mut secrets);
            }
            if let Some(keys) = &self.key_finder {
                self.rules.pairs.find(keys, text, |key| self.secrecy(key), &mut secrets);
            }
        }
        for pattern in &self.patterns {
            secrets.extend(pattern.find_iter(text).map(|found| found.range()));
        }
        for secret in known.iter().filter(|secret| text.contains(&***secret)) {
            let found = text.match_indices(&**secret).map(|(at, _)| at..at + secret.len());
            secrets.extend(found.filter(|found| is_distinctive(secret) || is_word(text, found)));
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets
    }
}

/// Whether `part` stands by itself, as `test` does not in `latest`. A flag or an escape may
/// lead up to it.
fn is_word(text: &str, part: &Range<usize>) -> bool {
    let (before, after) = (&text[..part.start], &text[part.end..]);
    let is_letter = |letter: char| letter.is_ascii_alphanumeric();
    let lead = before.strip_suffix(is_letter);
    lead.is_none_or(|lead| lead.ends_with(['-', '\\'])) && !after.starts_with(is_letter)
}
