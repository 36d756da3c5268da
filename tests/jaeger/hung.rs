//! From an entelix tool that hangs to Jaeger, before and after its process is killed.

use std::time::Duration;

use entelix_core::ExecutionContext;
use phasetrace::{Limits, Sink};
use serde_json::json;

use crate::agent::{ONE_CALL, builder, model, question, registry, starting};
use crate::support::command::{Feed, answered, clean, fields, phasetrace};
use crate::support::eventually;
use crate::support::jaeger::Jaeger;

#[tokio::test]
#[ignore = "not a test, but the host of the one below"]
async fn host() {
    let mut limits = Limits::default();
    limits.stall_after = Duration::from_millis(300);
    let sink = Sink::builder().service_name("hung").limits(limits).build().unwrap();
    let tools = registry([starting(async |_| std::future::pending().await)]);
    let agent = builder(&sink, model(ONE_CALL), tools.layer(sink.tool_layer())).build().unwrap();
    agent.execute(question(), &ExecutionContext::new()).await.unwrap();
}

#[test]
fn a_hung_tool_is_running_and_after_a_kill_unfinished() {
    let (jaeger, journal) = (Jaeger::start(), tempfile::tempdir().unwrap());
    let mut host = clean(std::env::current_exe().unwrap());
    host.args(["--exact", "hung::host", "--ignored"]).env("PHASETRACE_JOURNAL", journal.path());
    let mut host = host.env("OTEL_EXPORTER_OTLP_ENDPOINT", jaeger.otlp_http_url()).spawn().unwrap();
    let source = ["--jaeger", &jaeger.query_url(), "--service", "hung"].map(str::to_owned);
    let drawn = |state: &str| {
        let runs = eventually(|| {
            let ran = phasetrace(&["runs", "--format", "json"]).args(&source).run();
            let runs = serde_json::from_str::<serde_json::Value>(&ran.out).ok()?["runs"].take();
            (runs[0]["outcome"] == state).then_some(runs)
        });
        phasetrace(&["show", "--run", runs[0]["run_id"].as_str().unwrap()]).args(&source).run().ok()
    };

    let before = std::panic::catch_unwind(|| drawn("running"));
    host.kill().and_then(|()| host.wait()).unwrap();
    let before = before.unwrap();
    assert!(
        before.lines().any(|line| line.contains(" a ") && line.contains("running")),
        "{before}"
    );

    phasetrace(&["recover", "--endpoint", &jaeger.otlp_http_url()]).arg(journal.path()).run().ok();
    let after = drawn("unfinished");
    assert!(!after.contains("running"), "{after}");
    let report = answered(&["report", &source[0], &source[1], &source[2], &source[3]], "");
    assert_eq!(fields(&report["phases"], &["phase", "unmeasured"]), json!([["a", 1]]));
}
