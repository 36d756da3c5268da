//! Answers as JSON, for programs.

mod comparison;
mod open;
mod report;
mod runs;
mod waterfall;

use std::io::{self, Write};
use std::time::Duration;

use serde::{Serialize, Serializer};

pub(crate) use self::open::write_open_json;
use crate::report::analysis::Latency;
use crate::util::printable::is_unprintable;

fn write(value: &impl Serialize, mut out: impl Write) -> io::Result<()> {
    let json = serde_json::to_string_pretty(value)?;
    // JSON allows C1 and bidi controls in a string as they are, but a terminal obeys them.
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\n' => safe.push(c),
            _ if is_unprintable(c) => safe.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => safe.push(c),
        }
    }
    writeln!(out, "{safe}")
}

pub(super) fn percentiles(latency: Option<&Latency>) -> [Option<Millis>; 4] {
    latency.map_or([None; 4], |l| [l.p50, l.p95, l.p99, l.max].map(|d| Some(Millis(d))))
}

/// A duration as a number of milliseconds, with no fraction unless it has one.
#[derive(Clone, Copy)]
pub(super) struct Millis(pub(super) Duration);

impl Millis {
    pub(super) fn as_f64(self) -> f64 {
        self.0.as_nanos() as f64 / 1e6
    }
}

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.subsec_nanos().is_multiple_of(1_000_000) {
            serializer.serialize_u128(self.0.as_millis())
        } else {
            serializer.serialize_f64(self.as_f64())
        }
    }
}

#[derive(Serialize)]
struct JsonLatency {
    p50_ms: Option<Millis>,
    p95_ms: Option<Millis>,
    p99_ms: Option<Millis>,
    max_ms: Option<Millis>,
    slowest_trace_id: Option<String>,
}

impl From<&Option<Latency>> for JsonLatency {
    fn from(latency: &Option<Latency>) -> Self {
        let [p50_ms, p95_ms, p99_ms, max_ms] = percentiles(latency.as_ref());
        let slowest_trace_id = latency.as_ref().map(|it| it.slowest_trace_id.to_string());
        Self { p50_ms, p95_ms, p99_ms, max_ms, slowest_trace_id }
    }
}
