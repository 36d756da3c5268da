//! The table, JSON and CSV.

use phasetrace::report::{Filter, Report, Tally};
use serde_json::{Value, json};

use crate::fixture::{report, run, workload};

fn json_of(report: &Report) -> String {
    let mut out = Vec::new();
    report.write_json(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn csv_of(report: &Report) -> String {
    let mut out = Vec::new();
    report.write_csv(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn small() -> Report {
    let run = run("r", 0, 0);
    let call = run.call(2, "search", 0, 80).failed("io", "");
    let mut fetch = call.attempt(3, "fetch", 0, 20);
    fetch.data.end_time += std::time::Duration::from_micros(500);
    let open = call.attempt(4, "parse", 70, 80).outcome("unfinished");
    report(&[fetch, open, call, run.call(5, "ls", 0, 7)], Filter::new())
}

#[test]
fn the_table_fits_a_hundred_columns() {
    let mut spans = workload(200, 100);
    let call = run("r", 0, 0).call(2, "build", 0, 700_000).with("phasetrace.inferred", true);
    spans.push(call.attempt(3, "resolve-and-download-dependencies", 0, 600_000));
    spans.push(call);
    let mut tally = Tally::new(Filter::new());
    spans.iter().for_each(|made| tally.add(&made.span()));
    tally.mark_partial("2 lines could not be read");
    let table = tally.finish().table().to_string();
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
    insta::assert_snapshot!(table);
}

#[test]
fn colour_is_opt_in() {
    assert!(!small().table().to_string().contains('\x1b'));
    assert!(small().table().styled(true).to_string().contains("\x1b[1msearch\x1b[0m"));
}

#[test]
fn json_has_the_documented_fields() {
    let json: Value = serde_json::from_str(&json_of(&small())).unwrap();
    assert_eq!(
        json["phases"],
        json!([
            {
                "tool": "search", "phase": "fetch", "count": 1, "failed": 0, "unmeasured": 0,
                "p50_ms": 20.5, "p95_ms": 20.5, "p99_ms": 20.5, "max_ms": 20.5, "total_ms": 20.5,
                "slowest_trace_id": phasetrace::trace_id("r").to_string(), "share": 0.25625,
                "histogram": [{"above_ms": 10, "up_to_ms": 30, "count": 1}], "unmeasured_ms": 0,
            },
            {
                "tool": "search", "phase": "parse", "count": 0, "failed": 0, "unmeasured": 1,
                "p50_ms": null, "p95_ms": null, "p99_ms": null, "max_ms": null, "total_ms": 0,
                "slowest_trace_id": null, "share": null, "histogram": null, "unmeasured_ms": 10,
            },
        ])
    );
    assert_eq!(
        json["tools"][0],
        json!({
            "tool": "search", "calls": 1, "failed": 1, "unmeasured": 0, "inferred": 0,
            "total_ms": 80, "unaccounted_ms": 49.5, "errors": {"io": 1},
            "p50_ms": 80, "p95_ms": 80, "p99_ms": 80, "max_ms": 80,
            "slowest_trace_id": phasetrace::trace_id("r").to_string(),
        })
    );
    assert_eq!(json["partial"], json!([]));
}

#[test]
fn csv_has_a_record_for_each_phase_and_for_each_tool_without_one() {
    insta::assert_snapshot!(csv_of(&small()));
}

#[test]
fn every_format_says_when_the_report_is_partial() {
    let mut report = small();
    report.partial = (0..12).map(|n| format!("reason {n}")).collect();
    assert!(report.table().to_string().ends_with("reason 9\n  and 2 more, in the JSON\n"));
    assert!(json_of(&report).contains("reason 11"));
    assert!(csv_of(&report).lines().skip(1).all(|line| line.contains(",true,")));
}

#[test]
fn an_empty_report_says_so() {
    let empty = report(&[], Filter::new());
    assert_eq!(empty.table().to_string(), "No calls or phases were found.\n");
    assert_eq!(csv_of(&empty).lines().count(), 1);
}

#[test]
fn names_stay_text() {
    let (tool, phase) = ("=cmd|'/c calc'!A1", "\x1b[2J\u{9b}\u{202e}a,\"b\"\n");
    let call = run("r", 0, 0).call(2, tool, 0, 9).failed("@\x07", "");
    let report = report(&[call.attempt(3, phase, 0, 5), call], Filter::new());

    let (table, json, csv) = (report.table().to_string(), json_of(&report), csv_of(&report));
    for output in [&table, &json, &csv] {
        assert!(!output.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{output:?}");
    }
    assert!(table.contains(r#"\u{1b}[2J\u{9b}\u{202e}a,"b"\n"#), "{table}");
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["phases"][0]["phase"], phase);
    let record = csv::Reader::from_reader(csv.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!((&record[0], &record[18]), ("'=cmd|'/c calc'!A1", r"'@\u{7}=1"));
}
