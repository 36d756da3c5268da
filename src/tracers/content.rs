//! Tells content from facts. Content is what people and models wrote, and what tools took and gave.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;

use super::dialects::content_keys;
use super::value::Value;
use crate::model::names::{SCOPE, short_key};

/// Tracers that have no dialect have one of these words in the keys of their content.
const WORDS: &str = r"(?x-u)
      (?: ^ | [._-] )
      (?: prompts? | completions? | messages? | inputs? | outputs? | content | instructions
        | arg(?:ument)?s | results? | request_data | response_data | body )
      (?: $ | [._-] )
    | [a-z] (?: Inputs? | Outputs? | Prompt | Messages? ) $";

/// A text with no space that is no longer than this is a name, such as `application/json`.
const LABEL_BYTES: usize = 64;

pub(super) fn is_content(key: &str, value: &Value<'_>) -> bool {
    static LISTED: LazyLock<HashSet<&str>> = LazyLock::new(|| content_keys().collect());
    static SUSPECT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(WORDS).ok());
    let beginnings = key.match_indices('.').map(|(at, _)| &key[..at]);
    if beginnings.chain([key]).any(|beginning| LISTED.contains(beginning)) {
        return true;
    }
    let is_exempt = || {
        [SCOPE, "exception.", "error.", "otel."].iter().any(|start| key.starts_with(start))
            || short_key(key) != key
    };
    let is_label = |text: &str| {
        text.len() <= LABEL_BYTES && !text.contains([' ', '\n', '{', '[']) && text.is_ascii()
    };
    SUSPECT.as_ref().is_some_and(|words| words.is_match(key))
        && !is_exempt()
        && (is_text_of_message(key) || !is_label(&value.text()))
}

/// As in `gen_ai.prompt.0.content`. However short that is, it is no name.
fn is_text_of_message(key: &str) -> bool {
    key.ends_with("content") || key.ends_with(".prompt") && key.starts_with("gen_ai.")
}
