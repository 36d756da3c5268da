//! What a proxy adds to the round trip of an MCP call.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::memory::resident;
use crate::receiver::Receiver;
use crate::report::phasetrace;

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
    took: Vec<Duration>,
}

impl Connection {
    fn open(mut command: Command, wait: Duration) -> Self {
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
        self.took.push(start.elapsed());
        assert!(response.contains("ok"));
    }
}

pub(crate) fn run() {
    println!("\n## The round trip of an MCP call\n");
    println!("| Calls | Through | p50 µs | p99 µs | Added to p50 | Peak MiB |");
    println!("|---|---|--:|--:|--:|--:|");
    let (none, millisecond) = (Duration::ZERO, Duration::from_millis(1));
    measure("100,000, back to back", 100_000, [none, none]);
    measure("10,000, a millisecond apart", 10_000, [millisecond, none]);
    measure("10,000 that take a millisecond", 10_000, [millisecond, millisecond]);
}

/// The client makes a `pause` before each call, and the server a `wait` in it.
fn measure(load: &str, calls: usize, [pause, wait]: [Duration; 2]) {
    let (receiver, logs) =
        (Receiver::start(Duration::ZERO, Duration::ZERO), tempfile::tempdir().unwrap());
    let mut greenlight = crate::with_peers("greenlight");
    greenlight.args(["run", "--log-dir"]).arg(logs.path()).arg("--").stderr(Stdio::null());
    let ours = phasetrace(&["mcp", "--endpoint", &receiver.url, "--"]);
    let mut connections =
        [("nothing", Command::new("env")), ("greenlight-mcp", greenlight), ("phasetrace", ours)]
            .map(|(name, command)| (name, Connection::open(command, wait)));
    // In turns, so that all meet the same noise.
    for _ in 0..ROUNDS {
        for (_, connection) in &mut connections {
            for _ in 0..calls / ROUNDS {
                std::thread::sleep(pause);
                connection.call();
            }
        }
    }
    let mut direct = None;
    for (name, Connection { mut process, mut took, .. }) in connections {
        let peak = resident(&process.id().to_string(), "VmHWM").unwrap();
        assert!(process.wait().unwrap().success());
        took.sort_unstable();
        let [p50, p99] = [50, 99].map(|rank| took[took.len() * rank / 100].as_secs_f64() * 1e6);
        println!(
            "| {load} | {name} | {p50:.0} | {p99:.0} | {:.0} | {peak:.0} |",
            p50 - *direct.get_or_insert(p50)
        );
    }
    assert_eq!(receiver.spans(), calls + 1);
}
