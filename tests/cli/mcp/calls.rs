//! How calls end, and what they wait for.

use std::time::Duration;

use serde_json::{Value, json};

use super::wire::{Wire, outline};
use crate::support::Seen;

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
    let waits =
        ["t/elicitation", "t/sampling"].map(|it| trace.one(it).get("phasetrace.waiting_for_user"));
    assert_eq!(waits, [json!(true), Value::Null]);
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
        wire.server(json!({"method": "notifications/tasks/status", "params": status("working", "Gathering sources", 2)}));
        let (mut handle, mut last) =
            (status("working", "Gathering sources", 2), status("completed", "Writing", 30));
        (handle["resultType"], last["result"]) =
            ("task".into(), if is_legacy { Value::Null } else { failure.clone() });
        wire.answer(1, if is_legacy { json!({"task": handle}) } else { handle });
        std::thread::sleep(200 * MILLISECOND);
        for status in [status("working", "Writing", 12), status("working", "Writing", 12), last] {
            ask(&mut wire, "tasks/get", status);
        }
        ask(&mut wire, "tasks/result", failure.clone());

        let trace = wire.close();
        assert_eq!(
            outline(&trace, "t/"),
            ["gathering sources completed", "writing failed tool_error"]
        );
        let [call, first, last] =
            ["execute_tool t", "t/gathering sources", "t/writing"].map(|it| trace.one(it));
        assert_eq!((last.duration(), call.end), (18 * MILLISECOND, last.end));
        assert!((10 * MILLISECOND..=12 * MILLISECOND).contains(&first.duration()));
        assert!(call.get("phasetrace.unverified").is_null());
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

fn task(state: &str, millis: u32) -> Value {
    let mut task = status(state, "", millis);
    (task["resultType"], task["statusMessage"]) = ("task".into(), Value::Null);
    task
}

#[test]
fn a_task_s_times_count_from_when_it_was_made() {
    let mut wire = Wire::new(&[]);
    wire.call(1, json!({}));
    std::thread::sleep(300 * MILLISECOND);
    wire.answer(1, task("working", 0));
    std::thread::sleep(200 * MILLISECOND);
    ask(&mut wire, "tasks/get", task("completed", 100));
    let trace = wire.close();
    let call = trace.one("execute_tool t");
    assert!(call.duration() > 390 * MILLISECOND && call.get("phasetrace.unverified").is_null());
}

#[test]
fn an_end_that_is_only_the_time_of_a_late_poll_is_unverified() {
    for millis in [0, 999] {
        let mut wire = Wire::new(&[]);
        wire.call(1, json!({}));
        wire.answer(1, task("working", 0));
        std::thread::sleep(300 * MILLISECOND);
        ask(&mut wire, "tasks/get", task("completed", millis));
        assert_eq!(wire.close().one("execute_tool t").get("phasetrace.unverified"), true);
    }
}

#[test]
fn a_task_is_cancelled_once_that_is_acknowledged_unless_it_goes_on() {
    for (later, ending) in [(None, "t cancelled"), (Some("completed"), "t completed")] {
        let mut wire = Wire::new(&[]);
        wire.call(1, json!({}));
        wire.answer(1, task("working", 0));
        ask(&mut wire, "tasks/cancel", json!({"resultType": "complete"}));
        later.into_iter().for_each(|state| ask(&mut wire, "tasks/get", task(state, 1)));
        assert_eq!(outline(&wire.close(), "execute_tool "), [ending]);
    }
}

#[test]
fn a_stale_poll_does_not_ask_again() {
    let (mut wire, mut asking) = (Wire::new(&[]), task("input_required", 1));
    asking["inputRequests"] = json!({"k": {"method": "elicitation/create"}});
    wire.call(1, json!({}));
    wire.answer(1, task("working", 0));
    ask(&mut wire, "tasks/get", asking.clone());
    let answer = json!({"taskId": "k", "inputResponses": {"k": {"action": "accept"}}});
    wire.client(json!({"id": 6, "method": "tasks/update", "params": answer}));
    ask(&mut wire, "tasks/get", asking);
    ask(&mut wire, "tasks/get", task("completed", 2));
    assert_eq!(outline(&wire.close(), "t/"), ["elicitation completed"]);
}

#[test]
fn an_answer_is_for_the_latest_call_that_asked_the_same() {
    let mut wire = Wire::new(&[]);
    for id in [1, 2] {
        wire.call(id, json!({}));
        let question = json!({"k": {"method": "elicitation/create"}});
        wire.answer(id, json!({"resultType": "input_required", "inputRequests": question}));
    }
    wire.call(3, json!({"inputResponses": {"k": {"action": "accept"}}}));
    wire.answer(3, json!({}));
    assert_eq!(outline(&wire.close(), "execute_tool "), ["t interrupted", "t completed"]);
}

#[test]
fn an_id_pairs_as_a_number_or_as_text_and_its_own_spelling_comes_first() {
    let mut wire = Wire::new(&[]);
    for (asked, answered) in [(json!(7), json!("7")), (json!("8"), json!(8))] {
        wire.call(asked, json!({}));
        wire.answer(answered, json!({}));
    }
    wire.call(9, json!({}));
    wire.call("9", json!({}));
    wire.answer("9", json!({}));
    let expected = ["t completed", "t completed", "t interrupted", "t completed"];
    assert_eq!(outline(&wire.close(), "execute_tool "), expected);
}

#[test]
fn two_open_calls_with_one_id_are_both_unverified() {
    let mut wire = Wire::new(&[]);
    (0..2).for_each(|_| drop(wire.call(1, json!({}))));
    (0..2).for_each(|_| wire.answer(1, json!({})));
    let trace = wire.close();
    let flags = trace.all("execute_tool t").into_iter().map(|it| it.get("phasetrace.unverified"));
    assert_eq!(flags.collect::<Vec<_>>(), [true, true]);
}

#[test]
fn a_call_has_a_bounded_number_of_guessed_phases() {
    let mut wire = Wire::new(&[]);
    let meta = wire.call(1, json!({}));
    for message in ["Reading rows", "Writing rows"].iter().cycle().take(3_000) {
        wire.progress(&meta, *message);
    }
    wire.answer(1, json!({}));
    let trace = wire.close();
    assert_eq!(outline(&trace, "t/").len(), 1_000);
    assert_eq!(trace.one("execute_tool t").get("phasetrace.truncated"), true);
}

#[test]
fn a_file_gets_a_call_that_its_client_does_not_sample() {
    let mut wire = Wire::new(&[]);
    let unsampled = format!("00-{}-{}-00", "ab".repeat(16), "cd".repeat(8));
    let meta = wire.call(1, json!({"_meta": {"traceparent": unsampled}}));
    assert!(meta["traceparent"].as_str().unwrap().ends_with("-00"));
    wire.answer(1, json!({}));
    assert_eq!(outline(&wire.close(), "execute_tool "), ["t completed"]);
}
