//! Errors, and the signals that entelix sends as errors.

use std::time::Duration;

use entelix_core::{Error, ExecutionContext, RunBudget};
use insta::assert_snapshot;
use serde_json::json;

use crate::agent::*;
use crate::support::Traced;

#[tokio::test]
async fn an_error_fails_the_open_phase_and_carries_its_envelope() {
    let traced = Traced::new();
    let throttled = starting(async |_| {
        Err(Error::provider_http(429, "slow down").with_retry_after(Duration::from_secs(7)))
    });
    run(&agent(&traced.sink, throttled)).await.unwrap();

    let trace = traced.ended();
    assert_snapshot!(trace.tree(), @r"
    invoke_agent main completed
      execute_tool t [c] failed (rate_limit) by id
        t/a failed (rate_limit)
    ");
    let call = trace.one("execute_tool t");
    assert!(call.error.as_ref().unwrap().ends_with("slow down"));
    assert_eq!(
        call.event_metadata("exception"),
        [json!({
            "error_kind": "rate_limit", "error_code": "rate_limited", "error_class": "client",
            "provider_status": 429, "retry_after_secs": 7,
        })]
    );
}

#[tokio::test]
async fn cancelling_is_no_error() {
    let traced = Traced::new();
    let cancelling = starting(async |ctx| {
        ctx.cancellation().cancel();
        Err(Error::Cancelled)
    });
    run(&agent(&traced.sink, cancelling)).await.unwrap_err();
    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent main cancelled
      execute_tool t [c] cancelled
        t/a cancelled
    ");
}

#[tokio::test]
async fn a_tool_that_pauses_for_a_person_is_interrupted() {
    let traced = Traced::new();
    run(&agent(&traced.sink, starting(async |_| entelix_core::interrupt(json!("may I?")))))
        .await
        .unwrap_err();
    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent main interrupted
      execute_tool t [c] interrupted
        t/a interrupted
    ");
}

#[tokio::test]
async fn a_deadline_is_a_failure_of_its_own_type() {
    let traced = Traced::new();
    run(&agent(&traced.sink, starting(async |_| Err(Error::DeadlineExceeded)))).await.unwrap();
    assert_eq!(traced.ended().one("execute_tool t").get("error.type"), "deadline_exceeded");
}

#[tokio::test]
async fn a_spent_budget_fails_the_run_with_no_call() {
    let traced = Traced::new();
    let ctx =
        ExecutionContext::new().with_run_budget(RunBudget::unlimited().with_tool_calls_limit(0));
    agent(&traced.sink, simple_tool()).execute(question(), &ctx).await.unwrap_err();
    assert_snapshot!(traced.ended().tree(), @"invoke_agent main failed (tool_error_terminal)");
}

#[tokio::test]
async fn a_schema_error_does_not_quote_the_argument() {
    let mut messages = Vec::new();
    for schema in [
        json!({"properties": {"task": {"type": "integer"}}}),
        json!({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        json!({"not": {"type": "object"}}),
        json!({"properties": {"task": false}}),
        json!({"properties": {"task": {"const": "x"}}}),
        json!({"required": ["path"]}),
    ] {
        let (traced, mut strict) = (Traced::new(), simple_tool());
        strict.metadata.input_schema = schema;
        run(&agent(&traced.sink, strict)).await.unwrap();
        let message = traced.ended().one("execute_tool t").error.clone().unwrap();
        messages.push(message.split_once("validation ").unwrap().1.to_owned());
    }
    assert_snapshot!(messages.join("\n"), @r#"
    at '/task': the value is not of type "integer"
    at '': the value is not valid under any of the schemas listed in the 'anyOf' keyword
    at '': {"type":"object"} is not allowed for the value
    at '/task': False schema does not allow the value
    at '/task': "x" was expected
    at '': "path" is a required property
    "#);
}
