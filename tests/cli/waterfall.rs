//! How runs are drawn.

use opentelemetry::KeyValue;

use crate::support::command::{Feed, phasetrace};
use crate::support::spans::{Made, otlp, run};

fn drawn(spans: &[Made], flags: &[&str]) -> String {
    phasetrace(&["show"]).args(flags).feed(otlp(spans)).ok()
}

fn eventful_run() -> Vec<Made> {
    let mut run = run("run-7", 0, 12_000);
    run.data.name = "invoke_agent planner".into();
    let search = run.call(2, "search", 100, 4_000).with("gen_ai.tool.call.id", "call_1");
    let retry = search.attempt(4, "fetch", 1_600, 3_200).with("phasetrace.phase.attempt", 2);
    let delegate = run.call(7, "delegate", 4_200, 9_000);
    let reader = delegate.run(8, "run-8", 4_300, 8_800);
    let message = "the archive could not be read because its index points past the end of the file, \
                   and no mirror had a copy\n\x1b[31m";
    let read = (reader.call(9, "read_archive_from_cold_storage", 4_400, 8_000))
        .failed("corrupt", message)
        .exception(vec![KeyValue::new("phasetrace.metadata.offset", 4096)]);
    let deploy = run
        .call(10, "deploy", 9_500, 12_000)
        .outcome("unfinished")
        .with("phasetrace.inferred", true);
    vec![
        (search.attempt(3, "fetch", 100, 1_600).failed("timeout", ""))
            .with("phasetrace.metadata.host", "example.org"),
        retry.foreign(5, "GET /index", 1_650, 3_100),
        (search.attempt(6, "rank", 4_100, 4_100).with("phasetrace.late", true))
            .with("phasetrace.inferred", true),
        retry,
        search,
        read,
        reader,
        delegate,
        deploy,
        run,
    ]
}

#[test]
fn a_run_is_drawn_the_same_in_any_order() {
    let spans = eventful_run();
    let drawing = drawn(&spans, &[]);
    let backwards_twice: Vec<_> = spans.iter().rev().chain(&spans).cloned().collect();
    assert_eq!(drawn(&backwards_twice, &["--run", "run-7"]), drawing);
    assert!(drawing.lines().all(|line| line.chars().count() <= 100), "{drawing}");
    insta::assert_snapshot!(drawing);
}

#[test]
fn a_run_inside_another_trace_is_drawn_alone() {
    let drawing = drawn(&eventful_run(), &["--run", "run-8"]);
    assert!(drawing.starts_with("run run-8 · trace "), "{drawing}");
    assert!(drawing.contains("parent not shown") && !drawing.contains("planner"), "{drawing}");
}

#[test]
fn orphans_cycles_and_second_roots_are_all_drawn() {
    let first = run("a", 0, 100);
    let hen = first.foreign(5, "", 0, 0).foreign(6, "hen", 10, 20);
    let mut second_root = first.child(2, "invoke_agent", 150, 200);
    second_root.data.parent_span_id = opentelemetry::SpanId::INVALID;
    let spans = [
        run("b", 500, 500),
        first.call(3, "lost", 0, 0).attempt(4, "orphan", 30, 60),
        hen.foreign(5, "egg", 12, 18),
        first.foreign(7, "", 0, 0).foreign(7, "own parent", 90, 80),
        hen,
        second_root,
        first,
    ];
    insta::assert_snapshot!(drawn(&spans, &[]));
}

#[test]
fn deep_nesting_neither_overflows_the_stack_nor_the_line() {
    let chain = (2..20_000).scan(run("r", 0, 9), |parent, id| {
        *parent = parent.foreign(id, "step", 0, 9);
        Some(parent.clone())
    });
    let drawing = drawn(&chain.collect::<Vec<_>>(), &[]);
    assert!(drawing.contains("depth 19997\n"));
    let indents = drawing.lines().filter_map(|line| line.find("└step"));
    assert!(indents.take(20).eq(0..20));
    assert!(drawing.lines().all(|line| line.chars().count() <= 100));
}

#[test]
fn wrappers_are_folded_unless_they_are_asked_for() {
    let saved = "tests/agents/saved/langgraph_openinference.jsonl.gz";
    let has_node =
        |flags: &[&str]| phasetrace(&["show", saved]).args(flags).run().ok().contains("─ tools ");
    assert_eq!([has_node(&[]), has_node(&["--unfold"])], [false, true]);
}
