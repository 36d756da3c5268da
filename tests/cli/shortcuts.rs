//! The quick ways through the program give what the slow ones do.

use serde_json::{Value, json};

use crate::support::command::{Feed, SAMPLE, phasetrace, saved};
use crate::support::script::json_lines;
use crate::support::whole_runs::WholeRuns;

const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331";

/// Every field of every span, with the attributes in order.
fn spans(exported: &str) -> Vec<Value> {
    let mut spans = Vec::new();
    for line in exported.lines() {
        let request: Value = serde_json::from_str(line).unwrap();
        for resource in request["resourceSpans"].as_array().unwrap() {
            let scope = &resource["scopeSpans"][0];
            for mut span in scope["spans"].as_array().unwrap().clone() {
                span["attributes"].as_array_mut().unwrap().sort_by_key(Value::to_string);
                spans.push(json!([scope["scope"], span]));
            }
        }
    }
    spans
}

#[test]
fn spans_that_go_straight_to_the_exporter_are_those_that_the_sdk_makes() {
    let odd = format!(
        "tool_start c t=0 traceparent={PARENT}-01; tool_start d t=1 traceparent={PARENT}-00; \
        run_start t=2 agent=late; tool_start {} t=3; tool_error t=4 error=whose; tool_end c t=5; \
        tool_error c t=6 error=late; run_end t=9",
        "long".repeat(100)
    );
    let inputs = [
        std::fs::read_to_string(SAMPLE).unwrap(),
        WholeRuns::new(3, 1_767_225_600_000).lines(),
        json_lines(&odd),
    ];
    for sampler in ["parentbased_always_on", "parentbased_always_off", "traceidratio"] {
        let export = |limit: &[(&str, &str)], input| {
            let mut export = phasetrace(&["export", "--out", "-"]);
            export.env("OTEL_TRACES_SAMPLER", sampler).env("OTEL_TRACES_SAMPLER_ARG", "0.6");
            spans(&export.envs(limit.iter().copied()).feed(input).ok())
        };
        let mut count = 0;
        for input in &inputs {
            // Only the SDK applies this limit, so with it spans go that way.
            let by_sdk = export(&[("OTEL_SPAN_LINK_COUNT_LIMIT", "128")], input);
            assert_eq!(export(&[], input), by_sdk, "{sampler}");
            count += by_sdk.len();
        }
        assert!(count > 0, "{sampler}");
    }
}

/// Lines of progress, and now and then something that does not stand on one line by itself.
fn messy_log() -> String {
    let (mut random, mut log) = (fastrand::Rng::with_seed(7), String::new());
    for number in 0..24_000_u64 {
        let (call, ends) = (number / 2, number % 2);
        let (status, marker) = (["started", "completed"][ends as usize], ends * (1 + call % 90));
        let event = json!({
            "run_id": format!("run-{}", call / 10), "tool_use_id": format!("call-{call}"),
            "tool_name": "t", "phase": "a", "status": status, "dispatch_elapsed_ms": marker,
            "timestamp": 1_767_225_600_000 + 20 * call + marker,
        });
        let (line, cri) = (event.to_string(), "2026-01-01T00:00:00Z stdout");
        log += &match random.u16(..6_000) {
            0 => format!("{event:#}\n"),
            1 => format!("{}\n", &line[..40]),
            2 => format!("{cri} P {}\n{cri} F {}\n", &line[..40], &line[40..]),
            3 => format!("\n{line}{line}\n"),
            4..40 => format!("INFO starting\r\nINFO {line}\n"),
            _ => line + "\n",
        };
    }
    log + r#"{"run_id": "cut off"#
}

#[test]
fn a_large_file_that_is_parsed_on_all_cores_reads_as_a_pipe_does() {
    let log = messy_log();
    let file = saved(&log);
    let path = file.path().to_str().unwrap();
    for command in [&["report", "--format", "json"][..], &["export", "--out", "-"]] {
        let (piped, read) = (phasetrace(command).feed(&log), phasetrace(command).arg(path).run());
        let skipped = |err: &str, name| {
            Vec::from_iter(err.lines().filter_map(|line| Some(line.strip_prefix(name)?.to_owned())))
        };
        assert_eq!(skipped(&read.err, path), skipped(&piped.err, "<stdin>"));
        assert!(piped.err.contains("cut off"), "{}", piped.err);
        match command[0] {
            "report" => assert_eq!(read.ok(), piped.ok()),
            _ => assert!(spans(&read.ok()) == spans(&piped.ok())),
        }
    }
}
