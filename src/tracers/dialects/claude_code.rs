//! Claude Code. Its run, its calls and its model calls have the standard operations.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};
use crate::model::event::Outcome;

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[NameStarts("claude_code.")],
    kinds: &[
        (Named("claude_code.interaction"), Kind::RUN),
        (Named("claude_code.llm_request"), Kind::MODEL_CALL),
        (Named("claude_code.tool"), Kind::CALL),
        (Named("claude_code.tool.blocked_on_user"), Kind::WAIT),
        (Named("claude_code.tool.execution"), Kind::EXECUTION),
        (Always, Kind::WRAPPER),
    ],
    outcomes: &[
        (Is("decision", "reject"), Outcome::Denied),
        (Is("success", "false"), Outcome::Failed),
    ],
    facts: &[
        (Fact::Phase, &[Fixed("permission")]),
        (Fact::Tool, &[Key("tool_name")]),
        (Fact::RunId, &[Key("agent_id")]),
        // A sub-agent has its own id as that of its conversation.
        (Fact::Conversation, &[Key("session.id")]),
        (Fact::Agent, &[Key("query_source_safe")]),
        (Fact::Arguments, &[Key("tool_input"), Key("full_command"), Key("file_path")]),
    ],
    content: &[
        "user_prompt",
        "tool_input",
        "full_command",
        "file_path",
        "new_context",
        "system_prompt_preview",
        "system_reminders",
        "response.model_output",
        "tools",
        "diff",
    ],
    ..Dialect::DEFAULT
};
