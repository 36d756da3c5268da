//! Tempo's HTTP API.
//!
//! Search is used for trace ids only. The spans that it returns are capped for each trace, and of a
//! trace that lies in several blocks it shows one piece, with no sign that there are more.

use std::time::{Duration, SystemTime};

use jiff::SignedDuration;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::http::Http;
use super::search::{Api, Hit, Hits, Maximum, Plan, Query, Rows, Search, Trace};
use super::search::{DAY, SECOND, whole_ticks};
use super::{BackendError, Partial};
use crate::model::names::{attr, operation};
use crate::tracers::{self, dialects};
use crate::util::clock::{MILLISECOND, Nanos, unix_nanos};

// Tempo's defaults.
const RETENTION: Nanos = 14 * DAY;
const MAX_WINDOW: Nanos = 7 * DAY;
const HIDDEN: Nanos = 30 * SECOND;

/// Tempo's search does not see what is newer than this.
pub(crate) const TEMPO_DELAY: Duration = Duration::from_nanos(HIDDEN);

const SERVICE_FIELD: &str = "resource.service.name";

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
    id: String,
    #[serde(rename = "startTimeUnixNano", default)]
    start: Value,
    #[serde(rename = "durationMs", default)]
    millis: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Jobs {
    completed_jobs: u64,
    total_jobs: u64,
}

#[derive(Deserialize)]
struct TraceReply {
    #[serde(rename = "trace")]
    _trace: IgnoredAny,
    #[serde(default)]
    status: Value,
}

impl Api for Tempo {
    fn tick(&self) -> Nanos {
        SECOND
    }

    fn max_window(&self) -> Nanos {
        MAX_WINDOW
    }

    fn plan(&self, _: &Http, query: Query<'_>, now: Nanos) -> Result<Plan, BackendError> {
        let Query { filter, limit, .. } = query;
        let until = filter.until.map_or(now, |until| until.min(now));
        let since = filter.since.unwrap_or(until.saturating_sub(RETENTION));
        // A start of 0 means "none" to Tempo.
        let window = whole_ticks(since.max(SECOND), until, SECOND);

        let mut plan = Plan::default();
        if filter.since.is_none() {
            plan.partial.push(Partial::Horizon(window.start));
        }
        if until > now.saturating_sub(HIDDEN) {
            plan.partial.push(Partial::Recent);
        }
        if !window.is_empty() {
            plan.searches.push(Search { service: None, window, limit });
        }
        Ok(plan)
    }

    fn search(&self, http: &Http, query: Query<'_>, search: &Search) -> Result<Hits, BackendError> {
        // Tempo refuses a window that lies wholly in the hidden seconds, or swaps it for another.
        let visible = unix_nanos(SystemTime::now()).saturating_sub(2 * HIDDEN);
        let seconds = |time: Nanos| (time / SECOND).to_string();
        let parameters = [
            ("q", &*traceql(query)),
            ("start", &seconds(search.window.start.min(visible))),
            ("end", &seconds(search.window.end)),
            ("limit", &search.limit.to_string()),
            ("spss", "1"),
        ];
        let reply = http.get("/api/search", &parameters)?;
        let SearchReply { traces, metrics } = reply.json()?;
        // Tempo leaves out what is empty, but it never sends other fields instead.
        if traces.is_none() && metrics.is_none() && reply.body.trim_ascii() != b"{}" {
            return Err(reply.unreadable("it is not from Tempo's API"));
        }
        let (matches, jobs) = (traces.unwrap_or_default(), metrics.unwrap_or_default());
        Ok(Hits {
            traces: (matches.iter().map(Match::hit).collect::<Option<_>>())
                .ok_or_else(|| reply.unreadable("a trace's id or time is not sound"))?,
            damage: None,
            rows: Rows::Unlimited,
            unfinished: jobs.completed_jobs < jobs.total_jobs,
        })
    }

    /// Reads `limit 1000 exceeds max limit 50`, and `range specified by start and end exceeds
    /// 24h0m0s. received start=1 end=604801`.
    fn exceeded(&self, _: &Search, _: u16, message: &str) -> Option<Maximum> {
        let word_after = |phrase| {
            let word = message.split_once(phrase)?.1.split_whitespace().next()?;
            Some(word.trim_end_matches('.'))
        };
        if let Some(limit) = word_after("exceeds max limit") {
            return limit.parse().ok().map(Maximum::Traces);
        }
        let length: SignedDuration = word_after("start and end exceeds")?.parse().ok()?;
        length.as_nanos().try_into().ok().map(Maximum::Window)
    }

    fn values(&self, http: &Http, key: &str) -> Result<Vec<String>, BackendError> {
        let field = match key {
            attr::SERVICE => SERVICE_FIELD.to_owned(),
            attr::TOOL => format!("span.{key}"),
            _ => return Ok(Vec::new()),
        };
        let reply: Value = http.get(&format!("/api/v2/search/tag/{field}/values"), &[])?.json()?;
        let values = reply["tagValues"].as_array().into_iter().flatten();
        Ok(values.filter_map(|it| it["value"].as_str()).map(str::to_owned).collect())
    }

    fn trace(&self, http: &Http, query: Query<'_>, id: u128) -> Result<Trace, BackendError> {
        // With no window, so that every block is read.
        let reply = http.get(&format!("/api/v2/traces/{id:032x}"), &[])?;
        let TraceReply { status, .. } = reply.json()?;
        let mut trace = Trace { cut: status == "PARTIAL" || status == 1, ..Trace::default() };
        trace.read(reply.text()?, query.reader).map_err(|error| reply.unreadable(error))?;
        Ok(trace)
    }
}

impl Match {
    /// A trace matches every window that it overlaps, to the second.
    fn hit(&self) -> Option<Hit> {
        let start = self
            .start
            .as_u64()
            .or_else(|| tracers::time(self.start.as_str().unwrap_or_default()))?;
        let past_end = start.saturating_add(Nanos::from(self.millis) * MILLISECOND + SECOND);
        Some(Hit { id: tracers::id(&self.id)?, times: vec![start, past_end], spans: Vec::new() })
    }
}

/// Every condition is on one span, since TraceQL sees only one piece of a long trace at a time.
fn traceql(Query { filter, attribute, .. }: Query<'_>) -> String {
    // TraceQL's strings are Go's, which has every escape that `serde_json` writes.
    let equals = |field: String, value: &str| format!("{field} = {}", Value::from(value));
    let of_span = |name: &str| format!("span.{name}");
    let others = if filter.own_only { Vec::new() } else { dialects::role_keys() };
    let marks = [attr::OUTCOME, attr::OPEN_MS]
        .into_iter()
        .chain(others)
        .map(|it| format!("span.{it} != nil"));
    let services = filter.services.iter().map(|name| equals(SERVICE_FIELD.into(), name));
    let tools = filter.tools.iter().flat_map(|tool| {
        let titles = [format!("{} {tool}", operation::CALL), format!("{tool}.tool"), tool.into()];
        let named = dialects::tool_keys().into_iter().map(move |key| equals(of_span(key), tool));
        named.chain(titles.map(|title| equals("name".into(), &title)))
    });
    let attribute = attribute.map(|(key, value)| equals(of_span(key), value));

    let choices: [Vec<_>; 4] =
        [marks.collect(), services.collect(), tools.collect(), attribute.into_iter().collect()];
    let choices = choices.iter().filter(|options| !options.is_empty());
    let conditions: Vec<_> = choices.map(|options| format!("({})", options.join(" || "))).collect();
    format!("{{ {} }}", conditions.join(" && "))
}
