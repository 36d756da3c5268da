//! The spans of a waterfall as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::Millis;
use crate::report::render::Waterfall;
use crate::report::render::span_text::flags;
use crate::report::spans::Node;
use crate::util::clock::timestamp;

impl Waterfall {
    /// Writes one JSON object with `spans`, in the order in which they are drawn.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let spans: Vec<_> = self.traces.iter().flatten().map(JsonSpan::from).collect();
        super::write(&BTreeMap::from([("spans", spans)]), out)
    }
}

#[derive(Serialize)]
struct JsonSpan<'a> {
    trace_id: String,
    span_id: String,
    parent_id: Option<String>,
    run_id: Option<&'a str>,
    name: &'a str,
    start: String,
    duration_ms: Millis,
    outcome: Option<&'a str>,
    flags: Vec<String>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    error: Option<String>,
}

impl<'a> From<&'a Node> for JsonSpan<'a> {
    fn from(node: &'a Node) -> Self {
        let span = &node.span;
        Self {
            trace_id: span.trace_id.to_string(),
            span_id: span.id.to_string(),
            parent_id: span.parent_key().map(|(_, id)| id.to_string()),
            run_id: span.run_id(),
            name: &span.name,
            start: timestamp(span.start).to_string(),
            duration_ms: Millis(span.duration()),
            outcome: span.outcome.as_deref(),
            flags: flags(node),
            input_tokens: span.tokens[0],
            output_tokens: span.tokens[1],
            error: span.failure.as_ref().map(|failure| failure.summary()),
        }
    }
}
