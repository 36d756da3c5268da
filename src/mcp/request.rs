//! A `tools/call` request: what its client says in it, and what we add.

use std::fmt::Write;

use opentelemetry::trace::SpanContext;
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::json::{Id, Json, Object};

pub(super) const METHOD: &str = "tools/call";
pub(super) const TOKEN: &str = "progressToken";
pub(super) const TRACEPARENT: &str = "traceparent";

/// The keys of `_meta` under which clients name a turn, a conversation or a session, narrowest first.
const RUN_KEYS: [&str; 5] =
    ["vscode.requestId", "threadId", "vscode.conversationId", "sessionId", "openai/session"];
const CODEX_TURN: &str = "x-codex-turn-metadata";
const CALL_KEYS: [&str; 2] = ["claudecode/toolUseId", "callId"];

/// What we add to a request.
#[derive(Default)]
pub(super) struct Additions {
    /// A progress token, if the client gave none.
    pub(super) token: Option<String>,
    /// The span of its call.
    pub(super) span: Option<SpanContext>,
}

pub(super) struct Request<'a> {
    text: Json<'a>,
    pub(super) id: Id,
    pub(super) params: Object<'a>,
    pub(super) meta: Object<'a>,
    pub(super) tool: String,
}

impl<'a> Request<'a> {
    /// `None` for any other message.
    pub(super) fn read(message: &Object<'a>) -> Option<Self> {
        let text = message.get("method").is(METHOD).then(|| message.get("params"))?;
        let params = text.object();
        Some(Self {
            text,
            id: message.get("id").id()?,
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

    /// The `traceparent` of our span. The client's flags stay, also those that the SDK does not know.
    fn traceparent_for(&self, span: &SpanContext) -> String {
        let trace = format!("00-{}-", span.trace_id());
        let theirs = self.meta.get(TRACEPARENT).text().filter(|it| it.starts_with(&trace));
        let flags = theirs.and_then(|it| u8::from_str_radix(it.rsplit('-').next()?, 16).ok());
        format!("{trace}{}-{:02x}", span.span_id(), flags.unwrap_or(span.trace_flags().to_u8()))
    }

    /// Set if it goes on with a call that the server has answered with `input_required`.
    pub(super) fn round_key(&self) -> Option<u64> {
        let [state, answers] = ["requestState", "inputResponses"].map(|key| self.params.get(key));
        (state.is_given() || answers.is_given())
            .then(|| round_key(state, digest(&self.tool, &self.arguments())))
    }

    /// `line` with the additions in the request's `_meta`. `None` if there are none, or that is no
    /// object.
    pub(super) fn with(&self, line: &str, Additions { token, span }: &Additions) -> Option<String> {
        if token.is_none() && span.is_none() {
            return None;
        }
        let traceparent = span.as_ref().map(|span| self.traceparent_for(span));
        let members = [TOKEN, TRACEPARENT].into_iter().zip([token, &traceparent]);
        let (mut edits, mut added) = (Vec::new(), String::new());
        for (key, value) in members.filter_map(|(key, value)| Some((key, value.as_ref()?))) {
            match self.meta.get(key) {
                old if old.is_missing() => write!(added, r#""{key}":"{value}","#).ok()?,
                old => edits.push((old.place_in(line), format!(r#""{value}""#))),
            }
        }
        let (meta, alone) = (self.params.get("_meta"), added.trim_end_matches(','));
        let (object, added) = match meta {
            _ if meta.is_missing() => (self.text, format!(r#""_meta":{{{alone}}},"#)),
            _ if !meta.is_object() => return None,
            _ if self.meta.is_empty() => (meta, alone.to_owned()),
            _ => (meta, added),
        };
        let inside = object.place_in(line).start + 1;
        edits.push((inside..inside, added));

        edits.sort_by_key(|edit| std::cmp::Reverse(edit.0.start));
        let mut line = line.to_owned();
        edits.into_iter().for_each(|(place, text)| line.replace_range(place, &text));
        Some(line)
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
