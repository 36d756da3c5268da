//! Timestamps beat the order of lines and of files, and a repeated line counts once.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::command::{Feed, exported, phasetrace, reported, saved};
use crate::support::script::json_lines;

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
