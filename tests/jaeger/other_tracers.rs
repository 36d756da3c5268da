//! A real Pydantic AI agent, read from Jaeger and from the files that its user may have.

use serde_json::{Value, json};

use crate::support::command::{Feed, answered, fields, phasetrace, python, reported, saved};
use crate::support::jaeger::Jaeger;

#[test]
fn a_pydantic_ai_agent_gets_latency_by_phase() {
    let jaeger = Jaeger::start();
    let mut agent = python("examples/pydantic_ai/requirements.txt");
    agent.env("OTEL_EXPORTER_OTLP_ENDPOINT", jaeger.otlp_http_url());
    let printed = agent.arg("examples/pydantic_ai/agent.py").run().ok();

    let query = ["report", "--format", "json", "--jaeger", &jaeger.query_url()];
    let stored: Value = serde_json::from_str(&phasetrace(&query).run().ok()).unwrap();
    let download = format!("{}/api/traces?service=pydantic-agent", jaeger.query_url());
    let downloaded = reqwest::blocking::get(download).unwrap().text().unwrap();

    for report in [&stored, &reported(&printed), &reported(&downloaded)] {
        assert_eq!(fields(&report["agents"], &["agent", "runs"]), json!([["librarian", 3]]));
        assert_eq!(fields(&report["models"], &["model", "calls"]), json!([["test", 6]]));
        assert_eq!(fields(&report["tools"], &["tool", "calls"]), json!([["search", 3]]));
        let mut phases = fields(&report["phases"], &["phase", "count"]);
        phases.as_array_mut().unwrap().sort_by_key(Value::to_string);
        assert_eq!(phases, json!([["embed", 3], ["query", 3]]));

        let tokens = ["input_tokens", "output_tokens"];
        assert!(report["agents"][0]["input_tokens"].as_u64() > Some(0));
        assert_eq!(fields(&report["agents"], &tokens), fields(&stored["models"], &tokens));
        // The two files have whole microseconds.
        let total = |report: &Value| report["tools"][0]["total_ms"].as_f64().unwrap();
        assert!(total(report) >= 240.0 && (total(report) - total(&stored)).abs() < 0.01);
    }
    assert!(phasetrace(&query).arg("--own-only").run().ok().contains("\"tools\": []"));
}

#[test]
fn a_key_in_the_url_of_a_failing_tool_is_in_no_output() {
    let jaeger = Jaeger::start();
    let mut agent = python("examples/pydantic_ai/requirements.txt");
    agent.env("OTEL_EXPORTER_OTLP_ENDPOINT", jaeger.otlp_http_url());
    let printed = agent.arg("tests/jaeger/leaky_agent.py").run().ok();
    assert!(printed.contains("hunter2"));
    let (file, url) = (saved(&printed), jaeger.query_url());
    let run = answered(&["runs"], &printed)["runs"][0]["trace_id"].take();

    let mut all = String::new();
    for source in [&[file.path().to_str().unwrap()][..], &["--jaeger", &url]] {
        for command in [
            &["report"][..],
            &["report", "--by", "http.url"],
            &["report", "--where", "http.url=none"],
            &["runs"],
            &["show", "--run", run.as_str().unwrap()],
            &["compare", "--by", "http.url", "--base", "a", "--new", "b"],
        ] {
            for format in ["table", "json", "csv", "markdown", "html"] {
                let ran = phasetrace(command).args(source).args(["--format", format]).run();
                all.extend([ran.out, ran.err]);
            }
        }
    }
    assert!(all.contains("api_key=[redacted]") && !all.contains("hunter2"));
}
