//! `explain`.

use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::command::{Feed, answered, fields, phasetrace};
use crate::support::fleet::fleet;
use crate::support::script::json_lines;
use crate::support::spans::{Made, otlp, run};

fn explained(spans: &[Made]) -> Value {
    answered(&["explain"], &otlp(spans))
}

fn times(list: &Value) -> impl Iterator<Item = u64> {
    list.as_array().unwrap().iter().map(|row| row["ms"].as_u64().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Each span is a call, a phase or a sub-agent, at any time, under any earlier span.
    #[test]
    fn the_path_adds_up_to_the_run_in_any_order(
        shapes in prop::collection::vec((any::<prop::sample::Index>(), 0..3, 0..110_u64, 0..60_u64, any::<bool>()), 1..30),
        turn: prop::sample::Index,
    ) {
        let mut spans = vec![run("r", 5, 105)];
        for ((parent, kind, start, length, has_failed), id) in shapes.into_iter().zip(2..) {
            let (parent, end) = (parent.get(&spans), start + length);
            let span = match kind {
                0 => parent.call(id, &format!("t{}", id % 4), start, end),
                1 => parent.attempt(id, &format!("p{}", id % 3), start, end),
                _ => parent.run(id, &format!("sub{id}"), start, end),
            };
            spans.push(if has_failed { span.failed("io", "") } else { span });
        }
        let whole = explained(&spans);
        let total = whole["total_ms"].as_u64().unwrap();
        prop_assert!(total >= 100 && times(&whole["path"]).sum::<u64>() == total);
        prop_assert!(times(&whole["lost"]).sum::<u64>() <= total);
        spans.reverse();
        let turn = turn.index(spans.len());
        spans.rotate_left(turn);
        prop_assert_eq!(explained(&spans), whole);
    }

    #[test]
    fn serial_steps_keep_their_lengths(steps in prop::collection::vec((0..3_u64, 1..90_u64), 1..12)) {
        let (run, mut now, mut truth) = (run("r", 0, 2_000), 0, Vec::new());
        let mut spans = vec![run.call(2, "t", 0, 1_900), run];
        for ((gap, length), id) in steps.into_iter().zip(3..) {
            spans.push(spans[0].attempt(id, &format!("p{id}"), now + gap, now + gap + length));
            truth.push(json!([format!("t/p{id}"), length]));
            now += gap + length;
        }
        let path = fields(&explained(&spans)["path"], &["name", "ms"]);
        prop_assert!(truth.iter().all(|row| path.as_array().unwrap().contains(row)));
    }
}

#[test]
fn of_parallel_calls_only_the_last_to_end_and_what_came_before_it_count() {
    let run = run("r", 0, 1_000);
    let calls = [("a", 0, 500), ("b", 100, 900), ("c", 200, 800)].into_iter().zip(2..);
    let mut spans: Vec<_> =
        calls.map(|((tool, start, end), id)| run.call(id, tool, start, end)).collect();
    spans.push(run);
    assert_eq!(
        fields(&explained(&spans)["path"], &["kind", "name", "ms", "excess_ms"]),
        json!([
            ["tool", "b", 800, null],
            ["agent", "(unnamed)", 100, null],
            ["tool", "a", 100, null]
        ])
    );
}

#[test]
fn it_opens_with_the_step_and_with_what_the_slow_runs_share() {
    let events = fleet("v", 60, 4);
    let first_line =
        |args: &[&str]| phasetrace(args).feed(&events).ok().lines().next().unwrap().to_owned();
    assert_snapshot!(first_line(&["explain"]), @"The slowest fifth of the runs took 560ms on average, 387ms more than usual for a. Nearly all of that is the phase t/query. 100% of the slow runs of a have region=eu, against 38% of the rest.");
    assert_snapshot!(first_line(&["explain", "--run", "v-2"]), @"This run took 496ms, 317ms more than usual for a. Nearly all of that is the phase t/query.");
    assert_snapshot!(first_line(&["explain", "--run", "v-1"]), @"This run took 147ms, which is not much more than usual for a. Most of the time is the phase t/query.");
    assert_eq!(
        fields(
            &answered(&["explain"], &events)["traits"],
            &["of", "key", "value", "runs", "share"]
        ),
        json!([["slow", "region", "eu", 12, 1.0]])
    );
    let one = answered(&["explain", "--run", "v-2", "--where", "region=us"], &events);
    assert_eq!(
        fields(&one["path"], &["name", "ms", "usual_ms", "excess_ms"])[0],
        json!(["t/query", 456, 121, 335])
    );
    assert_eq!(
        answered(&["explain", "--run", "v-2"], &fleet("v", 5, 4))["path"][0]["usual_ms"],
        json!(null)
    );
    assert!(
        phasetrace(&["explain", "--run", "nope"]).feed(&events).failure(1).contains("not found")
    );
    assert!(phasetrace(&["explain"]).run().ok().starts_with("No runs were found."));
}

#[test]
fn uniform_runs_seldom_have_a_trait() {
    let has_trait = |&seed: &u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut made = |n: u64| {
            let run =
                run(&format!("r{n}"), 0, random.u64(100..900)).with("request.id", n.to_string());
            let keys = [("tenant", 3), ("region", 2), ("plan", 4), ("user", 20), ("host", 6)];
            let run = keys
                .into_iter()
                .fold(run, |run, (key, values)| run.with(key, random.u8(..values).to_string()));
            if random.u8(..5) == 0 { run.failed("io", "") } else { run }
        };
        explained(&(0..60).map(&mut made).collect::<Vec<_>>())["traits"] != json!([])
    };
    assert!((0..100).filter(has_trait).count() <= 5);
}

#[test]
fn lost_time_counts_each_instant_once_and_our_hosts_export_no_arguments() {
    let events = json_lines(
        r#"run_start t=0; tool_start c args={"q":"private"} t=0; c/send started@0 t=0; c/send failed@20 t=20
        c/send started@120 t=120; c/send failed@150 t=150; tool_error c t=160
        tool_start d args={"q":"other"} t=200; tool_end d t=300; tool_start e args={"q":"private"} t=300
        tool_start f tool_name=u t=350; tool_end e t=400; tool_end f tool_name=u outcome=cancelled t=450; run_end t=500"#,
    );
    let spans = phasetrace(&["export", "--out", "-"]).feed(&events).ok();
    assert!(!spans.contains("private"));
    for input in [&events, &spans] {
        assert_eq!(
            fields(&answered(&["explain"], input)["lost"], &["cause", "name", "count", "ms"]),
            json!([
                ["cut_off", "u", 1, 100],
                ["backoff", "t/send", 1, 100],
                ["failed", "t/send", 2, 50],
                ["repeated", "t", 1, 50],
                ["failed", "t", 1, 10],
            ])
        );
    }
}

#[test]
fn a_trait_in_the_metadata_of_phases_is_found_in_a_sample_of_many_runs() {
    let run = |n: u64| {
        let (id, took) =
            (format!("run_id=r{n}"), if n.is_multiple_of(5) { 500 } else { 100 + n % 7 });
        format!(
            r#"c/p started@0 {id} t={n} metadata={{"shard":"s{}"}}; c/p completed@{took} {id} t={};"#,
            n % 5,
            n + took
        )
    };
    let traits =
        &answered(&["explain"], &json_lines(&(0..3_000).map(run).collect::<String>()))["traits"];
    assert_eq!(
        fields(traits, &["key", "value", "share", "share_of_rest"]),
        json!([["shard", "s0", 1.0, 0.0]])
    );
}
