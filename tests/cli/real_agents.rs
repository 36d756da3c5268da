//! The agents of tests/agents against the truth of their script. Their model is a mock.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::command::{Feed, clean, fields, phasetrace};

const STACKS: [&str; 7] = [
    "langgraph_openinference",
    "langgraph_openllmetry",
    "openllmetry_decorators",
    "openai_agents_openinference",
    "vercel_ai",
    "strands_agents",
    "pydantic_agents",
];

/// Three runs have 24 model calls of 500 ms.
const MODEL_MS: f64 = 12_000.0;

fn ask(args: &[&str], file: &Path) -> Value {
    phasetrace(args).arg(file).args(["--format", "json"]).run().json()
}

fn sorted(rows: &Value, names: &[&str]) -> Value {
    let mut rows = fields(rows, names).as_array().unwrap().clone();
    rows.sort_by_key(Value::to_string);
    rows.into()
}

/// Checks all that does not depend on how busy the machine was, and returns the report.
#[track_caller]
fn check_counts(file: &Path) -> Value {
    let report = ask(&["report", "--by", "tenant"], file);
    let has = |list: &str, names: &[&str], truth: Value| {
        assert_eq!(sorted(&report[list], names), truth, "{file:?}");
    };
    has(
        "agents",
        &["agent", "runs", "failed", "unmeasured", "input_tokens", "output_tokens"],
        json!([["researcher", 3, 0, 0, 63_000, 630], ["writer", 3, 0, 0, 4_500, 90]]),
    );
    has("models", &["model", "calls", "input_tokens"], json!([["mock", 24, 67_500]]));
    has(
        "tools",
        &["tool", "calls", "failed"],
        json!([
            ["fetch", 3, 3],
            ["lookup", 3, 3],
            ["search", 6, 0],
            ["spell", 3, 0],
            ["upload", 3, 0],
            ["write", 3, 0]
        ]),
    );
    has(
        "phases",
        &["tool", "phase", "count", "failed"],
        json!([["search", "embed", 6, 0], ["search", "query", 6, 0], ["upload", "send", 6, 3]]),
    );
    has("groups", &["value"], json!([["acme"], ["globex"], ["initech"]]));
    assert_eq!([&report["partial"], &report["warnings"]], [&json!([]), &Value::Null]);
    assert_eq!(
        ask(&["runs", "--where", "plan=pro", "--where", "tenant=acme"], file)["total"],
        2,
        "{file:?}"
    );
    assert_eq!(
        sorted(&ask(&["explain"], file)["lost"], &["cause", "name", "count"]),
        json!([
            ["backoff", "upload/send", 3],
            ["failed", "fetch", 3],
            ["failed", "lookup", 3],
            ["failed", "upload/send", 3],
            ["repeated", "search", 3],
        ]),
        "{file:?}"
    );
    report
}

#[test]
fn saved_recordings_give_the_truth_and_so_do_the_spans_as_they_were_sent() {
    for stack in STACKS {
        let file = |kind| Path::new("tests/agents/saved").join(format!("{stack}.{kind}.gz"));
        let report = check_counts(&file("jsonl"));
        assert_eq!(check_counts(&file("sent.jsonl")), report, "{stack}");

        let in_models = report["agents"].as_array().unwrap().iter().map(|it| &it["model_ms"]);
        let in_models: f64 = in_models.map(|time| time.as_f64().unwrap()).sum();
        assert!((MODEL_MS..1.1 * MODEL_MS).contains(&in_models), "{stack}: {in_models}");
        let as_data =
            ask(&["report", "--error-is-data", "lookup", "--tool", "lookup"], &file("jsonl"));
        assert_eq!(as_data["tools"][0]["failed"], 0, "{stack}");
    }
}

#[test]
#[ignore = "installs the frameworks"]
fn the_real_frameworks_give_the_truth() {
    let folder = tempfile::tempdir().unwrap();
    let mut script = clean("scripts/agents");
    script.arg(folder.path()).env("PHASETRACE", env!("CARGO_BIN_EXE_phasetrace"));
    script.env("MODEL_MS", "20").run().ok();
    for stack in STACKS {
        check_counts(&folder.path().join(format!("{stack}.jsonl")));
    }
}
