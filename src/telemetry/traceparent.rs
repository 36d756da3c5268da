//! The W3C `traceparent` header, both ways.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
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

pub(crate) fn parse_traceparent(header: String) -> Option<Context> {
    let headers = HashMap::from([(HEADER.to_owned(), header)]);
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    context.has_active_span().then_some(context)
}
