//! OpenAI's Codex. Its spans are those of its own code, some thousands for one prompt.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};
use crate::model::names::attr;
use crate::model::span::Flags;

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[
        ServiceStarts("codex_"),
        ServiceStarts("codex-app-server"),
        StartsWith("target", "codex_"),
        Has("codex.tool.phase"),
        Has("codex.turn.phase"),
        Named("session_task.turn"),
    ],
    kinds: &[
        (Named("session_task.turn"), Kind::RUN),
        (Is("codex.turn.phase", "sampling"), Kind::MODEL_CALL),
        // A shell command that fails has no error.
        (Is("codex.tool.phase", "dispatch"), Kind::CALL.with(Flags::HIDES_FAILURE)),
        (Named("mcp.tools.call"), Kind::EXECUTION),
        (Has(attr::INPUT_TOKENS), Kind::WRAPPER.with(Flags::USAGE)),
        (Always, Kind::WRAPPER),
    ],
    facts: &[
        (Fact::Tool, &[Key("tool_name")]),
        (Fact::Model, &[Key("model")]),
        (Fact::RunId, &[Key("turn.id")]),
        (Fact::CallId, &[Key("call_id")]),
        (Fact::Conversation, &[Key("conversation.id")]),
        (Fact::InputTokens, &[Key("codex.turn.token_usage.input_tokens")]),
        (Fact::OutputTokens, &[Key("codex.turn.token_usage.output_tokens")]),
    ],
    ..Dialect::DEFAULT
};
