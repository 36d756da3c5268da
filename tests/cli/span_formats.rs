//! A span reads the same from the SDK and from every form of JSON.

use opentelemetry::KeyValue;
use opentelemetry_sdk::trace::SpanProcessor;
use phasetrace::report::{SpanBuffer, Waterfall};
use serde_json::{Value, json};

use crate::support::command::{Feed, answered, fields, phasetrace, reported};
use crate::support::spans::{otlp, run};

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
    let buffer = SpanBuffer::default();
    made.iter().for_each(|made| buffer.on_end(made.data.clone()));
    let expected = Waterfall::find(buffer.take(), "r").unwrap().to_string();
    assert!(expected.contains("status = 503"), "{expected}");

    let plain = otlp(&made);
    for text in [
        format!(r#"{{"result":{plain}}}"#),
        format!(r#"{{"metrics":{{}},"trace":{plain}}}"#),
        plain.replace("resourceSpans", "batches"),
        plain.replace("resourceSpans", "resource_spans").replace("spanId", "span_id"),
        plain.replace(r#""code":2"#, r#""code":"STATUS_CODE_ERROR""#),
        plain.replace(r#""intValue":"503""#, r#""intValue":503"#),
        plain.replace(r#""0000000000000002""#, r#""AAAAAAAAAAI=""#),
        // As Java's logging exporter prints them.
        made.iter().map(|it| format!("INFO: {}\n", it.to_json())).collect(),
        // A number that Python writes, and half a character that JavaScript leaves.
        plain.replace(r#""kind":1"#, r#""kind":NaN,"odd":"\ud83d""#),
        plain,
    ] {
        assert_eq!(phasetrace(&["show"]).feed(&text).ok(), expected, "{text}");
    }
}

#[test]
fn a_collectors_odd_values_are_accepted() {
    let shown = answered(
        &["show"],
        &document(json!({
            "traceId": "0AF7651916CD43DD8448EB211C80319C", "spanId": "00f067aa0ba902b7",
            "parentSpanId": "", "startTimeUnixNano": 5, "endTimeUnixNano": "12", "status": {}, "events": null,
            "attributes": [
                {"key": "a", "value": {"arrayValue": {}}},
                {"key": "b", "value": {"kvlistValue": {}}},
                {"key": "c", "value": {"doubleValue": "NaN"}},
                {"key": "d", "value": {"doubleValue": null}},
                {"key": "e"},
            ],
        })),
    );
    assert_eq!(
        fields(&shown["spans"], &["trace_id", "duration_ms"]),
        json!([["0af7651916cd43dd8448eb211c80319c", 0.000_007]])
    );
}

#[test]
fn the_nanosecond_that_jaeger_adds_to_an_instant_is_taken_off() {
    let span =
        json!({"traceId": "01", "spanId": "01", "startTimeUnixNano": "5", "endTimeUnixNano": "6"});
    assert_eq!(answered(&["show"], &document(span))["spans"][0]["duration_ms"], 0);
}

#[test]
fn a_damaged_span_is_an_error_that_names_the_cause() {
    for (span, cause) in [
        (json!({"traceId": "xyz", "spanId": "01"}), "an id is not 16 bytes"),
        (json!({"traceId": "01"}), "spanId"),
        (json!({"traceId": "01", "spanId": "01", "endTimeUnixNano": 1.5e18}), "whole nanoseconds"),
    ] {
        let error = phasetrace(&["report"]).feed(document(span)).failure(1);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn an_event_is_not_taken_for_otlp() {
    let event = r#"{"tool_name":"t","error":"e","metadata":{"resourceSpans":[]}}"#;
    assert_eq!(reported(event)["tools"][0]["failed"], 1);
}

fn counted(document: &Value) -> Value {
    answered(&["report", "--service", "shop", "--strict"], &format!("{document:#}"))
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
    assert_eq!(
        [&expected["tools"][0]["errors"]["KeyError"], &expected["phases"][0]["count"]],
        [1, 1]
    );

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
        let model = fields(&report["models"], &["calls", "input_tokens", "total_ms"]);
        assert_eq!(model, json!([[1, 7, 0.000_02]]), "{odd}");
    }
}

#[test]
fn a_download_from_jaeger_is_read_whatever_its_size() {
    let span = |trace: usize, id: usize| {
        json!({
            "traceID": format!("{trace:x}"), "spanID": format!("{id:x}"), "processID": "p1",
            "startTime": 1_000_000, "duration": 1_000, "operationName": "execute_tool t",
            "tags": [{"key": "gen_ai.operation.name", "value": "execute_tool"}, {"key": "x", "value": "x".repeat(100_000)}],
        })
    };
    let trace = |id: usize, spans: usize| {
        let spans = Value::from_iter((1..=spans).map(|span_id| span(id, span_id)));
        format!(
            r#"{{"traceID":"{id:x}","spans":{spans},"processes":{{"p1":{{"serviceName":"shop"}}}}}}"#
        )
    };
    let many: Vec<_> = (1..=90).map(|id| trace(id, 2)).collect();
    for download in [trace(1, 180), format!(r#"{{"data":[{}]}}"#, many.join(","))] {
        let report = answered(&["report", "--service", "shop", "--strict"], &download);
        assert_eq!(report["tools"][0]["calls"], 180);
    }
}

#[test]
fn what_only_looks_like_spans_is_refused_by_name() {
    let node = "{\n  resource: { attributes: { 'service.name': 'a' } },\n  \
                traceId: '0af7651916cd43dd8448eb211c80319c',\n  name: 'x'\n}\n";
    for (input, cause) in [
        (node, "Node's ConsoleSpanExporter"),
        (
            r#"{"hook_event_name":"PostToolUseFailure","tool_name":"Bash","error":"exit 2"}"#,
            "hook payloads",
        ),
        (
            r#"{"parentUuid":null,"type":"user","message":{"content":[{"tool_use_id":"a"}]}}"#,
            "transcript",
        ),
        (r#"{"resourceLogs":[{"scopeLogs":[]}]}"#, "OTLP logs, which hold no spans"),
    ] {
        let refusal = phasetrace(&["report"]).feed(input).failure(1);
        assert!(refusal.contains(cause) && refusal.lines().count() == 1, "{refusal}");
    }
}

#[test]
fn spans_of_which_none_counts_are_named_with_their_service() {
    let root = run("r", 0, 9);
    let spans: Vec<_> = (2..1_202).map(|id| root.foreign(id, "GET", 0, 9)).collect();
    let warning = &reported(&otlp(&spans))["warnings"][0];
    let said = "1,200 spans from `agent`, none a run, call or model call";
    assert!(warning.as_str().unwrap().starts_with(said), "{warning}");
}
