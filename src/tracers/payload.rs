//! What a call's arguments and its result say: whether they repeat, and whether it has failed.

use std::borrow::Cow;

use serde_json::Value as Tree;

use super::dialects::{Dialect, Fact, Subject};
use super::value::MAX_TREE_BYTES;
use crate::model::names::attr;
use crate::util::json::{Members, items, string};

/// The `error.type` of a call that returned an error.
pub(super) const ERROR_TYPE: &str = "error_result";

/// The values of [`attr::ERROR_RESULT`], which stands in for a result that was left out.
const BY_FIELD: &str = "error_field";
const BY_FLAG: &str = "flagged";

/// What tracers put around a tool's value: a key that marks the envelope, and the key of what is in it.
const ENVELOPES: [(&str, &str); 6] = [
    // OpenLLMetry's, LangChain's two forms of an object, and its `ToolMessage`.
    ("kwargs", "output"),
    ("lc", "kwargs"),
    (r#"type="tool""#, "data"),
    ("tool_call_id", "content"),
    // Strands' `toolResult`, and the result of the Model Context Protocol.
    ("toolUseId", "content"),
    ("content", "content"),
];

const MAX_DEPTH: usize = 12;

/// A result that is an error.
pub(super) struct ErrorResult {
    /// Whether only its `error` field says so.
    pub(super) is_by_field: bool,
    pub(super) message: String,
}

impl ErrorResult {
    pub(super) fn of(dialect: &Dialect, span: &Subject<'_, '_>) -> Option<Self> {
        // Each sign of an error has these letters.
        let result = dialect
            .may_mention(Fact::Result, span, "rror")
            .then(|| dialect.fact(Fact::Result, span));
        result.flatten().and_then(|result| Self::inside(&result, 0)).or_else(|| {
            let mark = span.wire.attributes.text(attr::ERROR_RESULT)?;
            Some(Self { is_by_field: mark == BY_FIELD, message: String::new() })
        })
    }

    pub(super) fn mark(&self) -> &'static str {
        if self.is_by_field { BY_FIELD } else { BY_FLAG }
    }

    fn inside(json: &str, depth: usize) -> Option<Self> {
        let inner = |json: &str| Self::inside(json, depth + 1);
        let json = json.trim_ascii();
        if depth > MAX_DEPTH || json.len() > 16 * MAX_TREE_BYTES {
            return None;
        }
        if let Some(text) = string(json).or_else(|| only_block(json).map(Cow::Borrowed)) {
            return inner(&text);
        }
        let members = Members::of(json);
        let has = |mark: &str| match mark.split_once('=') {
            Some((key, value)) => members.get(key) == Some(value),
            None => members.get(mark).is_some(),
        };
        let contents = ENVELOPES.iter().filter(|it| has(it.0)).find_map(|it| members.get(it.1));
        let is_flagged = has("isError=true") || (contents.is_some() && has(r#"status="error""#));
        let error = members.get("error").filter(|error| match error.as_bytes() {
            [b'"', inside @ .., _] | [b'{', inside @ .., _] => !inside.trim_ascii().is_empty(),
            _ => false,
        });
        let message = |json: Option<&str>| {
            let json = json.map(|json| only_block(json).unwrap_or(json)).unwrap_or_default();
            string(json).map_or_else(|| json.to_owned(), Cow::into_owned)
        };
        match is_flagged {
            true => Some(Self { is_by_field: false, message: message(error.or(contents)) }),
            false if error.is_some() => Some(Self { is_by_field: true, message: message(error) }),
            false => inner(contents?),
        }
    }
}

/// The value of a list that is one block of content, such as `[{"type": "text", "text": "…"}]`.
fn only_block(json: &str) -> Option<&str> {
    let [block] = items(json)[..] else { return None };
    let block = Members::of(block);
    block.get("text").or(block.get("json")).filter(|_| block.0.len() <= 3)
}

/// A call's arguments. If they are JSON, the order of their keys and their spacing are lost.
pub(super) fn arguments(dialect: &Dialect, span: &Subject<'_, '_>) -> Option<Tree> {
    let text = dialect.fact(Fact::Arguments, span)?;
    let tree = (text.len() <= MAX_TREE_BYTES).then(|| serde_json::from_str(&text).ok());
    Some(tree.flatten().unwrap_or_else(|| text.into()))
}
