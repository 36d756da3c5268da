//! The flags that change what counts as a secret.

use serde_json::{Value, json};

use crate::support::command::{Feed, SAMPLE, answered, phasetrace, saved};

const EVENT: &str = r#"{"run_id":"r","tool_use_id":"c","tool_name":"t","phase":"p","status":"failed",
    "dispatch_elapsed_ms":1,"error":"SSN=one iban=two design_token=blue acme_42 token=three"}"#;

#[test]
fn keys_and_patterns_are_added_and_exempted() {
    let flags = [
        "--secret-key",
        "ssn, iban",
        "--exempt-key",
        "design_token",
        "--secret-pattern",
        r"acme_\d{1,2}",
    ];
    for command in [&["export", "--out", "-"][..], &["show"]] {
        let by_default = phasetrace(command).feed(EVENT).ok();
        assert!(
            by_default.contains("SSN=one iban=two design_token=[redacted] acme_42"),
            "{by_default}"
        );
        let out = phasetrace(command).args(flags).feed(EVENT).ok();
        let expected =
            "SSN=[redacted] iban=[redacted] design_token=blue [redacted] token=[redacted]";
        assert!(out.contains(expected), "{out}");
    }
    let report = phasetrace(&["report", "--format", "json"])
        .args(flags)
        .feed(EVENT.replace("\"error\"", "\"error_type\""))
        .ok();
    assert!(!report.contains("acme_42"), "{report}");
}

#[test]
fn a_flag_that_is_wrong_is_named() {
    for (args, named) in [
        (&["export", SAMPLE, "--out", "-", "--secret-pattern", "("][..], "unclosed group"),
        (&["show", SAMPLE, "--secret-key", "a,,b"], "a key cannot be empty"),
    ] {
        let ran = phasetrace(args).run();
        assert!(ran.status == Some(2) && ran.err.contains(named), "{ran:?}");
    }
}

/// Every output of every reading command, on standard output and on standard error.
fn outputs(input: &str, flags: &[&str]) -> String {
    let file = saved(input);
    let file = file.path().to_str().unwrap();
    let commands = [
        &["report", file][..],
        &["report", file, "--by", "http.url"],
        &["report", file, "--by", "db.password"],
        &["report", file, "--where", "http.url=none"],
        &["report", file, "--tool", "none"],
        &["runs", file],
        &["show", file],
        &["show", file, "--run", "none"],
        &["compare", file, file],
    ];
    let formats = ["table", "json", "markdown", "html"];
    let all = commands.iter().flat_map(|command| formats.map(|format| (command, format)));
    let ran = all
        .map(|(command, format)| phasetrace(command).args(flags).args(["--format", format]).run());
    ran.map(|ran| ran.out + &ran.err).collect()
}

#[test]
fn no_command_prints_a_secret_of_another_tracer_s_spans() {
    const URL: &str = "https://example.com/?api_key=Zq81hunter2Lm&user=acme_42";
    let text = |key: &str, value: &str| json!({"key": key, "value": {"stringValue": value}});
    let span = |id: u8, parent: &str, name: &str, attributes: Vec<Value>| {
        json!({
            "traceId": "ab".repeat(16), "spanId": format!("{id:016x}"), "parentSpanId": parent,
            "name": name, "startTimeUnixNano": "1767225600000000000",
            "endTimeUnixNano": "1767225601000000000", "attributes": attributes,
            "status": {"code": 2, "message": format!("403 for {URL}")},
            "events": [{"name": "exception", "attributes": [text("exception.message", URL)]}],
        })
    };
    let of_call = vec![
        text("gen_ai.operation.name", "execute_tool"),
        text("gen_ai.tool.name", "fetch"),
        text("http.url", URL),
        text("db.password", "hunter2"),
    ];
    let spans = [
        span(1, "", "invoke_agent a", vec![text("gen_ai.operation.name", "invoke_agent")]),
        span(2, "0000000000000001", "execute_tool fetch", of_call),
        span(3, "0000000000000002", &format!("GET {URL}"), vec![]),
        span(0, "", &format!("damaged {URL}"), vec![]),
    ];
    let input = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).to_string();
    let printed = outputs(&input, &["--secret-pattern", r"acme_\d+"]);
    assert!(printed.contains("api_key=[redacted]"));
    assert!(!printed.contains("hunter2") && !printed.contains("acme_42"));
}

#[test]
fn names_and_ids_are_scrubbed_and_ids_stay_distinct() {
    let events = ["acme_1", "acme_2"].map(|run| {
        let event = |status| {
            json!({
                "run_id": run, "tool_use_id": run, "tool_name": "t", "status": status,
                "phase": "GET /?api_key=Zq81hunter2Lm", "dispatch_elapsed_ms": 1,
            })
        };
        format!("{}\n{}\n", event("started"), event("completed"))
    });
    let (events, flags) = (events.concat(), ["--secret-pattern", r"acme_\d+"]);
    let spans = phasetrace(&["export", "--out", "-"]).args(flags).feed(&events).ok();
    let printed = outputs(&events, &flags) + &spans;
    assert!(!printed.contains("hunter2") && !printed.contains("acme_"));
    let runs = &answered(&["runs"], &spans)["runs"];
    assert_ne!(runs[0]["run_id"], runs[1]["run_id"]);
}
