//! Traceloop's OpenLLMetry: its decorators, and its tracers for LangChain and LangGraph.

use super::Dialect;
use super::terms::{Fact, Kind, Source::*, Test::*};

const KIND: &str = "traceloop.span.kind";
const NAME: &str = "traceloop.entity.name";
const INPUT: &str = "traceloop.entity.input";
const OUTPUT: &str = "traceloop.entity.output";

pub(super) const DIALECT: Dialect = Dialect {
    marks: &[Has(KIND), NameStarts("execute_task ")],
    kinds: &[
        (Is(KIND, "tool"), Kind::CALL),
        (Is(KIND, "agent"), Kind::RUN),
        (Is(KIND, "workflow"), Kind::RUN),
        (NameStarts("execute_task "), Kind::WRAPPER),
        (Is(KIND, "task"), Kind::STEP),
    ],
    facts: &[
        (Fact::RunName, &[Key(NAME)]),
        (Fact::Tool, &[Key(NAME)]),
        (Fact::Phase, &[Key(NAME)]),
        // LangChain's input has the arguments, and more that differs on every call.
        (Fact::Arguments, &[Member(INPUT, "input_str"), Key(INPUT)]),
        (Fact::Result, &[Key(OUTPUT)]),
    ],
    content: &[
        INPUT,
        OUTPUT,
        "gen_ai.task.input",
        "gen_ai.task.output",
        "llm.request.functions",
        "traceloop.prompt.template",
        "traceloop.prompt.template_variables",
    ],
    ..Dialect::DEFAULT
};
