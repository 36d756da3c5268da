//! How calls end, and what they wait for.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Seen;
use crate::wire::{Wire, outline};

const MILLISECOND: Duration = Duration::from_millis(1);

#[test]
fn each_kind_of_ending_has_its_outcome_and_its_text() {
    let mut wire = Wire::new(&[]);
    for (id, name) in [
        (json!(0), "fine"),
        (json!("0"), "fails"),
        (json!(2), "unknown"),
        (json!(3), "slow"),
        (json!(4), "left"),
    ] {
        wire.call(
            id,
            json!({"name": name, "arguments": {"token": "hunter2hunter2", "query": "private"}}),
        );
    }
    let text = "no access for hunter2hunter2";
    wire.answer("0", json!({"isError": true, "content": [{"type": "image"}, {"text": text}]}));
    wire.server(r#"{"result":{"isError":false},"id":0.0}"#);
    wire.server(json!({"id": 2, "error": {"code": -32602, "message": "no such tool"}}));
    wire.client(json!({"method": "notifications/cancelled", "params": {"requestId": 3, "reason": "timed out"}}));
    wire.server(json!({"id": 3, "error": {"code": 0, "message": "cancelled"}}));

    let trace = wire.close();
    assert_eq!(
        outline(&trace, "execute_tool "),
        [
            "fine completed",
            "fails failed tool_error",
            "unknown failed -32602",
            "slow cancelled",
            "left interrupted"
        ]
    );
    assert_eq!(trace.one("execute_tool fails").error.as_deref(), Some("no access for [redacted]"));
    assert_eq!(trace.one("execute_tool unknown").get("rpc.response.status_code"), "-32602");
    assert_eq!(trace.one("execute_tool slow").metadata(), json!({"reason": "timed out"}));
    assert!(!format!("{trace:?}").contains("private"));
}

#[test]
fn a_call_has_the_attributes_of_its_connection_and_the_ids_of_its_client() {
    let mut wire = Wire::new(&[]);
    wire.client(json!({"id": 0, "method": "initialize"}));
    wire.answer(0, json!({"protocolVersion": "2025-06-18", "serverInfo": {"name": "files"}}));
    let metas = [
        json!({"callId": "c", "threadId": "thread", "x-codex-turn-metadata": {"turn_id": "turn"}}),
        json!({"vscode.conversationId": "chat", "io.modelcontextprotocol/protocolVersion": "2026-07-28"}),
        json!({"claudecode/toolUseId": "toolu"}),
    ];
    for (id, meta) in (1..).zip(metas) {
        wire.call(id, json!({"_meta": meta}));
        wire.answer(id, json!({}));
    }
    let trace = wire.close();
    let of = |call: &Seen, keys: &[&str]| Value::from_iter(keys.iter().map(|key| call.get(key)));
    let [codex, code, claude] = trace.all("execute_tool t")[..] else { panic!("not three") };
    assert_eq!(
        of(
            codex,
            &["mcp.method.name", "jsonrpc.request.id", "mcp.protocol.version", "network.transport"]
        ),
        json!(["tools/call", "1", "2025-06-18", "pipe"])
    );
    assert_eq!(
        of(codex, &["phasetrace.run.id", "gen_ai.tool.call.id", "phasetrace.metadata.server"]),
        json!(["turn", "c", "files"])
    );
    assert_eq!(
        of(code, &["phasetrace.run.id", "mcp.protocol.version"]),
        json!(["chat", "2026-07-28"])
    );
    assert_eq!(claude.get("gen_ai.tool.call.id"), "toolu");
    assert!(claude.get("phasetrace.run.id").as_str().unwrap().starts_with("mcp-"));
    assert!(trace.all("invoke_agent").iter().all(|run| run.get("phasetrace.inferred") == true));
}

#[test]
fn a_question_of_the_server_s_is_a_wait_only_when_it_is_clear_whose() {
    let mut wire = Wire::new(&[]);
    wire.call(0, json!({}));
    // Each side counts its own ids.
    for (method, result) in [
        ("elicitation/create", json!({"action": "decline"})),
        ("sampling/createMessage", json!({})),
    ] {
        wire.server(json!({"id": 0, "method": method}));
        wire.client(json!({"id": 0, "result": result}));
    }
    wire.call(1, json!({}));
    wire.server(json!({"id": 1, "method": "elicitation/create"}));
    wire.client(json!({"id": 1, "result": {}}));
    let trace = wire.close();
    assert_eq!(outline(&trace, "t/"), ["elicitation completed", "sampling completed"]);
    assert_eq!(trace.one("t/elicitation").metadata(), json!({"action": "decline"}));
    assert_eq!(trace.one("t/elicitation").get("phasetrace.derived"), Value::Null);
    for call in trace.all("execute_tool t") {
        assert_eq!(call.metadata(), json!({"may_have_waited": "elicitation"}));
    }
}

#[test]
fn the_rounds_of_a_call_are_one_call_and_their_state_is_not_recorded() {
    for state in [json!("opaque-state"), Value::Null] {
        let mut wire = Wire::new(&[]);
        let ask = json!({"resultType": "input_required", "requestState": state, "inputRequests": {"go": {"method": "elicitation/create"}}});
        let answers = json!({"go": {"action": "accept", "content": {"said": "private"}}});
        for (id, city) in [(1, "abandoned"), (2, "Oslo")] {
            wire.call(id, json!({"arguments": {"city": city}}));
            wire.answer(id, ask.clone());
        }
        let meta = wire.call(3, json!({"arguments": {"city": "Oslo"}, "requestState": state, "inputResponses": answers}));
        wire.progress(&meta, "Applying");
        wire.answer(3, json!({"resultType": "complete"}));
        let trace = wire.close();
        assert_eq!(outline(&trace, "execute_tool "), ["t interrupted", "t completed"]);
        assert_eq!(
            outline(&trace, "t/"),
            ["elicitation interrupted", "elicitation completed", "applying completed"]
        );
        assert!(!["opaque", "private"].iter().any(|text| format!("{trace:?}").contains(text)));
    }
}

fn status(state: &str, message: &str, millis: u32) -> Value {
    json!({
        "taskId": "k", "status": state, "statusMessage": message,
        "createdAt": "2001-01-01T00:00:00Z", "lastUpdatedAt": format!("2001-01-01T00:00:00.{millis:03}Z"),
    })
}

fn ask(wire: &mut Wire, method: &str, result: Value) {
    wire.client(json!({"id": 5, "method": method, "params": {"taskId": "k"}}));
    wire.answer(5, result);
}

#[test]
fn a_task_ends_when_the_server_says_it_did_however_late_the_poll() {
    let failure = json!({"isError": true, "content": [{"text": "boom"}]});
    for is_legacy in [true, false] {
        let mut wire = Wire::new(&[]);
        wire.call(1, json!({}));
        std::thread::sleep(50 * MILLISECOND);
        wire.server(json!({"method": "notifications/tasks/status", "params": status("working", "Gathering sources", 2)}));
        let (mut handle, mut last) =
            (status("working", "Gathering sources", 2), status("completed", "Writing", 30));
        (handle["resultType"], last["result"]) =
            ("task".into(), if is_legacy { Value::Null } else { failure.clone() });
        wire.answer(1, if is_legacy { json!({"task": handle}) } else { handle });
        for status in [status("working", "Writing", 12), status("working", "Writing", 12), last] {
            ask(&mut wire, "tasks/get", status);
        }
        ask(&mut wire, "tasks/result", failure.clone());

        let trace = wire.close();
        assert_eq!(
            outline(&trace, "t/"),
            ["gathering sources completed", "writing failed tool_error"]
        );
        let lengths = ["execute_tool t", "t/gathering sources", "t/writing"]
            .map(|name| trace.one(name).duration());
        assert_eq!(lengths, [30, 10, 18].map(|millis| millis * MILLISECOND));
        assert_eq!(trace.one("execute_tool t").error.as_deref(), Some("boom"));
    }
}

#[test]
fn a_task_whose_result_is_never_fetched_ends_as_its_status_says() {
    for (state, ending) in [
        ("completed", "t completed"),
        ("failed", "t failed task_failed"),
        ("cancelled", "t cancelled"),
        ("working", "t interrupted"),
    ] {
        let mut wire = Wire::new(&[]);
        wire.call(1, json!({}));
        wire.answer(1, json!({"task": {"taskId": "k", "status": "working"}}));
        ask(&mut wire, "tasks/cancel", status(state, "", 1));
        assert_eq!(outline(&wire.close(), "execute_tool "), [ending]);
    }
}

#[test]
fn arguments_are_recorded_when_asked_for_and_scrubbed() {
    let mut wire = Wire::new(&["--capture-args"]);
    wire.call(1, json!({"arguments": {"city": "Oslo", "token": "hunter2hunter2"}}));
    let arguments = wire.close().one("execute_tool t").get("gen_ai.tool.call.arguments");
    assert_eq!(arguments, r#"{"city":"Oslo","token":"[redacted]"}"#);
}

#[test]
fn a_task_that_has_expired_fails() {
    let mut wire = Wire::new(&[]);
    wire.call(1, json!({}));
    wire.answer(1, json!({"task": {"taskId": "k", "status": "working"}}));
    wire.client(json!({"id": 2, "method": "tasks/get", "params": {"taskId": "k"}}));
    wire.server(json!({"id": 2, "error": {"code": -32602, "message": "no such task"}}));
    assert_eq!(outline(&wire.close(), "execute_tool "), ["t failed -32602"]);
}

#[test]
fn an_error_quotes_no_secret_of_odd_arguments_or_of_an_answer() {
    for odd in [r#""\ud83d""#, "1e999"] {
        let mut wire = Wire::new(&[]);
        let params =
            format!(r#"{{"name":"t","arguments":{{"password":"sw0rdfish","note":{odd}}}}}"#);
        wire.client(format!(r#"{{"id":1,"method":"tools/call","params":{params}}}"#));
        wire.server(json!({"id": 7, "method": "elicitation/create"}));
        wire.client(json!({"id": 7, "result": {"content": {"password": "marlin123"}}}));
        wire.answer(
            1,
            json!({"isError": true, "content": [{"text": "sw0rdfish and marlin123 were refused"}]}),
        );
        let error = wire.close().one("execute_tool t").error.clone();
        assert_eq!(error.unwrap(), "[redacted] and [redacted] were refused", "{odd}");
    }
}

#[test]
fn no_call_quotes_a_secret_of_an_answer_that_could_be_for_any_of_them() {
    let mut wire = Wire::new(&[]);
    wire.call(1, json!({"name": "a"}));
    wire.call(2, json!({"name": "b"}));
    wire.server(json!({"id": 7, "method": "elicitation/create"}));
    wire.client(json!({"id": 7, "result": {"content": {"password": "marlin123"}}}));
    for id in [1, 2] {
        wire.answer(id, json!({"isError": true, "content": [{"text": "marlin123 was refused"}]}));
    }
    let trace = wire.close();
    for call in ["execute_tool a", "execute_tool b"] {
        assert_eq!(trace.one(call).error.as_deref(), Some("[redacted] was refused"));
    }
}

#[test]
fn a_long_request_id_is_cut() {
    let mut wire = Wire::new(&[]);
    wire.call("x".repeat(300), json!({}));
    assert_eq!(wire.close().one("execute_tool t").get("jsonrpc.request.id"), "x".repeat(256));
}
