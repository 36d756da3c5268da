//! `runs`, and `show` by any id.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::command::{Feed, answered, fields, phasetrace};
use crate::support::fleet::fleet;
use crate::support::script::json_lines;
use crate::support::tempo::TempoServer;

const MIXED: &str = "run_start agent=a t=0; tool_start c t=1
    run_start run_id=sub parent_run_id=r t=2; tool_start d run_id=sub t=3; tool_error d run_id=sub t=4
    run_end run_id=sub t=5; tool_end c t=6; run_end t=50
    run_start run_id=r2 parent_run_id=ticket-9 t=100; run_end run_id=r2 error=stuck t=110
    run_start run_id=r22 t=200; tool_start e run_id=r22 t=230";

#[test]
fn a_run_has_its_own_calls_and_the_reason_for_its_failure() {
    let names = ["run_id", "duration_ms", "exact", "outcome", "calls", "failed_calls", "error"];
    let (events, list) = (json_lines(MIXED), answered(&["runs"], &json_lines(MIXED)));
    assert_eq!(
        fields(&list["runs"], &names),
        json!([
            ["r22", 30, false, "unfinished", 1, 0, null],
            ["r2", 10, true, "failed", 0, 0, "stuck"],
            ["sub", 3, true, "completed", 1, 1, "t: boom"],
            ["r", 50, true, "completed", 1, 0, "t: boom"],
        ])
    );
    assert_eq!(list["runs"][3]["start"], "2026-01-01T00:00:00Z");
    assert_eq!(
        answered(&["runs"], &phasetrace(&["export", "--out", "-"]).feed(&events).ok()),
        list
    );

    let ids = |args: &[&str]| fields(&answered(args, &events)["runs"], &["run_id"]);
    assert_eq!(ids(&["runs", "--failed"]), json!([["r22"], ["r2"], ["sub"], ["r"]]));
    assert_eq!(ids(&["runs", "--slowest", "2"]), json!([["r"], ["r22"]]));
    assert_eq!(ids(&["runs", "--where", "gen_ai.tool.call.id=e"]), json!([["r22"]]));
    assert_snapshot!(phasetrace(&["runs", "--limit", "3"]).feed(&events).ok(), @r"
      run  start (UTC)           took          calls  outcome
      r22  2026-01-01 00:00:00  ≥30ms              1  unfinished
      r2   2026-01-01 00:00:00   10ms              0  failed
        stuck
      sub  2026-01-01 00:00:00    3ms  1 of 1 failed  completed
        t: boom

    The first 3 of 4 runs.
    ");
}

#[test]
fn a_table_is_cut_at_a_screenful_and_json_is_not() {
    let events = fleet("v", 50, 1);
    assert!(phasetrace(&["runs"]).feed(&events).ok().ends_with("The first 20 of 50 runs.\n"));
    assert_eq!(answered(&["runs"], &events)["runs"].as_array().unwrap().len(), 50);
}

#[test]
fn any_id_finds_its_run_in_a_file_and_in_tempo() {
    let (events, tempo) = (json_lines(MIXED), TempoServer::start());
    tempo.load(&phasetrace(&["export", "--out", "-"]).feed(&events).ok());
    let trace = phasetrace::trace_id("r22").to_string();
    for source in
        [&[][..], &["--tempo", &tempo.url(), "--since", "2026-01-01", "--until", "2026-01-02"]]
    {
        let show = |id: &str| phasetrace(&["show", "--run", id]).args(source).feed(&events);
        let found = [("r2", "r2"), ("su", "sub"), ("ticket-9", "r2"), (&trace, "r22")];
        for (id, run) in found.into_iter().chain([(&*trace[..6].to_uppercase(), "r22")]) {
            let drawn = show(id).ok();
            assert!(drawn.starts_with(&format!("run {run} ·")), "{id}: {drawn}");
            assert_eq!(drawn.matches("invoke_agent").count(), 1, "{id}: {drawn}");
        }
        assert!(show("nope").err.contains("run `nope` was not found"));
    }
}

#[test]
fn a_prefix_of_several_ids_names_them() {
    let ran = phasetrace(&["show", "--run", "v-"]).feed(fleet("v", 3, 1));
    assert_eq!(ran.err, "error: `v-` is the beginning of several ids: `v-0`, `v-1`, `v-2`\n");
    assert_eq!((ran.status, &*ran.out), (Some(1), ""));
}

#[test]
fn tempo_is_asked_which_tools_and_services_it_has() {
    let tempo = TempoServer::start();
    tempo.load(
        &phasetrace(&["export", "--out", "-", "--service", "shop"]).feed(fleet("v", 2, 1)).ok(),
    );
    let mut report = phasetrace(&["report", "--tempo", &tempo.url(), "--since", "2026-01-01"]);
    let ran = report.args(["--until", "2026-01-02", "--tool", "u", "--service", "shpo"]).run();
    assert!(ran.err.ends_with("; the tools are `t`; the services are `shop`\n"), "{}", ran.err);
}

#[test]
fn a_call_under_a_traceparent_counts_for_its_run() {
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let call = format!("tool_start c t=0 traceparent={parent}; tool_end c t=5");
    let whole = json_lines(&format!("run_start t=0; {call}; run_end t=9"));
    let stored = phasetrace(&["export", "--out", "-"]).feed(&whole).ok();
    assert_eq!(
        crate::support::Trace::from_otlp_json(&stored).one("execute_tool t").trace_id,
        parent[3..35]
    );
    for input in [&whole, &stored] {
        let report = answered(&["report"], input);
        assert_eq!([&report["agents"][0]["tool_ms"], &report["partial"]], [&json!(5), &json!([])]);
    }
}
