//! opencode: the spans of its own code, around those of the Vercel AI SDK.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};
use super::vercel::{self, OPERATION};
use crate::model::span::Flags;

/// A shell command that fails has no error.
const CALL: Kind = Kind::CALL.with(Flags::HIDES_FAILURE);

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[ServiceStarts("opencode"), Is("ai.telemetry.functionId", "session.llm")],
    kinds: &[
        (Is(OPERATION, "ai.toolCall"), CALL),
        // It is the same call, in another branch.
        (Named("Tool.execute"), CALL),
        (Named("Permission.ask"), Kind::WAIT),
        (Named("SessionPrompt.ensureTitle"), Kind::WRAPPER.with(Flags::ASIDE)),
        (EndsWith(OPERATION, ".doGenerate"), Kind::MODEL_CALL),
        (EndsWith(OPERATION, ".doStream"), Kind::MODEL_CALL.with(Flags::HELD_OPEN)),
        // Here `ai.streamText` is one step, and no run.
        (Always, Kind::WRAPPER),
    ],
    facts: &[
        (Fact::Agent, &[Fixed("opencode")]),
        (Fact::Phase, &[Fixed("permission")]),
        (Fact::CallId, &[Key("tool.call_id")]),
        (Fact::RunId, &[Key("session.id")]),
    ],
    flags: Flags::RUNLESS,
    based_on: Some(&vercel::DIALECT),
    ..Dialect::DEFAULT
};
