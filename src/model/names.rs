//! Every name that appears in our telemetry, defined once. Users query by these, so none may change.

/// The instrumentation scope of our spans and metrics.
pub(crate) const SCOPE: &str = "phasetrace";

/// The scope of the spans that a host makes with the sink's tracer.
pub(crate) const HOST_SCOPE: &str = "phasetrace.host";

/// Stands in for a tool, phase, agent or error type once too many distinct ones have been seen.
pub(crate) const OTHER_NAME: &str = "_other";

/// The phase in which a call waits for a person to allow it.
pub(crate) const APPROVAL: &str = "approval";

/// The `error.type` of an error that came with none.
pub(crate) const OTHER_ERROR: &str = "_OTHER";

/// How the ids begin that the MCP proxy makes up, for a call and for a run, when its client gives none.
pub(crate) const MADE_UP_CALL: &str = "phasetrace-";
pub(crate) const MADE_UP_RUN: &str = "mcp-";

/// The first word of a span's name. For runs, calls and model calls it is also `gen_ai.operation.name`.
pub(crate) mod operation {
    pub(crate) const RUN: &str = "invoke_agent";
    pub(crate) const CALL: &str = "execute_tool";
    pub(crate) const MODEL_CALL: &str = "chat";
    pub(crate) const LATE_ERROR: &str = "tool_error";
    pub(crate) const NOTICE: &str = "still_open";
}

/// Span events.
pub(crate) mod event {
    pub(crate) const PROGRESS: &str = "progress";
    pub(crate) const EXCEPTION: &str = "exception";
}

/// Attributes of spans, span events and metrics.
pub(crate) mod attr {
    pub(crate) const OPERATION: &str = "gen_ai.operation.name";
    pub(crate) const AGENT: &str = "gen_ai.agent.name";
    pub(crate) const TOOL: &str = "gen_ai.tool.name";
    pub(crate) const CALL_ID: &str = "gen_ai.tool.call.id";
    pub(crate) const ARGUMENTS: &str = "gen_ai.tool.call.arguments";
    pub(crate) const CONVERSATION_ID: &str = "gen_ai.conversation.id";
    pub(crate) const PROVIDER: &str = "gen_ai.provider.name";
    pub(crate) const MODEL: &str = "gen_ai.request.model";
    pub(crate) const RESPONSE_MODEL: &str = "gen_ai.response.model";
    pub(crate) const FIRST_CHUNK: &str = "gen_ai.response.time_to_first_chunk";
    pub(crate) const INPUT_TOKENS: &str = "gen_ai.usage.input_tokens";
    pub(crate) const OUTPUT_TOKENS: &str = "gen_ai.usage.output_tokens";
    pub(crate) const CACHE_READ_TOKENS: &str = "gen_ai.usage.cache_read.input_tokens";
    pub(crate) const CACHE_WRITE_TOKENS: &str = "gen_ai.usage.cache_write.input_tokens";
    pub(crate) const REASONING_TOKENS: &str = "gen_ai.usage.reasoning.output_tokens";
    pub(crate) const TOKEN_TYPE: &str = "gen_ai.token.type";
    pub(crate) const RUN_ID: &str = "phasetrace.run.id";
    pub(crate) const PARENT_RUN_ID: &str = "phasetrace.run.parent_id";
    pub(crate) const PHASE: &str = "phasetrace.phase.name";
    pub(crate) const ATTEMPT: &str = "phasetrace.phase.attempt";
    pub(crate) const OUTCOME: &str = "phasetrace.outcome";
    pub(crate) const INFERRED: &str = "phasetrace.inferred";
    pub(crate) const LATE: &str = "phasetrace.late";
    pub(crate) const TRUNCATED: &str = "phasetrace.truncated";
    pub(crate) const CORRELATION: &str = "phasetrace.correlation";
    pub(crate) const UNVERIFIED: &str = "phasetrace.unverified";
    pub(crate) const RECOVERED: &str = "phasetrace.recovered";
    pub(crate) const JOINED: &str = "phasetrace.joined";
    pub(crate) const WAITING: &str = "phasetrace.waiting_for_user";
    pub(crate) const ARGUMENTS_DIGEST: &str = "phasetrace.arguments_digest";
    pub(crate) const ERROR_RESULT: &str = "phasetrace.error_result";
    pub(crate) const DERIVED: &str = "phasetrace.derived";
    pub(crate) const OPEN_MS: &str = "phasetrace.open_ms";
    pub(crate) const QUIET_MS: &str = "phasetrace.quiet_ms";
    pub(crate) const METADATA: &str = "phasetrace.metadata";
    pub(crate) const ERROR_TYPE: &str = "error.type";
    pub(crate) const EXCEPTION_MESSAGE: &str = "exception.message";
    pub(crate) const EXCEPTION_TYPE: &str = "exception.type";
    pub(crate) const SPAN_KIND: &str = "phasetrace.span.kind";
    pub(crate) const CAUSE: &str = "phasetrace.cause";
    pub(crate) const MCP_METHOD: &str = "mcp.method.name";
    pub(crate) const MCP_VERSION: &str = "mcp.protocol.version";
    pub(crate) const RPC_ID: &str = "jsonrpc.request.id";
    pub(crate) const RPC_STATUS: &str = "rpc.response.status_code";
    pub(crate) const TRANSPORT: &str = "network.transport";
    pub(crate) const SERVICE: &str = "service.name";
    pub(crate) const INSTANCE: &str = "service.instance.id";
}

/// A key as a user would type it: that of any tracer's metadata without its prefix.
pub(crate) fn short_key(name: &str) -> &str {
    let mut rest = name;
    loop {
        let short =
            rest.strip_prefix("metadata.").or_else(|| rest.strip_prefix("association.properties."));
        match (short, rest.bytes().position(|byte| byte == b'.')) {
            (Some(short), _) => return short,
            (_, Some(dot)) => rest = &rest[dot + 1..],
            (None, None) => return name,
        }
    }
}

/// Whether two names are the same but for a prefix, as `mcp__files__read` and `read` are.
pub(crate) fn are_one_tool(one: &str, other: &str) -> bool {
    let prefix = one.strip_suffix(other).or_else(|| other.strip_suffix(one));
    prefix.is_some_and(|prefix| !prefix.ends_with(char::is_alphanumeric))
}

/// A span's name: its operation, and then what that is about, if it is known.
pub(crate) fn titled(operation: &str, name: &str) -> String {
    if name.is_empty() { operation.to_owned() } else { format!("{operation} {name}") }
}

/// Instruments.
pub(crate) mod metric {
    pub(crate) const PHASE_DURATION: &str = "phasetrace.phase.duration";
    pub(crate) const CALL_DURATION: &str = "gen_ai.execute_tool.duration";
    pub(crate) const RUN_DURATION: &str = "gen_ai.invoke_agent.duration";
    pub(crate) const MODEL_DURATION: &str = "gen_ai.client.operation.duration";
    pub(crate) const TOKENS: &str = "gen_ai.client.token.usage";
    pub(crate) const RETRIES: &str = "phasetrace.phase.retries";
    pub(crate) const UNMEASURED: &str = "phasetrace.spans.unmeasured";
    pub(crate) const ANOMALIES: &str = "phasetrace.anomalies";
    pub(crate) const OPEN: &str = "phasetrace.spans.open";
    pub(crate) const OLDEST: &str = "phasetrace.spans.open.age";
    pub(crate) const LOST: &str = "phasetrace.spans.lost";
}
