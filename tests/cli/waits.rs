//! Waiting for a person is not a tool's time.

use serde_json::json;

use crate::other_tracers::{OPERATION, root};
use crate::support::command::{Feed, answered, fields, phasetrace, reported, saved};
use crate::support::script::json_lines;
use crate::support::spans::report;

/// A run of 1,000 ms and a wait. Another call is at work for the first 100 ms of that.
fn asking(run: u64, mark: &str, wait: u64) -> String {
    let at = |millis: u64| format!("run_id=r{run} t={}", run * 100_000 + millis);
    let end = 300 + wait;
    json_lines(&format!(
        "run_start agent=a {}; tool_start c {}; c/deploy started@0 {}; tool_start d tool_name=u {}
        c/confirm started@200 {mark} {}; tool_end d tool_name=u {}; c/confirm completed@{} {}
        c/deploy completed@{} {}; tool_end c {}; run_end {}",
        at(0),
        at(100),
        at(100),
        at(200),
        at(300),
        at(400),
        end - 100,
        at(end),
        end + 100,
        at(end + 200),
        at(end + 200),
        at(end + 700),
    ))
}

#[test]
fn a_wait_is_a_phase_that_is_in_no_call_s_or_run_s_figures() {
    for mark in ["waiting_for_user=true", r#"metadata={"waiting_for_user":true}"#] {
        let events = asking(0, mark, 5_000);
        let report = reported(&events);
        assert_eq!(report, reported(&phasetrace(&["export", "--out", "-"]).feed(&events).ok()));
        assert_eq!(
            fields(&report["agents"], &["p50_ms", "total_ms", "tool_ms", "other_ms", "wait_ms"]),
            json!([[1_100, 6_000, 500, 5_500, 4_900]])
        );
        assert_eq!(
            fields(&report["tools"], &["p50_ms", "unaccounted_ms"]),
            json!([[400, 0], [200, 200]])
        );
        assert_eq!(
            fields(&report["phases"], &["phase", "p50_ms", "wait", "share"]),
            json!([["confirm", 5_000, true, null], ["deploy", 400, false, 1.0]])
        );
        let path = &answered(&["explain"], &events)["path"];
        assert_eq!(fields(path, &["kind", "name", "ms"])[0], json!(["wait", "t/confirm", 5_000]));
        assert_eq!(answered(&["runs"], &events)["runs"][0]["duration_ms"], 6_000);
    }
}

#[test]
fn no_gate_judges_a_wait_unless_a_budget_names_it() {
    let [quick, slow] = [500, 9_000].map(|wait| {
        saved(&(0..12).map(|run| asking(run, "waiting_for_user=true", wait)).collect::<String>())
    });
    phasetrace(&["compare", "--fail-on-regression"]).args([quick.path(), slow.path()]).run().ok();
    let budget = |text| phasetrace(&["report", "--budget", text]).arg(slow.path()).run().status;
    assert_eq!(
        ["t:max<1s", "a:max<2s", "t/confirm:max<1s"].map(budget),
        [Some(0), Some(0), Some(3)]
    );
}

#[test]
fn a_deferred_call_joins_the_next_one_with_its_id() {
    let [first, second] = ["r", "s"].map(|trace| root(trace).with(OPERATION, "invoke_agent"));
    let later = second.agent(2, 60_000, 61_000);
    let deferred = first
        .tool(2, "deploy", 900, 910)
        .with("pydantic_ai.tool.deferral.name", "ApprovalRequired");
    let [deferred, resumed] =
        [deferred.with("logfire.msg", ""), later.tool(3, "deploy", 60_000, 60_300)]
            .map(|call| call.with("gen_ai.tool.call.id", "1"));

    let whole = report(&[first.clone(), deferred.clone(), later, resumed], "");
    assert_eq!(fields(&whole["tools"], &["calls", "p50_ms", "cut_off"]), json!([[1, 310, 0]]));
    assert_eq!(
        fields(&whole["phases"], &["phase", "wait", "total_ms"]),
        json!([["approval", true, 59_090]])
    );
    assert_eq!(whole["partial"], json!([]));
    let waiting = report(&[first, deferred], "");
    assert_eq!(fields(&waiting["tools"], &["calls", "unmeasured", "cut_off"]), json!([[1, 1, 0]]));
}

#[test]
fn a_wait_that_starts_with_its_phase_is_no_part_of_it() {
    let events = json_lines(
        "c/deploy started@0; c/ask started@0 waiting_for_user=true; c/ask completed@900; c/deploy completed@1000",
    );
    assert_eq!(
        fields(&reported(&events)["phases"], &["phase", "p50_ms"]),
        json!([["ask", 900], ["deploy", 100]])
    );
}
