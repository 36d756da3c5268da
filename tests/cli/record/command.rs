//! With a command.

use std::process::Command;

use tempfile::TempDir;

use super::PHASETRACE;
use crate::support::command::{Feed, SAMPLE, phasetrace};
use crate::support::spans::{otlp, run};

fn recording(folder: &TempDir, script: &str) -> Command {
    let mut command = phasetrace(&["record", "--", "sh", "-c", script, PHASETRACE, SAMPLE]);
    command.current_dir(folder);
    command
}

#[test]
fn it_prints_the_report_of_what_this_command_sent_and_leaves_the_rest_to_it() {
    let folder = tempfile::tempdir().unwrap();
    let earlier = otlp(&[run("r", 0, 10).with("gen_ai.agent.name", "earlier")]) + "\n";
    std::fs::write(folder.path().join("spans.jsonl"), &earlier).unwrap();
    let ran = recording(&folder, r#"cat; "$0" export -q "$1"; exit 7"#).feed("typed");
    assert_eq!((ran.status, &*ran.out), (Some(7), "typed"));
    let expected = phasetrace(&["report", SAMPLE]).run().ok();
    assert!(ran.err.contains(&expected) && !ran.err.contains("earlier"), "{}", ran.err);
    assert!(
        std::fs::read_to_string(folder.path().join("spans.jsonl")).unwrap().starts_with(&earlier)
    );
}

#[test]
fn every_variable_points_at_it_and_silence_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = recording(&folder, "env");
    command.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "https://vendor.invalid");
    command.env("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "grpc").env("OTEL_TRACES_EXPORTER", "console");
    let ran = command.env("HTTP_PROXY", "http://proxy.invalid").env("no_proxy", "intranet").run();
    let value = |name: &str| {
        ran.out.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix('=')).expect(name)
    };
    let url = value("OTEL_EXPORTER_OTLP_ENDPOINT");
    assert!(url.starts_with("http://127.0.0.1:"));
    for (name, expected) in [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*format!("{url}/v1/traces")),
        ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", url),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_TRACES_EXPORTER", "otlp"),
        ("CLAUDE_CODE_ENHANCED_TELEMETRY_BETA", "1"),
        ("GEMINI_TELEMETRY_OTLP_ENDPOINT", url),
        ("NO_PROXY", "intranet,127.0.0.1"),
    ] {
        assert_eq!(value(name), expected);
    }
    assert!(ran.status == Some(0) && ran.err.contains("nothing came. Check that"), "{}", ran.err);
}

#[test]
fn what_cannot_work_is_refused_before_the_command_starts() {
    let run = |args: &[&str]| phasetrace(&["record"]).args(args).run();
    assert!(run(&["--out", "-", "--", "echo"]).failure(2).contains("the command's"));
    assert!(run(&["--out", "/", "--", "echo"]).failure(1).contains("cannot write /"));
    assert!(run(&["--listen", "nowhere"]).failure(2).contains("a host and a port"));
    assert!(
        run(&["--out", "/dev/null", "--", "no-such-agent"]).failure(127).contains("no-such-agent")
    );
}

#[test]
fn a_file_that_holds_something_else_is_left_alone() {
    let program = crate::support::command::saved("import os\n");
    let ran = phasetrace(&["record", "--out"]).arg(program.path()).arg("true").run();
    assert!(ran.failure(1).contains("is not a plain file of spans"));
    assert_eq!(std::fs::read_to_string(program.path()).unwrap(), "import os\n");
}
