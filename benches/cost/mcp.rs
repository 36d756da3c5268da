//! What a proxy adds to the round trip of an MCP call.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::memory::resident;
use crate::receiver::Receiver;

const ROUNDS: usize = 100;

/// A server that does nothing but `wait`, so that nothing hides a proxy's cost.
pub(crate) fn serve(wait: Duration) {
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        std::thread::sleep(wait);
        let result = json!({"content": [{"type": "text", "text": "ok"}]});
        let response =
            format!("{}\n", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
        std::io::stdout().write_all(response.as_bytes()).unwrap();
    }
}

struct Connection {
    process: Child,
    output: BufReader<ChildStdout>,
    took: Vec<f64>,
}

impl Connection {
    fn open(proxy: &[String], wait: Duration) -> Self {
        let mut command = crate::with_peers(&proxy[0]);
        command.args(&proxy[1..]).stderr(Stdio::null());
        command
            .arg(std::env::current_exe().unwrap())
            .args(["--serve", &wait.as_millis().to_string()]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()), process, took: Vec::new() }
    }

    fn call(&mut self) {
        let params = json!({"name": "search_documents", "arguments": crate::workload::arguments()});
        let request = json!({"jsonrpc": "2.0", "id": self.took.len(), "method": "tools/call", "params": params});
        let (request, mut response, start) =
            (format!("{request}\n"), String::new(), Instant::now());
        self.process.stdin.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
        self.output.read_line(&mut response).unwrap();
        self.took.push(start.elapsed().as_secs_f64() * 1e6);
        assert!(response.contains("ok"));
    }
}

/// The words that come before a server's command.
fn proxies(receiver: &Receiver, logs: &TempDir) -> [(&'static str, Vec<String>); 4] {
    let (ours, logs) = (crate::release_binary(), logs.path().to_str().unwrap());
    [
        ("nothing", vec!["env"]),
        ("`cat`", vec!["sh", "-c", r#"cat | "$@" | cat"#, "sh"]),
        ("greenlight-mcp", vec!["greenlight", "run", "--log-dir", logs, "--"]),
        ("phasetrace", vec![ours, "mcp", "--endpoint", &receiver.url, "--"]),
    ]
    .map(|(name, words)| (name, words.into_iter().map(str::to_owned).collect()))
}

pub(crate) fn run() {
    println!("\n## The round trip of an MCP call, in µs\n");
    println!("| Calls | Through | p50 | Added | Mean | Added | p99 | Peak MiB |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    between_real_peers("30,000 between real peers", 6, 5_000);
    let (none, millisecond) = (Duration::ZERO, Duration::from_millis(1));
    between_stubs("10,000 between stubs, of a millisecond", 10_000, millisecond);
    between_stubs("100,000 between stubs, of no time", 100_000, none);
}

/// The TypeScript SDK's client, and the reference server. Each start of Node.js settles at a speed
/// of its own, so there are several.
fn between_real_peers(load: &str, starts: usize, calls: usize) {
    let (receiver, logs) =
        (Receiver::start(Duration::ZERO, Duration::ZERO), TempDir::new().unwrap());
    let modules = crate::installed("node-packages", "tests/cli/mcp/peers/package.json");
    let server = format!("{modules}/@modelcontextprotocol/server-everything/dist/index.js");
    let proxies = proxies(&receiver, &logs);
    let commands =
        proxies.clone().map(|(_, words)| [words, vec!["node".into(), server.clone()]].concat());
    let mut client = crate::with_peers("node");
    client
        .env("NODE_PATH", &modules)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/cost/mcp_client.cjs"));
    client.args([calls.to_string(), json!(commands).to_string()]).stderr(Stdio::inherit());
    let mut rows = proxies.map(|(name, _)| (name, Vec::new(), String::new()));
    for _ in 0..starts {
        let took: Vec<Vec<f64>> = serde_json::from_slice(&client.output().unwrap().stdout).unwrap();
        rows.iter_mut().zip(took).for_each(|(row, took)| row.1.extend(took));
    }
    print(load, rows);
    assert_eq!(receiver.spans(), starts * (calls + 1));
}

/// The server takes `wait` for each call, and the client pauses as long between them.
fn between_stubs(load: &str, calls: usize, wait: Duration) {
    let (receiver, logs) =
        (Receiver::start(Duration::ZERO, Duration::ZERO), TempDir::new().unwrap());
    let mut connections =
        proxies(&receiver, &logs).map(|(name, words)| (name, Connection::open(&words, wait)));
    // In turns, so that all meet the same noise.
    for _ in 0..ROUNDS {
        for (_, connection) in &mut connections {
            for _ in 0..calls / ROUNDS {
                std::thread::sleep(wait);
                connection.call();
            }
        }
    }
    let rows = connections.map(|(name, Connection { mut process, took, .. })| {
        let peak = resident(&process.id().to_string(), "VmHWM").unwrap();
        assert!(process.wait().unwrap().success());
        (name, took, format!("{peak:.0}"))
    });
    print(load, rows);
    assert_eq!(receiver.spans(), calls + 1);
}

/// Each row has a name, round trips and memory. The first is the direct connection.
fn print(load: &str, rows: [(&str, Vec<f64>, String); 4]) {
    let mut direct = None;
    for (name, mut took, memory) in rows {
        took.sort_by(f64::total_cmp);
        let [p50, p99] = [50, 99].map(|rank| took[took.len() * rank / 100]);
        let mean = took.iter().sum::<f64>() / took.len() as f64;
        let (direct_p50, direct_mean) = *direct.get_or_insert((p50, mean));
        let (to_p50, to_mean) = (p50 - direct_p50, mean - direct_mean);
        println!(
            "| {load} | {name} | {p50:.0} | {to_p50:.0} | {mean:.0} | {to_mean:.0} | {p99:.0} | {memory} |"
        );
    }
}
