//! `phasetrace report` on a file, and on one ten times as long.

use std::io::{BufWriter, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::memory::resident;
use crate::workload::{self, ATTEMPTS_PER_RUN};

const TRIES: usize = 3;

pub(crate) fn run() {
    println!("\n## `report` on timestamped events, best of {TRIES}\n");
    println!("| Events | Seconds | Events a second | Peak MiB |\n|--:|--:|--:|--:|");
    let sizes = [3_000, 30_000];
    let [small, large] = sizes.map(measure);
    let more_attempts = ((sizes[1] - sizes[0]) * ATTEMPTS_PER_RUN) as f64;
    println!(
        "\nTen times the input took {:.1} times as long, and {:.1} more bytes an attempt.",
        large.0 / small.0,
        (large.1 - small.1) * f64::from(1 << 20) / more_attempts,
    );
}

/// Seconds and peak MiB.
fn measure(runs: usize) -> (f64, f64) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (mut out, mut events) = (BufWriter::new(file.as_file()), 0_u64);
    for event in (0..runs).flat_map(workload::run) {
        events += 1;
        let timestamp =
            jiff::Timestamp::from_millisecond(1_767_225_600_000 + 25 * events as i64).unwrap();
        let line = serde_json::to_string(&event).unwrap();
        writeln!(out, r#"{{"timestamp":"{timestamp}",{}"#, &line[1..]).unwrap();
    }
    out.flush().unwrap();

    let once = |_| {
        let mut command = crate::clean(env!("CARGO_BIN_EXE_phasetrace"));
        command.args(["report", "--format", "json"]).arg(file.path());
        let start = Instant::now();
        let (mut child, mut peak) = (command.stdout(Stdio::piped()).spawn().unwrap(), 0.0);
        while child.try_wait().unwrap().is_none() {
            peak = resident(&child.id().to_string(), "VmHWM").unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(2));
        }
        let seconds = start.elapsed().as_secs_f64();
        let report: Value =
            serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        let counted =
            report["phases"].as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap());
        assert_eq!(counted.sum::<u64>(), (runs * ATTEMPTS_PER_RUN) as u64);
        (seconds, peak)
    };
    let (seconds, peak) = (0..TRIES).map(once).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    println!("| {events} | {seconds:.2} | {:.0} | {peak:.1} |", events as f64 / seconds);
    (seconds, peak)
}
