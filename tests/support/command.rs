//! The `phasetrace` binary and the examples, free of this shell's settings.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{Command, Output, Stdio};

use super::Trace;

pub(crate) const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub(crate) const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/events.jsonl");

pub(crate) fn clean(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let prefixes = ["OTEL_", "PHASETRACE_", "CLICOLOR", "NO_COLOR", "COLUMNS", "TRACEPARENT"];
    for (name, _) in
        std::env::vars().filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    {
        command.env_remove(name);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn phasetrace(args: &[&str]) -> Command {
    let mut command = clean(env!("CARGO_BIN_EXE_phasetrace"));
    command.args(args);
    command
}

/// Python with the packages of a requirements file, in the project's folder.
pub(crate) fn python(requirements: &str) -> Command {
    let mut python = clean("python3");
    python
        .arg("-B")
        .env("PYTHONPATH", installed("python-packages", requirements))
        .current_dir(ROOT);
    python
}

/// The folder that one of the project's scripts installs a list of packages in.
pub(crate) fn installed(script: &str, list: &str) -> String {
    let mut install = clean(format!("{ROOT}/scripts/{script}"));
    install.arg(list).current_dir(ROOT).run().ok().trim().to_owned()
}

#[derive(Debug, PartialEq)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    /// Standard output, after checking that it succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self.out
    }

    #[track_caller]
    pub(crate) fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Standard error, after checking that it failed with this status.
    #[track_caller]
    pub(crate) fn failure(self, status: i32) -> String {
        assert_eq!(self.status, Some(status), "{}{}", self.out, self.err);
        self.err
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let err: String = text(output.stderr);
        // The sink contains a panic, so the exit status would not show it.
        assert!(!err.contains("panicked at"), "{err}");
        Self { status: output.status.code(), out: text(output.stdout), err }
    }
}

pub(crate) trait Feed {
    /// Runs to its end with `input` on standard input.
    fn feed(&mut self, input: impl AsRef<[u8]>) -> Ran;

    fn run(&mut self) -> Ran {
        self.feed("")
    }
}

impl Feed for Command {
    fn feed(&mut self, input: impl AsRef<[u8]>) -> Ran {
        let (mut child, input) = (self.spawn().unwrap(), input.as_ref());
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // It may exit without reading.
            scope.spawn(move || drop(stdin.write_all(input)));
            child.wait_with_output().unwrap().into()
        })
    }
}

/// What a command prints as JSON for these lines.
pub(crate) fn answered(args: &[&str], lines: &str) -> serde_json::Value {
    serde_json::from_str(&phasetrace(args).args(["--format", "json"]).feed(lines).ok()).unwrap()
}

/// Some fields of each object in a list.
pub(crate) fn fields(list: &serde_json::Value, names: &[&str]) -> serde_json::Value {
    let rows = list.as_array().unwrap().iter();
    rows.map(|row| names.iter().map(|&name| row[name].clone()).collect::<Vec<_>>()).collect()
}

/// A file that holds `text` until it is dropped.
pub(crate) fn saved(text: &str) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

/// The JSON report on these lines.
pub(crate) fn reported(lines: &str) -> serde_json::Value {
    answered(&["report"], lines)
}

/// The spans that `export` makes of these lines.
pub(crate) fn exported(lines: &str) -> Trace {
    Trace::from_otlp_json(&phasetrace(&["export", "--out", "-"]).feed(lines).ok())
}
