//! `compare`, and the gates.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::command::{Feed, Ran, answered, fields, phasetrace, saved};
use crate::support::fleet::fleet;
use crate::support::script::json_lines;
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
    assert_snapshot!(phasetrace(&args).feed(&both).ok().lines().next().unwrap(), @"t/query is slower (p50 116ms → 232ms). So is a (p50 156ms → 272ms).");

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
        (&slow, &[], 3, "t/query is slower (p95 137ms → 268ms), only for region=eu."),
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
    assert!(
        csv.contains("\nphase,t/encode,added,,,,,,,,20,0,0,20,20,20,20,false,,,0,0,\n"),
        "{csv}"
    );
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

/// `runs` runs, each as `script` gives it for its number and for the fields that place a time in it.
fn runs(runs: u64, script: impl Fn(u64, &dyn Fn(u64) -> String) -> String) -> String {
    let run = |n| script(n, &|millis| format!("run_id=r{n} t={}", n * 100_000 + millis)) + ";";
    json_lines(&(0..runs).map(run).collect::<String>())
}

#[test]
fn runs_that_hang_fail_the_gates() {
    let ending = |end: &'static str| {
        runs(200, |n, at| match (n % 5, end) {
            (0, _) | (_, "completed") => {
                format!("run_start agent=a {}; run_end {}", at(0), at(100))
            }
            (_, "never") => format!("run_start agent=a {}", at(0)),
            _ => format!("run_start agent=a {}; run_end outcome={end} {}", at(0), at(60_000)),
        })
    };
    for (end, status, said) in [("cancelled", 3, "is broken, at 60s"), ("never", 1, "is undecided")]
    {
        let ran = compare(&ending("completed"), &ending(end), &[]);
        assert!(
            ran.status == Some(3) && ran.out.starts_with("a is cut off more (0% → 80%)."),
            "{ran:?}"
        );
        let ran = phasetrace(&["report", "--budget", "a:max<1s"]).feed(ending(end));
        assert!(ran.status == Some(status) && ran.err.contains(said), "{ran:?}");
    }
    let few = runs(100, |n, at| {
        format!(
            "run_start agent=a {}; run_end {}",
            at(0),
            if n > 0 { at(9) } else { "run_id=x t=0".into() }
        )
    });
    phasetrace(&["report", "--budget", "a:p95<1s"]).feed(few).ok();
}

#[test]
fn an_error_that_fits_several_calls_counts_against_its_tool() {
    let events = json_lines(
        "tool_start c t=0; tool_start d t=0; tool_error t=1; tool_end c t=2; tool_end d t=2",
    );
    let ran = phasetrace(&["report", "--budget", "t:failed<1"]).feed(events);
    assert!(ran.status == Some(3) && ran.err.contains("is broken, at 1"), "{ran:?}");
}

#[test]
fn the_step_that_adds_most_is_blamed_whatever_its_kind() {
    let side = |millis: u64, phase: bool| {
        runs(20, |_, at| {
            let phase = if phase {
                format!(
                    "d/p started@0 tool_name=u {}; d/p completed@2 tool_name=u {}",
                    at(0),
                    at(2)
                )
            } else {
                String::new()
            };
            let other = format!(
                "tool_start d tool_name=u {}; {phase}; tool_end d tool_name=u {}",
                at(0),
                at(9)
            );
            format!(
                "run_start agent=a {}; {other}; tool_start c {}; tool_end c {}; run_end {3}",
                at(0),
                at(10),
                at(10 + millis),
                at(10 + millis)
            )
        })
    };
    let ran = compare(&side(1_000, false), &side(10_000, true), &[]);
    assert!(ran.out.starts_with("t is slower (p50 1s → 10s). So is a "), "{}", ran.out);
}

#[test]
fn a_run_is_one_unit_of_evidence_and_without_runs_a_call_is() {
    let side = |count: u64, slow: u64, is_inferred: bool| {
        runs(count, |n, at| {
            let length = if n < slow { 200 } else { 100 };
            let call = |id: u64| {
                format!(
                    "tool_start c{id} {}; tool_end c{id} {};",
                    at(id * 300),
                    at(id * 300 + length)
                )
            };
            let calls: String = (0..50).map(call).collect();
            if is_inferred {
                calls
            } else {
                format!("run_start {}; {calls} run_end {}", at(0), at(20_000))
            }
        })
    };
    let ran = compare(&side(20, 8, false), &side(20, 12, false), &[]);
    assert!(ran.ok().starts_with("No regression was shown, but t is unclear (p50 100ms → 200ms)"));
    assert_eq!(compare(&side(9, 0, false), &side(9, 9, false), &[]).status, Some(1));
    let ran = compare(&side(1, 0, true), &side(1, 1, true), &[]);
    assert!(ran.status == Some(3) && ran.out.contains("each call is a unit"), "{ran:?}");
}

#[test]
fn the_first_line_tells_what_the_verdicts_do_not() {
    let side = |calls: u64, tool: &str, hung: u64| {
        runs(30, |n, at| {
            let call = |id: u64| {
                format!(
                    "tool_start c{id} tool_name={tool} {}; tool_end c{id} tool_name={tool} {};",
                    at(id * 100),
                    at(id * 100 + 100)
                )
            };
            let end = if n < hung { String::new() } else { format!("run_end {}", at(calls * 100)) };
            format!(
                "run_start agent=a {}; {} {end}",
                at(0),
                (0..calls).map(call).collect::<String>()
            )
        })
    };
    for (new, said) in [
        (
            side(4, "t", 0),
            "a is slower (p50 100ms → 400ms). t is called more often (1.0 → 4.0 times a run).",
        ),
        (
            side(1, "t", 3),
            "No regression was shown, but a is cut off more (0% → 10%): that may be chance",
        ),
        (
            side(1, "u", 0),
            "No change was found in 1 row. Not judged, since only one side has each: 2 rows.",
        ),
    ] {
        let ran = compare(&side(1, "t", 0), &new, &[]);
        assert!(ran.out.starts_with(said), "{}", ran.out);
    }
}
