//! Makes a server's words fit for a log. Servers quote what they refuse: "invalid token …".

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;
use reqwest::header::HeaderMap;

use crate::util::printable::printable;
use crate::util::text::REDACTED;
use crate::util::text::prefix;

const LONGEST_EXCERPT: usize = 300;

/// A shorter value, such as the tenant `1`, would be found in any message.
const SHORTEST_SECRET: usize = 4;

#[derive(Default)]
pub(crate) struct Redactor {
    /// Longest first, so that one inside another does not leave the rest showing.
    secrets: Vec<String>,
}

impl Redactor {
    /// Hides what a request carries in its query and its sensitive headers, whole or word by word.
    pub(crate) fn new(url: &Url, headers: &HeaderMap) -> Self {
        let mut secrets: Vec<_> = url.query().map(str::to_owned).into_iter().collect();
        secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        for value in headers.values().filter(|value| value.is_sensitive()) {
            let value = String::from_utf8_lossy(value.as_bytes());
            let basic =
                value.strip_prefix("Basic ").and_then(|pair| BASE64_STANDARD.decode(pair).ok());
            let basic = String::from_utf8_lossy(basic.as_deref().unwrap_or_default());
            let parts = value.split_whitespace().chain(basic.splitn(2, ':'));
            secrets.extend(parts.chain([&*value]).map(str::to_owned));
        }
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self { secrets }
    }

    /// One short line. Secrets go before the cut, which could otherwise leave half of one.
    pub(crate) fn excerpt(&self, text: &str) -> String {
        let hide = |text: String, secret: &String| text.replace(secret, REDACTED);
        let text = self.secrets.iter().fold(text.trim().to_owned(), hide);
        printable(prefix(&text, LONGEST_EXCERPT)).into_owned()
    }
}
