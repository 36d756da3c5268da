//! What an attribute's key says of its value: whether it is a secret, an id or content.
//!
//! Content is what people and models wrote, and what tools took and gave. The same few keys come in
//! every span, so each thread works them out once.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use compact_str::CompactString;
use foldhash::HashMap;
use regex::Regex;

use super::dialects::{self, Fact};
use super::value::Value;
use crate::model::names::{SCOPE, attr, short_key};
use crate::model::traits::TraitKey;
use crate::pairing::scrub::{Scrubber, Secrecy};

/// Tracers that have no dialect have one of these words in the keys of their content.
const WORDS: &str = r"(?x-u)
      (?: ^ | [._-] )
      (?: prompts? | completions? | messages? | inputs? | outputs? | content | instructions
        | arg(?:ument)?s | results? | request_data | response_data | body )
      (?: $ | [._-] )
    | [a-z] (?: Inputs? | Outputs? | Prompt | Messages? ) $";

/// A text with no space that is no longer than this is a name, such as `application/json`.
const LABEL_BYTES: usize = 64;

const MAX_KEYS: usize = 4_096;
const MAX_KEY_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub(super) secrecy: Secrecy,
    /// Whether the key itself has no secret and no email address.
    pub(super) is_clean: bool,
    pub(super) is_id: bool,
    /// Whether some tracer has a call's arguments or its result under it.
    pub(super) may_be_of_tool: bool,
    pub(super) as_trait: TraitKey,
    content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Never,
    UnlessLabel,
    Always,
}

impl Key {
    pub(super) fn is_content(self, value: &Value<'_>) -> bool {
        let is_label = |text: &str| {
            text.len() <= LABEL_BYTES && text.is_ascii() && !text.contains([' ', '\n', '{', '['])
        };
        self.content == Content::Always
            || (self.content == Content::UnlessLabel && !is_label(&value.text()))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Keys {
    scrubber: Arc<Scrubber>,
    /// Tells its entries in a thread's cache from those for another scrubber.
    id: u64,
}

impl Keys {
    pub(super) fn new(scrubber: &Arc<Scrubber>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self { scrubber: Arc::clone(scrubber), id: COUNT.fetch_add(1, Ordering::Relaxed) }
    }

    pub(super) fn get(&self, name: &str) -> Key {
        thread_local! {
            static KNOWN: RefCell<(u64, HashMap<CompactString, Key>)> = RefCell::default();
        }
        let look_up = |known: &RefCell<(u64, HashMap<CompactString, Key>)>| {
            let (id, keys) = &mut *known.borrow_mut();
            if std::mem::replace(id, self.id) != self.id || keys.len() >= MAX_KEYS {
                keys.clear();
            }
            keys.get(name)
                .copied()
                .unwrap_or_else(|| *keys.entry(name.into()).or_insert(self.work_out(name)))
        };
        let cached = (name.len() <= MAX_KEY_BYTES).then(|| KNOWN.try_with(look_up).ok());
        cached.flatten().unwrap_or_else(|| self.work_out(name))
    }

    fn work_out(&self, name: &str) -> Key {
        let holds = |facts: &[Fact]| facts.iter().any(|&fact| dialects::may_hold(name, fact));
        Key {
            secrecy: self.scrubber.secrecy(name),
            is_clean: self.scrubber.text(name) == name && !name.contains('@'),
            is_id: holds(&[Fact::RunId, Fact::CallId, Fact::ResponseId, Fact::Conversation])
                || [attr::RUN_ID, attr::PARENT_RUN_ID].contains(&name),
            may_be_of_tool: holds(&[Fact::Arguments, Fact::Result]),
            as_trait: TraitKey::of(short_key(name)),
            content: content(name),
        }
    }
}

fn content(name: &str) -> Content {
    static SUSPECT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(WORDS).ok());
    let is_listed = |listed| {
        name.strip_prefix(listed).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let is_exempt =
        [SCOPE, "exception.", "error.", "otel."].iter().any(|start| name.starts_with(start));
    match name {
        _ if dialects::content_keys().any(is_listed) => Content::Always,
        _ if is_exempt || short_key(name) != name => Content::Never,
        // As in `gen_ai.prompt.0.content`. However short that is, it is no name.
        _ if name == "content" || name == "gen_ai.prompt" || name.ends_with(".content") => {
            Content::Always
        }
        _ if SUSPECT.as_ref().is_some_and(|words| words.is_match(name)) => Content::UnlessLabel,
        _ => Content::Never,
    }
}
