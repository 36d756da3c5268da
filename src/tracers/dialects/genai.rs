//! OpenTelemetry's conventions for GenAI and MCP, on which every other dialect builds. Microsoft's
//! Agent Framework and version 7 of the Vercel AI SDK need nothing more.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};
use crate::model::event::Outcome;
use crate::model::names::attr::{self, OPERATION};
use crate::model::names::operation;

pub(super) const DIALECT: Dialect = Dialect {
    kinds: &[
        (Is(OPERATION, operation::RUN), Kind::RUN),
        (Is(OPERATION, "invoke_workflow"), Kind::RUN),
        (Is(OPERATION, operation::CALL), Kind::CALL),
        (Is(OPERATION, operation::MODEL_CALL), Kind::MODEL_CALL),
        (EndsWith(OPERATION, "completion"), Kind::MODEL_CALL),
        (Is(OPERATION, "generate_content"), Kind::MODEL_CALL),
        (Is(OPERATION, "create_agent"), Kind::WRAPPER),
        (Has(attr::MCP_METHOD), Kind::WRAPPER),
        (Has(OPERATION), Kind::STEP),
        // Older tracers name no operation.
        (NameStarts("invoke_agent "), Kind::RUN),
        (
            All(&[
                Has(attr::MODEL),
                Has(attr::AGENT),
                Lacks(attr::RESPONSE_MODEL),
                Lacks(RESPONSE_ID),
                Lacks("llm.request.type"),
            ]),
            Kind::RUN,
        ),
        (Has(attr::MODEL), Kind::MODEL_CALL),
    ],
    outcomes: &[(Has(attr::ERROR_TYPE), Outcome::Failed)],
    facts: &[
        (
            Fact::RunName,
            &[
                Key(attr::AGENT),
                Key("agent_name"),
                Key("agent.name"),
                Key("gen_ai.workflow.name"),
                Title,
            ],
        ),
        (Fact::Agent, &[Key(attr::AGENT)]),
        (Fact::Tool, &[Key(attr::TOOL), Key("tool.name"), Title, NameWithout(".tool")]),
        (Fact::Model, &[Key(attr::MODEL), Key(attr::RESPONSE_MODEL), Title]),
        (Fact::CallId, &[Key(attr::CALL_ID)]),
        (Fact::ResponseId, &[Key(RESPONSE_ID)]),
        (Fact::Conversation, &[Key(attr::CONVERSATION_ID), Key("session.id")]),
        (Fact::InputTokens, &[Key(attr::INPUT_TOKENS), Key("gen_ai.usage.prompt_tokens")]),
        (Fact::OutputTokens, &[Key(attr::OUTPUT_TOKENS), Key("gen_ai.usage.completion_tokens")]),
        (
            Fact::CacheReadTokens,
            &[Key(attr::CACHE_READ_TOKENS), Key("gen_ai.usage.cache_read_input_tokens")],
        ),
        (
            Fact::CacheWriteTokens,
            &[
                Key(attr::CACHE_WRITE_TOKENS),
                Key("gen_ai.usage.cache_creation.input_tokens"),
                Key("gen_ai.usage.cache_creation_input_tokens"),
            ],
        ),
        (Fact::Arguments, &[Key(attr::ARGUMENTS)]),
        (Fact::Result, &[Key(RESULT)]),
    ],
    content: &[
        attr::ARGUMENTS,
        RESULT,
        "gen_ai.input.messages",
        "gen_ai.output.messages",
        "gen_ai.system_instructions",
        "gen_ai.agent.description",
        "gen_ai.tool.definitions",
        "gen_ai.tool.description",
        "gen_ai.retrieval",
        "gen_ai.completion",
        "user.email",
        "enduser.email",
        // A prompt may be one of a program's arguments.
        "process.command_args",
        "process.command_line",
    ],
    ..Dialect::EMPTY
};

const RESPONSE_ID: &str = "gen_ai.response.id";
const RESULT: &str = "gen_ai.tool.call.result";
