//! A span reads the same from the SDK and from every form of JSON.

use opentelemetry::KeyValue;
use phasetrace::report::{Filter, Report, Span, Tally};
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

fn counted(document: &serde_json::Value) -> Report {
    let mut tally = Tally::new(Filter::new().service("shop"));
    let text = serde_json::to_string_pretty(document).unwrap();
    tally.read_json(text.as_bytes(), |skipped| panic!("{skipped}")).unwrap();
    tally.finish()
}

#[test]
fn jaeger_s_ui_and_python_s_console_give_the_report_of_otlp() {
    let pair = |key, value| json!({"key": key, "value": value});
    let tags =
        json!([pair("gen_ai.operation.name", "execute_tool"), pair("gen_ai.tool.name", "t")]);
    let expected = counted(&json!({"resourceSpans": [{
        "resource": {"attributes": [pair("service.name", "shop")]},
        "scopeSpans": [{"spans": [
            {"traceId": "0a", "spanId": "01", "attributes": tags, "status": {"code": 2},
             "events": [{"name": "exception", "attributes": [pair("exception.type", "KeyError")]}],
             "startTimeUnixNano": 1_000_000_000, "endTimeUnixNano": 1_250_001_000},
            {"traceId": "0a", "spanId": "02", "parentSpanId": "01", "name": "p",
             "startTimeUnixNano": 1_100_000_000, "endTimeUnixNano": 1_200_000_000},
        ]}],
    }]}));
    assert_eq!((expected.tools[0].errors["KeyError"], expected.phases[0].count), (1, 1));

    let trace = json!({"traceID": "0a", "processes": {"p1": {"serviceName": "shop"}}, "spans": [
        {"traceID": "0a", "spanID": "01", "processID": "p1", "startTime": 1_000_000, "duration": 250_001,
         "tags": [tags[0], tags[1], {"key": "error", "type": "bool", "value": true}],
         "logs": [{"fields": [pair("event", "exception"), pair("exception.type", "KeyError")]}]},
        {"traceID": "0a", "spanID": "02", "processID": "p1", "startTime": 1_100_000, "duration": 100_000,
         "operationName": "p", "references": [{"refType": "CHILD_OF", "spanID": "01"}]},
    ]});
    assert_eq!(counted(&trace), expected);
    assert_eq!(counted(&json!({"data": [trace], "total": 0, "errors": null})), expected);

    let resource = json!({"attributes": {"service.name": "shop"}});
    let printed = json!([
        {"name": "p", "context": {"trace_id": "0x0a", "span_id": "0x02"}, "parent_id": "0x01",
         "start_time": "1970-01-01T00:00:01.100000Z", "end_time": "1970-01-01T00:00:01.200000Z",
         "resource": resource},
        {"name": "t", "context": {"trace_id": "0x0a", "span_id": "0x01"}, "parent_id": null,
         "start_time": "1970-01-01T00:00:01.000000Z", "end_time": "1970-01-01T00:00:01.250001Z",
         "attributes": {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "t"},
         "events": [{"name": "exception", "attributes": {"exception.type": "KeyError"}}],
         "status": {"status_code": "ERROR"}, "resource": resource},
    ]);
    assert_eq!(counted(&printed), expected);
}

#[test]
fn a_field_of_the_wrong_type_costs_only_itself() {
    let wrong = [json!(5), json!("x"), json!(true), json!([[1], null]), json!({"a": {"b": []}})];
    for odd in wrong {
        let report = counted(&json!({"resourceSpans": [{
            "resource": {"attributes": {"service.name": "shop", "odd": odd}},
            "scopeSpans": [{"spans": [{
                "traceId": "0a", "spanId": "01", "startTimeUnixNano": 10, "endTimeUnixNano": 30,
                "name": odd, "events": odd, "status": odd,
                "attributes": [
                    odd, {"key": odd, "value": odd}, {"key": "a", "value": {"stringValue": odd}},
                    {"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}},
                    {"key": "gen_ai.usage.input_tokens", "value": {"stringValue": 7, "intValue": 7}},
                ],
            }]}],
        }]}));
        let model = &report.models[0];
        assert_eq!((model.calls, model.input_tokens, model.total.as_nanos()), (1, 7, 20), "{odd}");
    }
}
