//! `--where` and `--by`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::command::{Feed, answered, fields, phasetrace, reported};
use crate::support::fleet::fleet;
use crate::support::script::json_lines;

fn counts(report: &Value) -> Vec<String> {
    let groups = report["groups"].as_array().unwrap().iter();
    groups
        .map(|it| format!("{} {}", it["value"], fields(&it["phases"], &["phase", "count"])))
        .collect()
}

fn as_spans(events: &str) -> String {
    let mut export = phasetrace(&["export", "--out", "-"]);
    export.env("OTEL_RESOURCE_ATTRIBUTES", "service.version=7,region=far").feed(events).ok()
}

#[test]
fn a_group_is_the_report_of_its_value_and_together_they_are_the_whole() {
    let events = fleet("v", 400, 3);
    let mut grouped = answered(&["report", "--by", "region"], &events);
    assert_eq!(grouped, answered(&["report", "--by", "region"], &as_spans(&events)));

    let mut groups = grouped.as_object_mut().unwrap().remove("groups").unwrap();
    assert_eq!(grouped, reported(&events));
    assert_eq!(groups[0].as_object_mut().unwrap().remove("value").unwrap(), "eu");
    assert_eq!(groups[0], answered(&["report", "--where", "region=eu"], &events));
    assert_eq!([&groups[0]["phases"][0]["max_ms"], &groups[1]["phases"][0]["max_ms"]], [414, 139]);
}

#[test]
fn a_key_is_looked_up_on_the_span_then_its_call_its_run_and_its_resource() {
    let events = json_lines(
        r#"run_start metadata={"region":"run"} t=0; tool_start c metadata={"region":"call"} t=0
        c/own started@0 metadata={"region":"span"} t=0; c/own completed@1 t=1
        c/of_call started@1 t=1; c/of_call completed@2 t=2; tool_end c t=2
        d/of_run started@0 t=3; d/of_run completed@1 t=4; run_end t=5
        e/bare started@0 run_id=o t=6; e/bare completed@1 run_id=o t=7"#,
    );
    let (call, run, span) =
        (r#""call" [["of_call",1]]"#, r#""run" [["of_run",1]]"#, r#""span" [["own",1]]"#);
    let by = |key, input: &str| counts(&answered(&["report", "--by", key], input));
    assert_eq!(by("region", &events), [call, run, span, r#"null [["bare",1]]"#]);
    assert_eq!(by("phasetrace.metadata.region", &events), by("region", &events));
    assert_eq!(by("region", &as_spans(&events)), [call, r#""far" [["bare",1]]"#, run, span]);
    assert!(
        matches!(&by("service.version", &as_spans(&events))[..], [it] if it.starts_with("\"7\""))
    );
}

#[test]
fn a_phase_s_nested_metadata_counts_however_far_into_the_file() {
    assert_eq!(
        counts(&answered(&["report", "--by", "cache.hit"], &fleet("v", 400, 1))),
        [r#""false" [["embed",300]]"#, r#""true" [["embed",100]]"#, r#"null [["query",400]]"#]
    );
}

#[test]
fn values_of_one_key_are_alternatives_and_keys_must_all_hold() {
    let events = fleet("v1", 4, 1) + &fleet("v2", 6, 1) + &fleet("v3", 8, 1);
    let wanted = ["runs", "--where", "release=v1", "--where", "release=v2", "--where", "region=us"];
    assert_eq!(answered(&wanted, &events)["total"], 5);
}

#[test]
fn groups_are_bounded_and_do_not_depend_on_the_order() {
    let spans = as_spans(&fleet("v", 130, 1));
    let by_run = |input: &str| answered(&["report", "--by", "phasetrace.run.id"], input);
    let report = by_run(&spans);
    assert_eq!(report, by_run(&fleet("v", 130, 1)));
    assert_eq!(counts(&report)[100..], [r#""_other" [["query",30],["embed",30]]"#]);
}

#[test]
fn runs_that_stay_open_to_the_end_still_give_their_key_to_every_phase() {
    let call = json_lines("c/p started@0; c/p completed@1").replace("\"c\"", "\"ID\"");
    let calls: String = (0..45_000).map(|n| call.replace("ID", &n.to_string())).collect();
    let events = calls + &json_lines(r#"run_end metadata={"region":"eu"}"#);
    assert_eq!(
        counts(&answered(&["report", "--by", "region"], &events)),
        [r#""eu" [["p",45000]]"#]
    );
}

#[test]
fn a_late_span_has_its_run_s_key() {
    let events = json_lines(
        r#"run_start metadata={"region":"eu"} t=0; run_end t=1; c/p started@0 t=5; c/p completed@1 t=6"#,
    );
    let report = answered(&["report", "--by", "region"], &events);
    assert_eq!(
        (counts(&report), &report["partial"]),
        (vec![r#""eu" [["p",1]]"#.to_owned()], &json!([]))
    );
}

#[test]
fn a_mistake_is_answered_with_what_there_is() {
    let said = [
        &["report", "--by", "regoin"][..],
        &["report", "--where", "region=ue"],
        &["runs", "--where", "cache.hti=true"],
        &["report", "--tool", "t", "--tool", "u"],
        &["compare", "--by", "region", "--base", "eu", "--new", "ap"],
    ];
    assert_snapshot!(said.map(|args| phasetrace(args).feed(fleet("v", 3, 1)).err).concat(), @r"
    warning: nothing has the key `regoin`; the keys are `cache.hit`, `region`, `release`
    warning: nothing has region `ue`; the values are `eu`, `us`
    warning: nothing has the key `cache.hti`; the keys are `cache.hit`, `region`, `release`
    warning: nothing has tool `u`; the tools are `t`
    error: nothing has region `ap`; the values are `eu`, `us`
    ");
}

#[test]
fn the_values_with_the_most_time_get_the_groups() {
    let call = |n: u64| {
        let took = if n == 149 { 5_000 } else { 10 };
        json_lines(&format!(
            r#"tool_end c{n} t={} duration_ms={took} metadata={{"k":"v{n:03}"}}"#,
            10_000 * (n + 1)
        ))
    };
    let report = answered(&["report", "--by", "k"], &(0..150).map(call).collect::<String>());
    let group =
        |value: &str| report["groups"].as_array().unwrap().iter().find(|it| it["value"] == value);
    assert_eq!(group("v149").unwrap()["tools"][0]["total_ms"], 5_000);
    assert_eq!(group("_other").unwrap()["tools"][0]["calls"], 50);
}

#[test]
fn metadata_that_is_no_object_is_found_on_every_attempt() {
    let attempt =
        |n| json_lines(&format!("c{n}/a started@0 t={n} metadata=7; c{n}/a completed@1 t={n}"));
    let report = answered(
        &["report", "--by", "phasetrace.metadata"],
        &(0..2_000).map(attempt).collect::<String>(),
    );
    assert_eq!(
        json!([report["groups"][0]["value"], report["groups"][0]["phases"][0]["count"]]),
        json!(["7", 2_000])
    );
}
