//! A proxy whose two sides a test plays, message by message.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::Trace;
use crate::support::command::phasetrace;

/// Says what follows `>`, and shows any other line after `<`. The proxy takes both for garbage.
pub(crate) const PUPPET: &str = r#"while IFS= read -r line; do case $line in
    '>'*) printf '%s\n' "${line#>}";; '!'*) eval "${line#!}";; *) printf '<%s\n' "$line";; esac; done"#;

pub(crate) struct Wire {
    pub(crate) proxy: Child,
    output: BufReader<ChildStdout>,
    folder: TempDir,
}

impl Wire {
    pub(crate) fn new(flags: &[&str]) -> Self {
        Self::of(phasetrace(&["mcp"]), flags)
    }

    pub(crate) fn of(mut proxy: Command, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        if !flags.contains(&"--endpoint") && !flags.contains(&"--out") {
            proxy.arg("--out").arg(folder.path().join("spans.jsonl"));
        }
        proxy.env_remove("CLAUDE_CODE_SESSION_ID").args(flags).args(["--", "sh", "-c", PUPPET]);
        let mut proxy = proxy.spawn().unwrap();
        Self { output: BufReader::new(proxy.stdout.take().unwrap()), proxy, folder }
    }

    pub(crate) fn send(&mut self, line: &str) {
        self.proxy.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub(crate) fn receive(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim_end_matches('\n').to_owned()
    }

    /// Returns what the server got.
    pub(crate) fn client(&mut self, message: impl ToString) -> String {
        self.send(&message.to_string());
        self.receive()[1..].to_owned()
    }

    /// Returns what the client got, if anything.
    pub(crate) fn server(&mut self, message: impl ToString) -> Option<String> {
        self.send(&format!(">{}\n>end", message.to_string()));
        Some(self.receive())
            .filter(|line| line != "end")
            .inspect(|_| assert_eq!(self.receive(), "end"))
    }

    /// Calls `t` with these further `params`, and returns the `_meta` that the server got.
    pub(crate) fn call(&mut self, id: impl Into<Value>, mut params: Value) -> Value {
        params["name"] = params.get("name").cloned().unwrap_or("t".into());
        let got = self.client(json!({"id": id.into(), "method": "tools/call", "params": params}));
        serde_json::from_str::<Value>(&got).unwrap()["params"]["_meta"].take()
    }

    pub(crate) fn answer(&mut self, id: impl Into<Value>, result: Value) {
        self.server(json!({"id": id.into(), "result": result})).unwrap();
    }

    pub(crate) fn progress(&mut self, meta: &Value, message: impl Into<Value>) -> Option<String> {
        let params = json!({"progressToken": meta["progressToken"], "progress": 1, "message": message.into()});
        self.server(json!({"method": "notifications/progress", "params": params}))
    }

    pub(crate) fn spans_file(&self) -> PathBuf {
        self.folder.path().join("spans.jsonl")
    }

    /// Waits for the proxy to end by itself.
    pub(crate) fn ended(mut self) -> (ExitStatus, Trace) {
        let _still_open = self.proxy.stdin.take();
        let file = self.spans_file();
        let output = self.proxy.wait_with_output().unwrap();
        assert!(!String::from_utf8_lossy(&output.stderr).contains("panicked at"), "{output:?}");
        (output.status, Trace::from_otlp_json(&std::fs::read_to_string(file).unwrap_or_default()))
    }

    /// Closes the connection, as a client does.
    pub(crate) fn close(mut self) -> Trace {
        drop(self.proxy.stdin.take());
        let (status, trace) = self.ended();
        assert!(status.success());
        trace
    }
}

/// The names and outcomes of the spans whose names begin so, in the order of their start.
pub(crate) fn outline(trace: &Trace, prefix: &str) -> Vec<String> {
    let line = |span: &crate::support::Seen| {
        let words = ["phasetrace.outcome", "error.type"].map(|key| span.get(key));
        let words = words.iter().filter_map(Value::as_str);
        Some(
            [span.name.strip_prefix(prefix)?]
                .into_iter()
                .chain(words)
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    trace.spans.iter().filter_map(line).collect()
}
