//! A `tools/call` request: what its client says in it, and what we add.

use opentelemetry::trace::SpanContext;
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::json::{Json, Object};

pub(super) const METHOD: &str = "tools/call";
pub(super) const TOKEN: &str = "progressToken";
pub(super) const TRACEPARENT: &str = "traceparent";

/// The keys of `_meta` under which clients name a turn, a conversation or a session, narrowest first.
const RUN_KEYS: [&str; 5] =
    ["vscode.requestId", "threadId", "vscode.conversationId", "sessionId", "openai/session"];
const CODEX_TURN: &str = "x-codex-turn-metadata";
const CALL_KEYS: [&str; 2] = ["claudecode/toolUseId", "callId"];

const ADDED_BYTES: usize = 160;

/// What a request is given, so that the server names its call and reports on it.
pub(crate) struct Additions {
    pub(super) span: SpanContext,
    traceparent: String,
    pub(super) token: String,
}

impl Additions {
    /// Our progress tokens begin with `prefix`.
    pub(super) fn new(flags: u8, span: SpanContext, prefix: &str) -> Self {
        let (trace, id) = (span.trace_id(), span.span_id());
        Self {
            span,
            traceparent: format!("00-{trace}-{id}-{flags:02x}"),
            token: format!("{prefix}{id}"),
        }
    }
}

pub(super) struct Request<'a> {
    text: Json<'a>,
    pub(super) params: Object<'a>,
    pub(super) meta: Object<'a>,
    pub(super) tool: String,
}

impl<'a> Request<'a> {
    /// `None` for any other message.
    pub(super) fn read(message: &Object<'a>) -> Option<Self> {
        let is_call = message.get("method").is(METHOD) && message.get("id").is_id();
        let text = is_call.then(|| message.get("params"))?;
        let params = text.object();
        Some(Self {
            text,
            meta: params.get("_meta").object(),
            tool: params.get("name").text()?,
            params,
        })
    }

    pub(super) fn run_id(&self) -> Option<String> {
        let turn = self.meta.get(CODEX_TURN);
        let unquoted = turn.text();
        let turn = unquoted.as_deref().map_or(turn, Json).object().get("turn_id");
        first_text([turn].into_iter().chain(RUN_KEYS.map(|key| self.meta.get(key))))
    }

    pub(super) fn call_id(&self) -> Option<String> {
        first_text(CALL_KEYS.map(|key| self.meta.get(key)))
    }

    pub(super) fn arguments(&self) -> Value {
        self.params.get("arguments").value()
    }

    /// The flags to pass on with `span`. The client's stay, also those that the SDK does not know.
    pub(super) fn flags_for(&self, span: &SpanContext) -> u8 {
        let trace = format!("00-{}-", span.trace_id());
        let theirs = self.meta.get(TRACEPARENT).text().filter(|it| it.starts_with(&trace));
        let flags = theirs.and_then(|it| u8::from_str_radix(it.rsplit('-').next()?, 16).ok());
        flags.unwrap_or(span.trace_flags().to_u8())
    }

    /// Set if it goes on with a call that the server has answered with `input_required`.
    pub(super) fn round_key(&self) -> Option<u64> {
        let [state, answers] = ["requestState", "inputResponses"].map(|key| self.params.get(key));
        (state.is_given() || answers.is_given())
            .then(|| round_key(state, digest(&self.tool, &self.arguments())))
    }

    /// `line` with our `traceparent` in the request's `_meta`, and our token too if it `wants_token`
    /// and has none. `None` if `_meta` is no object.
    pub(super) fn with_additions(
        &self,
        line: &str,
        added: &Additions,
        wants_token: bool,
    ) -> Option<String> {
        let token =
            (wants_token && !self.meta.get(TOKEN).is_given()).then_some((TOKEN, &added.token));
        let meta = self.params.get("_meta");
        let (object, open, close) = match meta {
            _ if meta.is_missing() => (self.text, r#""_meta":{"#, "},"),
            _ if !meta.is_object() => return None,
            _ => (meta, "", ""),
        };
        let mut copied = object.place_in(line).start + 1;
        let mut changed = String::with_capacity(line.len() + ADDED_BYTES);
        changed.extend([&line[..copied], open]);
        let mut replaced = Vec::new();
        for (key, value) in token.into_iter().chain([(TRACEPARENT, &added.traceparent)]) {
            match self.meta.get(key) {
                old if old.is_missing() => changed.extend(["\"", key, "\":\"", value, "\","]),
                old => replaced.push((old.place_in(line), value)),
            }
        }
        if self.meta.is_empty() {
            // No member follows the last comma.
            changed.pop();
        }
        changed.push_str(close);
        replaced.sort_by_key(|(place, _)| place.start);
        for (place, value) in replaced {
            changed.extend([&line[copied..place.start], "\"", value, "\""]);
            copied = place.end;
        }
        Some(changed + &line[copied..])
    }
}

/// Tells a call from others of the same tool, without keeping its arguments.
pub(super) fn digest(tool: &str, arguments: &Value) -> u64 {
    xxh3_64_with_seed(arguments.to_string().as_bytes(), xxh3_64(tool.as_bytes()))
}

/// What a call's next round is known by: the server's state, or else the call's [`digest`].
pub(super) fn round_key(state: Json<'_>, digest: u64) -> u64 {
    state.text().map_or(digest, |state| xxh3_64_with_seed(state.as_bytes(), digest))
}

fn first_text<'a>(values: impl IntoIterator<Item = Json<'a>>) -> Option<String> {
    values.into_iter().filter_map(Json::text).find(|text| !text.is_empty())
}
