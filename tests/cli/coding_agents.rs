//! Coding agents with the MCP proxy behind them. The spans are made by hand, in their shapes.

use serde_json::json;

use crate::other_tracers::{INPUT, OPERATION, OUTPUT, root, rows};
use crate::support::command::{Feed, answered, fields, phasetrace};
use crate::support::spans::{Made, otlp, report, run};

const CALL_ID: &str = "gen_ai.tool.call.id";

/// A call as the proxy saw it under `parent`, with one phase that fails it if `has_failed`.
fn proxied(
    parent: &Made,
    id: u64,
    call_id: &str,
    [start, end]: [u64; 2],
    has_failed: bool,
) -> [Made; 2] {
    let call = parent.call(id, "sync", start, end).with("mcp.method.name", "tools/call");
    let call = call.with(CALL_ID, call_id.to_owned());
    let spans = [call.attempt(id + 1, "indexing", start, end), call];
    spans.map(|span| if has_failed { span.failed("tool_error", "503") } else { span })
}

fn connection(run_id: &str) -> Made {
    run(run_id, 0, 9_000).with("phasetrace.inferred", true)
}

fn claude_code(session: &'static str) -> Vec<Made> {
    let mut prompt = run("claude", 0, 5_000).foreign(1, "claude_code.interaction", 0, 5_000);
    prompt.data.parent_span_id = opentelemetry::SpanId::INVALID;
    let span = |parent: &Made, id, name: &str, start, end| {
        parent.foreign(id, &format!("claude_code.{name}"), start, end).with("session.id", session)
    };
    let model = |parent, id, start| {
        let model =
            span(parent, id, "llm_request", start, start + 300).with("gen_ai.request.model", "m");
        model.with(INPUT, 5).with("gen_ai.usage.cache_read.input_tokens", 95).with(OUTPUT, 10)
    };
    let tool = |parent: &Made, id, name: &'static str, start, end| {
        span(parent, id, "tool", start, end)
            .with("tool_name", name)
            .with(CALL_ID, format!("toolu_{id}"))
    };
    let (sync, denied) =
        (tool(&prompt, 3, "mcp__docs__sync", 300, 2_300), tool(&prompt, 6, "Bash", 2_300, 2_800));
    let delegate = tool(&prompt, 8, "Agent", 3_000, 4_000);
    let working = span(&delegate, 9, "tool.execution", 3_000, 4_000);
    let of_helper = |span: Made| span.with("agent_id", "a1").with("gen_ai.conversation.id", "a1");
    vec![
        model(&prompt, 2, 0),
        span(&sync, 4, "tool.blocked_on_user", 300, 1_800),
        span(&sync, 5, "tool.execution", 1_800, 2_300),
        span(&denied, 7, "tool.blocked_on_user", 2_300, 2_800).with("decision", "reject"),
        of_helper(model(&working, 10, 3_100)).with("query_source_safe", "helper"),
        of_helper(tool(&working, 11, "mcp__docs__sync", 3_400, 3_900)),
        working,
        delegate,
        denied,
        sync,
        prompt,
    ]
}

#[test]
fn claude_code_has_the_proxy_s_phases_under_its_calls_and_its_waits_apart() {
    let proxy = connection("s1");
    let calls = [
        proxied(&proxy, 2, "toolu_3", [1_810, 2_290], true),
        proxied(&proxy, 4, "toolu_11", [3_410, 3_890], false),
    ];
    let spans = [&claude_code("s1")[..], &calls.concat(), std::slice::from_ref(&proxy)].concat();
    assert_eq!(
        rows(&spans),
        [
            "run - ×1 [300, 1500, 3200] 100+10",
            "run helper ×1 [0, 0, 0] 100+10",
            "model m ×2 600ms 200+20",
            "tool Agent ×1 1000ms",
            "tool mcp__docs__sync ×2 1000ms",
            "tool Bash ×1 0ms",
            "mcp__docs__sync/permission 1500ms",
            "mcp__docs__sync/indexing 960ms",
            "Bash/permission 500ms",
        ]
    );
    let whole = report(&spans, "");
    assert_eq!(fields(&whole["agents"], &["wait_ms", "p50_ms"])[0], json!([2_000, 3_000]));
    assert_eq!(fields(&whole["tools"], &["failed", "unmeasured"]), json!([[0, 0], [1, 0], [0, 1]]));
    assert_eq!(
        fields(&whole["phases"], &["wait", "share"]),
        json!([[true, null], [false, 0.96], [true, null]])
    );
    assert_eq!(whole["models"][0]["cache_read_tokens"], 190);

    // A short id means nothing in another conversation.
    let apart =
        report(&[&claude_code("s2")[..], &calls.concat(), &[proxy]].concat(), "--tool sync");
    assert_eq!(apart["tools"][0]["calls"], 2);
}

#[test]
fn codex_sends_a_traceparent_and_hides_the_failures_of_its_shell() {
    let mut top = root("codex");
    (top.service, top.data.end_time) = ("codex_exec", top.data.start_time);
    let turn =
        top.foreign(2, "session_task.turn", 0, 2_000).with("model", "m").with("turn.id", "t1");
    let turn = turn.with("codex.turn.token_usage.input_tokens", 100);
    let call = |id, name: &'static str, start, end| {
        let call = turn.foreign(id, name, start, end).with("codex.tool.phase", "dispatch");
        call.with("tool_name", name).with("call_id", format!("call_{id}"))
    };
    let sync = call(5, "mcp__docssync", 400, 1_000);
    let request = sync.foreign(6, "mcp.tools.call", 450, 950);
    let parent = request.clone().with("phasetrace.run.id", "t1");
    let joined = proxied(&parent, 20, "call_5", [460, 940], false)
        .map(|it| it.with("phasetrace.joined", true));
    let host = [
        turn.foreign(3, "codex.sampling", 0, 400).with("codex.turn.phase", "sampling"),
        turn.foreign(4, "handle_responses", 390, 399).with(INPUT, 100).with(OUTPUT, 10),
        call(7, "exec_command", 1_000, 1_200),
        request,
        sync,
        turn,
        top,
    ];
    let spans = [&host[..], &joined, &[connection("t1")]].concat();
    assert_eq!(
        rows(&spans),
        [
            "run - ×1 [400, 800, 800] 100+10",
            "model m ×1 400ms 100+10",
            "tool mcp__docssync ×1 600ms",
            "tool exec_command ×1 200ms",
            "mcp__docssync/indexing 480ms",
        ]
    );
    let gate = |budget| phasetrace(&["report", "--budget", budget]).feed(otlp(&spans));
    assert!(
        gate("mcp__docssync:failed<1")
            .ok()
            .contains("calls of `exec_command` may have failed unseen")
    );
    assert_eq!(gate("exec_command:failed<1").status, Some(1));

    // Without the host's spans, the proxies of two servers give one run with its calls.
    let mut second =
        connection("t1").foreign(9, "invoke_agent", 0, 0).with("phasetrace.run.id", "t1");
    second.data.parent_span_id = opentelemetry::SpanId::INVALID;
    let second = second.outcome("completed").with("phasetrace.inferred", true);
    let alone = otlp(&[&joined[..], &[connection("t1"), second]].concat());
    assert_eq!(
        fields(&answered(&["runs"], &alone)["runs"], &["run_id", "calls"]),
        json!([["t1", 1]])
    );
}

#[test]
fn gemini_cli_has_a_trace_for_each_step_and_gives_the_proxy_no_id() {
    let step = |operation: &'static str, start: u64, end| {
        let mut span =
            root(&start.to_string()).with(OPERATION, operation).with("gen_ai.conversation.id", "c");
        let timed = span.foreign(1, operation, start, end).data;
        (span.data.name, span.data.start_time, span.data.end_time) =
            (timed.name, timed.start_time, timed.end_time);
        span.with("gen_ai.request.model", "m").with("gen_ai.agent.name", "gemini-cli")
    };
    let schedule = step("schedule_tool_calls", 300, 1_100);
    let call = |id, start, end| {
        let call = schedule.foreign(id, "tool_call", start, end).with(OPERATION, "tool_call");
        call.with("gen_ai.tool.name", "mcp_docs_sync").with("gen_ai.conversation.id", "c")
    };
    let proxy = connection("mcp-1");
    let spans = [
        &[call(2, 310, 1_100), call(3, 320, 700), schedule, proxy.clone()][..],
        &[step("llm_call", 0, 300), step("llm_call", 1_100, 1_400), step("llm_call", 8_000, 8_300)],
        &proxied(&proxy, 2, "phasetrace-1", [330, 690], true),
        &proxied(&proxy, 4, "phasetrace-2", [335, 1_090], false),
    ]
    .concat();
    assert_eq!(
        rows(&spans)[2..],
        ["tool mcp_docs_sync ×2 1170ms", "mcp_docs_sync/indexing 1115ms"]
    );
    let runs = answered(&["runs"], &otlp(&spans));
    assert_eq!(
        fields(&runs["runs"], &["agent", "duration_ms", "exact", "outcome", "failed_calls"]),
        json!([
            ["gemini-cli", 300, false, "completed", 0],
            ["gemini-cli", 1_400, false, "completed", 1]
        ])
    );
    let failed = answered(&["explain"], &otlp(&spans))["lost"].clone();
    assert_eq!(
        fields(&failed, &["name", "ms"]),
        json!([["mcp_docs_sync/indexing", 360], ["mcp_docs_sync", 20]])
    );
}

#[test]
fn opencode_has_two_spans_for_a_call_and_never_sends_its_root() {
    let mut lost = root("opencode");
    lost.service = "opencode";
    let vercel = |parent: &Made, id, name: &'static str, start, end| {
        parent.foreign(id, name, start, end).with("ai.operationId", name).with("session.id", "ses")
    };
    let stream = vercel(&lost, 2, "ai.streamText", 0, 2_000);
    let model = vercel(&stream, 3, "ai.streamText.doStream", 0, 2_000).with("ai.model.id", "m");
    let execute = lost.foreign(5, "Tool.execute", 310, 1_990).with("tool.name", "docs_sync");
    let execute = execute.with("tool.call_id", "1").with("session.id", "ses");
    let proxy = connection("mcp-1");
    let host = [
        vercel(&model, 4, "ai.toolCall", 300, 2_000)
            .with("ai.toolCall.name", "docs_sync")
            .with("ai.toolCall.id", "1"),
        execute.foreign(6, "Permission.ask", 310, 1_510),
        execute,
        model,
        stream,
    ];
    let spans =
        [&host[..], &proxied(&proxy, 2, "phasetrace-1", [1_520, 1_980], false), &[proxy]].concat();
    assert_eq!(
        rows(&spans)[1..],
        [
            "model m ×1 300ms 0+0",
            "tool docs_sync ×1 500ms",
            "docs_sync/permission 1200ms",
            "docs_sync/indexing 460ms"
        ]
    );
    let runs = answered(&["runs"], &otlp(&spans));
    assert_eq!(
        fields(&runs["runs"], &["agent", "outcome", "calls"]),
        json!([["opencode", "unfinished", 1]])
    );
}
