//! OpenInference, as its tracers for LangChain, LangGraph and the OpenAI Agents SDK write it.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};

const KIND: &str = "openinference.span.kind";

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[Has(KIND)],
    kinds: &[
        (Is(KIND, "TOOL"), Kind::CALL),
        (Is(KIND, "LLM"), Kind::MODEL_CALL),
        // To LangChain an agent is a chain like any other.
        (NamedAs(Member("metadata", "lc_agent_name")), Kind::RUN),
        // A graph's node has the kind AGENT if that word is in its name.
        (NamedAs(Member("metadata", "langgraph_node")), Kind::WRAPPER),
        (Is(KIND, "AGENT"), Kind::RUN),
        (Is(KIND, "CHAIN"), Kind::WRAPPER),
        (Always, Kind::STEP),
    ],
    facts: &[
        (Fact::RunName, &[Key("agent.name"), NameUnless("Agent workflow")]),
        (Fact::Tool, &[Key("tool.name"), NameWithout("")]),
        (Fact::Model, &[Key("llm.model_name")]),
        (Fact::CallId, &[Key("tool_call.id"), Key("tool.id")]),
        (Fact::InputTokens, &[Key("llm.token_count.prompt")]),
        (Fact::OutputTokens, &[Key("llm.token_count.completion")]),
        (Fact::CacheReadTokens, &[Key("llm.token_count.prompt_details.cache_read")]),
        (Fact::CacheWriteTokens, &[Key("llm.token_count.prompt_details.cache_write")]),
        (Fact::Arguments, &[Key("input.value")]),
        (Fact::Result, &[Key("output.value")]),
    ],
    content: &[
        "input.value",
        "output.value",
        "llm.input_messages",
        "llm.output_messages",
        "llm.invocation_parameters",
        "llm.function_call",
        "llm.prompts",
        "llm.prompt_template",
        "llm.choices",
        "llm.tools",
        "tool.description",
        "tool.parameters",
        "tool.json_schema",
        "retrieval.documents",
        "reranker",
        "embedding.embeddings",
    ],
    ..Dialect::DEFAULT
};
