//! What a recording leaves out, and what it keeps in its place.

use opentelemetry::KeyValue;
use opentelemetry::trace::{Event, Status};
use serde_json::{Value, json};

use super::Recorder;
use crate::support::command::{Feed, phasetrace, reported, saved};
use crate::support::spans::{Made, at, otlp, run};

const OPERATION: &str = "gen_ai.operation.name";

/// Each text that must not be written has the word PRIVATE, or is a secret with `hunter`.
fn spans() -> Vec<Made> {
    let mut root = run("r", 0, 900);
    (root.data.name, root.data.attributes) = ("GET /?api_key=hunter2hunter2".into(), Vec::new());
    let call = |id, arguments: &'static str, result: &'static str| {
        (root
            .foreign(id, "execute_tool t", id * 100, id * 100 + 50)
            .with(OPERATION, "execute_tool"))
        .with("gen_ai.tool.call.arguments", arguments)
        .with("gen_ai.tool.call.result", result)
    };
    let mut chat = (root.foreign(2, "chat m", 0, 100).with(OPERATION, "chat"))
        .with("gen_ai.usage.input_tokens", 12)
        .with("gen_ai.input.messages", "PRIVATE")
        .with("gen_ai.prompt.0.content", "PRIVATE")
        .with("gen_ai.tool.definitions", "PRIVATE")
        .with("langfuse.observation.output", "a PRIVATE reply")
        .with("mlflow.spanInputs", r#"{"q":"PRIVATE"}"#);
    let message = vec![KeyValue::new("content", "PRIVATE")];
    chat.data.events.events.push(Event::new("gen_ai.user.message", at(1), message, 0));
    let mut quoting = call(6, r#"{"password": "hunter-gatherer", "q": "TOOL"}"#, "");
    quoting.data.status = Status::error("hunter-gatherer was refused for PRIVATE@example.com");
    vec![
        chat,
        call(3, r#"{"a": "TOOL", "b": 1}"#, "TOOL"),
        call(4, r#"{"b":1,"a":"TOOL"}"#, r#"{"error": "TOOL"}"#),
        call(5, r#"{"a": "TOOL", "b": 2}"#, r#"{"error": null}"#),
        quoting,
        (root.with("user.email", "PRIVATE@example.com").with("user.id", "PRIVATE@example.org"))
            .with("app.input_kind", "pdf")
            .with("metadata", r#"{"plan": "pro", "api_key": 8123456789}"#),
    ]
}

fn digests(recording: &str) -> Vec<String> {
    let after_key = recording.split(r#"arguments_digest","value":{"intValue":""#).skip(1);
    after_key.map(|rest| rest.split('"').next().unwrap().to_owned()).collect()
}

#[test]
fn content_and_secrets_are_left_out_and_the_figures_stay() {
    let (recorder, sent) = (Recorder::start(&[]), otlp(&spans()));
    recorder.send(&sent);
    let recording = recorder.text();
    for word in ["PRIVATE", "TOOL", "hunter", "8123456789"] {
        assert!(!recording.contains(word), "{word} is in {recording}");
    }
    assert_eq!(recorder.report(), reported(&sent));
    assert_eq!(recorder.report()["tools"][0]["errors"], json!({"_OTHER": 1, "error_result": 1}));
    for (key, value) in [("plan", "pro"), ("app.input_kind", "pdf")] {
        let report =
            phasetrace(&["report", "--format", "json", "--by", key]).feed(&recording).json();
        assert_eq!(report["groups"][0]["value"], value);
    }

    let (here, elsewhere) = (digests(&recording), Recorder::start(&[]));
    assert!(here[0] == here[1] && here[1] != here[2]);
    elsewhere.send(&sent);
    assert_ne!(digests(&elsewhere.text())[0], here[0], "each recorder has a key of its own");
}

#[test]
fn arguments_and_results_are_kept_on_request_and_prompts_never() {
    let recorder = Recorder::start(&["--capture-args", "--secret-pattern", "pdf"]);
    recorder.send(&otlp(&spans()));
    let recording = recorder.text();
    assert_eq!(recording.matches("TOOL").count(), 6);
    assert!(
        ["PRIVATE", "hunter", "pdf"].iter().all(|word| !recording.contains(word)),
        "{recording}"
    );
}

#[test]
fn export_sends_files_of_spans_whole_but_for_their_secrets() {
    let sent = otlp(&spans());
    for ran in [
        phasetrace(&["export", "--out", "-"]).arg(saved(&sent).path()).run(),
        phasetrace(&["export", "--out", "-"]).feed(&sent),
    ] {
        let exported = ran.ok();
        assert!(exported.contains("a PRIVATE reply") && !exported.contains("hunter"), "{exported}");
        assert_eq!(reported(&exported), reported(&sent));
        let request: Value = serde_json::from_str(&exported).unwrap();
        let resource = &request["resourceSpans"][0]["resource"]["attributes"][0];
        assert_eq!(resource["value"]["stringValue"], "agent");
    }
}
