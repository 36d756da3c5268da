//! Timestamps beat the order of lines and of files, and a repeated line counts once.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::command::{Feed, exported, phasetrace, reported, saved};
use crate::support::fleet::fleet;
use crate::support::script::{EPOCH_MS, json_lines};
use crate::support::whole_runs::WholeRuns;

const TOOL_LOG: &str = "c/a started@0 t=100; c/a completed@1000 t=1100
    c/b started@1000 t=1100; c/b completed@3000 t=3100";

/// The report on files with these names and scripts, after checking that their order and being
/// found in a folder change nothing.
fn report_on(files: &[(&str, &str)]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let write = |(name, script): &(&str, &str)| {
        let path = folder.path().join(name);
        std::fs::write(&path, json_lines(script)).unwrap();
        path
    };
    let paths: Vec<_> = files.iter().map(write).collect();
    let report = |paths: Vec<&Path>| phasetrace(&["report", "--format", "json"]).args(paths).run();
    let forwards = report(paths.iter().map(AsRef::as_ref).collect()).ok();
    assert_eq!(report(paths.iter().rev().map(AsRef::as_ref).collect()).ok(), forwards);
    assert_eq!(report(vec![folder.path()]).ok(), forwards);
    serde_json::from_str(&forwards).unwrap()
}

fn calls_and_total(report: &Value) -> Value {
    json!([report["tools"][0]["calls"], report["tools"][0]["total_ms"]])
}

#[test]
fn a_phase_across_a_rotation_is_measured() {
    let report =
        report_on(&[("a.log", "c/a completed@700 t=700"), ("a.log.1", "c/a started@0 t=0")]);
    assert_eq!(calls_and_total(&report), json!([1, 700]));
    assert_eq!(report["phases"][0]["p50_ms"], 700);
}

#[test]
fn a_tool_s_log_and_its_host_s_are_one_call() {
    let report =
        report_on(&[("tool", TOOL_LOG), ("host", "tool_start c t=100; tool_end c t=3200")]);
    assert_eq!(calls_and_total(&report), json!([1, 3100]));
}

#[test]
fn a_rotation_without_timestamps_is_read_from_its_oldest_file() {
    let folder = tempfile::tempdir().unwrap();
    let files = [("a.log.10", "started@0"), ("a.log.2", "running@5"), ("a.log", "completed@9")];
    for (name, step) in files {
        std::fs::write(folder.path().join(name), json_lines(&format!("c/a {step}"))).unwrap();
    }
    let report = phasetrace(&["report", "--format", "json"]).arg(folder.path()).run().ok();
    let phase = &serde_json::from_str::<Value>(&report).unwrap()["phases"][0];
    assert_eq!(json!([phase["count"], phase["unmeasured"], phase["p50_ms"]]), json!([1, 0, 9]));
}

#[test]
fn an_end_that_is_written_before_its_start_still_ends_it() {
    assert_snapshot!(exported(&json_lines("tool_end c t=900; tool_start c t=100")).timed_tree(), @r"
    invoke_agent 0..800 completed inferred
      execute_tool t [c] 0..800 completed
    ");
}

#[test]
fn lines_that_are_sent_again_count_once_and_are_noted() {
    let again = format!("{TOOL_LOG}; c/b started@1000 t=1100; c/b completed@3000 t=3100");
    let ran = phasetrace(&["report", "--format", "json"]).feed(json_lines(&again));
    assert!(ran.err.contains("2 × duplicate"), "{}", ran.err);
    assert_eq!(serde_json::from_str::<Value>(&ran.out).unwrap(), reported(&json_lines(TOOL_LOG)));
}

#[test]
fn attempts_that_all_fall_in_one_instant_are_not_repeats() {
    let attempts = "c/a started@0 t=0; c/a failed@0 t=0;".repeat(3);
    let phase = &reported(&json_lines(&attempts))["phases"][0];
    assert_eq!(json!([phase["count"], phase["failed"]]), json!([3, 3]));
}

#[test]
fn only_an_export_from_a_pipe_can_find_a_line_too_late_to_sort() {
    let between: String =
        (0..12_000).map(|n| format!("d/a running@{n} t={};", 1_000 + n)).collect();
    let lines = json_lines(&format!("{between} tool_start c t=0"));
    let export = || phasetrace(&["export", "--out", "-"]);
    assert!(export().feed(&lines).err.contains("1 × out_of_order"));
    for ran in [phasetrace(&["report"]).feed(&lines), export().arg(saved(&lines).path()).run()] {
        assert!(!ran.err.contains("out_of_order"), "{}", ran.err);
    }
}

#[test]
fn a_pipe_that_stays_open_is_not_held_back() {
    let mut child = phasetrace(&["export", "--out", "-"]).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(json_lines("c/a completed@5 t=5; c/a started@0 t=0").as_bytes()).unwrap();
    let mut spans = BufReader::new(child.stdout.take().unwrap()).lines();
    let first = spans.next().unwrap().unwrap();
    assert!(first.contains(r#""name":"t/a""#) && !first.contains("inferred"), "{first}");
    drop(pipe);
    assert!(child.wait().unwrap().success());
}

/// What `report`, `runs` and `show` say of these files.
fn answers(files: &[String]) -> [Value; 3] {
    let files: Vec<_> = files.iter().map(|text| saved(text)).collect();
    ["report", "runs", "show"].map(|command| {
        phasetrace(&[command, "--format", "json"])
            .args(files.iter().map(|it| it.path()))
            .run()
            .json()
    })
}

/// An export of `events`, with a line for each span.
fn span_lines(events: &str) -> Vec<String> {
    let exported = phasetrace(&["export", "--out", "-"]).arg(saved(events).path()).run().ok();
    let requests = exported.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let groups = requests.flat_map(|it| it["resourceSpans"].as_array().unwrap().clone());
    let spans = groups.flat_map(|it| it["scopeSpans"][0]["spans"].as_array().unwrap().clone());
    spans
        .map(|span| json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).to_string())
        .collect()
}

#[test]
fn events_and_spans_that_are_shuffled_split_repeated_and_mixed_give_one_answer() {
    for seed in 0..10 {
        let (mut random, runs) = (fastrand::Rng::with_seed(seed), WholeRuns::new(seed, EPOCH_MS));
        if runs.depends_on_order() {
            continue;
        }
        let parts = [runs.lines(), fleet("a", 4, 1), fleet("b", 3, 2)];
        let expected = answers(&[parts.concat()]);
        assert!(expected.iter().all(|answer| answer["partial"] == json!([])), "seed {seed}");

        let mut lines = Vec::new();
        for part in &parts {
            let [has_events, has_spans] =
                random.choice([[true, false], [false, true], [true; 2]]).unwrap();
            lines.extend(part.lines().filter(|_| has_events).map(str::to_owned));
            // Beside the events, any part of the spans will do.
            lines.extend(
                span_lines(part)
                    .into_iter()
                    .filter(|_| has_spans && (!has_events || random.bool())),
            );
        }
        lines.extend(random.choose_multiple(lines.clone(), lines.len() / 3));
        random.shuffle(&mut lines);
        let files: Vec<_> =
            lines.chunks(random.usize(20..200)).map(|file| file.join("\n")).collect();
        assert_eq!(answers(&files), expected, "seed {seed}");
    }
}

#[test]
fn a_long_log_reads_the_same_newest_first_and_as_one_writer_s_lines_after_the_other_s() {
    let log = fleet("v", 3_000, 1);
    let (tools, host): (Vec<_>, Vec<_>) = log.lines().partition(|line| line.contains("phase"));
    let expected = reported(&log);
    assert_eq!((&expected["tools"][0]["calls"], &expected["partial"]), (&json!(3_000), &json!([])));
    assert_eq!(reported(&[host, tools].concat().join("\n")), expected);
    assert_eq!(reported(&log.lines().rev().collect::<Vec<_>>().join("\n")), expected);
}

#[test]
fn a_log_too_long_to_sort_in_one_batch_reads_the_same_with_no_room_for_a_temporary_file() {
    let log = fleet("v", 15_000, 1);
    assert!(log.len() > 12 << 20, "{}", log.len());
    let backwards = saved(&log.lines().rev().collect::<Vec<_>>().join("\n"));
    let report = || phasetrace(&["report", "--format", "json"]);
    let expected = report().feed(&log).json();
    assert_eq!(
        (&expected["tools"][0]["calls"], &expected["partial"]),
        (&json!(15_000), &json!([]))
    );
    assert_eq!(report().arg(backwards.path()).env("TMPDIR", "/dev/null").run().json(), expected);
}

#[test]
fn a_run_whose_events_and_spans_have_different_times_is_partial() {
    let run = |start: u64| json_lines(&format!("run_start t={start}; run_end t=90"));
    let partial = reported(&(span_lines(&run(0)).concat() + &run(1)))["partial"].to_string();
    assert!(partial.contains("counts twice"), "{partial}");
}

#[test]
fn a_logger_s_clock_that_is_hours_from_the_events_own_makes_the_report_partial() {
    let logged = |hour| {
        json_lines("tool_start c; tool_end c")
            .replace('{', &format!("2026-01-01 0{hour}:00:00,000 {{"))
    };
    let own = json_lines("c/a started@0 t=0; c/a completed@0 t=0");
    assert_eq!(reported(&(logged(0) + &own))["partial"], json!([]));
    let partial = reported(&(logged(2) + &own))["partial"].to_string();
    assert!(partial.contains("about 120 minutes"), "{partial}");
}

#[cfg(unix)]
#[test]
fn more_logs_than_may_be_open_are_all_read_and_an_export_fails_if_one_is_not() {
    let folder = tempfile::tempdir().unwrap();
    for n in 0..200 {
        let call = json_lines(&format!("tool_start c{n} t={n}; tool_end c{n} t=900"));
        std::fs::write(folder.path().join(format!("{n}.log")), call).unwrap();
    }
    let limited = |args: &str| {
        let line = format!(r#"ulimit -n 64 && exec "$0" {args} "$1""#);
        let mut shell = crate::support::command::clean("sh");
        shell.args(["-c", &line, env!("CARGO_BIN_EXE_phasetrace")]).arg(folder.path()).run()
    };
    assert_eq!(limited("report --format json").json()["tools"][0]["calls"], 200);
    assert_eq!(reported(&limited("export --out -").ok())["tools"][0]["calls"], 200);
    std::os::unix::fs::symlink("nowhere", folder.path().join("gone.log")).unwrap();
    assert!(limited("export --out -").failure(1).contains("1 file could not be read"));
}
