//! Finds the secrets in a call's arguments, so that they can be removed wherever it quotes them.

use std::ops::Range;

use serde_json::Value;

use super::json::MAX_DEPTH;
use super::{Scrubber, Secrecy, Secret, is_named_value, prefix, shapes};

/// A shorter secret would be found all over a text that does not quote it. A longer one is a file.
const QUOTED_BYTES: Range<usize> = 4..8_192;

pub(crate) const MAX_SECRETS: usize = 128;

/// How much of the texts in a call's arguments is searched for secrets inside them.
const SEARCHED_BYTES: usize = 16 << 10;

impl Scrubber {
    /// The texts and numbers that `value` holds under keys that name a secret, and the secrets
    /// inside its texts.
    pub(crate) fn secrets_in(&self, value: &Value) -> Vec<Secret> {
        let mut search = Search { scrubber: self, secrets: Vec::new(), bytes_left: SEARCHED_BYTES };
        search.value(value, Secrecy::Unrelated, 0);
        search.secrets
    }
}

struct Search<'a> {
    scrubber: &'a Scrubber,
    secrets: Vec<Secret>,
    bytes_left: usize,
}

impl Search<'_> {
    fn value(&mut self, value: &Value, secrecy: Secrecy, depth: usize) {
        if depth > MAX_DEPTH || self.secrets.len() >= MAX_SECRETS {
            return;
        }
        match value {
            Value::Object(fields) => {
                let named = self.scrubber.secrecy_of_named_value(fields);
                for (key, value) in fields {
                    let inherited = match secrecy {
                        _ if is_named_value(key) => secrecy.max(named),
                        Secrecy::Always => secrecy,
                        // `credentials` also holds a user, a host and a port.
                        Secrecy::Certain | Secrecy::Password => {
                            self.scrubber.secrecy(&format!("secret_{key}")).min(Secrecy::Likely)
                        }
                        _ => Secrecy::Unrelated,
                    };
                    let is_nested = value.is_object() && inherited == Secrecy::Likely;
                    let inherited = if is_nested { secrecy } else { inherited };
                    self.value(value, self.scrubber.secrecy(key).max(inherited), depth + 1);
                }
            }
            Value::Array(items) => {
                for (_, secret) in self.scrubber.secrets_of_command(items) {
                    self.add(&secret);
                }
                for (index, item) in items.iter().enumerate() {
                    let named = self.scrubber.secrecy_of_item(items, index);
                    self.value(item, secrecy.max(named), depth + 1);
                }
            }
            Value::String(text) => self.text(text, secrecy.hides_text(text)),
            Value::Number(number) if secrecy.hides(value) => self.add(&number.to_string()),
            _ => {}
        }
    }

    fn text(&mut self, text: &str, is_secret: bool) {
        if is_secret && text.len() < QUOTED_BYTES.end {
            // A message may quote it as it is, as JSON, or in a URL.
            let quoted = Value::from(text).to_string();
            for form in [text, &quoted[1..quoted.len() - 1], &percent_encoded(text)] {
                self.add(form);
            }
        }
        let text = prefix(text, self.bytes_left);
        if shapes::is_plain(text) {
            return;
        }
        self.bytes_left -= text.len();
        let inside = self.scrubber.find(text, &[]).into_iter().map(|range| &text[range]);
        // An authorization is a scheme and then the secret.
        let words = inside.chain(is_secret.then_some(text)).filter_map(|it| it.rsplit(' ').next());
        // In source code, `token: Credential` is no secret.
        for word in words.filter(|word| word.len() >= 16 || Secrecy::Likely.hides_text(word)) {
            self.add(word);
        }
    }

    fn add(&mut self, secret: &str) {
        let has_room = self.secrets.len() < MAX_SECRETS && QUOTED_BYTES.contains(&secret.len());
        if has_room && !self.secrets.iter().any(|known| **known == *secret) {
            self.secrets.push(secret.into());
        }
    }
}

fn percent_encoded(text: &str) -> String {
    let mut encoded = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    encoded
}
