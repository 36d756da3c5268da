//! What a span says that it is, in the GenAI conventions and the dialects of other tracers.

use compact_str::CompactString;

use super::model::{Role, Span};
use super::read::Attribute;
use crate::model::names::{attr, operation};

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

impl Span {
    /// Works out its role, and reads what goes with that role.
    pub(super) fn read_conventions(&mut self, attributes: &[impl Attribute]) {
        let name = |keys| values(attributes, keys).next();
        let tokens = || TOKENS.map(|keys| values(attributes, keys).find_map(|text| count(&text)));
        if self.is_ours() {
            self.role = self.own_role();
            if matches!(self.role, Role::Run | Role::ModelCall) {
                (self.model, self.tokens) = (name(&[attr::MODEL]), tokens());
            }
            return;
        }

        if self.open_ms.is_some() {
            (self.role, self.model) = (Role::Notice, name(&[attr::MODEL]));
            return;
        }

        self.role = role(attributes);
        // By the conventions, a span's name is its operation and then what that is about.
        let titled = self.name.split_once(' ').filter(|&(first, _)| {
            ROLES
                .iter()
                .any(|&(key, operation, _)| key == attr::OPERATION && first.ends_with(operation))
        });
        let titled = titled.map(|(_, subject)| CompactString::from(subject));
        self.tool = None;
        match self.role {
            Role::Run => self.agent = name(AGENT).or(titled),
            Role::Call => {
                let untitled = || self.name.trim_end_matches(".tool").into();
                self.tool = Some(name(TOOL).or(titled).unwrap_or_else(untitled));
                self.call_id = name(CALL_ID);
            }
            Role::ModelCall => (self.model, self.tokens) = (name(MODEL).or(titled), tokens()),
            _ => {}
        }
    }
}

fn role(attributes: &[impl Attribute]) -> Role {
    let value = |key| attributes.iter().find(|known| known.key() == key).map(Attribute::text);
    let row =
        ROLES.iter().find(|(key, end, _)| value(*key).is_some_and(|text| text.ends_with(end)));
    match row {
        Some(&(.., role)) => role,
        None if value(attr::OPERATION).is_none() && value(attr::MODEL).is_some() => Role::ModelCall,
        None => Role::Other,
    }
}

/// The values under `keys` that are not empty.
fn values(attributes: &[impl Attribute], keys: &[&str]) -> impl Iterator<Item = CompactString> {
    let found = keys.iter().filter_map(|&key| attributes.iter().find(|known| known.key() == key));
    found.map(|attribute| CompactString::from(attribute.text())).filter(|text| !text.is_empty())
}

/// A whole number, whichever type it was written as.
fn count(text: &str) -> Option<u64> {
    text.trim().trim_end_matches(".0").parse().ok()
}
