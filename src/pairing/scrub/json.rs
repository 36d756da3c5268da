//! Scrubs JSON by its structure.

use serde_json::{Map, Value};

use super::values::is_name;
use super::{REDACTED, Scrubber, Secrecy, Secret, cut, is_name_of_value, is_named_value, prefix};

/// Deeper values are left out: a host may build what no parser would let through.
pub(super) const MAX_DEPTH: usize = 128;

/// How much of a list is read as a command.
const MAX_ARGUMENTS: usize = 256;
const MAX_ARGUMENT_BYTES: usize = 256;

impl Scrubber {
    /// `value` as JSON text without its secrets, in `limit` bytes, and whether anything was cut.
    pub(crate) fn json_text(
        &self,
        value: &Value,
        known: &[Secret],
        limit: usize,
    ) -> (String, bool) {
        let mut writer = Writer { scrubber: self, known, text: String::new(), limit, cut: false };
        writer.value(value, 0);
        let was_cut = cut(&mut writer.text, limit) || writer.cut;
        (writer.text, was_cut)
    }

    /// Redacts the items that those before them show to be secrets: `["--password", "x"]`.
    pub(crate) fn redact_items(&self, items: &mut [Value]) {
        let in_command = self.secrets_of_command(items);
        for index in (0..items.len()).rev() {
            if self.is_secret_item(items, index, &in_command) {
                items[index] = REDACTED.into();
            }
        }
    }

    fn is_secret_item(
        &self,
        items: &[Value],
        index: usize,
        in_command: &[(usize, String)],
    ) -> bool {
        in_command.iter().any(|&(secret, _)| secret == index)
            || self.secrecy_of_item(items, index).hides(&items[index])
    }

    /// An item may follow a flag, or a name in a list of names and values.
    pub(super) fn secrecy_of_item(&self, items: &[Value], index: usize) -> Secrecy {
        let before = index.checked_sub(1).and_then(|before| items[before].as_str());
        // A longer list of words is more likely one of columns or fields.
        let is_listed = || items.len() > 2 && items[index].as_str().is_some_and(is_name);
        let is_command =
            || items.get(1).and_then(Value::as_str).is_some_and(|it| it.starts_with('-'));
        let is_value = || {
            items.len().is_multiple_of(2)
                && index % 2 == 1
                && !is_listed()
                && (index == 1 || !is_command())
        };
        let name = before.filter(|name| {
            (name.starts_with('-') || is_value())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        });
        name.map_or(Secrecy::Unrelated, |name| self.secrecy(name))
    }

    /// The secrets that show only when a list is read as a command, each with its item's index:
    /// `["curl", "-u", "bob:x"]`.
    pub(super) fn secrets_of_command(&self, items: &[Value]) -> Vec<(usize, String)> {
        let arguments = items.iter().take(MAX_ARGUMENTS).map_while(Value::as_str);
        let arguments = arguments.map(|argument| prefix(argument, MAX_ARGUMENT_BYTES));
        if !self.is_built_in || !arguments.clone().any(|argument| argument.starts_with('-')) {
            return Vec::new();
        }
        let (mut line, mut starts, mut found) = (String::new(), Vec::new(), Vec::new());
        for argument in arguments {
            starts.push(line.len());
            line.extend([argument, " "]);
        }
        self.rules.shapes.find(&line, &mut found);
        let secrets = found.into_iter().filter_map(|secret| {
            let index = starts.partition_point(|&start| start <= secret.start) - 1;
            let mut alone = Vec::new();
            self.rules.shapes.find(prefix(items[index].as_str()?, MAX_ARGUMENT_BYTES), &mut alone);
            alone.is_empty().then(|| (index, line[secret].to_owned()))
        });
        secrets.collect()
    }

    /// What this field says of its object's `value`: `{"name": "Cookie", "value": "x"}`.
    #[inline]
    pub(crate) fn secrecy_by_name(&self, key: &str, value: &Value) -> Secrecy {
        match value {
            Value::String(name) if is_name_of_value(key) => self.secrecy(name),
            _ => Secrecy::Unrelated,
        }
    }

    pub(super) fn secrecy_of_named_value(&self, fields: &Map<String, Value>) -> Secrecy {
        let named = fields.iter().map(|(key, value)| self.secrecy_by_name(key, value));
        named.max().unwrap_or(Secrecy::Unrelated)
    }

    fn secrecy_of_field(&self, fields: &Map<String, Value>, key: &str) -> Secrecy {
        let named = is_named_value(key).then(|| self.secrecy_of_named_value(fields));
        self.secrecy(key).max(named.unwrap_or(Secrecy::Unrelated))
    }
}

struct Writer<'a> {
    scrubber: &'a Scrubber,
    known: &'a [Secret],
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
            Value::Array(items) => {
                let in_command = self.scrubber.secrets_of_command(items);
                self.list(('[', ']'), 0..items.len(), |writer, index| {
                    if writer.scrubber.is_secret_item(items, index, &in_command) {
                        writer.string(REDACTED);
                    } else {
                        writer.value(&items[index], depth + 1);
                    }
                });
            }
            Value::Object(fields) => self.list(('{', '}'), fields, |writer, (key, value)| {
                writer.string(key);
                writer.text.push(':');
                if writer.scrubber.secrecy_of_field(fields, key).hides(value) {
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
