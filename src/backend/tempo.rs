//! Tempo's HTTP API.
//!
//! Search is used for trace ids only. The spans that it returns are capped for each trace, and of a
//! trace that lies in several blocks it shows one piece, with no sign that there are more.

use opentelemetry::TraceId;
use serde::Deserialize;
use serde_json::Value;

use super::http::Http;
use super::search::{Api, DAY, Hits, Plan, SECOND, Search, Trace, Wanted, whole_ticks};
use super::{BackendError, Partial};
use crate::clock::{Nanos, system_time};
use crate::names::attr;
use crate::spans::otlp::{Document, Id, Time};

// Tempo's defaults.
const RETENTION: Nanos = 14 * DAY;
const MAX_WINDOW: Nanos = 7 * DAY;
const HIDDEN: Nanos = 30 * SECOND;

#[derive(Debug)]
pub(super) struct Tempo;

#[derive(Deserialize)]
struct SearchReply {
    traces: Option<Vec<Match>>,
    metrics: Option<Jobs>,
}

#[derive(Deserialize)]
struct Match {
    #[serde(rename = "traceID")]
    id: Id<16>,
    #[serde(rename = "startTimeUnixNano", default)]
    start: Time,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Jobs {
    completed_jobs: u64,
    total_jobs: u64,
}

#[derive(Deserialize)]
struct TraceReply {
    trace: Document,
    #[serde(default)]
    status: Value,
}

impl Api for Tempo {
    fn tick(&self) -> Nanos {
        SECOND
    }

    fn plan(&self, _: &Http, wanted: Wanted<'_>, now: Nanos) -> Result<Plan, BackendError> {
        let Wanted { filter, limit, .. } = wanted;
        let until = filter.until.map_or(now, |until| until.min(now));
        let since = filter.since.unwrap_or(until.saturating_sub(RETENTION));
        // A window that lies wholly in the hidden seconds would be swapped for another.
        let visible = since.min(now.saturating_sub(2 * HIDDEN));
        let window = whole_ticks(visible, until, SECOND);

        let mut partial = Vec::new();
        if filter.since.is_none() {
            partial.push(Partial::Horizon(system_time(window.start)));
        }
        if until > now.saturating_sub(HIDDEN) {
            partial.push(Partial::Recent);
        }
        let searches = (0..)
            .map(|n| window.start + n * MAX_WINDOW)
            .take_while(|start| *start < window.end)
            .map(|start| Search {
                service: filter.service.clone(),
                window: start..window.end.min(start + MAX_WINDOW),
                limit,
            })
            .collect();
        Ok(Plan { searches, partial })
    }

    fn search(
        &self,
        http: &Http,
        wanted: Wanted<'_>,
        search: &Search,
    ) -> Result<Hits, BackendError> {
        // A start of 0 means "none" to Tempo.
        let seconds = |time: Nanos| (time / SECOND).max(1).to_string();
        let query = [
            ("q", &*traceql(wanted, search)),
            ("start", &seconds(search.window.start)),
            ("end", &seconds(search.window.end)),
            ("limit", &search.limit.to_string()),
            ("spss", "1"),
        ];
        let reply = http.get("/api/search", &query)?;
        let SearchReply { traces, metrics } = reply.json()?;
        // Tempo leaves out what is empty, but it never sends other fields instead.
        if traces.is_none() && metrics.is_none() && reply.body.trim_ascii() != b"{}" {
            return Err(reply.unreadable("it is not from Tempo's API"));
        }
        let (matches, jobs) = (traces.unwrap_or_default(), metrics.unwrap_or_default());
        Ok(Hits {
            traces: matches.len(),
            starts: matches.iter().map(|found| found.start.0).collect(),
            spans: Vec::new(),
            to_fetch: matches.iter().map(|found| found.id.into()).collect(),
            unfinished: jobs.completed_jobs < jobs.total_jobs,
        })
    }

    fn trace(&self, http: &Http, id: TraceId) -> Result<Trace, BackendError> {
        // With no window, so that every block is read.
        let reply: TraceReply = http.get(&format!("/api/v2/traces/{id}"), &[])?.json()?;
        Ok(Trace {
            spans: reply.trace.into_spans(),
            cut: reply.status == "PARTIAL" || reply.status == 1,
        })
    }
}

/// Every condition is on one span, since TraceQL sees only one piece of a long trace at a time.
fn traceql(wanted: Wanted<'_>, search: &Search) -> String {
    let mut conditions = vec![format!("span.{} != nil", attr::OUTCOME)];
    for (scope, name, value) in [
        ("resource", attr::SERVICE, search.service.as_deref()),
        ("span", attr::TOOL, wanted.filter.tool.as_deref()),
        ("span", attr::RUN_ID, wanted.run_id),
    ] {
        // TraceQL's strings are Go's, which has every escape that `serde_json` writes.
        conditions.extend(value.map(|value| format!("{scope}.{name} = {}", Value::from(value))));
    }
    format!("{{ {} }}", conditions.join(" && "))
}
