//! Hosts use the same call id again.

use insta::assert_snapshot;

use crate::support::Traced;

fn tree(script: &str) -> String {
    Traced::new().play("run_start t=0").play(script).play("run_end t=9000").finish().timed_tree()
}

#[test]
fn a_tool_start_is_a_duplicate_until_the_call_has_done_something() {
    let script = "tool_start c t=0; tool_start c t=1; c/a started@2; c/a running@4
                  tool_start c t=10; tool_end c t=20
                  tool_start c t=30; tool_end c t=40";
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..4 unfinished
        t/a 2..4 unfinished
      execute_tool t [c] 10..20 completed
      execute_tool t [c] 30..40 completed
    ");
}

#[test]
fn another_tool_is_another_call() {
    assert_snapshot!(tree("c/a started@0 t=0; c/a completed@5; c/a started@7 t=100 tool_name=u"), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..5 completed inferred
        t/a 0..5 completed
      execute_tool u [c] 93..9000 unfinished inferred
        u/a 100..9000 unfinished
    ");
}

#[test]
fn a_new_phase_whose_marker_went_down_is_a_new_call_only_if_it_began_afterwards() {
    let first = "c/a started@0 t=0; c/a completed@50 t=50";
    assert_snapshot!(tree(&format!("{first}; c/b started@10 t=60; c/b completed@20")), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..50 completed inferred
        t/a 0..50 completed
      execute_tool t [c] 50..70 completed inferred
        t/b 60..70 completed
    ");
    assert_snapshot!(tree(&format!("{first}; c/b started@10 t=59; c/b completed@20")), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..50 completed inferred
        t/a 0..50 completed
        t/b 10..20 completed
    ");
}

#[test]
fn an_announced_call_is_never_split_by_its_markers() {
    let script = "tool_start c t=0; c/a started@5; c/a completed@50; c/a started@0 t=900; c/a completed@2; tool_end c t=60";
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..60 completed
        t/a #2 0..2 completed
        t/a 5..50 completed
    ");
}

#[test]
fn after_a_call_has_ended_its_dispatch_time_tells_late_from_new() {
    let script = "tool_start c t=0; tool_end c t=100
                  c/late started@150 t=150; c/late completed@160
                  c/new started@5 t=200; c/new completed@9";
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..100 completed
        t/late 150..160 completed late
      execute_tool t [c] 195..204 completed inferred
        t/new 200..204 completed
    ");
}

#[test]
fn calls_that_share_an_id_and_an_instant_get_their_own_span_ids() {
    let twice = "tool_start c t=0; c/a started@0; c/a completed@0; tool_end c t=0; ".repeat(2);
    assert_snapshot!(tree(&twice), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..0 completed
        t/a 0..0 completed
      execute_tool t [c] 0..0 completed
        t/a 0..0 completed
    ");
}

#[test]
fn an_empty_id_means_the_tool_s_name_and_is_not_shown() {
    let script = r#"tool_start c tool_use_id="" t=0; t/a started@1; t/a completed@2; tool_end c tool_use_id="" t=3"#;
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..9000 completed
      execute_tool t 0..3 completed
        t/a 1..2 completed
    ");
}

#[test]
fn a_tool_that_keeps_failing_under_one_id_is_a_call_each_time() {
    let script = "tool_error c t=0; tool_error c t=10; tool_error c t=3000
                  tool_start d t=3500; tool_error d t=3600; tool_error d t=6000
                  tool_error d t=8500 duration_ms=500";
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..9000 completed
      execute_tool t [c] 0..0 failed (_OTHER) by id inferred
      execute_tool t [c] 3000..3000 failed (_OTHER) by id inferred
      execute_tool t [d] 3500..3600 failed (_OTHER) by id
      execute_tool t [d] 8000..8500 failed (_OTHER) by id inferred
    ");
}

#[test]
fn a_repeated_start_is_a_new_call_only_if_later_timestamps_say_so() {
    let tree = |rest| {
        let traced = Traced::new();
        traced.play("tool_start c t=0; c/a started@10 t=10; tool_start c t=500").play(rest);
        traced.finish().all("execute_tool t").len()
    };
    assert_eq!(tree("c/a completed@600 t=600; tool_end c t=700"), 1);
    assert_eq!(tree("c/a started@10 t=510; c/a completed@100 t=600; tool_end c t=700"), 2);
}
