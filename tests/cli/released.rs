//! What users of release c8c02cb have stored or scripted keeps working. Later releases may add
//! attributes, fields, columns and flags. `tests/released/v1/make` says how the files were made.

use std::collections::BTreeMap;

use phasetrace::event::Event;
use serde_json::{Value, json};

use crate::support::command::{Feed, phasetrace};
use crate::support::{Seen, Trace};

const NAMES: [&str; 2] = ["tidy", "messy"];

fn path(file: &str) -> String {
    format!("{}/tests/released/v1/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn stored(file: &str) -> String {
    std::fs::read_to_string(path(file)).unwrap()
}

/// Fails unless `new` is `old`, with perhaps more fields in its objects.
#[track_caller]
fn assert_extends(new: &Value, old: &Value, at: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (key, old) in old {
                let new = new.get(key).unwrap_or_else(|| panic!("{at}.{key} is gone"));
                assert_extends(new, old, &format!("{at}.{key}"));
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_extends(new, old, &format!("{at}[{index}]"));
            }
        }
        _ => assert_eq!(new, old, "{at}"),
    }
}

fn spans(otlp: &str) -> Value {
    let describe = |span: Seen| {
        json!({
            "ids": [span.trace_id, span.id, span.parent_id], "name": span.name,
            "times": [span.start, span.end], "error": span.error,
            "attributes": span.attributes, "events": span.events, "links": span.links,
        })
    };
    Trace::from_otlp_json(otlp).spans.into_iter().map(describe).collect()
}

/// Keyed by position as well as by name, since scripts pick columns either way.
fn records(csv: &str) -> Value {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let names = reader.headers().unwrap().clone();
    let record = |record: csv::Result<csv::StringRecord>| {
        let record = record.unwrap();
        let cells = names.iter().zip(&record).enumerate();
        let cells = cells.map(|(index, (name, cell))| (format!("{index}:{name}"), cell));
        json!(cells.collect::<BTreeMap<_, _>>())
    };
    reader.records().map(record).collect()
}

#[test]
fn serialized_events_lose_nothing_when_read_and_written_again() {
    for line in stored("tidy.jsonl").lines() {
        let again = json!(line.parse::<Event>().unwrap());
        assert_extends(&again, &serde_json::from_str(line).unwrap(), line);
    }
}

#[test]
fn stored_events_give_the_same_spans() {
    for name in NAMES {
        let args = ["export", "--service", "agent", "--capture-args", "--out", "-"];
        let exported = phasetrace(&args).arg(path(&format!("{name}.jsonl"))).run().ok();
        assert_extends(&spans(&exported), &spans(&stored(&format!("{name}.otlp.json"))), name);
    }
}

#[test]
fn stored_events_and_stored_spans_give_the_same_reports() {
    let object: fn(&str) -> Value = |text| serde_json::from_str(text).unwrap();
    for name in NAMES {
        for input in [format!("{name}.jsonl"), format!("{name}.otlp.json")] {
            for (format, parse) in [("json", object), ("csv", records)] {
                let new = phasetrace(&["report", &path(&input), "--format", format]).run().ok();
                let old = stored(&format!("{name}.report.{format}"));
                assert_extends(&parse(&new), &parse(&old), &format!("{input} as {format}"));
            }
        }
    }
}

#[test]
fn every_flag_still_takes_its_values() {
    // Flags are parsed in order, so `--help` at the end checks them and runs nothing.
    let is_accepted = |line: &str| {
        phasetrace(&line.split(' ').collect::<Vec<_>>()).arg("--help").run().status == Some(0)
    };
    let source = "a b --strict --jaeger=u --tempo=u --service=s --since=1h --until=2026-01-12 \
                  --header=a:b --header=c:d --timeout=5s --retries=2";
    for line in [
        "-h",
        "-V",
        "--version",
        "trace-id r",
        "export a b --strict --endpoint=u --header=a:b --header=c:d --out=f --service=s",
        "export --capture-args --give-up-after=1m --protocol=grpc",
        "export --protocol=http/json",
        "export --protocol=http/protobuf",
        &format!("show --run=r {source}"),
        &format!("report --tool=t --format=table {source}"),
        "report --format=json --since=2026-01-12T09:30:00Z --until=1768210350",
        "report --format=csv",
    ] {
        assert!(is_accepted(line), "{line}");
    }
    for line in ["report --colour", "report --format=xml", "report --strict=1", "report --tool"] {
        assert!(!is_accepted(line), "{line}");
    }
}
