//! Prints every kind of event, with and without its optional fields. `make` runs it on the release.

use std::time::{Duration, UNIX_EPOCH};

use phasetrace::event::*;
use serde_json::json;

fn main() {
    let ms = Duration::from_millis;
    let at = |offset: u64| UNIX_EPOCH + ms(1_768_210_200_000 + offset);
    let step = |status, marker| Progress::new("lead", "c1", "search", "rank", status, marker);
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let events: [Event; 13] = [
        RunStart::new("lead").with_agent("planner").with_traceparent(parent).at(at(0)).into(),
        ToolStart::new("lead", "c1", "search")
            .with_tool_args(json!({"q": "tea"}))
            .at(at(10))
            .into(),
        step(Status::Started, ms(5)).at(at(15)).into(),
        step(Status::Running, ms(20)).with_metadata(json!({"seen": 7})).at(at(30)).into(),
        step(Status::Completed, Duration::from_micros(45_250)).at(at(56)).into(),
        (ToolEnd::new("lead", "c1").with_tool_name("search").with_duration(ms(50)))
            .with_outcome(Outcome::Completed)
            .at(at(60))
            .into(),
        RunStart::new("aide").with_parent_run_id("lead").at(at(70)).into(),
        ToolStart::new("aide", "c1", "fetch").at(at(80)).into(),
        (ToolError::new("fetch", "no route").with_run_id("aide").with_tool_use_id("c1"))
            .with_tool_args(json!({"page": 2}))
            .with_metadata(json!({"status": 503}))
            .with_error_type("io")
            .with_duration(ms(40))
            .at(at(120))
            .into(),
        ToolStart::new("aide", "c2", "fetch").at(at(130)).into(),
        ToolEnd::new("aide", "c2").at(at(150)).into(),
        RunEnd::new("aide").with_error("gave up").with_error_type("budget").at(at(160)).into(),
        RunEnd::new("lead").with_outcome(Outcome::Cancelled).at(at(200)).into(),
    ];
    for event in events {
        println!("{}", serde_json::to_string(&event).unwrap());
    }
}
