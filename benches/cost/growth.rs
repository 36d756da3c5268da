//! Awkward shapes of input, at one size and at ten times that, under a cap on memory.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::memory::resident;

const CAP_MIB: usize = 1_024;
const EPOCH_MS: usize = 1_767_225_600_000;

/// A shape of input, which is made of `units` repeats of what `lines` gives.
struct Shape {
    name: &'static str,
    units: usize,
    command: &'static [&'static str],
    lines: fn(usize) -> Vec<Value>,
}

const EXPORT: &[&str] = &["export", "--capture-args", "--out", "-"];

const SHAPES: [Shape; 9] = [
    Shape {
        name: "calls that each start a sub-agent, in one run",
        units: 20_000,
        command: &["report"],
        lines: sub_agent,
    },
    Shape {
        name: "calls without timestamps, and errors without ids",
        units: 30_000,
        command: &["report"],
        lines: |n| erring(n, json!({})),
    },
    Shape {
        name: "errors with only a call's id",
        units: 30_000,
        command: &["report"],
        lines: |n| erring(n, json!({"tool_use_id": format!("c{n}")})),
    },
    Shape {
        name: "errors with only a run's id",
        units: 30_000,
        command: &["report"],
        lines: in_one_run,
    },
    Shape {
        name: "open phases with 120 KB of metadata",
        units: 500,
        command: EXPORT,
        lines: heavy_phase,
    },
    Shape {
        name: "lines with 15 MB of arguments",
        units: 1,
        command: EXPORT,
        lines: |n| {
            vec![with(progress("r", n, "", 0), json!({"type": "tool_start", "tool_args": rows()}))]
        },
    },
    Shape {
        name: "lines with 15 MB of metadata",
        units: 1,
        command: EXPORT,
        lines: |n| vec![with(progress("r", n, "completed", 1), json!({"metadata": rows()}))],
    },
    Shape {
        name: "runs, for `show --run`",
        units: 20_000,
        command: &["show", "--run", "r7"],
        lines: short_run,
    },
    Shape {
        name: "traces of another tracer, in OTLP/JSON",
        units: 20_000,
        command: &["report"],
        lines: foreign_trace,
    },
];

pub(crate) fn run() {
    println!("\n## Growth, with memory capped at {CAP_MIB} MiB\n");
    println!("| Input | Count | CPU seconds | Ten times as many | Peak MiB | Ten times as many |");
    println!("|---|--:|--:|--:|--:|--:|");
    for shape in SHAPES {
        let [small, large] = [1, 10].map(|times| {
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut out = BufWriter::new(file.as_file());
            for line in (0..shape.units * times).flat_map(shape.lines) {
                writeln!(out, "{line}").unwrap();
            }
            out.flush().unwrap();
            measure(shape.command, file.path())
        });
        let (Shape { name, units, .. }, ratio) = (shape, large.0 / small.0);
        println!(
            "| {name} | {units} | {:.2} | {ratio:.1}x | {:.0} | {:.0} |",
            small.0, small.1, large.1
        );
    }
}

/// The CPU seconds and the peak MiB of a command that must succeed under the cap.
pub(crate) fn measure(args: &[&str], input: &Path) -> (f64, f64) {
    let mut command = crate::clean("sh");
    command.args(["-c", &format!(r#"ulimit -d {} && exec "$@""#, CAP_MIB << 10), "sh"]);
    command.arg(crate::release_binary()).args(args).arg(input);
    let before = seconds_of_children();
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0.0;
    while child.try_wait().unwrap().is_none() {
        peak = resident(&child.id().to_string(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success(), "{args:?} failed");
    (seconds_of_children() - before, peak)
}

/// The `cutime` and `cstime` of proc(5), which count hundredths of a second.
fn seconds_of_children() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

fn progress(run: &str, call: usize, status: &str, marker: usize) -> Value {
    json!({
        "run_id": run, "tool_use_id": format!("c{call}"), "tool_name": "t", "phase": "p",
        "status": status, "dispatch_elapsed_ms": marker,
    })
}

fn with(mut event: Value, more: Value) -> Value {
    if let (Some(event), Value::Object(more)) = (event.as_object_mut(), more) {
        event.extend(more);
    }
    event
}

fn at(millis: usize, event: Value) -> Value {
    with(event, json!({"timestamp": EPOCH_MS + millis}))
}

fn sub_agent(n: usize) -> Vec<Value> {
    let (start, run) = (n * 5_000, format!("s{n}"));
    let opening = (n == 0).then(|| at(0, json!({"type": "run_start", "run_id": "top"})));
    let call = [
        at(start, progress("top", n, "started", 0)),
        at(start + 1, json!({"type": "run_start", "run_id": run, "parent_run_id": "top"})),
        at(start + 5, json!({"type": "run_end", "run_id": run})),
        at(start + 9, progress("top", n, "completed", 9)),
    ];
    opening.into_iter().chain(call).collect()
}

/// A call in a run of its own. Every tenth ends in an error with these `ids`.
fn erring(n: usize, ids: Value) -> Vec<Value> {
    let (run, fails) = (format!("r{n}"), n.is_multiple_of(10));
    let status = if fails { "failed" } else { "completed" };
    let error = fails.then(|| with(json!({"tool_name": "t", "error": "boom"}), ids));
    [progress(&run, n, "started", 0), progress(&run, n, status, 9)]
        .into_iter()
        .chain(error)
        .collect()
}

fn in_one_run(n: usize) -> Vec<Value> {
    erring(n, json!({})).into_iter().map(|event| with(event, json!({"run_id": "r"}))).collect()
}

fn heavy_phase(n: usize) -> Vec<Value> {
    let metadata: Value = (0..60).map(|key| (format!("k{key}"), "word ".repeat(400))).collect();
    vec![with(progress("r", n, "started", 0), json!({"metadata": metadata}))]
}

fn rows() -> Value {
    json!({"rows": vec![json!({"a": {"b": 1}}); 1_100_000]})
}

fn short_run(n: usize) -> Vec<Value> {
    let run = format!("r{n}");
    vec![
        at(n * 100, progress(&run, 0, "started", 0)),
        at(n * 100 + 9, progress(&run, 0, "completed", 9)),
    ]
}

/// A run, a model call, a call and its phase, each in a document of its own.
fn foreign_trace(n: usize) -> Vec<Value> {
    let span = |(id, parent, operation): (usize, usize, &str)| {
        let [start, end] = [id, 50 - id].map(|millis| (EPOCH_MS + n * 100 + millis) * 1_000_000);
        let span = json!({
            "traceId": format!("{:032x}", n + 1), "spanId": format!("{id:016x}"),
            "parentSpanId": format!("{parent:016x}"), "name": format!("{operation} x"),
            "startTimeUnixNano": start, "endTimeUnixNano": end,
            "attributes": [{"key": "gen_ai.operation.name", "value": {"stringValue": operation}}],
        });
        json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    };
    [(4, 3, "query"), (3, 1, "execute_tool"), (2, 1, "chat"), (1, 0, "invoke_agent")]
        .map(span)
        .into()
}
