//! Scrubs JSON by its structure.

use std::ops::Range;

use serde_json::{Map, Value};

use super::{REDACTED, Scrubber, cut, is_named_value, prefix, shapes};

/// Deeper values are left out: a host may build what no parser would let through.
const MAX_DEPTH: usize = 128;

/// A shorter secret would be found all over a text that does not quote it. A longer one is a file.
const QUOTED_BYTES: Range<usize> = 4..8_192;

const MAX_SECRETS: usize = 32;

/// How much of the texts in a call's arguments is searched for secrets inside them.
const SEARCHED_BYTES: usize = 16 << 10;

impl Scrubber {
    /// `value` as JSON text without its secrets, in `limit` bytes, and whether anything was cut.
    pub(crate) fn json_text(
        &self,
        value: &Value,
        known: &[String],
        limit: usize,
    ) -> (String, bool) {
        let mut writer = Writer { scrubber: self, known, text: String::new(), limit, cut: false };
        writer.value(value, 0);
        let was_cut = cut(&mut writer.text, limit) || writer.cut;
        (writer.text, was_cut)
    }

    /// Redacts the items that the item before them names: `["--password", "x"]`.
    pub(crate) fn redact_named_items(&self, items: &mut [Value]) {
        for index in (0..items.len()).rev() {
            if self.is_named_item(items, index) {
                items[index] = REDACTED.into();
            }
        }
    }

    /// Whether an item follows a secret flag, or a secret name in a list of names and values.
    fn is_named_item(&self, items: &[Value], index: usize) -> bool {
        let before = index.checked_sub(1).and_then(|before| items[before].as_str());
        before.is_some_and(|name| {
            (name.starts_with('-') || (items.len().is_multiple_of(2) && index % 2 == 1))
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
                && self.names_secret(name)
        })
    }

    /// Whether this field makes its object's `value` a secret: `{"name": "Cookie", "value": "x"}`.
    #[inline]
    pub(crate) fn names_the_value_secret(&self, key: &str, value: &Value) -> bool {
        matches!(key, "name" | "key" | "Name" | "Key")
            && value.as_str().is_some_and(|name| self.names_secret(name))
    }

    fn is_secret_field(&self, fields: &Map<String, Value>, key: &str) -> bool {
        let is_named = || fields.iter().any(|(key, value)| self.names_the_value_secret(key, value));
        self.names_secret(key) || (is_named_value(key) && is_named())
    }

    /// The texts and numbers that `value` holds under keys that name a secret, and the secrets
    /// inside its texts.
    pub(crate) fn secrets_in(&self, value: &Value) -> Vec<String> {
        let mut search = Search { secrets: Vec::new(), bytes_left: SEARCHED_BYTES };
        self.collect_secrets(value, false, 0, &mut search);
        let mut secrets = search.secrets;
        secrets.retain(|secret| QUOTED_BYTES.contains(&secret.len()));
        secrets.dedup();
        secrets
    }

    fn collect_secrets(&self, value: &Value, secret: bool, depth: usize, search: &mut Search) {
        if depth > MAX_DEPTH || search.secrets.len() >= MAX_SECRETS {
            return;
        }
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    let secret = secret || self.is_secret_field(fields, key);
                    self.collect_secrets(value, secret, depth + 1, search);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let secret = secret || self.is_named_item(items, index);
                    self.collect_secrets(item, secret, depth + 1, search);
                }
            }
            Value::String(text) => {
                if secret {
                    // A message may quote it as it is, or as JSON.
                    let quoted = value.to_string();
                    let escaped = &quoted[1..quoted.len() - 1];
                    search.secrets.extend((escaped != text).then(|| escaped.to_owned()));
                    search.secrets.push(text.clone());
                }
                self.collect_inside(text, secret, search);
            }
            Value::Number(number) if secret => search.secrets.push(number.to_string()),
            _ => {}
        }
    }

    fn collect_inside(&self, text: &str, is_secret: bool, search: &mut Search) {
        let text = prefix(text, search.bytes_left);
        if shapes::is_plain(text) {
            return;
        }
        search.bytes_left -= text.len();
        let inside = self.find(text, &[]).into_iter().map(|range| &text[range]);
        // An authorization is a scheme and then the secret.
        let words =
            inside.chain(is_secret.then_some(text)).filter_map(|secret| secret.rsplit(' ').next());
        search.secrets.extend(words.filter(is_distinctive).take(MAX_SECRETS).map(str::to_owned));
    }
}

struct Search {
    secrets: Vec<String>,
    bytes_left: usize,
}

/// Whether a word can be removed from every error. In source code, `token: String` is no secret.
fn is_distinctive(word: &&str) -> bool {
    word.len() >= 16 || (word.len() >= 6 && word.bytes().any(|byte| byte.is_ascii_digit()))
}

struct Writer<'a> {
    scrubber: &'a Scrubber,
    known: &'a [String],
    text: String,
    limit: usize,
    cut: bool,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) {
        match value {
            Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => {
                self.cut = true;
                self.text.push_str("null");
            }
            Value::Array(items) => self.list(('[', ']'), 0..items.len(), |writer, index| {
                if writer.scrubber.is_named_item(items, index) {
                    writer.string(REDACTED);
                } else {
                    writer.value(&items[index], depth + 1);
                }
            }),
            Value::Object(fields) => self.list(('{', '}'), fields, |writer, (key, value)| {
                writer.string(key);
                writer.text.push(':');
                if !value.is_null() && writer.scrubber.is_secret_field(fields, key) {
                    writer.string(REDACTED);
                } else {
                    writer.value(value, depth + 1);
                }
            }),
            Value::String(text) => self.string(text),
            scalar => self.text.push_str(&scalar.to_string()),
        }
    }

    fn list<T>(
        &mut self,
        (open, close): (char, char),
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        self.text.push(open);
        for (index, item) in items.into_iter().enumerate() {
            if self.text.len() > self.limit {
                return;
            }
            if index > 0 {
                self.text.push(',');
            }
            write(self, item);
        }
        self.text.push(close);
    }

    fn string(&mut self, text: &str) {
        let mut text = text.to_owned();
        self.cut |= self.scrubber.clean(&mut text, self.known, self.limit);
        self.text.push_str(&Value::String(text).to_string());
    }
}
