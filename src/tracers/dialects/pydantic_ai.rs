//! Pydantic AI.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};
use crate::model::span::Flags;

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[Has("logfire.msg"), Has("logfire.json_schema"), Has("gen_ai.agent.call.id")],
    kinds: &[
        (Has("pydantic_ai.tool.deferral.name"), Kind::CALL.with(Flags::DEFERRED)),
        // These are the names of its older format.
        (Named("agent run"), Kind::RUN),
        (Named("running tool"), Kind::CALL),
        (Named("running tools"), Kind::WRAPPER),
    ],
    facts: &[
        (Fact::InputTokens, &[Key("gen_ai.aggregated_usage.input_tokens")]),
        (Fact::OutputTokens, &[Key("gen_ai.aggregated_usage.output_tokens")]),
        (Fact::Arguments, &[Key("tool_arguments")]),
        (Fact::Result, &[Key("tool_response")]),
    ],
    content: &[
        "tool_arguments",
        "tool_response",
        "final_result",
        "events",
        "all_messages_events",
        "model_request_parameters",
        "logfire.json_schema",
        "pydantic_ai.all_messages",
        "pydantic_ai.tool.deferral.metadata",
        "pydantic_ai.toolsets",
    ],
    ..Dialect::DEFAULT
};
