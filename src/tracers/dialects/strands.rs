//! Strands Agents. It has its content in events.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};
use crate::model::event::Outcome;
use crate::model::names::attr::OPERATION;

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[Has("gen_ai.event.start_time"), Has("event_loop.cycle_id")],
    kinds: &[(Is(OPERATION, "execute_event_loop_cycle"), Kind::WRAPPER)],
    outcomes: &[(Is("gen_ai.tool.status", "error"), Outcome::Failed)],
    facts: &[
        (Fact::Arguments, &[Event("gen_ai.tool.message", "content")]),
        (Fact::Result, &[Event("gen_ai.choice", "message")]),
    ],
    content: &["gen_ai.tool.json_schema", "system_prompt"],
    ..Dialect::DEFAULT
};
