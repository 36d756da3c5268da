//! Model calls, and the context of runs and calls.

use insta::assert_snapshot;
use opentelemetry::trace::SpanKind;
use phasetrace::event::{Event, ModelStart, Usage};
use phasetrace::{Anomaly, Failure};
use serde_json::json;

use crate::support::Traced;
use crate::support::script::events;

fn tree(script: &str) -> String {
    Traced::new().play(script).finish().timed_tree()
}

const WHOLE: &str = r#"run_start t=0 agent=a conversation_id=thread
    model_start m t=10 provider=anthropic metadata={"try":1}
    model_end m t=900 model=x-2026 first_chunk_ms=250 input_tokens=100 output_tokens="20" cache_read_tokens=60 cache_write_tokens=5.0 reasoning_tokens=7
    run_end t=1000"#;

#[test]
fn a_model_call_follows_the_conventions() {
    let traced = Traced::new();
    let trace = traced.play(WHOLE).finish();
    assert_eq!(
        json!(trace.one("chat x").attributes),
        json!({
            "gen_ai.operation.name": "chat", "gen_ai.provider.name": "anthropic",
            "gen_ai.request.model": "x", "gen_ai.response.model": "x-2026",
            "gen_ai.response.time_to_first_chunk": 0.25,
            "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 20,
            "gen_ai.usage.cache_read.input_tokens": 60, "gen_ai.usage.cache_write.input_tokens": 5,
            "gen_ai.usage.reasoning.output_tokens": 7,
            "gen_ai.agent.name": "a", "gen_ai.conversation.id": "thread",
            "phasetrace.run.id": "r", "phasetrace.outcome": "completed", "phasetrace.metadata.try": 1,
        })
    );
    assert_eq!(trace.one("invoke_agent a").get("gen_ai.conversation.id"), "thread");
    assert_eq!(traced.kinds(), [SpanKind::Client, SpanKind::Internal]);
}

#[test]
fn its_events_are_written_as_they_are_read() {
    for json in events(WHOLE) {
        let event: Event = serde_json::from_value(json).unwrap();
        assert_eq!(serde_json::to_string(&event).unwrap().parse::<Event>().unwrap(), event);
    }
    let wrong = r#"{"type": "model_end", "model_call_id": 1, "input_tokens": -4}"#.parse::<Event>();
    assert_eq!(
        wrong.unwrap_err().to_string(),
        "`input_tokens` must be a whole number, not below 0"
    );
}

#[test]
fn an_end_with_a_model_and_a_duration_is_enough_even_if_its_id_repeats() {
    let ends =
        "model_end m t=100 model=x duration_ms=100; model_end m t=100 model=x duration_ms=100
        model_end m t=400 model=x duration_ms=200; model_end n t=500";
    assert_snapshot!(tree(ends), @r"
    invoke_agent 0..500 completed inferred
      chat x 0..100 completed
      chat x 200..400 completed
      chat 500..500 completed inferred
    ");
}

#[test]
fn one_that_a_tool_makes_is_under_its_call_and_may_share_its_id() {
    let script = "c/a started@0 t=0; c/a completed@5 t=5; model_start c t=10 tool_use_id=c
        model_end c t=90 error=overloaded error_type=529";
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..90 completed inferred
      execute_tool t [c] 0..90 completed inferred
        t/a 0..5 completed
        chat x 10..90 failed (529)
    ");
}

#[test]
fn it_ends_with_its_call_or_its_run_and_may_be_late() {
    let script = "run_start t=0; tool_start c t=0; model_start m t=1 tool_use_id=c; tool_end c t=5
        model_start n t=6; run_end t=9 outcome=cancelled; model_start o t=10; model_end o t=20";
    assert_snapshot!(tree(script), @r"
    invoke_agent 0..9 cancelled
      execute_tool t [c] 0..5 completed
        chat x 1..5 unfinished
      chat x 6..9 cancelled
      chat x 10..20 completed late
    ");
}

#[test]
fn a_tool_s_error_never_lands_on_it() {
    let traced = Traced::new();
    traced.play("model_start m model=t; tool_error; tool_error tool_use_id=m; model_end m");
    assert_eq!(traced.finish().one("chat t").get("phasetrace.outcome"), "completed");
    assert_eq!(traced.sink.stats().count(Anomaly::UnmatchedError), 1);
}

#[test]
fn a_guard_times_its_first_chunk_and_is_cancelled_when_dropped() {
    let traced = Traced::new();
    let run = traced.sink.run("r");
    let (whole, dropped) = (run.model_call("whole"), run.model_call("whole"));
    whole.chunk();
    let first = std::time::Instant::now();
    std::thread::sleep(std::time::Duration::from_millis(2));
    whole.chunk();
    let after_first = first.elapsed();
    whole.set_usage(Usage::new(9, 2));
    whole.complete();
    drop(dropped);
    let call = run.call("t");
    call.model_call("inner").fail(Failure::new("token=abcdef123456").with_error_type("auth"));
    call.complete();
    run.complete();

    let trace = traced.finish();
    assert_snapshot!(trace.tree(), @r"
    invoke_agent completed
      chat whole completed
      chat whole cancelled
      execute_tool t completed
        chat inner failed (auth)
    ");
    let whole = trace.all("chat whole")[0];
    let first_chunk = whole.get("gen_ai.response.time_to_first_chunk").as_f64().unwrap();
    assert!(first_chunk <= (whole.duration() - after_first).as_secs_f64());
    assert_eq!(whole.get("gen_ai.usage.input_tokens"), 9);
    assert_eq!(trace.one("chat inner").error.as_deref(), Some("token=[redacted]"));
}

#[test]
fn outside_a_run_it_is_under_its_guarded_call_or_a_trace_of_its_own() {
    let traced = Traced::new();
    let call = traced.sink.call(phasetrace::event::ToolStart::new("", "c", "t"));
    call.model_call("x").complete();
    call.complete();
    traced.sink.model_call(ModelStart::new("", "m", "y")).complete();
    assert_snapshot!(traced.finish().tree(), @r"
    execute_tool t [c] completed
      chat x completed
    chat y completed
    ");
}

#[test]
fn runs_and_calls_keep_their_metadata_apart_from_an_error_s() {
    let script = r#"run_start metadata={"region":"eu","n":1}; tool_start c metadata={"api_key":"k"}
        tool_error c metadata={"status":503}; tool_start d; tool_end d metadata={"rows":3}
        run_end metadata={"n":2}"#;
    let trace = Traced::new().play(script).finish();
    assert_eq!(trace.one("invoke_agent").metadata(), json!({"region": "eu", "n": 2}));
    let [failed, completed] = trace.all("execute_tool t")[..] else { panic!() };
    assert_eq!(failed.metadata(), json!({"api_key": "[redacted]"}));
    assert_eq!(failed.event_metadata("exception"), [json!({"status": 503})]);
    assert_eq!(completed.metadata(), json!({"rows": 3}));
}

#[test]
fn guards_of_runs_and_calls_take_metadata() {
    let traced = Traced::new();
    let run = traced.sink.run("r");
    let call = run.call("t");
    call.set_metadata(json!({"rows": 3}));
    call.fail(Failure::new("no").with_metadata(json!({"status": 503})));
    run.set_metadata(json!({"turns": 2}));
    run.fail(Failure::new("no").with_metadata(json!({"cause": "tool"})));

    let trace = traced.finish();
    assert_eq!(trace.one("invoke_agent").metadata(), json!({"turns": 2, "cause": "tool"}));
    assert_eq!(trace.one("execute_tool t").metadata(), json!({"rows": 3}));
}
