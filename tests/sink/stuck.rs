//! Work that has not ended: its notices, and the list of it.

use std::time::Duration;

use phasetrace::{Limits, Sink};
use serde_json::json;

use crate::support::{Seen, Traced, eventually};

const STALL_AFTER_MS: u64 = 40;

fn watched() -> Traced {
    let mut limits = Limits::default();
    limits.stall_after = Duration::from_millis(STALL_AFTER_MS);
    Traced::with(Sink::builder().limits(limits))
}

/// Waits until there are so many with this name, and returns all of any name.
fn notices(traced: &Traced, name: &str, count: usize) -> Vec<Seen> {
    eventually(|| {
        let mut spans = traced.ended().spans;
        spans.retain(|span| span.name.starts_with("still_open"));
        (spans.iter().filter(|span| span.name == name).count() >= count).then_some(spans)
    })
}

#[test]
fn the_innermost_open_span_gets_a_notice_whenever_its_age_has_doubled() {
    let traced = watched();
    traced.play(r#"c/download started@0; c/download running@0 metadata={"done":3}"#);
    let notices = notices(&traced, "still_open t/download", 3);
    let trace = traced.finish();
    for (number, notice) in notices.iter().enumerate() {
        assert_eq!(notice.parent_id.as_ref(), Some(&trace.one("t/download").id));
        assert_eq!(notice.duration(), Duration::ZERO);
        assert!(notice.get("phasetrace.open_ms").as_u64() >= Some(STALL_AFTER_MS << number));
        assert!(notice.get("phasetrace.quiet_ms").is_u64());
        let keys = [
            "phasetrace.run.id",
            "gen_ai.tool.name",
            "phasetrace.phase.name",
            "phasetrace.outcome",
        ];
        assert_eq!(json!(keys.map(|key| notice.get(key))), json!(["r", "t", "download", null]));
    }
    assert_eq!(notices[2].metadata(), json!({"done": 3}));
}

#[test]
fn calls_and_model_calls_get_notices_but_not_runs_or_what_looks_finished() {
    let traced = watched();
    traced.play(
        "f/a started@0 tool_name=done; f/a completed@0 tool_name=done; run_start run_id=idle",
    );
    traced.play("tool_start c; model_start m");
    notices(&traced, "still_open chat x", 2);
    for notice in notices(&traced, "still_open execute_tool t", 2) {
        let is_expected = notice.name.ends_with(" x") || notice.name.ends_with(" t");
        assert!(is_expected || notice.name.ends_with("done/a"), "{}", notice.name);
    }
}

#[test]
fn open_work_is_bounded_and_the_oldest_comes_first() {
    let traced = Traced::new();
    traced.play(r#"c/a started@0; d/b started@0; c/a running@9000 metadata={"page":2}"#);
    traced.play("f/done started@0; f/done completed@1");
    assert_eq!(traced.sink.open_work(10).len(), 2);
    let [oldest] = &traced.sink.open_work(1)[..] else { panic!("not one") };
    assert_eq!((oldest.phase.as_deref(), oldest.progress.as_deref()), (Some("a"), Some("page=2")));
    assert!(oldest.age >= oldest.quiet + Duration::from_secs(9));
    traced.finish();
    assert!(traced.sink.open_work(10).is_empty());
}
