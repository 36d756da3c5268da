//! The sinks that a careful user would write by hand. They make the same spans with the same
//! attributes as ours, and do nothing else: no scrubbing, no limits, no timeouts.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::SystemTime;

use opentelemetry::trace::{Span as _, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::SdkTracer;
use phasetrace::event::{Event, Status};
use serde_json::Value;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// What differs between the peers.
pub(crate) trait Library: Send + Sync {
    /// A span that has children.
    type Parent: Send;
    type Leaf: Send;
    type Pair: Pair;

    fn parent(
        &self,
        name: String,
        parent: Option<&Self::Parent>,
        attributes: Vec<Self::Pair>,
    ) -> Self::Parent;
    fn leaf(
        &self,
        name: String,
        parent: &Self::Parent,
        at: SystemTime,
        attributes: Vec<Self::Pair>,
    ) -> Self::Leaf;
    fn event(leaf: &mut Self::Leaf, at: SystemTime, attributes: Vec<Self::Pair>);
    fn end_leaf(leaf: Self::Leaf, at: SystemTime, attributes: impl Iterator<Item = Self::Pair>);
    fn end_parent(parent: Self::Parent, outcome: Self::Pair);
}

pub(crate) struct HandWritten<L: Library> {
    library: L,
    open: Mutex<Open<L>>,
}

struct Open<L: Library> {
    runs: HashMap<String, (L::Parent, String)>,
    calls: HashMap<String, Call<L>>,
}

struct Call<L: Library> {
    span: L::Parent,
    start: SystemTime,
    phases: HashMap<String, L::Leaf>,
}

impl<L: Library> HandWritten<L> {
    pub(crate) fn new(library: L) -> Self {
        Self { library, open: Mutex::new(Open { runs: HashMap::new(), calls: HashMap::new() }) }
    }

    pub(crate) fn record(&self, event: Event) {
        let completed = || L::Pair::text("phasetrace.outcome", "completed");
        let mut open = self.open.lock().unwrap();
        match event {
            Event::RunStart(start) => {
                let agent = start.agent.unwrap_or_default();
                let name = format!("invoke_agent {agent}");
                let mut attributes = vec![
                    L::Pair::text("gen_ai.operation.name", "invoke_agent"),
                    L::Pair::text("gen_ai.agent.name", agent.clone()),
                    L::Pair::text("phasetrace.run.id", start.run_id.clone()),
                ];
                attributes.extend(flatten(start.metadata));
                let span = self.library.parent(name, None, attributes);
                open.runs.insert(start.run_id, (span, agent));
            }
            Event::ToolStart(start) => {
                let name = format!("execute_tool {}", start.tool_name);
                let (run, agent) = &open.runs[&start.run_id];
                let attributes = vec![
                    L::Pair::text("gen_ai.operation.name", "execute_tool"),
                    L::Pair::text("gen_ai.agent.name", agent.clone()),
                    L::Pair::text("gen_ai.tool.name", start.tool_name),
                    L::Pair::text("gen_ai.tool.call.id", start.tool_use_id.clone()),
                    L::Pair::text("phasetrace.run.id", start.run_id),
                ];
                let span = self.library.parent(name, Some(run), attributes);
                let call = Call { span, start: SystemTime::now(), phases: HashMap::new() };
                open.calls.insert(start.tool_use_id, call);
            }
            Event::Progress(progress) => {
                let call = open.calls.get_mut(&progress.tool_use_id).unwrap();
                let (at, metadata) =
                    (call.start + progress.dispatch_elapsed, flatten(progress.metadata));
                match progress.status {
                    Status::Started => {
                        let name = format!("{}/{}", progress.tool_name, progress.phase);
                        let mut attributes = Vec::with_capacity(12);
                        attributes.extend([
                            L::Pair::text("gen_ai.tool.name", progress.tool_name),
                            L::Pair::text("gen_ai.tool.call.id", progress.tool_use_id),
                            L::Pair::text("phasetrace.run.id", progress.run_id),
                            L::Pair::text("phasetrace.phase.name", progress.phase.clone()),
                            L::Pair::json("phasetrace.phase.attempt", 1.into()),
                        ]);
                        attributes.extend(metadata);
                        call.phases.insert(
                            progress.phase,
                            self.library.leaf(name, &call.span, at, attributes),
                        );
                    }
                    Status::Running => L::event(
                        call.phases.get_mut(&progress.phase).unwrap(),
                        at,
                        metadata.collect(),
                    ),
                    _ => {
                        let span = call.phases.remove(&progress.phase).unwrap();
                        drop(open);
                        L::end_leaf(span, at, metadata.chain([completed()]));
                    }
                }
            }
            Event::ToolEnd(end) => {
                L::end_parent(open.calls.remove(&end.tool_use_id).unwrap().span, completed())
            }
            Event::RunEnd(end) => {
                L::end_parent(open.runs.remove(&end.run_id).unwrap().0, completed())
            }
            _ => unreachable!("not in the workload"),
        }
    }
}

fn flatten<P: Pair>(metadata: Value) -> impl Iterator<Item = P> {
    let Value::Object(fields) = metadata else { unreachable!("not in the workload") };
    fields.into_iter().map(|(key, value)| P::json(["phasetrace.metadata.", &key].concat(), value))
}

type Text = Cow<'static, str>;

/// An attribute, in a library's own form.
pub(crate) trait Pair {
    fn text(key: impl Into<Text>, value: impl Into<Text>) -> Self;
    fn json(key: impl Into<Text>, value: Value) -> Self;
}

impl Pair for KeyValue {
    fn text(key: impl Into<Text>, value: impl Into<Text>) -> Self {
        Self::new(key.into(), value.into())
    }

    fn json(key: impl Into<Text>, value: Value) -> Self {
        match (value.as_i64(), value) {
            (Some(integer), _) => Self::new(key.into(), integer),
            (_, Value::String(text)) => Self::text(key, text),
            (_, Value::Bool(flag)) => Self::new(key.into(), flag),
            (_, number) => Self::new(key.into(), number.as_f64().unwrap()),
        }
    }
}

impl Pair for (Text, Text) {
    fn text(key: impl Into<Text>, value: impl Into<Text>) -> Self {
        (key.into(), value.into())
    }

    fn json(key: impl Into<Text>, value: Value) -> Self {
        match value {
            Value::String(text) => Self::text(key, text),
            other => Self::text(key, other.to_string()),
        }
    }
}

pub(crate) struct Sdk(pub(crate) SdkTracer);

impl Library for Sdk {
    type Parent = Context;
    type Leaf = opentelemetry_sdk::trace::Span;
    type Pair = KeyValue;

    fn parent(&self, name: String, parent: Option<&Context>, attributes: Vec<KeyValue>) -> Context {
        let (root, mut builder) = (Context::new(), self.0.span_builder(name));
        builder.attributes = Some(attributes);
        root.with_span(builder.start_with_context(&self.0, parent.unwrap_or(&root)))
    }

    fn leaf(
        &self,
        name: String,
        parent: &Context,
        at: SystemTime,
        attributes: Vec<KeyValue>,
    ) -> Self::Leaf {
        let mut builder = self.0.span_builder(name).with_start_time(at);
        builder.attributes = Some(attributes);
        builder.start_with_context(&self.0, parent)
    }

    fn event(leaf: &mut Self::Leaf, at: SystemTime, attributes: Vec<KeyValue>) {
        leaf.add_event_with_timestamp("progress", at, attributes);
    }

    fn end_leaf(mut leaf: Self::Leaf, at: SystemTime, attributes: impl Iterator<Item = KeyValue>) {
        leaf.set_attributes(attributes);
        leaf.end_with_timestamp(at);
    }

    fn end_parent(parent: Context, outcome: KeyValue) {
        parent.span().set_attribute(outcome);
        parent.span().end();
    }
}

/// Through the global subscriber. A `tracing` span cannot be given its times.
pub(crate) struct Tracing;

impl Library for Tracing {
    type Parent = tracing::Span;
    type Leaf = tracing::Span;
    type Pair = KeyValue;

    fn parent(
        &self,
        name: String,
        parent: Option<&tracing::Span>,
        attributes: Vec<KeyValue>,
    ) -> tracing::Span {
        let span = tracing::info_span!(parent: parent.and_then(tracing::Span::id), "span", otel.name = name);
        attributes.into_iter().for_each(|pair| span.set_attribute(pair.key, pair.value));
        span
    }

    fn leaf(
        &self,
        name: String,
        parent: &tracing::Span,
        _: SystemTime,
        attributes: Vec<KeyValue>,
    ) -> tracing::Span {
        self.parent(name, Some(parent), attributes)
    }

    fn event(leaf: &mut tracing::Span, at: SystemTime, attributes: Vec<KeyValue>) {
        leaf.add_event_with_timestamp("progress", at, attributes);
    }

    fn end_leaf(leaf: tracing::Span, _: SystemTime, attributes: impl Iterator<Item = KeyValue>) {
        attributes.for_each(|pair| leaf.set_attribute(pair.key, pair.value));
    }

    fn end_parent(parent: tracing::Span, outcome: KeyValue) {
        parent.set_attribute(outcome.key, outcome.value);
    }
}

/// Through the global reporter. Its values are all strings, and its spans cannot be given their
/// times.
pub(crate) struct Fastrace;

impl Library for Fastrace {
    type Parent = fastrace::Span;
    type Leaf = fastrace::Span;
    type Pair = (Text, Text);

    fn parent(
        &self,
        name: String,
        parent: Option<&fastrace::Span>,
        attributes: Vec<Self::Pair>,
    ) -> fastrace::Span {
        match parent {
            Some(parent) => fastrace::Span::enter_with_parent(name, parent),
            None => fastrace::Span::root(name, fastrace::collector::SpanContext::random()),
        }
        .with_properties(|| attributes)
    }

    fn leaf(
        &self,
        name: String,
        parent: &fastrace::Span,
        _: SystemTime,
        attributes: Vec<Self::Pair>,
    ) -> fastrace::Span {
        self.parent(name, Some(parent), attributes)
    }

    fn event(leaf: &mut fastrace::Span, _: SystemTime, attributes: Vec<Self::Pair>) {
        leaf.add_event(fastrace::Event::new("progress").with_properties(|| attributes));
    }

    fn end_leaf(leaf: fastrace::Span, _: SystemTime, attributes: impl Iterator<Item = Self::Pair>) {
        drop(leaf.with_properties(|| attributes));
    }

    fn end_parent(parent: fastrace::Span, outcome: Self::Pair) {
        drop(parent.with_properties(|| [outcome]));
    }
}
