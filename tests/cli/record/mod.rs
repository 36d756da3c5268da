//! `phasetrace record`. The tests that are ignored need Python, Node.js and Jaeger:
//! `cargo test --test cli record -- --ignored`.

#![cfg(unix)]

mod command;
mod content;
mod durability;
mod protocol;
mod sdks;
mod terminal;

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command};

use reqwest::blocking::{Client, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::command::{Feed, phasetrace};

const PHASETRACE: &str = env!("CARGO_BIN_EXE_phasetrace");

/// A recorder without a command, on a free port. It is killed when dropped.
pub(crate) struct Recorder {
    process: Child,
    messages: BufReader<ChildStderr>,
    address: String,
    pub(crate) file: PathBuf,
    _folder: TempDir,
}

impl Recorder {
    pub(crate) fn start(flags: &[&str]) -> Self {
        Self::of(phasetrace(&["record"]).args(flags))
    }

    /// `command` gets the address, and the file unless it names one.
    fn of(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut process =
            command.args(["--listen", "localhost:0"]).current_dir(&folder).spawn().unwrap();
        let (mut messages, mut first) =
            (BufReader::new(process.stderr.take().unwrap()), String::new());
        messages.read_line(&mut first).unwrap();
        let address = first.split([' ', ',']).nth(4).expect(&first).to_owned();
        Self {
            process,
            messages,
            address,
            file: folder.path().join("spans.jsonl"),
            _folder: folder,
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn post(&self, path: &str, content_type: &str) -> RequestBuilder {
        let client = Client::builder().no_proxy().timeout(None).build().unwrap();
        client.post(self.url() + path).header("content-type", content_type)
    }

    /// Sends OTLP/JSON, and gives the status and the body of the reply.
    pub(crate) fn send(&self, json: &str) -> (u16, String) {
        let reply =
            self.post("/v1/traces", "application/json").body(json.to_owned()).send().unwrap();
        (reply.status().as_u16(), reply.text().unwrap())
    }

    pub(crate) fn text(&self) -> String {
        std::fs::read_to_string(&self.file).unwrap()
    }

    fn report(&self) -> Value {
        phasetrace(&["report", "--format", "json"]).arg(&self.file).run().json()
    }

    /// Ends it with SIGINT, and gives what it has said.
    fn stop(&mut self) -> String {
        kill_process(Pid::from_child(&self.process), Signal::INT).unwrap();
        let mut said = String::new();
        self.messages.read_to_string(&mut said).unwrap();
        assert!(self.process.wait().unwrap().success(), "{said}");
        said
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
