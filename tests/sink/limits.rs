//! Nothing grows without bound, and each cut is flagged.

use opentelemetry_sdk::trace::SdkTracerProvider;
use phasetrace::{Anomaly, Limits, Sink, trace_id};
use serde_json::{Value, json};

use crate::metadata::phase;
use crate::support::Traced;

fn numbered(prefix: &str, count: usize, value: &Value) -> Value {
    (0..count).map(|n| (format!("{prefix}{n:03}"), value.clone())).collect()
}

#[test]
fn each_limit_is_met_exactly_and_flagged_only_past_it() {
    type Case = (fn(usize) -> Value, usize);
    let cases: [Case; 4] = [
        (|n| json!({"text": "x".repeat(n)}), 2_048),
        (|n| json!({"items": vec![1; n]}), 64),
        (|n| numbered("k", n, &json!(1)), 64),
        (|n| json!({"k".repeat(n): 1}), 256 - "phasetrace.metadata.".len()),
    ];
    for (metadata, limit) in cases {
        for (size, flag) in [(limit, Value::Null), (limit + 1, json!(true))] {
            let span = phase(&Traced::new(), metadata(size), Value::Null);
            assert_eq!(
                (span.metadata(), span.get("phasetrace.truncated")),
                (metadata(limit), flag)
            );
        }
    }
}

#[test]
fn the_start_s_and_the_end_s_keys_share_one_limit() {
    let span = phase(&Traced::new(), numbered("a", 40, &json!(1)), numbered("b", 40, &json!(1)));
    assert_eq!(span.metadata().as_object().unwrap().len(), 64);
    assert_eq!(span.get("phasetrace.truncated"), true);
}

#[test]
fn long_ids_are_cut_in_the_output_but_pair_by_all_of_it() {
    let long = "é".repeat(500);
    let traced = Traced::new();
    for (end, status) in
        [("1", "started@0"), ("2", "started@0"), ("2", "completed@10"), ("1", "completed@90")]
    {
        traced.play(&format!("{long}{end}/a {status} run_id={long}"));
    }
    let trace = traced.finish();
    let lengths: Vec<_> = trace.all("t/a").iter().map(|span| span.duration().as_millis()).collect();
    assert_eq!(lengths, [90, 10]);
    assert_eq!(Vec::from_iter(trace.trace_ids()), [trace_id(&long).to_string()]);
    for span in &trace.spans {
        assert_eq!(span.get("phasetrace.run.id"), "é".repeat(128));
        assert_eq!(span.get("phasetrace.truncated"), true);
    }
}

#[test]
fn an_oversized_span_loses_its_progress_events_metadata_first() {
    let traced = Traced::new();
    let bulk = numbered("k", 50, &json!("x".repeat(2_000)));
    traced.play(&format!("c/a started@0 metadata={bulk}"));
    for marker in 1..=5 {
        traced.play(&format!("c/a running@{marker} metadata={bulk}"));
    }
    let trace = traced.play("c/a completed@9").ended();
    let span = trace.one("t/a");
    assert_eq!(span.metadata(), bulk);
    assert_eq!(span.event_metadata("progress"), [json!({}), json!({}), json!({}), json!({}), bulk]);
    assert_eq!(span.get("phasetrace.truncated"), true);
}

#[test]
fn one_oversized_event_loses_its_largest_values() {
    let mut metadata = numbered("k", 10, &json!(vec!["x".repeat(2_000); 64]));
    metadata["small"] = json!(1);
    let span = phase(&Traced::new(), metadata, Value::Null);
    assert!(json!(span.attributes).to_string().len() < 256 << 10);
    assert_eq!(
        (&span.metadata()["small"], span.get("phasetrace.truncated")),
        (&json!(1), json!(true))
    );
}

#[test]
fn under_a_provider_s_own_limit_it_is_metadata_that_goes() {
    let traced =
        Traced::on(SdkTracerProvider::builder().with_max_attributes_per_span(8), Sink::builder());
    let span = phase(&traced, numbered("k", 20, &json!(1)), Value::Null);
    assert_eq!((span.attributes.len(), span.get("phasetrace.outcome")), (8, json!("completed")));
}

#[test]
fn tools_and_agents_past_the_limit_are_named_other() {
    let mut limits = Limits::default();
    limits.distinct_names = 1;
    let traced = Traced::with(Sink::builder().limits(limits));
    traced
        .play("run_start agent=a; run_start run_id=s agent=b; tool_end c; tool_end d tool_name=u");
    let trace = traced.finish();
    assert_eq!(trace.one("invoke_agent _other").get("gen_ai.agent.name"), "b");
    assert_eq!(trace.one("execute_tool _other").get("gen_ai.tool.name"), "u");
    assert_eq!(traced.sink.stats().count(Anomaly::TooManyNames), 2);
}

#[test]
fn limits_of_zero_or_of_everything_break_nothing() {
    for size in [0, 1, usize::MAX] {
        let mut limits = Limits::default();
        (limits.value_bytes, limits.name_bytes, limits.span_bytes) = (size, size, size);
        (limits.metadata_keys, limits.array_items, limits.progress_events) = (size, size, size);
        (limits.distinct_names, limits.remembered) = (size, size);
        let traced = Traced::with(Sink::builder().limits(limits).capture_arguments(true));
        let metadata = r#"metadata={"é":["é",{"token":1}]}"#;
        traced.play(&format!(
            "é/é started@0 {metadata}; é/é running@1 {metadata}; tool_error é tool_args=é"
        ));
        assert_eq!(traced.finish().spans.len(), 3);
        assert_eq!(traced.sink.stats().count(Anomaly::Panic), 0);
    }
}

#[test]
fn nothing_is_flattened_under_an_overlong_key() {
    let span = phase(&Traced::new(), json!({"k".repeat(1_000): {"a": 1, "b": 2}}), Value::Null);
    assert_eq!(span.metadata(), json!({"k".repeat(236): r#"{"a":1,"b":2}"#}));
}

#[test]
fn keys_of_one_event_that_collide_are_flagged() {
    let span = phase(&Traced::new(), json!({"a": {"b": 1}, "a.b": 2}), Value::Null);
    assert_eq!(span.get("phasetrace.truncated"), true);
}

#[test]
fn open_spans_share_a_limit_in_bytes_which_ended_ones_give_back() {
    let mut limits = Limits::default();
    limits.open_bytes = 10_000;
    let traced = Traced::with(Sink::builder().limits(limits));
    let metadata = json!({"text": "x".repeat(2_000)});
    let each = |step: &str, calls: std::ops::Range<usize>| {
        calls.for_each(|n| _ = traced.play(&format!("c{n}/a {step}")));
    };
    each(&format!("started@0 metadata={metadata}"), 0..10);
    each("completed@1", 0..10);
    each(&format!("started@0 metadata={metadata}"), 10..11);
    each("completed@1", 10..11);

    let trace = traced.finish();
    let (whole, cut): (Vec<_>, Vec<_>) =
        trace.all("t/a").into_iter().partition(|span| span.metadata() == metadata);
    assert_eq!((whole.len(), cut.len()), (5, 6));
    assert!(cut.iter().all(|span| span.get("phasetrace.truncated") == true));
}
