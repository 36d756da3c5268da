//! Spans from the SDK or from OTLP/JSON in one form, and drawn as a tree without ids.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::{Duration, SystemTime};

use opentelemetry::trace::Status;
use opentelemetry::{Array, KeyValue};
use opentelemetry_sdk::trace::SpanData;
use serde_json::{Value, json};

pub(crate) type Attributes = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Seen {
    pub(crate) trace_id: String,
    pub(crate) id: String,
    pub(crate) parent_id: Option<String>,
    pub(crate) name: String,
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// The description of an Error status.
    pub(crate) error: Option<String>,
    pub(crate) attributes: Attributes,
    pub(crate) events: Vec<(String, Attributes)>,
    /// The ids of the spans that it links to.
    pub(crate) links: Vec<String>,
}

impl Seen {
    /// An attribute, or null.
    pub(crate) fn get(&self, key: &str) -> Value {
        self.attributes.get(key).cloned().unwrap_or_default()
    }

    pub(crate) fn duration(&self) -> Duration {
        Duration::from_nanos(self.end - self.start)
    }

    /// Its metadata, without the prefix.
    pub(crate) fn metadata(&self) -> Value {
        metadata(&self.attributes)
    }

    /// The metadata of each event with this name.
    pub(crate) fn event_metadata(&self, name: &str) -> Vec<Value> {
        self.events.iter().filter(|event| event.0 == name).map(|event| metadata(&event.1)).collect()
    }

    fn summary(&self) -> String {
        let text = |key| self.attributes.get(key).and_then(Value::as_str);
        let mut words = Vec::new();
        words.extend(text("phasetrace.outcome").map(str::to_owned));
        words.extend(text("error.type").map(|kind| format!("({kind})")));
        words.extend(text("phasetrace.correlation").map(|how| format!("by {how}")));
        for flag in ["inferred", "late", "truncated", "unverified"] {
            if self.get(&format!("phasetrace.{flag}")) == true {
                words.push(flag.to_owned());
            }
        }
        words.iter().map(|word| format!(" {word}")).collect()
    }
}

fn metadata(attributes: &Attributes) -> Value {
    let fields = attributes.iter().filter_map(|(key, value)| {
        let key = key.strip_prefix("phasetrace.metadata")?.trim_start_matches('.');
        Some((key.to_owned(), value.clone()))
    });
    Value::Object(fields.collect())
}

/// Spans in the order of their start.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Trace {
    pub(crate) spans: Vec<Seen>,
}

impl Trace {
    fn new(mut spans: Vec<Seen>) -> Self {
        spans.sort_by_cached_key(|span| {
            let call = span.get("gen_ai.tool.call.id").to_string();
            let attempt = span.get("phasetrace.phase.attempt").as_u64();
            (
                span.start,
                span.name.clone(),
                call,
                attempt,
                span.end,
                span.summary(),
                span.id.clone(),
            )
        });
        Self { spans }
    }

    pub(crate) fn from_sdk(spans: &[SpanData]) -> Self {
        let nanos = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_nanos().try_into().unwrap()
        };
        let seen = spans.iter().map(|span| Seen {
            trace_id: span.span_context.trace_id().to_string(),
            id: span.span_context.span_id().to_string(),
            parent_id: Some(span.parent_span_id.to_string()).filter(|id| id != "0000000000000000"),
            name: span.name.to_string(),
            start: nanos(span.start_time),
            end: nanos(span.end_time),
            error: match &span.status {
                Status::Error { description } => Some(description.to_string()),
                Status::Unset => None,
                Status::Ok => panic!("no span is ever marked Ok"),
            },
            attributes: from_sdk(&span.attributes),
            events: (span.events.iter())
                .map(|event| (event.name.to_string(), from_sdk(&event.attributes)))
                .collect(),
            links: span.links.iter().map(|link| link.span_context.span_id().to_string()).collect(),
        });
        Self::new(seen.collect())
    }

    /// Reads requests, one after another, or Jaeger's replies.
    pub(crate) fn from_otlp_json(text: &str) -> Self {
        let documents: Vec<Value> =
            serde_json::Deserializer::from_str(text).into_iter().map(Result::unwrap).collect();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let seen = (documents.iter())
            .flat_map(|document| {
                items(&document.get("result").unwrap_or(document)["resourceSpans"])
            })
            .flat_map(|resource| items(&resource["scopeSpans"]))
            .flat_map(|scope| items(&scope["spans"]))
            .map(|span| Seen {
                trace_id: text(&span["traceId"]),
                id: text(&span["spanId"]),
                parent_id: Some(text(&span["parentSpanId"])).filter(|id| !id.is_empty()),
                name: text(&span["name"]),
                start: text(&span["startTimeUnixNano"]).parse().unwrap(),
                end: text(&span["endTimeUnixNano"]).parse().unwrap(),
                error: (span["status"]["code"] == 2).then(|| text(&span["status"]["message"])),
                attributes: from_json(&span["attributes"]),
                events: items(&span["events"])
                    .map(|event| (text(&event["name"]), from_json(&event["attributes"])))
                    .collect(),
                links: items(&span["links"]).map(|link| text(&link["spanId"])).collect(),
            });
        Self::new(seen.collect())
    }

    pub(crate) fn all(&self, name: &str) -> Vec<&Seen> {
        self.spans.iter().filter(|span| span.name == name).collect()
    }

    /// The only span with this name.
    #[track_caller]
    pub(crate) fn one(&self, name: &str) -> &Seen {
        match self.all(name)[..] {
            [span] => span,
            _ => panic!("not exactly one `{name}` in:\n{}", self.tree()),
        }
    }

    pub(crate) fn trace_ids(&self) -> BTreeSet<&str> {
        self.spans.iter().map(|span| &*span.trace_id).collect()
    }

    /// The tree of names, call ids, attempts, outcomes and flags.
    pub(crate) fn tree(&self) -> String {
        self.draw(false)
    }

    /// The same with times, in milliseconds from the first start.
    pub(crate) fn timed_tree(&self) -> String {
        self.draw(true)
    }

    fn draw(&self, timed: bool) -> String {
        self.assert_sound();
        let origin = self.spans.first().map_or(0, |span| span.start);
        let millis = |time: u64| (time - origin) as f64 / 1e6;
        let under = |parent: Option<&Seen>| -> Vec<&Seen> {
            let key = parent.map(|parent| (&parent.trace_id, &parent.id));
            let is_child =
                |span: &&Seen| span.parent_id.as_ref().map(|id| (&span.trace_id, id)) == key;
            self.spans.iter().rev().filter(is_child).collect()
        };
        let mut text = String::new();
        let mut stack: Vec<_> = under(None).into_iter().map(|root| (0, root)).collect();
        while let Some((depth, span)) = stack.pop() {
            write!(text, "{}{}", "  ".repeat(depth), span.name).unwrap();
            match (span.get("phasetrace.phase.attempt").as_u64(), span.get("gen_ai.tool.call.id")) {
                (Some(attempt @ 2..), _) => write!(text, " #{attempt}").unwrap(),
                (None, Value::String(id)) => write!(text, " [{id}]").unwrap(),
                _ => {}
            }
            if timed {
                write!(text, " {}..{}", millis(span.start), millis(span.end)).unwrap();
            }
            writeln!(text, "{}", span.summary()).unwrap();
            stack.extend(under(Some(span)).into_iter().map(|child| (depth + 1, child)));
        }
        text
    }

    /// What holds for every trace, whatever the input was.
    #[track_caller]
    pub(crate) fn assert_sound(&self) {
        let by_id: BTreeMap<_, _> =
            self.spans.iter().map(|span| ((&span.trace_id, &span.id), span)).collect();
        assert_eq!(by_id.len(), self.spans.len(), "two spans share an id");
        for span in &self.spans {
            assert!(span.start <= span.end, "it ends before it starts: {span:?}");
            let parent = span.parent_id.as_ref().map(|id| {
                *by_id.get(&(&span.trace_id, id)).unwrap_or_else(|| panic!("no parent: {span:?}"))
            });
            let outcome = span.get("phasetrace.outcome");
            if outcome.is_null() {
                continue;
            }
            assert_eq!(span.error.is_some(), outcome == "failed", "{span:?}");
            assert_eq!(span.get("error.type").is_string(), outcome == "failed", "{span:?}");
            if let Some(parent) =
                parent.filter(|parent| !parent.get("phasetrace.outcome").is_null())
            {
                // Jaeger stores a span of no length as 1 ns.
                let is_late = span.get("phasetrace.late") == true;
                assert!(is_late || span.end <= parent.end + 1, "{span:?} outlasts {parent:?}");
            }
        }
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn distinct(pairs: Vec<(String, Value)>) -> Attributes {
    let attributes: Attributes = pairs.iter().cloned().collect();
    assert_eq!(attributes.len(), pairs.len(), "a key appears twice: {pairs:?}");
    attributes
}

fn from_sdk(attributes: &[KeyValue]) -> Attributes {
    use opentelemetry::Value as Otel;
    let value = |value: &Otel| match value {
        Otel::Bool(flag) => json!(flag),
        Otel::I64(number) => json!(number),
        Otel::F64(number) => json!(number),
        Otel::Array(Array::Bool(items)) => json!(items),
        Otel::Array(Array::I64(items)) => json!(items),
        Otel::Array(Array::F64(items)) => json!(items),
        Otel::Array(Array::String(items)) => items.iter().map(|item| item.as_str()).collect(),
        text => json!(text.as_str()),
    };
    distinct(attributes.iter().map(|pair| (pair.key.to_string(), value(&pair.value))).collect())
}

fn from_json(attributes: &Value) -> Attributes {
    fn value(any: &Value) -> Value {
        match any.as_object().and_then(|any| any.iter().next()) {
            Some((kind, Value::String(digits))) if kind == "intValue" => {
                digits.parse::<i64>().unwrap().into()
            }
            Some((kind, array)) if kind == "arrayValue" => {
                items(&array["values"]).map(value).collect()
            }
            Some((_, plain)) => plain.clone(),
            None => Value::Null,
        }
    }
    let pairs = items(attributes)
        .map(|pair| (pair["key"].as_str().unwrap().to_owned(), value(&pair["value"])));
    distinct(pairs.filter(|(key, _)| !key.starts_with("@jaeger@")).collect())
}
