//! `compare`, and the gates.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::command::{Feed, Ran, answered, fields, phasetrace, saved};
use crate::support::fleet::fleet;
use crate::support::tempo::TempoServer;

fn compare(base: &str, new: &str, flags: &[&str]) -> Ran {
    let [base, new] = [base, new].map(saved);
    phasetrace(&["compare", "--fail-on-regression"])
        .args([base.path(), new.path()])
        .args(flags)
        .run()
}

#[test]
fn the_first_line_names_what_is_slower_and_the_phase_that_explains_it() {
    let both = fleet("v1", 60, 1) + &fleet("v2", 60, 2);
    let args =
        ["compare", "--by", "release", "--base", "v1", "--new", "v2", "--where", "region=eu"];
    assert_snapshot!(phasetrace(&args).feed(&both).ok().lines().next().unwrap(), @"a is slower (p50 156ms → 272ms, +74%); the phase that adds most is t/query (p50 116ms → 232ms, +100%).");

    let changes = &answered(&args, &both)["changes"];
    assert_eq!(
        fields(changes, &["kind", "name", "verdict"]),
        json!([
            ["phase", "t/query", "slower"],
            ["tool", "t", "slower"],
            ["agent", "a", "slower"],
            ["phase", "t/embed", "same"],
        ])
    );
    assert_eq!([&changes[0]["base"]["p50_ms"], &changes[0]["new"]["p50_ms"]], [116, 232]);
}

#[test]
fn a_gate_fails_on_a_regression_and_never_passes_on_nothing() {
    let (usual, slow) = (fleet("v", 200, 1), fleet("v", 200, 2));
    let failing = usual.replace(r#""type":"tool_end""#, r#""type":"tool_end","error":"no""#);
    let torn = format!("{usual}{}", &usual[..40]);
    for (new, flags, status, said) in [
        (&usual, &[][..], 0, "No change was found in 4 rows."),
        (&slow, &[], 3, "a is slower"),
        (&slow, &["--threshold", "150%"], 0, "No change"),
        (&failing, &[], 3, "t fails more (10% → 100%)."),
        (&fleet("v", 5, 9), &[], 1, "Nothing can be judged"),
        (&String::new(), &[], 1, "Nothing can be judged"),
        (&torn, &[], 1, "No change"),
    ] {
        let ran = compare(&usual, new, flags);
        assert!(ran.status == Some(status) && ran.out.starts_with(said), "{ran:?}");
    }
    assert!(compare(&slow, &usual, &[]).ok().starts_with("No regression was found, and"));
    assert_eq!(compare(&usual, &usual, &["--threshold", "0.1"]).status, Some(2));
}

#[test]
fn a_row_on_one_side_is_added_or_removed() {
    let base = fleet("v", 20, 1);
    let csv = compare(&base, &base.replace("embed", "encode"), &["--format", "csv"]).ok();
    assert!(csv.contains("\nphase,t/encode,added,,,,,,,,20,0,0,20,20,20,20,false\n"), "{csv}");
    assert!(csv.contains("\nphase,t/embed,removed,20,"), "{csv}");
}

#[test]
fn a_budget_is_kept_broken_or_cannot_be_judged() {
    let events = fleet("v", 40, 1);
    for (budget, status, said) in [
        ("t/query:max<140ms", 0, ""),
        ("t/query:max<=139ms", 0, ""),
        ("t/query:max<139ms", 3, "t/query:max<139ms is broken, at 139ms"),
        ("a : p95 < 0.2s", 0, ""),
        ("t:failed<=10%", 0, ""),
        ("t:failed<4", 3, "is broken, at 4"),
        ("t/qeury:p50<1s", 1, "names no row; the rows are `a`, `t/embed`, `t/query`, `t`"),
        ("t:p90<1s", 2, "the figures are p50, p95, p99, max and failed"),
        ("t:p50<300", 2, "with its unit"),
    ] {
        let ran = phasetrace(&["report", "--budget", budget]).feed(&events);
        assert!(ran.status == Some(status) && ran.err.contains(said), "{budget}: {}", ran.err);
    }
    let torn = format!("{events}{}", &events[..40]);
    let on_torn = |budget| phasetrace(&["report", "--budget", budget]).feed(&torn).status;
    assert_eq!([on_torn("t:p50<1s"), on_torn("t:p50<1ms")], [Some(1), Some(3)]);
}

#[test]
fn a_gate_on_tempo_leaves_out_the_seconds_that_tempo_hides() {
    let tempo = TempoServer::start();
    tempo.load(&phasetrace(&["export", "--out", "-"]).feed(fleet("v", 3, 1)).ok());
    let report = || phasetrace(&["report", "--tempo", &tempo.url(), "--since", "2026-01-01"]);
    assert!(report().run().ok().contains("may be partial"));
    report().args(["--budget", "t:p50<1s"]).run().ok();
}
