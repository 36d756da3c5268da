//! The table, JSON and CSV.

use serde_json::{Value, json};

use crate::support::command::{Feed, phasetrace};
use crate::support::spans::{otlp, run, workload};

fn printed(format: &str, input: &str) -> String {
    phasetrace(&["report", "--format", format]).feed(input).ok()
}

fn small() -> String {
    let run = run("r", 0, 0);
    let call = run.call(2, "search", 0, 80).failed("io", "");
    let mut fetch = call.attempt(3, "fetch", 0, 20);
    fetch.data.end_time += std::time::Duration::from_micros(500);
    let open = call.attempt(4, "parse", 70, 80).outcome("unfinished");
    otlp(&[fetch, open, call, run.call(5, "ls", 0, 7)])
}

#[test]
fn the_table_fits_a_hundred_columns() {
    let mut spans = workload(200, 100);
    let call = run("r", 0, 0).call(2, "build", 0, 700_000).with("phasetrace.inferred", true);
    spans.push(call.attempt(3, "resolve-and-download-dependencies", 0, 600_000));
    spans.extend([call, run("r", 0, 700_000).with("phasetrace.inferred", true)]);
    let table = printed("table", &(otlp(&spans) + "\n{\"run_id\":\n"));
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
    insta::assert_snapshot!(table);
}

#[test]
fn colour_is_opt_in() {
    assert!(!printed("table", &small()).contains('\x1b'));
    let styled = phasetrace(&["report", "--color", "always"]).feed(small()).ok();
    assert!(styled.contains("\x1b[1msearch\x1b[0m"));
}

#[test]
fn json_has_the_documented_fields() {
    let json: Value = serde_json::from_str(&printed("json", &small())).unwrap();
    assert_eq!(
        json["phases"],
        json!([
            {
                "tool": "search", "phase": "fetch", "count": 1, "failed": 0, "unmeasured": 0,
                "p50_ms": 20.5, "p95_ms": 20.5, "p99_ms": 20.5, "max_ms": 20.5, "total_ms": 20.5,
                "slowest_trace_id": phasetrace::trace_id("r").to_string(), "share": 0.25625,
                "histogram": [{"above_ms": 10, "up_to_ms": 30, "count": 1}], "unmeasured_ms": 0,
                "wait": false, "cut_off": 0, "cut_off_ms": 0,
            },
            {
                "tool": "search", "phase": "parse", "count": 0, "failed": 0, "unmeasured": 1,
                "p50_ms": null, "p95_ms": null, "p99_ms": null, "max_ms": null, "total_ms": 0,
                "slowest_trace_id": null, "share": null, "histogram": null, "unmeasured_ms": 10,
                "wait": false, "cut_off": 1, "cut_off_ms": 10,
            },
        ])
    );
    assert_eq!(
        json["tools"][0],
        json!({
            "tool": "search", "calls": 1, "failed": 1, "unmeasured": 0, "inferred": 0,
            "total_ms": 80, "unaccounted_ms": 49.5, "errors": {"io": 1},
            "p50_ms": 80, "p95_ms": 80, "p99_ms": 80, "max_ms": 80, "cut_off": 0, "cut_off_ms": 0,
            "slowest_trace_id": phasetrace::trace_id("r").to_string(),
        })
    );
    assert_eq!(json["partial"], json!([]));
}

#[test]
fn csv_has_a_record_for_each_phase_and_for_each_tool_without_one() {
    insta::assert_snapshot!(printed("csv", &small()));
}

#[test]
fn every_format_of_every_command_says_when_its_answer_is_partial() {
    let input = small() + "\n{\"run_id\":\n";
    for command in ["report", "runs", "show"] {
        for format in ["table", "json", "markdown", "html"] {
            let out = phasetrace(&[command, "--format", format]).feed(&input).ok();
            assert!(
                out.contains("1 event, span or document could not be read"),
                "{command} {format}"
            );
        }
    }
    assert!(printed("csv", &input).lines().skip(1).all(|line| line.contains(",true,")));
}

#[test]
fn an_empty_report_says_so() {
    assert_eq!(printed("table", ""), "No calls or phases were found.\n");
    assert_eq!(printed("csv", "").lines().count(), 1);
}

#[test]
fn names_stay_text() {
    let (tool, phase) = ("=cmd|'/c calc'!A1", "\x1b[2J\u{9b}\u{202e}a,\"b\"\n");
    let call = run("r", 0, 0).call(2, tool, 0, 9).failed("@\x07", "");
    let input = otlp(&[call.attempt(3, phase, 0, 5), call]);
    let [table, json, csv] = ["table", "json", "csv"].map(|format| printed(format, &input));
    for output in [&table, &json, &csv] {
        assert!(!output.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{output:?}");
    }
    assert!(table.contains(r#"\u{1b}[2J\u{9b}\u{202e}a,"b"\n"#), "{table}");
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["phases"][0]["phase"], phase);
    let record = csv::Reader::from_reader(csv.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!((&record[0], &record[18]), ("'=cmd|'/c calc'!A1", r"'@\u{7}=1"));
}
