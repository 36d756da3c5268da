//! Gemini CLI. Each of its steps is a trace of its own.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};
use crate::model::names::attr::OPERATION;
use crate::model::span::Flags;

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[
        ServiceStarts("gemini-cli"),
        EndsWith(OPERATION, "_call"),
        Is(OPERATION, "schedule_tool_calls"),
    ],
    kinds: &[
        (Is(OPERATION, "llm_call"), Kind::MODEL_CALL),
        // The span of a call that fails is OK.
        (Is(OPERATION, "tool_call"), Kind::CALL.with(Flags::HIDES_FAILURE)),
        (Is(OPERATION, "agent_call"), Kind::RUN),
        (Always, Kind::WRAPPER),
    ],
    facts: &[
        (Fact::CallId, &[Key("gen_ai.tool.call_id")]),
        (Fact::Arguments, &[Key("gen_ai.input.messages")]),
    ],
    flags: Flags::RUNLESS,
    ..Dialect::DEFAULT
};
