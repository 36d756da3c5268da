//! A comparison as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::{JsonLatency, Millis};
use crate::report::analysis::{Change, Comparison, Figures};

impl Comparison {
    /// Writes one JSON object with `changes` and `partial`.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let changes = self.changes.iter().map(JsonChange::from).collect();
        super::write(&Json { changes, partial: &self.partial }, out)
    }
}

#[derive(Serialize)]
struct Json<'a> {
    changes: Vec<JsonChange<'a>>,
    partial: &'a [String],
}

#[derive(Serialize)]
struct JsonChange<'a> {
    kind: &'static str,
    name: &'a str,
    base: Option<JsonFigures>,
    new: Option<JsonFigures>,
    verdict: &'static str,
}

#[derive(Serialize)]
struct JsonFigures {
    count: u64,
    failed: u64,
    unmeasured: u64,
    #[serde(flatten)]
    latency: JsonLatency,
    total_ms: Millis,
}

impl<'a> From<&'a Change> for JsonChange<'a> {
    fn from(change: &'a Change) -> Self {
        let [base, new] = [&change.base, &change.new].map(|side| {
            side.as_ref().map(|&Figures { count, failed, unmeasured, total, ref latency }| {
                let (latency, total_ms) = (latency.into(), Millis(total));
                JsonFigures { count, failed, unmeasured, latency, total_ms }
            })
        });
        let (kind, verdict) = (change.kind.as_str(), change.verdict.as_str());
        Self { kind, name: &change.name, base, new, verdict }
    }
}
