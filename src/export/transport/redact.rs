//! Makes a receiver's words fit for a log.

use std::cmp::Reverse;

const LONGEST_DETAIL: usize = 300;

/// Anything shorter is no secret, and would match all over a message.
const SHORTEST_SECRET: usize = 4;

/// Receivers quote what they refuse: "invalid token …".
#[derive(Default)]
pub(super) struct Redactor {
    /// Longest first, so that one inside another does not leave the rest showing.
    secrets: Vec<String>,
}

impl Redactor {
    pub(super) fn new(mut secrets: Vec<String>) -> Self {
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self { secrets }
    }

    /// One short line. Secrets go before the cut, which could otherwise leave half of one.
    pub(super) fn clean(&self, detail: String) -> String {
        let detail =
            self.secrets.iter().fold(detail, |detail, secret| detail.replace(secret, "[redacted]"));
        detail.chars().take(LONGEST_DETAIL).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }
}
