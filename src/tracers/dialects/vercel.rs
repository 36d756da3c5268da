//! The Vercel AI SDK up to version 6, and the legacy telemetry of version 7.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};
use crate::model::span::Flags;

pub(super) const OPERATION: &str = "ai.operationId";

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[Has(OPERATION)],
    kinds: &[
        (Is(OPERATION, "ai.toolCall"), Kind::CALL),
        (EndsWith(OPERATION, ".doGenerate"), Kind::MODEL_CALL),
        (EndsWith(OPERATION, ".doStream"), Kind::MODEL_CALL.with(Flags::HELD_OPEN)),
        (EndsWith(OPERATION, "Text"), Kind::RUN),
        (EndsWith(OPERATION, "Object"), Kind::RUN),
        (Always, Kind::STEP),
    ],
    facts: &[
        (Fact::RunName, &[Key("ai.telemetry.functionId")]),
        (Fact::Agent, &[Key("ai.telemetry.functionId")]),
        (Fact::Tool, &[Key("ai.toolCall.name")]),
        (Fact::Model, &[Key("ai.model.id")]),
        (Fact::CallId, &[Key("ai.toolCall.id")]),
        (Fact::InputTokens, &[Key("ai.usage.inputTokens"), Key("ai.usage.promptTokens")]),
        (Fact::OutputTokens, &[Key("ai.usage.outputTokens"), Key("ai.usage.completionTokens")]),
        (Fact::CacheReadTokens, &[Key("ai.usage.cachedInputTokens")]),
        (Fact::Arguments, &[Key("ai.toolCall.args"), Key("ai.toolCall.input")]),
        (Fact::Result, &[Key("ai.toolCall.result"), Key("ai.toolCall.output")]),
    ],
    content: &[
        "ai.prompt",
        "ai.schema",
        "ai.response.text",
        "ai.response.object",
        "ai.response.reasoning",
        "ai.response.toolCalls",
        "ai.response.providerMetadata",
        "ai.toolCall.args",
        "ai.toolCall.input",
        "ai.toolCall.result",
        "ai.toolCall.output",
        "ai.value",
        "ai.values",
        "ai.embedding",
        "ai.embeddings",
        "ai.documents",
    ],
    ..Dialect::DEFAULT
};
