//! The official SDKs and the reference servers, on both sides of the proxy.

use std::process::Command;

use serde_json::{Value, json};

use super::wire::outline;
use crate::support::command::{Feed, ROOT, clean, installed};
use crate::support::jaeger::Jaeger;
use crate::support::{Trace, eventually};

const PROXY: &str = env!("CARGO_BIN_EXE_phasetrace");
const SDKS: [&str; 4] = ["python-1", "python-2", "typescript-1", "typescript-2"];

fn packages(installer: &str, list: &str) -> String {
    installed(installer, &format!("tests/cli/mcp/peers/{list}"))
}

fn node_modules() -> String {
    packages("node-packages", "package.json")
}

/// The command of the `client` or the `server` on an SDK. Clients pass few variables on.
fn peer(role: &str, sdk: &str) -> Vec<String> {
    let script = format!("{ROOT}/tests/cli/mcp/peers/{role}");
    let rest = match sdk.strip_prefix("typescript-") {
        Some(major) => [
            format!("NODE_PATH={}", node_modules()),
            format!("SDK={major}"),
            "node".into(),
            script + ".cjs",
        ],
        None => {
            let packages = packages("python-packages", &format!("{sdk}.txt"));
            [format!("PYTHONPATH={packages}"), "python3".into(), "-B".into(), script + ".py"]
        }
    };
    ["env".into()].into_iter().chain(rest).collect()
}

fn client(sdk: &str, calls: &Value) -> Command {
    let words = peer("client", sdk);
    let mut client = clean(&words[0]);
    client.args(&words[1..]).arg(calls.to_string());
    client
}

/// Checks that the client gets the same with and without the proxy, and returns the trace.
fn compare(sdk: &str, calls: &Value, server: &[String]) -> Trace {
    let out = tempfile::NamedTempFile::new().unwrap();
    let direct = client(sdk, calls).args(server).run().ok();
    let proxied = client(sdk, calls)
        .args([PROXY, "mcp", "--out"])
        .arg(out.path())
        .arg("--")
        .args(server)
        .run()
        .ok();
    assert_eq!(direct, proxied, "{sdk} with {server:?}");
    assert_eq!(direct.lines().count(), calls.as_array().unwrap().len(), "{direct}");
    Trace::from_otlp_json(&std::fs::read_to_string(out.path()).unwrap())
}

#[test]
#[ignore = "needs Python and Node.js"]
fn every_client_with_every_server() {
    let calls = json!([
        {"name": "phased"}, {"name": "phased", "progress": true}, {"name": "late"}, {"name": "fail"},
        {"name": "ask"}, {"name": "unknown"}, {"name": "hang"},
    ]);
    for (client, server) in SDKS.iter().flat_map(|client| SDKS.map(|server| (*client, server))) {
        let unknown = format!(
            "unknown failed {}",
            if server == "typescript-2" { "-32602" } else { "tool_error" }
        );
        let mut expected = vec![
            "phased completed",
            "phased completed",
            "late completed",
            "fail failed tool_error",
            "ask completed",
            &unknown,
            "hang cancelled",
        ];
        // This client cancels nothing, and crashes if a call is answered while it closes.
        expected.truncate(if client == "python-1" { 6 } else { 7 });
        let calls = json!(calls.as_array().unwrap()[..expected.len()]);
        let (trace, pair) =
            (compare(client, &calls, &peer("server", server)), format!("{client} with {server}"));
        assert_eq!(outline(&trace, "execute_tool "), expected, "{pair}");
        let phases = ["connecting completed", "downloading page completed"];
        assert_eq!(outline(&trace, "phased/"), phases.repeat(2), "{pair}");
        assert_eq!(outline(&trace, "ask/"), ["elicitation completed"], "{pair}");
        assert!(trace.one("ask/elicitation").duration().as_millis() >= 45, "{pair}");
    }
}

#[test]
#[ignore = "needs Python and Node.js"]
fn the_reference_servers() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("note.txt");
    std::fs::write(&file, "hello").unwrap();
    let server = |name, argument: &str| {
        let script =
            format!("{}/@modelcontextprotocol/server-{name}/dist/index.js", node_modules());
        ["node".to_owned(), script, argument.to_owned()]
    };
    for sdk in SDKS {
        let reads = json!(
            [file.clone(), folder.path().join("missing.txt")]
                .map(|path| json!({"name": "read_text_file", "arguments": {"path": path}}))
        );
        let trace = compare(sdk, &reads, &server("filesystem", folder.path().to_str().unwrap()));
        assert_eq!(
            outline(&trace, "execute_tool read_text_"),
            ["file completed", "file failed tool_error"]
        );

        let long = json!([{"name": "trigger-long-running-operation", "arguments": {"duration": 0.3, "steps": 3}}]);
        let trace = compare(sdk, &long, &server("everything", "stdio"));
        assert_eq!(
            trace
                .one("execute_tool trigger-long-running-operation")
                .event_metadata("progress")
                .len(),
            3
        );
    }
    let task = json!([{"name": "simulate-research-query", "arguments": {"topic": "otters"}, "task": true}]);
    let trace = compare("typescript-1", &task, &server("everything", "stdio"));
    let stages =
        ["gathering sources", "analyzing content", "synthesizing findings", "generating report"];
    assert_eq!(
        outline(&trace, "simulate-research-query/"),
        stages.map(|it| format!("{it} completed"))
    );
    assert!(trace.one("execute_tool simulate-research-query").duration().as_millis() >= 3_900);
}

#[test]
#[ignore = "needs Python and Jaeger"]
fn the_client_s_span_ours_and_the_server_s_nest_in_jaeger() {
    let jaeger = Jaeger::start();
    let (endpoint, mut client) =
        (jaeger.otlp_http_url(), client("python-2", &json!([{"name": "phased"}])));
    client.env("SPANS_TO", &endpoint).args([PROXY, "mcp", "--endpoint", &endpoint, "--"]);
    client
        .args(["env", &format!("SPANS_TO={endpoint}")])
        .args(peer("server", "python-2"))
        .run()
        .ok();

    let range =
        "query.start_time_min=2020-01-01T00:00:00Z&query.start_time_max=2100-01-01T00:00:00Z";
    let url = format!(
        "{}/api/v3/traces?query.service_name=mcp&query.num_traces=10&{range}",
        jaeger.query_url()
    );
    let trace = eventually(|| {
        let trace = Trace::from_otlp_json(&reqwest::blocking::get(&url).ok()?.text().ok()?);
        let names = ["MCP send tools/call phased", "tools/call phased"];
        names.iter().all(|name| !trace.all(name).is_empty()).then_some(trace)
    });
    let parent = |name| {
        &trace
            .spans
            .iter()
            .find(|it| Some(&it.id) == trace.one(name).parent_id.as_ref())
            .unwrap()
            .name
    };
    assert_eq!(parent("execute_tool phased"), "MCP send tools/call phased");
    assert_eq!(
        [parent("tools/call phased"), parent("phased/connecting")],
        ["execute_tool phased"; 2]
    );
}
