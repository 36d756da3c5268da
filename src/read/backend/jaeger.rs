//! Jaeger's query API v3.
//!
//! Parameters have their oldest names, which every version accepts. Every read is raw: a normal one
//! may move spans to correct clock skew, and writes its warnings into the memory store.

use std::collections::BTreeMap;

use reqwest::StatusCode;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::http::{Http, Reply};
use super::search::{Api, Hit, Hits, Maximum, Plan, Query, Search, Trace};
use super::search::{DAY, MICROSECOND, whole_ticks};
use super::{BackendError, cassandra};
use crate::model::names::attr;
use crate::tracers::SpanReader;
use crate::util::clock::{MILLISECOND, Nanos, timestamp};

const NOT_JAEGER: &str = "it is not from Jaeger's API";
/// Elasticsearch takes the names of about 175 indices in one URL, and has an index for each day.
const ELASTICSEARCH_WINDOW: Nanos = 128 * DAY;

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
    result: Option<IgnoredAny>,
    #[serde(default)]
    error: Value,
}

impl Api for Jaeger {
    /// Some of its stores index no finer.
    fn tick(&self) -> Nanos {
        MILLISECOND
    }

    fn max_window(&self) -> Nanos {
        Nanos::MAX
    }

    fn plan(&self, http: &Http, query: Query<'_>, now: Nanos) -> Result<Plan, BackendError> {
        let Query { filter, limit, .. } = query;
        let since = filter.since.unwrap_or(0);
        // An open end reaches past now, for hosts whose clocks run ahead.
        let until = filter.until.unwrap_or(now.saturating_add(DAY));
        if since >= until {
            return Ok(Plan::default());
        }
        // Cassandra leaves the last microsecond of a window to the next one.
        let window = whole_ticks(since, until.saturating_add(MICROSECOND), self.tick());
        // Most stores search one service at a time.
        let services = match filter.services.len() {
            _ if window.is_empty() => Vec::new(),
            0 => services(http)?,
            _ => filter.services.iter().cloned().collect(),
        };
        let search = |service| Search { service: Some(service), window: window.clone(), limit };
        Ok(Plan { searches: services.into_iter().map(search).collect(), partial: Vec::new() })
    }

    fn search(&self, http: &Http, query: Query<'_>, search: &Search) -> Result<Hits, BackendError> {
        let service = search.service.as_deref().unwrap_or_default();
        // Most stores include both ends. Cassandra includes neither, and counts in microseconds.
        let range = search.window.start.saturating_sub(2 * MICROSECOND)..search.window.end;
        let [min, max] = [range.start, range.end - 1].map(|time| timestamp(time).to_string());
        let limit = search.limit.to_string();
        let mut parameters = vec![
            ("query.service_name", service),
            ("query.start_time_min", &min),
            ("query.start_time_max", &max),
            ("query.num_traces", &limit),
            ("query.raw_traces", "true"),
        ];
        // Versions before 2.19 ignore this, and return every trace.
        let attributes = query.attribute.map(|(key, value)| json!({ key: value }).to_string());
        parameters.extend(attributes.as_deref().map(|json| ("query.attributes", json)));

        let mut traces = BTreeMap::new();
        let found = spans_of(&http.get("/api/v3/traces", &parameters)?, query.reader)?;
        for span in found.spans {
            let id = span.trace;
            let new = || Hit { id, times: Vec::new(), spans: Vec::new() };
            let hit = traces.entry(id).or_insert_with(new);
            hit.times.extend((span.service() == service).then_some(span.start));
            hit.spans.push(span);
        }
        let traces: Vec<_> = traces.into_values().collect();
        Ok(Hits {
            rows: cassandra::rows(&traces, &range, search.limit),
            traces,
            unfinished: false,
            damage: found.damage,
        })
    }

    /// Jaeger passes on a store's error as a 500, and states no limit in it.
    fn exceeded(&self, search: &Search, status: u16, message: &str) -> Option<Maximum> {
        let is_url_too_long = message.contains("too_long") || message.contains("Error 414");
        match status {
            // The memory store, when asked for more traces than it can hold.
            500 if message.contains("search depth") => Some(Maximum::Traces(search.limit / 2)),
            // With no test of the message, since a URL that is far too long can fail in any way.
            500 if search.length() > ELASTICSEARCH_WINDOW => {
                Some(Maximum::Window(ELASTICSEARCH_WINDOW))
            }
            // Its indices may have longer names, or be hourly.
            500 if is_url_too_long && search.length() > DAY => {
                Some(Maximum::Window(search.length() / 2))
            }
            _ => None,
        }
    }

    fn values(&self, http: &Http, key: &str) -> Result<Vec<String>, BackendError> {
        if key == attr::SERVICE { services(http) } else { Ok(Vec::new()) }
    }

    fn trace(&self, http: &Http, query: Query<'_>, id: u128) -> Result<Trace, BackendError> {
        let reply = http.get(&format!("/api/v3/traces/{id:032x}"), &[("raw_traces", "true")])?;
        spans_of(&reply, query.reader)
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

fn spans_of(reply: &Reply<'_>, reader: &SpanReader) -> Result<Trace, BackendError> {
    let mut found = Trace::default();
    let mut rest = if is_no_match(reply) { "" } else { reply.text()? };
    loop {
        let mut chunks = serde_json::Deserializer::from_str(rest).into_iter();
        let Some(chunk) = chunks.next() else { return Ok(found) };
        let (Chunk { result, error }, json) = (chunk.map_err(|it| reply.unreadable(it))?, rest);
        rest = &json[chunks.byte_offset()..];
        match result {
            Some(_) => found
                .read(&json[..chunks.byte_offset()], reader)
                .map_err(|it| reply.unreadable(it))?,
            None if error.is_null() => return Err(reply.unreadable(NOT_JAEGER)),
            None => return Err(reply.unreadable(format_args!("it ends in the error {error}"))),
        }
    }
}

/// Jaeger says "nothing" with a 404 of its own shape. Any other 404 is a wrong URL.
fn is_no_match(reply: &Reply<'_>) -> bool {
    reply.status == StatusCode::NOT_FOUND
        && serde_json::from_slice(&reply.body).is_ok_and(|c: Chunk| c.error["httpCode"] == 404)
}
