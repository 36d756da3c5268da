//! `phasetrace report` against DuckDB, and the other ways of reading against the plain report.

use std::io::{BufWriter, Read, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use flate2::read::GzDecoder;
use phasetrace::event::Event;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::memory::resident;
use crate::workload::{self, SPANS_PER_RUN, TRANSITIONS_PER_RUN};

/// On a shared machine, the best of five still varies by a quarter.
const TRIES: usize = 15;
const REPORT: &[&str] = &["report", "--format", "json"];
const SPAN_BYTES: usize = 400_000_000;

/// It may name another `phasetrace`, such as the last release, to be measured too.
const OTHER_BUILD: &str = "PHASETRACE_OTHER_BUILD";

const RUN_QUERY: &str = "import duckdb, json, sys
duckdb.execute('SET enable_progress_bar = false')
print(json.dumps(duckdb.execute(sys.argv[1], [sys.argv[2]]).fetchall()))";

struct Measured {
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    output: String,
}

pub(crate) fn against_duckdb() {
    println!("\n## `report` on 2 million timestamped transitions, best of {TRIES}\n");
    println!("| Events | Tool | Seconds | Peak MiB | Against DuckDB |\n|---|---|--:|--:|--:|");
    let kinds = [
        ("progress alone", workload::is_transition as fn(&Event) -> bool),
        ("with starts and ends", |_| true),
    ];
    for (kind, keep) in kinds {
        let file = log(2_000_000 / TRANSITIONS_PER_RUN, keep);
        let mut commands = vec![duckdb(include_str!("phases.sql")), phasetrace(REPORT)];
        commands.extend(std::env::var_os(OTHER_BUILD).map(|program| {
            let mut command = crate::clean(program);
            command.args(REPORT);
            command
        }));
        let all = best(commands, &file);
        let (theirs, ours) = (&all[0], &all[1]);
        for (tool, it) in ["DuckDB", "phasetrace", "the other build"].into_iter().zip(&all) {
            println!(
                "| {kind} | {tool} | {:.2} | {:.0} | {:.2}x |",
                it.seconds,
                it.peak_mib,
                it.seconds / theirs.seconds
            );
        }

        let report: Value = serde_json::from_str(&ours.output).unwrap();
        let row = |it: &Value| {
            json!([
                it["tool"],
                it["phase"],
                it["count"],
                [it["p50_ms"], it["p95_ms"], it["p99_ms"]]
            ])
        };
        let mut rows: Vec<_> = report["phases"].as_array().unwrap().iter().map(row).collect();
        rows.sort_by_key(Value::to_string);
        assert_eq!(rows, serde_json::from_str::<Vec<Value>>(&theirs.output).unwrap());
    }
}

pub(crate) fn frameworks() {
    println!("\n## `report` on real frameworks' spans with their prompts, best of {TRIES}\n");
    println!("| Spans | Query | DuckDB | phasetrace | Time | Memory |\n|---|---|--:|--:|--:|--:|");
    for (kind, stack) in
        [("all seven stacks", ""), ("Strands", "strands"), ("LangGraph", "langgraph")]
    {
        let (file, runs) = sent_spans(stack);
        let queries = [include_str!("spans.sql"), include_str!("spans_by_path.sql")].map(duckdb);
        let all = best([phasetrace(REPORT)].into_iter().chain(queries).collect(), &file);
        let ours = &all[0];
        assert_eq!(serde_json::from_str::<Value>(&ours.output).unwrap()["agents"][0]["runs"], runs);
        for (way, theirs) in ["typed", "paths"].into_iter().zip(&all[1..]) {
            let [a, b] =
                [theirs, ours].map(|it| format!("{:.2} s, {:.0} MiB", it.seconds, it.peak_mib));
            let (time, memory) = (ours.seconds / theirs.seconds, ours.peak_mib / theirs.peak_mib);
            println!("| {kind} | {way} | {a} | {b} | {time:.2}x | {memory:.2}x |");
            let names: Vec<Value> = serde_json::from_str(&theirs.output).unwrap();
            assert!(names.iter().any(|row| row[0] == "POST /ask" && row[1] == runs));
        }
    }
}

/// Repeats what the stacks that begin with `stack` have sent, in new traces. Also counts the runs.
fn sent_spans(stack: &str) -> (NamedTempFile, usize) {
    let (mut sent, mut runs) = (String::new(), 0);
    for entry in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/saved")).unwrap()
    {
        let (name, path) =
            entry.map(|it| (it.file_name().into_string().unwrap(), it.path())).unwrap();
        if name.starts_with(stack) && name.contains(".sent.") {
            GzDecoder::new(std::fs::File::open(path).unwrap()).read_to_string(&mut sent).unwrap();
            runs += 3;
        }
    }
    let (mut file, copies) = (NamedTempFile::new().unwrap(), SPAN_BYTES.div_ceil(sent.len()));
    let trace_id = regex::Regex::new(r#"("traceId": ?")...."#).unwrap();
    for copy in 0..copies {
        file.write_all(trace_id.replace_all(&sent, format!("${{1}}{copy:04x}")).as_bytes())
            .unwrap();
    }
    (file, runs * copies)
}

pub(crate) fn views() {
    println!("\n## Other ways of reading a million spans, best of {TRIES}\n");
    println!("| Command | Seconds | Against `report` | Peak MiB | On a tenth | Output, kB |");
    println!("|---|--:|--:|--:|--:|--:|");
    let [small, large] = [100_000, 1_000_000].map(|spans| log(spans / SPANS_PER_RUN, |_| true));
    let views = [
        "report",
        "runs",
        "explain",
        "report --by region",
        "report --format html",
        "compare --by region --base north --new south",
    ];
    let command = |words: &str| phasetrace(&words.split(' ').collect::<Vec<_>>());
    let all = best(views.map(command).into(), &large);
    for (words, Measured { seconds, peak_mib, output, .. }) in views.into_iter().zip(&all) {
        let tenth = once(command(words).arg(small.path())).peak_mib;
        let (ratio, size) = (seconds / all[0].seconds, output.len() / 1_000);
        println!(
            "| `{words}` | {seconds:.2} | {ratio:.2}x | {peak_mib:.0} | {tenth:.0} | {size} |"
        );
    }
}

pub(crate) fn scaling() {
    println!("\n## `report` on ten times the events, best of {TRIES}\n");
    println!(
        "| Order | Seconds of CPU | For ten times | Peak MiB | For ten times |\n|---|--:|--:|--:|--:|"
    );
    for order in ["sorted", "newest first", "shuffled"] {
        let [small, large] = [200_000, 2_000_000].map(|transitions| {
            let file = log(transitions / TRANSITIONS_PER_RUN, |_| true);
            let text = std::fs::read_to_string(file.path()).unwrap();
            let mut lines: Vec<_> = text.lines().collect();
            match order {
                "newest first" => lines.reverse(),
                "shuffled" => fastrand::Rng::with_seed(1).shuffle(&mut lines),
                _ => {}
            }
            std::fs::write(file.path(), lines.join("\n")).unwrap();
            best(vec![phasetrace(&["report"])], &file).remove(0)
        });
        let (cpu, memory) =
            (large.cpu_seconds / small.cpu_seconds, large.peak_mib / small.peak_mib);
        println!(
            "| {order} | {:.2} | {cpu:.1}x | {:.0} | {memory:.1}x |",
            small.cpu_seconds, small.peak_mib
        );
    }
}

/// What the children that have been waited for have used.
fn cpu_of_children() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let ticks = stat.rsplit(')').next().unwrap().split(' ').skip(14).take(2);
    ticks.map(|it| it.parse::<f64>().unwrap() / 100.0).sum()
}

pub(crate) fn phasetrace(args: &[&str]) -> Command {
    let mut command = crate::clean(crate::release_binary());
    command.args(args);
    command
}

/// Calls come two seconds apart, and each event is stamped as its marker says.
fn log(runs: usize, keep: fn(&Event) -> bool) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    let (mut out, mut dispatch) = (BufWriter::new(file.as_file()), 1_767_225_600_000);
    for event in (0..runs).flat_map(workload::run) {
        let since = match &event {
            Event::Progress(progress) => progress.dispatch_elapsed,
            Event::ToolEnd(end) => end.duration.unwrap(),
            _ => {
                dispatch += 2_000;
                Duration::ZERO
            }
        };
        if keep(&event) {
            let at = jiff::Timestamp::from_millisecond(dispatch).unwrap() + since;
            writeln!(
                out,
                r#"{{"timestamp":"{at}",{}"#,
                &serde_json::to_string(&event).unwrap()[1..]
            )
            .unwrap();
        }
    }
    out.into_inner().unwrap();
    file
}

fn duckdb(query: &str) -> Command {
    let mut python = crate::with_peers("python3");
    python.args(["-c", RUN_QUERY, query]);
    python
}

/// The quickest try of each command on `file`. They take turns, so that they meet the same noise.
fn best(mut commands: Vec<Command>, file: &NamedTempFile) -> Vec<Measured> {
    let mut best: Vec<_> = commands.iter_mut().map(|it| once(it.arg(file.path()))).collect();
    for _ in 1..TRIES {
        for (best, again) in best.iter_mut().zip(commands.iter_mut().map(once)) {
            if again.seconds < best.seconds {
                *best = again;
            }
        }
    }
    best
}

fn once(command: &mut Command) -> Measured {
    let cpu_before = cpu_of_children();
    let (mut out, mut output, start) =
        (tempfile::tempfile().unwrap(), String::new(), Instant::now());
    let (mut child, mut peak_mib) =
        (command.stdout(out.try_clone().unwrap()).spawn().unwrap(), 0.0);
    while child.try_wait().unwrap().is_none() {
        peak_mib = resident(&child.id().to_string(), "VmHWM").unwrap_or(peak_mib);
        std::thread::sleep(Duration::from_millis(5));
    }
    let seconds = start.elapsed().as_secs_f64();
    assert!(child.wait().unwrap().success());
    out.rewind().and_then(|()| out.read_to_string(&mut output)).unwrap();
    Measured { seconds, cpu_seconds: cpu_of_children() - cpu_before, peak_mib, output }
}
