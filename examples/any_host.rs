//! A host with no agent SDK: guards for the run, its calls and their phases, with `tracing` spans
//! nested inside.
//!
//! ```sh
//! cargo run --example any_host
//! ```

mod common;

use std::error::Error;
use std::path::Path;
use std::process::Command;

use phasetrace::event::RunStart;
use phasetrace::{CallGuard, Failure};
use serde_json::json;
use tracing_subscriber::layer::SubscriberExt;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let demo = common::Demo::start("any-host")?;
    let sink = &demo.sink;
    let spans = tracing_opentelemetry::layer().with_tracer(sink.tracer());
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(spans))?;

    let run_id = format!("audit-{}", std::time::UNIX_EPOCH.elapsed()?.as_millis());
    let run = sink.run(RunStart::new(run_id).with_agent("auditor"));

    // A scope ends its span by its result.
    let crates = run.call("dependencies").scope_async(count_dependencies).await?;
    let compiler = run.call("toolchain").scope(compiler_version)?;

    // Or end a guard yourself. One that is only dropped is `cancelled`.
    let call = run.call("advisories");
    match tokio::fs::metadata(Path::new(ROOT).join("advisories.db")).await {
        Ok(_) => call.complete(),
        Err(error) => call.fail(
            Failure::from(error.kind())
                .with_error_type("no_database")
                .with_metadata(json!({"path": "advisories.db"})),
        ),
    }
    run.complete();

    println!("{crates} crates, built by {compiler}\n");
    demo.finish()
}

async fn count_dependencies(call: &CallGuard) -> std::io::Result<usize> {
    let text = call.phase("load").scope_async(async |_| read_file("Cargo.lock").await).await?;

    let parse = call.phase("parse");
    let crates = text.lines().filter(|line| *line == "[[package]]").count();
    parse.set_metadata(json!({"crates": crates}));
    parse.complete();
    Ok(crates)
}

/// This knows nothing of phasetrace, yet its span nests under the phase that calls it.
#[tracing::instrument]
async fn read_file(name: &str) -> std::io::Result<String> {
    tokio::fs::read_to_string(Path::new(ROOT).join(name)).await
}

fn compiler_version(call: &CallGuard) -> std::io::Result<String> {
    call.phase("spawn").scope(|phase| {
        // A subprocess that traces would continue this trace.
        let traceparent = phasetrace::traceparent(&phase.context()).unwrap_or_default();
        let output = Command::new(env!("CARGO"))
            .arg("--version")
            .env("TRACEPARENT", traceparent)
            .output()?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    })
}
