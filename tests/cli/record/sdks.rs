//! The real SDKs of Python and Node.js, the Pydantic AI example, and the way on to Jaeger.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::command::{Feed, ROOT, fields, installed, phasetrace};
use crate::support::jaeger::Jaeger;

/// Runs a program under `record`. Gives its file, and the report on that.
fn record(setup: impl FnOnce(&mut Command) -> &mut Command) -> (tempfile::NamedTempFile, Value) {
    let (file, mut command) =
        (tempfile::NamedTempFile::new().unwrap(), phasetrace(&["record", "--out"]));
    command.arg(file.path()).arg("--").current_dir(ROOT).env("PYTHONDONTWRITEBYTECODE", "1");
    let ran = setup(&mut command).run();
    assert!(ran.err.contains("Recorded ") && !ran.err.contains("warning"), "{}", ran.err);
    ran.ok();
    let report = phasetrace(&["report", "--format", "json"]).arg(file.path()).run().json();
    (file, report)
}

#[test]
#[ignore = "needs Python and Node.js"]
fn each_sdk_gives_the_right_report_by_each_protocol() {
    let python = installed("python-packages", "tests/agents/requirements.txt");
    let node = installed("node-packages", "tests/agents/package.json");
    for sender in
        [["python3", "tests/cli/record/peers/send.py"], ["node", "tests/cli/record/peers/send.cjs"]]
    {
        for protocol in ["http/protobuf", "http/json", "grpc"] {
            for compression in [None, Some("gzip")] {
                let (file, report) = record(|it| {
                    it.args(sender).env("PYTHONPATH", &python).env("NODE_PATH", &node);
                    it.env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
                        .envs(compression.map(|it| ("OTEL_EXPORTER_OTLP_COMPRESSION", it)))
                });
                let agent = ["agent", "runs", "total_ms", "tool_ms", "model_ms", "input_tokens"];
                let found = json!([
                    fields(&report["agents"], &agent),
                    fields(&report["tools"], &["tool", "errors"]),
                    fields(&report["phases"], &["phase", "p50_ms"]),
                    report["partial"],
                ]);
                let expected = json!([
                    [["réviseur", 300, 300_000, 180_000, 90_000, 3_600]],
                    [["search", {"Timeout": 100}]],
                    [["query", 450]],
                    [],
                ]);
                assert_eq!(found, expected, "{sender:?} {protocol} {compression:?}");
                let recording = std::fs::read_to_string(file.path()).unwrap();
                assert!(
                    !recording.contains("PRIVATE") && recording.contains(r#"{"doubleValue":0.5}"#)
                );
            }
        }
    }
}

#[test]
#[ignore = "needs Python and Jaeger"]
fn the_example_is_recorded_and_gives_the_same_report_from_jaeger() {
    let python = installed("python-packages", "examples/pydantic_ai/requirements.txt");
    let (file, report) = record(|it| {
        it.args(["python3", "examples/pydantic_ai/agent.py"]).env("PYTHONPATH", python)
    });
    assert_eq!(fields(&report["agents"], &["agent", "runs"]), json!([["librarian", 3]]));
    assert_eq!(fields(&report["phases"], &["phase", "count"]), json!([["query", 3], ["embed", 3]]));

    for protocol in ["http/protobuf", "grpc"] {
        let jaeger = Jaeger::start();
        let url = if protocol == "grpc" { jaeger.otlp_grpc_url() } else { jaeger.otlp_http_url() };
        phasetrace(&["export", "--protocol", protocol, "--endpoint", &url])
            .arg(file.path())
            .run()
            .ok();
        let stored =
            phasetrace(&["report", "--format", "json", "--jaeger", &jaeger.query_url()]).run();
        assert_eq!(stored.json(), report);
    }
}
