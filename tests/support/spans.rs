//! Spans made by hand, and their OTLP/JSON.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::trace::{Event, SpanContext, SpanKind, Status, TraceFlags, TraceState};
use opentelemetry::{KeyValue, SpanId, TraceId, Value};
use opentelemetry_sdk::trace::{SpanData, SpanEvents};
use serde_json::json;

use super::command::{Feed, Ran, answered, phasetrace};

/// The time `ms` milliseconds into the year 2026, from which all fixtures count.
pub(crate) fn at(ms: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_767_225_600) + Duration::from_millis(ms)
}

#[derive(Clone)]
pub(crate) struct Made {
    pub(crate) data: SpanData,
    pub(crate) service: &'static str,
}

/// The root span of a run, in the run's own trace.
pub(crate) fn run(run_id: &str, start: u64, end: u64) -> Made {
    let data = SpanData {
        span_context: context(phasetrace::trace_id(run_id), 1),
        parent_span_id: SpanId::INVALID,
        parent_span_is_remote: false,
        span_kind: SpanKind::Internal,
        name: "invoke_agent".into(),
        start_time: at(start),
        end_time: at(end),
        attributes: Vec::new(),
        dropped_attributes_count: 0,
        events: SpanEvents::default(),
        links: Default::default(),
        status: Status::Unset,
        instrumentation_scope: Default::default(),
    };
    let made = Made { data, service: "agent" };
    made.with("phasetrace.run.id", run_id.to_owned()).outcome("completed")
}

fn context(trace_id: TraceId, id: u64) -> SpanContext {
    SpanContext::new(trace_id, id.into(), TraceFlags::SAMPLED, false, TraceState::NONE)
}

impl Made {
    /// A child that is some other library's, with no attributes.
    pub(crate) fn foreign(&self, id: u64, name: &str, start: u64, end: u64) -> Self {
        let data = SpanData {
            span_context: context(self.trace_id(), id),
            parent_span_id: self.data.span_context.span_id(),
            name: name.to_owned().into(),
            start_time: at(start),
            end_time: at(end),
            attributes: Vec::new(),
            events: SpanEvents::default(),
            status: Status::Unset,
            ..self.data.clone()
        };
        Self { data, ..*self }
    }

    /// A child of ours, of the same run and tool.
    pub(crate) fn child(&self, id: u64, name: &str, start: u64, end: u64) -> Self {
        let inherited =
            |a: &&KeyValue| matches!(a.key.as_str(), "phasetrace.run.id" | "gen_ai.tool.name");
        let mut child = self.foreign(id, name, start, end);
        child.data.attributes.extend(self.data.attributes.iter().filter(inherited).cloned());
        child.outcome("completed")
    }

    /// The run of a sub-agent, or any other run in this trace.
    pub(crate) fn run(&self, id: u64, run_id: &str, start: u64, end: u64) -> Self {
        self.foreign(id, "invoke_agent", start, end)
            .with("phasetrace.run.id", run_id.to_owned())
            .outcome("completed")
    }

    pub(crate) fn call(&self, id: u64, tool: &str, start: u64, end: u64) -> Self {
        self.child(id, &format!("execute_tool {tool}"), start, end)
            .with("gen_ai.operation.name", "execute_tool")
            .with("gen_ai.tool.name", tool.to_owned())
    }

    pub(crate) fn attempt(&self, id: u64, phase: &str, start: u64, end: u64) -> Self {
        let tool = self.data.name.trim_start_matches("execute_tool ");
        self.child(id, &format!("{tool}/{phase}"), start, end)
            .with("phasetrace.phase.name", phase.to_owned())
            .with("phasetrace.phase.attempt", 1)
    }

    pub(crate) fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.data.attributes.retain(|attribute| attribute.key.as_str() != key);
        self.data.attributes.push(KeyValue::new(key, value));
        self
    }

    pub(crate) fn outcome(self, outcome: &'static str) -> Self {
        self.with("phasetrace.outcome", outcome)
    }

    pub(crate) fn failed(mut self, error_type: &str, message: &str) -> Self {
        self.data.status = Status::error(message.to_owned());
        self.outcome("failed").with("error.type", error_type.to_owned())
    }

    pub(crate) fn exception(mut self, attributes: Vec<KeyValue>) -> Self {
        let event = Event::new("exception", self.data.end_time, attributes, 0);
        self.data.events.events.push(event);
        self
    }

    pub(crate) fn trace_id(&self) -> TraceId {
        self.data.span_context.trace_id()
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        let data = &self.data;
        let nanos =
            |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap().as_nanos().to_string();
        let event = |e: &Event| json!({"name": e.name, "attributes": pairs(&e.attributes)});
        let mut span = json!({
            "traceId": self.trace_id().to_string(),
            "spanId": data.span_context.span_id().to_string(),
            "name": data.name,
            "kind": 1,
            "startTimeUnixNano": nanos(data.start_time),
            "endTimeUnixNano": nanos(data.end_time),
            "attributes": pairs(&data.attributes),
            "events": data.events.iter().map(event).collect::<Vec<_>>(),
        });
        if data.parent_span_id != SpanId::INVALID {
            span["parentSpanId"] = json!(data.parent_span_id.to_string());
        }
        if let Status::Error { description } = &data.status {
            span["status"] = json!({"code": 2, "message": description});
        }
        json!({
            "resource": {"attributes": pairs(&[KeyValue::new("service.name", self.service)])},
            "scopeSpans": [{"scope": {"name": "phasetrace"}, "spans": [span]}],
        })
    }
}

fn pairs(attributes: &[KeyValue]) -> serde_json::Value {
    let value = |value: &Value| match value {
        Value::Bool(flag) => json!({"boolValue": flag}),
        Value::I64(number) => json!({"intValue": number.to_string()}),
        Value::F64(number) => json!({"doubleValue": number}),
        other => json!({"stringValue": other.as_str()}),
    };
    let pair = |a: &KeyValue| json!({"key": a.key.as_str(), "value": value(&a.value)});
    attributes.iter().map(pair).collect()
}

/// One OTLP/JSON export request.
pub(crate) fn otlp(spans: &[Made]) -> String {
    json!({"resourceSpans": spans.iter().map(Made::to_json).collect::<Vec<_>>()}).to_string()
}

/// The report on `spans`, with these flags.
pub(crate) fn report(spans: &[Made], flags: &str) -> serde_json::Value {
    answered(&[&["report"], &words(flags)[..]].concat(), &otlp(spans))
}

/// Runs a command line, with JSON as its format unless it names another.
pub(crate) fn ask(line: &str) -> Ran {
    let json = if line.contains("--format") { &[][..] } else { &["--format", "json"] };
    phasetrace(&words(line)).args(json).run()
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// The flags for a window, in the milliseconds of [`at`].
pub(crate) fn window(since: u64, until: u64) -> String {
    let [since, until] =
        [since, until].map(|ms| at(ms).duration_since(UNIX_EPOCH).unwrap().as_millis());
    format!("--since {since} --until {until}")
}

/// Overlapping runs of two services, each with one call of four phases, in the order of a replay.
pub(crate) fn workload(runs: u64, ms_apart: u64) -> Vec<Made> {
    let mut spans = Vec::new();
    for n in 0..runs {
        let start = n * ms_apart;
        let mut run = run(&format!("run-{n}"), start, start + 5_000);
        run.service = if n % 3 == 0 { "other" } else { "agent" };
        let call = run.call(2, if n % 2 == 0 { "search" } else { "bash" }, start, start + 4_500);
        for (id, phase) in (3..).zip(["auth", "fetch", "parse", "rank"]) {
            let begin = start + (id - 3) * 1_000;
            let attempt = call.attempt(id, phase, begin, begin + (n * id * 7_919) % 1_300);
            spans.push(match (n + id) % 17 {
                0 => attempt.failed("timeout", ""),
                1 => attempt.outcome("unfinished"),
                _ => attempt,
            });
        }
        spans.push(if n % 11 == 0 { call.failed("io", "broken pipe") } else { call });
        spans.push(run);
    }
    spans
}

/// Runs that all overlap, each with a call every minute.
pub(crate) fn sessions(runs: u64, calls: u64) -> Vec<Made> {
    let mut spans = Vec::new();
    for n in 0..runs {
        let run = run(&format!("session-{n}"), n * 37, n * 37 + calls * 60_000);
        for minute in 0..calls {
            let start = n * 37 + minute * 60_000;
            let call = run.call(2 + 2 * minute, "search", start, start + 5);
            spans.extend([call.attempt(3 + 2 * minute, "rank", start, start + 5), call]);
        }
        spans.push(run);
    }
    spans
}
