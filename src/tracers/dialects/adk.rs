//! Google's Agent Development Kit.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};
use crate::model::span::Flags;

const ARGUMENTS: &str = "gcp.vertex.agent.tool_call_args";
const RESULT: &str = "gcp.vertex.agent.tool_response";

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[Has("gcp.vertex.agent.event_id"), Named("call_llm")],
    kinds: &[
        // It only gathers the results of parallel calls.
        (Named("execute_tool (merged)"), Kind::WRAPPER),
        (Named("call_llm"), Kind::MODEL_CALL.with(Flags::HELD_OPEN)),
    ],
    facts: &[(Fact::Arguments, &[Key(ARGUMENTS)]), (Fact::Result, &[Key(RESULT)])],
    content: &[
        ARGUMENTS,
        RESULT,
        "gcp.vertex.agent.llm_request",
        "gcp.vertex.agent.llm_response",
        "gcp.vertex.agent.data",
    ],
    ..Dialect::DEFAULT
};
