//! Runs of 10 calls. A call has 4 phases, and each phase 3 transitions with 3 metadata keys.

use std::time::Duration;

use phasetrace::event::{Event, Progress, RunEnd, RunStart, Status, ToolEnd, ToolStart};
use serde_json::{Value, json};

const CALLS: usize = 10;
const TOOLS: [&str; 3] = ["search_documents", "run_query", "fetch_page"];
const PHASES: [&str; 4] = ["prepare", "request", "parse", "rank"];

const ATTEMPTS_PER_RUN: usize = CALLS * PHASES.len();
pub(crate) const TRANSITIONS_PER_RUN: usize = 3 * ATTEMPTS_PER_RUN;
pub(crate) const SPANS_PER_RUN: usize = 1 + CALLS + ATTEMPTS_PER_RUN;

pub(crate) fn run(number: usize) -> Vec<Event> {
    let run_id = format!("0198c7a2-5b1e-7c3d-9f40-{number:012x}");
    let region = json!({"region": if number.is_multiple_of(2) { "north" } else { "south" }});
    let mut events =
        vec![RunStart::new(&run_id).with_agent("researcher").with_metadata(region).into()];
    for call in 0..CALLS {
        let (id, tool) =
            (format!("toolu_{:020}", number * CALLS + call), TOOLS[call % TOOLS.len()]);
        events.push(ToolStart::new(&run_id, &id, tool).with_tool_args(arguments()).into());
        let mut marker = Duration::ZERO;
        for phase in PHASES {
            for (status, metadata) in [
                (Status::Started, json!({"source": "docs/index-v2", "limit": 50, "cached": false})),
                (Status::Running, json!({"stage": "streaming", "done": 25, "fraction": 0.5})),
                (Status::Completed, json!({"result": "ok", "rows": 48, "bytes": 18_432})),
            ] {
                marker += Duration::from_millis(1 + (number * 31 + events.len() * 7) as u64 % 40);
                events.push(
                    Progress::new(&run_id, &id, tool, phase, status, marker)
                        .with_metadata(metadata)
                        .into(),
                );
            }
        }
        events.push(ToolEnd::new(&run_id, id).with_duration(marker).into());
    }
    events.push(RunEnd::new(run_id).into());
    events
}

pub(crate) fn is_transition(event: &Event) -> bool {
    matches!(event, Event::Progress(_))
}

/// No sink exports them. phasetrace looks for secrets in them, which an error might quote.
pub(crate) fn arguments() -> Value {
    json!({
        "query": "quarterly revenue by region, compared with the forecast from March",
        "filters": {"source": "https://docs.example.com/finance/2026?lang=en", "tags": ["finance", "report"]},
        "limit": 50,
    })
}
