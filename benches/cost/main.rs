//! What phasetrace costs, against its peers in the same run.
//!
//! `cargo bench` runs every part; `cargo bench --bench cost -- caller burst` runs some. It reads
//! memory from `/proc`, so it needs Linux, and it counts instructions with valgrind. Two peers come from PyPI,
//! and the MCP client and server need Node.js.

mod caller;
mod contenders;
mod delivery;
mod growth;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/jaeger.rs"]
mod jaeger;
mod journal;
mod mcp;
mod memory;
mod peers;
mod receiver;
mod record;
mod report;
mod rounds;
mod workload;

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

const PARTS: [(&str, fn()); 16] = [
    ("caller", caller::run),
    ("burst", delivery::burst),
    ("outage", delivery::outage),
    ("down", memory::receiver_down),
    ("flat", memory::with_lifecycle),
    ("flat-progress", memory::with_progress_alone),
    ("journal", journal::steady),
    ("journal-outage", journal::outage),
    ("top", journal::top),
    ("mcp", mcp::run),
    ("record", record::against_jaeger),
    ("report", report::against_duckdb),
    ("frameworks", report::frameworks),
    ("views", report::views),
    ("scaling", report::scaling),
    ("growth", growth::run),
];

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--part", name] => PARTS.iter().find(|part| part.0 == *name).expect("a part").1(),
        ["--count", sink, threads, rounds] => {
            caller::be_counted(sink, threads.parse().unwrap(), rounds.parse().unwrap())
        }
        ["--serve", millis] => mcp::serve(Duration::from_millis(millis.parse().unwrap())),
        // Cargo passes `--bench`. Without it, this is `cargo test --all-targets`.
        [wanted @ .., "--bench"] => {
            let known = PARTS.map(|part| part.0);
            assert!(wanted.iter().all(|name| known.contains(name)), "the parts are {known:?}");
            for name in known.into_iter().filter(|name| wanted.is_empty() || wanted.contains(name))
            {
                // A process each, so that none inherits another's memory.
                let mut part = clean(std::env::current_exe().unwrap());
                part.args(["--part", name]).envs((name == "caller").then_some(caller::NO_METRICS));
                let status = part.status();
                assert!(status.unwrap().success(), "{name} failed");
            }
        }
        _ => {}
    }
}

/// A command that gets the default settings, whatever this shell has set.
fn clean(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("OTEL_")) {
        command.env_remove(name);
    }
    command
}

/// The path of the `phasetrace` command, built as `cargo install` builds it.
fn release_binary() -> &'static str {
    const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/command");
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--release", "--locked", "--quiet", "--target-dir", FOLDER]);
        assert!(build.current_dir(env!("CARGO_MANIFEST_DIR")).status().unwrap().success());
        format!("{FOLDER}/release/phasetrace")
    });
    &PATH
}

/// Installs a `list` of packages with a script of ours, and returns their folder.
fn installed(script: &str, list: &str) -> String {
    let mut install = Command::new(format!("scripts/{script}"));
    let installed = install.arg(list).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
    str::from_utf8(&installed.stdout).unwrap().trim().to_owned()
}

/// A command that has the Python packages of requirements.txt.
fn with_peers(program: &str) -> Command {
    let packages = installed("python-packages", "benches/cost/requirements.txt");
    let mut command = clean(program);
    let path = format!("{packages}/bin:{}", std::env::var("PATH").unwrap());
    command.env("PYTHONPATH", packages).env("PATH", path);
    command
}
