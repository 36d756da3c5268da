//! The W3C `traceparent` header, both ways.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;

const HEADER: &str = "traceparent";

/// The W3C `traceparent` of the span in `context`, to pass to a subprocess or in a request.
///
/// It is `None` if the context holds no span.
pub fn traceparent(context: &Context) -> Option<String> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(context, &mut headers);
    headers.remove(HEADER)
}

pub(crate) fn parse_traceparent(header: String) -> Option<SpanContext> {
    let headers = HashMap::from([(HEADER.to_owned(), header)]);
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    span_in(&context)
}

/// The ids of the span in `context`, if it has one. Holding the span itself would keep it open.
pub(crate) fn span_in(context: &Context) -> Option<SpanContext> {
    Some(context.span().span_context().clone()).filter(SpanContext::is_valid)
}
