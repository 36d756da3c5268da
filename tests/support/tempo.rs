//! A stand-in for Tempo on loopback. It is not Tempo: it follows the published API of Tempo 3.0,
//! with the traps that a client has to avoid.
//!
//! - Search takes whole seconds at most 168 hours apart by default, stops at `limit` and cannot page.
//! - It matches the traces that overlap the window, and drops the leading zeros of their ids.
//! - It shows only some of a trace's matching spans, and each of those twice.
//! - It hides the last 30 seconds, and refuses a window inside them or swaps it for another.
//! - A trace comes with base64 ids and enum names; an unknown one is an empty success.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Url;
use serde_json::{Value, json};

/// The path under which the API is served, as behind a gateway.
const PREFIX: &str = "/tempo";
const SECOND: u64 = 1_000_000_000;

pub(crate) struct TempoServer {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

/// Gives the status and the body of a reply.
pub(crate) type Handler = Box<dyn FnMut(&Url) -> (u16, String) + Send>;

/// What the server holds, how it misbehaves, and what it has been asked.
#[derive(Default)]
pub(crate) struct State {
    traces: BTreeMap<u128, Vec<Stored>>,
    /// Statuses and bodies to answer the next requests with, whatever they ask.
    pub(crate) scripted: VecDeque<(u16, String)>,
    /// Answers in Tempo's place, for a test that needs some other server.
    pub(crate) handler: Option<Handler>,
    /// The longest window that a search may have, if not Tempo's default.
    pub(crate) max_hours: Option<u64>,
    /// The status and the body with which a trace is refused.
    pub(crate) refused_traces: HashMap<String, (u16, &'static str)>,
    /// The highest `limit` that a search may have, if not Tempo's default.
    pub(crate) max_limit: Option<usize>,
    /// A trace of more spans than this is cut, and marked `PARTIAL`.
    pub(crate) max_spans: Option<usize>,
    pub(crate) requests: Vec<Request>,
}

pub(crate) struct Request {
    pub(crate) url: Url,
    /// By lower-case name.
    pub(crate) headers: HashMap<String, String>,
}

struct Stored {
    resource: Value,
    span: Value,
}

impl TempoServer {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::downgrade(&server.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else { break };
                serve(&stream, &state);
            }
        });
        server
    }

    /// The base URL, which has a path.
    pub(crate) fn url(&self) -> String {
        format!("http://{}{PREFIX}", self.address)
    }

    /// Stores the spans of one OTLP/JSON export request.
    pub(crate) fn load(&self, document: &str) {
        let document: Value = serde_json::from_str(document).unwrap();
        let mut state = self.state();
        for group in list(&document["resourceSpans"]) {
            for span in list(&group["scopeSpans"]).iter().flat_map(|scope| list(&scope["spans"])) {
                state
                    .traces
                    .entry(hex(&span["traceId"]))
                    .or_default()
                    .push(Stored { resource: group["resource"].clone(), span: span.clone() });
            }
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for TempoServer {
    fn drop(&mut self) {
        // Wakes the thread, which finds the state gone and stops.
        self.state = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let Some(first) = lines.next() else { return };
    let target = first.split(' ').nth(1).unwrap();
    let header =
        |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned()));
    let request = Request {
        url: Url::parse(&format!("http://localhost{target}")).unwrap(),
        headers: lines.map_while(header).collect(),
    };
    let (status, body) = {
        let mut state = state.lock().unwrap();
        let reply = state.scripted.pop_front().unwrap_or_else(|| state.answer(&request.url));
        state.requests.push(request);
        reply
    };
    let head =
        format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}", body.len());
    let _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
}

impl State {
    fn answer(&mut self, url: &Url) -> (u16, String) {
        if let Some(handler) = &mut self.handler {
            return handler(url);
        }
        let path = url.path().strip_prefix(PREFIX).unwrap_or_default();
        let reply = match path.strip_prefix("/api/v2/traces/") {
            Some(id) if let Some(&(status, body)) = self.refused_traces.get(id) => {
                return (status, body.to_owned());
            }
            Some(id) => Ok(self.trace(hex(&json!(id)))),
            None if path == "/api/search" => self.search(&url.query_pairs().into_owned().collect()),
            None if let Some(field) = path.strip_prefix("/api/v2/search/tag/") => {
                Ok(self.values(field.trim_end_matches("/values")))
            }
            None => return (404, "404 page not found".to_owned()),
        };
        reply.map_or_else(|why| (400, why), |json| (200, json.to_string()))
    }

    fn search(&self, query: &HashMap<String, String>) -> Result<Value, String> {
        let number = |name, default| {
            query
                .get(name)
                .map_or(Ok(default), |text| text.parse::<u64>().or(Err("invalid number")))
        };
        let (mut start, mut end) = (number("start", 0)?, number("end", 0)?);
        let limit = number("limit", 20)? as usize;
        let visible = UNIX_EPOCH.elapsed().unwrap().as_secs() - 30;
        end = end.min(visible);
        if start > visible {
            start = visible - 870;
        }
        if start == 0 || end <= start || limit == 0 || number("spss", 3)? > 100 {
            return Err("invalid parameter".to_owned());
        }
        let (max_limit, hours) = (self.max_limit.unwrap_or(262_144), self.max_hours.unwrap_or(168));
        if limit > max_limit {
            return Err(format!("limit {limit} exceeds max limit {max_limit}"));
        }
        if end - start > hours * 3_600 {
            return Err(format!(
                "range specified by start and end exceeds {hours}h0m0s. received start={start} end={end}"
            ));
        }
        let conditions =
            parse_traceql(query.get("q").ok_or("no query")?).ok_or("invalid TraceQL")?;

        let hit = |(id, spans): (&u128, &Vec<Stored>)| {
            let first = spans.iter().map(|s| s.time("startTimeUnixNano")).min()?;
            let last = spans.iter().map(|s| s.time("endTimeUnixNano")).max()?;
            if first > end * SECOND || last < start * SECOND {
                return None;
            }
            let shown = spans
                .iter()
                .find(|span| conditions.iter().all(|any| any.iter().any(|c| span.meets(c))))?;
            let set = json!({"matched": 1, "spans": [{"spanID": shown.span["spanId"]}]});
            Some(json!({
                "traceID": format!("{id:x}"), "startTimeUnixNano": first.to_string(),
                "durationMs": (last - first) / 1_000_000, "spanSet": set, "spanSets": [set],
            }))
        };
        let traces: Vec<_> = self.traces.iter().filter_map(hit).take(limit).collect();
        let done = if traces.len() == limit { 1 } else { 3 };
        let mut reply = json!({"metrics": {"completedJobs": done, "totalJobs": 3}});
        if !traces.is_empty() {
            reply["traces"] = json!(traces);
        }
        Ok(reply)
    }

    fn values(&self, field: &str) -> Value {
        let (scope, name) = field.split_once('.').unwrap();
        let spans = self.traces.values().flatten();
        let owners = spans.map(|it| if scope == "span" { &it.span } else { &it.resource });
        let named = owners.flat_map(|it| list(&it["attributes"])).filter(|it| it["key"] == name);
        let values = named.map(|it| json!({"type": "string", "value": it["value"]["stringValue"]}));
        json!({"tagValues": values.collect::<Vec<_>>()})
    }

    fn trace(&self, id: u128) -> Value {
        let Some(spans) = self.traces.get(&id) else {
            return json!({"trace": {}, "metrics": {}});
        };
        let kept = spans.iter().take(self.max_spans.unwrap_or(usize::MAX));
        let groups: Vec<_> = kept.map(Stored::to_protobuf_json).collect();
        let mut reply = json!({"trace": {"resourceSpans": groups}, "metrics": {}});
        if groups.len() < spans.len() {
            reply["status"] = json!("PARTIAL");
        }
        reply
    }
}

/// An attribute must exist and, if a value is given, have it.
struct Condition {
    scoped_name: String,
    value: Option<String>,
}

/// Reads `{ scope.name = "text" && (scope.name != nil || name = "text") }`, and no other TraceQL.
fn parse_traceql(query: &str) -> Option<Vec<Vec<Condition>>> {
    let mut rest = query.strip_prefix("{ ")?;
    let mut conditions = vec![Vec::new()];
    loop {
        let (name, test) = rest.trim_start_matches('(').split_once(' ')?;
        let (value, after) = match test.strip_prefix("= ") {
            Some(quoted) => {
                let mut strings = serde_json::Deserializer::from_str(quoted).into_iter();
                (Some(strings.next()?.ok()?), &quoted[strings.byte_offset()..])
            }
            None => (None, test.strip_prefix("!= nil")?),
        };
        let scoped_name = name.to_owned();
        conditions.last_mut()?.push(Condition { scoped_name, value });
        if let Some(option) = after.strip_prefix(" || ") {
            rest = option;
            continue;
        }
        match after.trim_start_matches(')') {
            " }" => return Some(conditions),
            more => rest = more.strip_prefix(" && ")?,
        }
        conditions.push(Vec::new());
    }
}

impl Stored {
    fn time(&self, field: &str) -> u64 {
        self.span[field].as_str().unwrap().parse().unwrap()
    }

    fn meets(&self, condition: &Condition) -> bool {
        let (owner, name) = match condition.scoped_name.split_once('.') {
            Some(("span", name)) => (&self.span, name),
            Some(("resource", name)) => (&self.resource, name),
            _ => return self.span[&condition.scoped_name].as_str() == condition.value.as_deref(),
        };
        list(&owner["attributes"]).iter().any(|attribute| {
            let actual = &attribute["value"]["stringValue"];
            attribute["key"] == name && condition.value.as_ref().is_none_or(|value| actual == value)
        })
    }

    fn to_protobuf_json(&self) -> Value {
        let mut span = self.span.clone();
        for (field, bytes) in [("traceId", 16), ("spanId", 8), ("parentSpanId", 8)] {
            if span[field].as_str().is_some_and(|id| !id.is_empty()) {
                let id = hex(&span[field]).to_be_bytes();
                span[field] = json!(BASE64_STANDARD.encode(&id[16 - bytes..]));
            }
        }
        span["kind"] = json!("SPAN_KIND_INTERNAL");
        if span["status"]["code"] == 2 {
            span["status"]["code"] = json!("STATUS_CODE_ERROR");
        }
        json!({"resource": self.resource, "scopeSpans": [{"spans": [span]}]})
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn hex(id: &Value) -> u128 {
    u128::from_str_radix(id.as_str().unwrap(), 16).unwrap()
}
