//! Jaeger's query API v3.
//!
//! Parameters have their oldest names, which every version accepts. Every read is raw: a normal one
//! may move spans to correct clock skew, and writes its warnings into the memory store.

use std::collections::HashSet;

use jiff::Timestamp;
use opentelemetry::TraceId;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::BackendError;
use super::http::{Http, Reply};
use super::search::{Api, DAY, Hits, MILLISECOND, Plan, Search, Trace, Wanted, whole_ticks};
use crate::clock::Nanos;
use crate::names::attr;
use crate::spans::Span;
use crate::spans::otlp::Document;

const NOT_JAEGER: &str = "it is not from Jaeger's API";

#[derive(Debug)]
pub(super) struct Jaeger;

#[derive(Deserialize)]
struct Services {
    services: Option<Vec<String>>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

/// One of the JSON values that a reply consists of.
#[derive(Deserialize)]
struct Chunk {
    result: Option<Document>,
    #[serde(default)]
    error: Value,
}

impl Api for Jaeger {
    /// Some of its stores index no finer.
    fn tick(&self) -> Nanos {
        MILLISECOND
    }

    fn plan(&self, http: &Http, wanted: Wanted<'_>, now: Nanos) -> Result<Plan, BackendError> {
        let Wanted { filter, limit, .. } = wanted;
        // An open end reaches past now, for hosts whose clocks run ahead.
        let until = filter.until.unwrap_or(now.saturating_add(DAY));
        let window = whole_ticks(filter.since.unwrap_or(0), until, self.tick());
        // Most stores search one service at a time.
        let services = match &filter.service {
            _ if window.is_empty() => Vec::new(),
            Some(service) => vec![service.clone()],
            None => services(http)?,
        };
        let search = |service| Search { service: Some(service), window: window.clone(), limit };
        Ok(Plan { searches: services.into_iter().map(search).collect(), partial: Vec::new() })
    }

    fn search(
        &self,
        http: &Http,
        wanted: Wanted<'_>,
        search: &Search,
    ) -> Result<Hits, BackendError> {
        let service = search.service.as_deref().unwrap_or_default();
        // Both ends are inclusive.
        let [min, max] = [search.window.start, search.window.end - 1].map(rfc3339);
        let limit = search.limit.to_string();
        let mut query = vec![
            ("query.service_name", service),
            ("query.start_time_min", &min),
            ("query.start_time_max", &max),
            ("query.num_traces", &limit),
            ("query.raw_traces", "true"),
        ];
        // Versions before 2.19 ignore this, and return every trace.
        let attributes = wanted.run_id.map(|id| json!({ attr::RUN_ID: id }).to_string());
        query.extend(attributes.as_deref().map(|json| ("query.attributes", json)));

        let spans = spans_of(&http.get("/api/v3/traces", &query)?)?;
        let traces: HashSet<_> = spans.iter().map(Span::trace_id).collect();
        let of_service = spans.iter().filter(|span| span.service.as_deref() == Some(service));
        Ok(Hits {
            traces: traces.len(),
            starts: of_service.map(|span| span.start).collect(),
            spans,
            ..Hits::default()
        })
    }

    fn trace(&self, http: &Http, id: TraceId) -> Result<Trace, BackendError> {
        let reply = http.get(&format!("/api/v3/traces/{id}"), &[("raw_traces", "true")])?;
        Ok(Trace { spans: spans_of(&reply)?, cut: false })
    }
}

fn services(http: &Http) -> Result<Vec<String>, BackendError> {
    let reply = http.get("/api/v3/services", &[])?;
    let Services { services, other } = reply.json()?;
    // Jaeger leaves out an empty list, but it never sends other fields instead.
    if services.is_none() && !other.is_empty() {
        return Err(reply.unreadable(NOT_JAEGER));
    }
    Ok(services.unwrap_or_default())
}

fn spans_of(reply: &Reply<'_>) -> Result<Vec<Span>, BackendError> {
    if is_no_match(reply) {
        return Ok(Vec::new());
    }
    let mut spans = Vec::new();
    for chunk in serde_json::Deserializer::from_slice(reply.success()?).into_iter() {
        let Chunk { result, error } = chunk.map_err(|error| reply.unreadable(error))?;
        match result {
            Some(document) => spans.extend(document.into_spans()),
            None if error.is_null() => return Err(reply.unreadable(NOT_JAEGER)),
            None => return Err(reply.unreadable(format_args!("it ends in the error {error}"))),
        }
    }
    Ok(spans)
}

/// Jaeger says "nothing" with a 404 of its own shape. Any other 404 is a wrong URL.
fn is_no_match(reply: &Reply<'_>) -> bool {
    reply.status == StatusCode::NOT_FOUND
        && serde_json::from_slice(&reply.body).is_ok_and(|c: Chunk| c.error["httpCode"] == 404)
}

fn rfc3339(time: Nanos) -> String {
    Timestamp::from_nanosecond(time.into()).unwrap_or(Timestamp::MAX).to_string()
}
