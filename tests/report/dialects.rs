//! A span reads the same from the SDK and from every dialect of OTLP/JSON.

use opentelemetry::KeyValue;
use phasetrace::report::Span;
use serde_json::json;

use crate::fixture::{Made, otlp, run};

fn document(span: serde_json::Value) -> String {
    json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).to_string()
}

#[test]
fn the_sdk_and_otlp_json_agree_whatever_the_wrapper() {
    let run = run("r", 0, 90);
    let metadata = vec![
        KeyValue::new("phasetrace.metadata.status", 503),
        KeyValue::new("phasetrace.metadata.wait", 2.0),
    ];
    let call = run.call(2, "t", 0, 50).failed("io", "no").exception(metadata);
    let made = [call.attempt(3, "p", 1, 2).with("phasetrace.inferred", true), call, run];
    let expected: Vec<_> = made.iter().map(Made::span).collect();

    let plain = otlp(&made);
    for text in [
        format!(r#"{{"result":{plain}}}"#),
        format!(r#"{{"metrics":{{}},"trace":{plain}}}"#),
        plain.replace("resourceSpans", "batches"),
        plain.replace("resourceSpans", "resource_spans").replace("spanId", "span_id"),
        plain.replace(r#""code":2"#, r#""code":"STATUS_CODE_ERROR""#),
        plain.replace(r#""intValue":"503""#, r#""intValue":503"#),
        plain.replace(r#""0000000000000002""#, r#""AAAAAAAAAAI=""#),
        plain,
    ] {
        assert!(Span::is_otlp_json(&text), "{text}");
        assert_eq!(Span::from_otlp_json(&text).unwrap(), expected, "{text}");
    }
}

#[test]
fn a_collectors_odd_values_are_accepted() {
    let spans = Span::from_otlp_json(&document(json!({
        "traceId": "0AF7651916CD43DD8448EB211C80319C", "spanId": "00f067aa0ba902b7",
        "parentSpanId": "", "startTimeUnixNano": 5, "endTimeUnixNano": "12", "status": {}, "events": null,
        "attributes": [
            {"key": "a", "value": {"arrayValue": {}}},
            {"key": "b", "value": {"kvlistValue": {}}},
            {"key": "c", "value": {"doubleValue": "NaN"}},
            {"key": "d", "value": {"doubleValue": null}},
            {"key": "e"},
        ],
    })))
    .unwrap();
    assert_eq!(spans[0].trace_id().to_string(), "0af7651916cd43dd8448eb211c80319c");
    assert_eq!(spans[0].duration().as_nanos(), 7);
    assert_eq!(Span::from_otlp_json(r#"{"resourceMetrics":[{}]}"#).unwrap(), []);
}

#[test]
fn the_nanosecond_that_jaeger_adds_to_an_instant_is_taken_off() {
    let span =
        json!({"traceId": "01", "spanId": "01", "startTimeUnixNano": "5", "endTimeUnixNano": "6"});
    assert!(Span::from_otlp_json(&document(span)).unwrap()[0].duration().is_zero());
}

#[test]
fn a_damaged_span_is_an_error_that_names_the_cause() {
    for (span, cause) in [
        (json!({"traceId": "xyz", "spanId": "01"}), "an id is not 16 bytes"),
        (json!({"traceId": "01"}), "spanId"),
        (json!({"traceId": "01", "spanId": "01", "endTimeUnixNano": 1.5e18}), "whole nanoseconds"),
    ] {
        let error = Span::from_otlp_json(&document(span)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn an_event_is_not_taken_for_otlp() {
    for event in [
        r#"{"tool_name":"t","error":"e"}"#,
        r#"{"tool_name":"t","metadata":{"resourceSpans":[]}}"#,
        r#"{"result":{"resource":1},"batches":3}"#,
    ] {
        assert!(!Span::is_otlp_json(event), "{event}");
    }
}
