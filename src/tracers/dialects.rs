//! What a span says that it is, in the GenAI conventions and the dialects of other tracers.

use std::borrow::Cow;

use super::value::Attributes;
use super::wire::WireSpan;
use crate::model::event::Outcome;
use crate::model::names::{attr, operation};
use crate::model::span::{Role, Span, Text};

const OPENINFERENCE_KIND: &str = "openinference.span.kind";
const VERCEL_OPERATION: &str = "ai.operationId";

/// An attribute, how its value ends, and the role that this gives. The first row that fits decides.
const ROLES: [(&str, &str, Role); 10] = [
    (attr::OPERATION, operation::RUN, Role::Run),
    (attr::OPERATION, operation::CALL, Role::Call),
    (OPENINFERENCE_KIND, "TOOL", Role::Call),
    (VERCEL_OPERATION, "ai.toolCall", Role::Call),
    (attr::OPERATION, operation::MODEL_CALL, Role::ModelCall),
    (attr::OPERATION, "completion", Role::ModelCall),
    (attr::OPERATION, "generate_content", Role::ModelCall),
    (OPENINFERENCE_KIND, "LLM", Role::ModelCall),
    (VERCEL_OPERATION, ".doGenerate", Role::ModelCall),
    (VERCEL_OPERATION, ".doStream", Role::ModelCall),
];

/// A span of another tracer that has a role has one of these.
pub(crate) const ROLE_KEYS: [&str; 4] =
    [attr::OPERATION, attr::MODEL, OPENINFERENCE_KIND, VERCEL_OPERATION];

// The attributes that may hold each fact, the best first.
const AGENT: &[&str] = &[attr::AGENT, "agent_name", "agent.name"];
pub(crate) const TOOL: &[&str] = &[attr::TOOL, "tool.name", "ai.toolCall.name"];
const CALL_ID: &[&str] = &[attr::CALL_ID, "tool_call.id", "ai.toolCall.id"];
const MODEL: &[&str] = &[attr::MODEL, "llm.model_name", "ai.model.id", attr::RESPONSE_MODEL];
const TOKENS: [&[&str]; 2] = [
    &[
        attr::INPUT_TOKENS,
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
    ],
    &[
        attr::OUTPUT_TOKENS,
        "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
    ],
];

/// Works out the role of another tracer's span, and reads what goes with that role.
pub(super) fn interpret(wire: &WireSpan<'_>, span: &mut Span) {
    let first = |keys| values(&wire.attributes, keys).next();
    // By the conventions, a span's name is its operation and then what that is about.
    let titled = wire.name.split_once(' ').filter(|&(first, _)| {
        ROLES
            .iter()
            .any(|&(key, operation, _)| key == attr::OPERATION && first.ends_with(operation))
    });
    let name = |keys| first(keys).or(titled.map(|(_, subject)| subject.into()));
    span.outcome = if wire.is_error { Outcome::Failed } else { Outcome::Completed };
    span.role = role(&wire.attributes);
    match span.role {
        Role::Run => span.set(Text::Agent, &name(AGENT).unwrap_or_default()),
        Role::Call => {
            span.set(Text::Tool, &name(TOOL).unwrap_or(wire.name.trim_end_matches(".tool").into()));
            span.set(Text::CallId, &first(CALL_ID).unwrap_or_default());
        }
        Role::ModelCall => {
            span.set(Text::Model, &name(MODEL).unwrap_or_default());
            span.tokens =
                TOKENS.map(|keys| values(&wire.attributes, keys).find_map(|it| count(&it)));
        }
        _ => {}
    }
}

fn role(attributes: &Attributes<'_>) -> Role {
    let has = |key| attributes.get(key).is_some();
    match ROLES
        .iter()
        .find(|(key, end, _)| attributes.text(key).is_some_and(|it| it.ends_with(end)))
    {
        Some(&(.., role)) => role,
        None if !has(attr::OPERATION) && has(attr::MODEL) => Role::ModelCall,
        None => Role::Other,
    }
}

/// The values under `keys` that are not empty.
fn values<'a>(attributes: &'a Attributes<'_>, keys: &[&str]) -> impl Iterator<Item = Cow<'a, str>> {
    keys.iter().filter_map(|key| attributes.text(key)).filter(|text| !text.is_empty())
}

/// A whole number, whichever type it was written as.
fn count(text: &str) -> Option<u64> {
    text.trim().trim_end_matches(".0").parse().ok()
}
