//! Guards for hosts that have no events of their own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use insta::assert_snapshot;
use phasetrace::event::{Outcome, RunStart, ToolStart};
use phasetrace::{Anomaly, Failure, Sink};
use serde_json::json;

use crate::support::Traced;

#[test]
fn a_run_with_a_retried_phase_and_a_failed_call() {
    let traced = Traced::new();
    let run = traced.sink.run(RunStart::new("r").with_agent("helper"));
    let call = run.call("search");
    call.phase("fetch").fail(Failure::new("timed out").with_error_type("timeout"));
    let fetch = call.phase("fetch");
    fetch.set_metadata(json!({"page": 1, "hits": 0}));
    fetch.progress(json!({"done": 0.5}));
    fetch.set_metadata(json!({"hits": 7}));
    fetch.complete();
    call.complete();
    let call = run.call("write");
    let open = call.phase("open");
    call.fail(Failure::new("disk full").with_metadata(json!({"error_kind": "io", "free": 0})));
    open.complete();
    run.call("delete").end(Outcome::Denied);
    run.complete();

    let trace = traced.ended();
    assert_snapshot!(trace.tree(), @r"
    invoke_agent helper completed
      execute_tool search completed
        search/fetch failed (timeout)
        search/fetch #2 completed
      execute_tool write failed (io) by id
        write/open failed (io)
      execute_tool delete denied
    ");
    let attempts = trace.all("search/fetch");
    assert_eq!(attempts[0].error.as_deref(), Some("timed out"));
    assert_eq!(attempts[1].metadata(), json!({"page": 1, "hits": 7}));
    assert_eq!(attempts[1].get("phasetrace.truncated"), json!(null));
    assert_eq!(attempts[1].event_metadata("progress"), [json!({"done": 0.5})]);
    let exceptions = trace.one("execute_tool write").event_metadata("exception");
    assert_eq!(exceptions, [json!({"error_kind": "io", "free": 0})]);
    assert_eq!(traced.sink.stats().anomalies().collect::<Vec<_>>(), [(Anomaly::LateEnd, 1)]);
}

#[test]
fn a_plain_drop_cancels_and_a_panic_fails() {
    let traced = Traced::new();
    let work = |id: &str, then: fn()| {
        let run = traced.sink.run(id);
        let call = run.call("t");
        let _phase = call.phase("a");
        then();
    };
    work("dropped", || {});
    catch_unwind(AssertUnwindSafe(|| work("panicked", || panic!("on purpose")))).unwrap_err();

    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent cancelled
      execute_tool t cancelled
        t/a cancelled
    invoke_agent failed (panic)
      execute_tool t failed (panic) by id
        t/a failed (panic)
    ");
}

#[test]
fn durations_are_not_rounded_to_milliseconds() {
    let traced = Traced::new();
    let call = traced.sink.call(ToolStart::new("", "", "t"));
    let outer = Instant::now();
    let phase = call.phase("a");
    let inner = Instant::now();
    std::thread::sleep(Duration::from_micros(300));
    let at_least = inner.elapsed();
    phase.complete();
    let at_most = outer.elapsed();
    call.complete();

    let measured = traced.ended().one("t/a").duration();
    assert!((at_least..=at_most).contains(&measured), "{at_least:?} {measured:?} {at_most:?}");
}

#[test]
fn overlapping_guards_with_the_same_names_stay_apart() {
    let traced = Traced::new();
    let run = traced.sink.run("r");
    let [first, second] = [(); 2].map(|()| traced.sink.call(ToolStart::new("r", "call_0", "t")));
    let [slow, quick] = [(); 2].map(|()| first.phase("a"));
    second.phase("b").complete();
    quick.fail("no luck");
    slow.complete();
    first.complete();
    second.end(Outcome::Interrupted);
    run.complete();

    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent completed
      execute_tool t [call_0] completed
        t/a completed
        t/a #2 failed (_OTHER)
      execute_tool t [call_0] interrupted
        t/b completed
    ");
    assert_eq!(traced.sink.stats().anomalies().count(), 0);
}

#[test]
fn a_sub_run_nests_under_the_call_that_started_it() {
    let traced = Traced::new();
    let run = traced.sink.run("r");
    let (other, delegate) = (run.call("other"), run.call("delegate"));
    delegate.sub_run(RunStart::new("s").with_agent("sub")).complete();
    [other, delegate].into_iter().for_each(|call| call.complete());
    run.complete();

    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent completed
      execute_tool other completed
      execute_tool delegate completed
        invoke_agent sub completed
    ");
}

#[test]
fn a_closure_ends_its_phase_by_its_result() {
    let traced = Traced::new();
    let call = traced.sink.call(ToolStart::new("", "", "t"));
    assert_eq!(call.phase("good").scope(|_| "7".parse::<u8>()), Ok(7));
    assert!(call.phase("bad").scope(|_| "x".parse::<u8>()).is_err());
    call.complete();

    let trace = traced.ended();
    assert_eq!(trace.one("t/good").get("phasetrace.outcome"), "completed");
    assert_eq!(trace.one("t/bad").error.as_deref(), Some("invalid digit found in string"));
}

#[tokio::test(flavor = "multi_thread")]
async fn guards_cross_awaits_and_threads() {
    let traced = Traced::new();
    let run = traced.sink.run("r");
    let (started, has_started) = tokio::sync::oneshot::channel();
    let task = tokio::spawn(run.scope_async(async |run| {
        let call = run.call("t");
        let failing = async |_: &_| {
            tokio::task::yield_now().await;
            Err::<(), _>("refused")
        };
        call.phase("a").scope_async(failing).await.unwrap_err();
        let _held = call.phase("b");
        started.send(()).unwrap();
        std::future::pending::<Result<(), String>>().await
    }));
    has_started.await.unwrap();
    task.abort();
    task.await.unwrap_err();

    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent cancelled
      execute_tool t cancelled
        t/a failed (_OTHER)
        t/b cancelled
    ");
}

#[test]
fn a_scope_takes_its_error_s_type_from_a_failure_or_from_its_metadata() {
    let traced = Traced::new();
    let failed = traced.sink.run("r").call("t").scope(|call| {
        let read = call.phase("a").scope(|phase| {
            phase.set_metadata(json!({"error_kind": "timeout"}));
            Err::<(), _>("too slow")
        });
        read.map_err(|error| Failure::new(error).with_error_type("gave_up"))
    });
    assert!(failed.is_err());
    let trace = traced.ended();
    assert_eq!(trace.one("t/a").get("error.type"), "timeout");
    assert_eq!(trace.one("execute_tool t").get("error.type"), "gave_up");
}

#[tokio::test]
async fn an_async_scope_can_be_spawned_with_any_kind_of_error() {
    async fn generic<E: std::fmt::Display>(sink: Sink, error: E) -> Result<(), E> {
        sink.run("generic").scope_async(async |_| Err(error)).await
    }

    let traced = Traced::new();
    let sink = traced.sink.clone();
    let task = tokio::spawn(async move {
        let boxed = Box::<dyn std::error::Error + Send + Sync>::from("no");
        sink.run("boxed").scope_async(async |_| Err::<(), _>(boxed)).await.unwrap_err();
        sink.run("borrowed").scope_async(async |_| Err::<(), _>("no")).await.unwrap_err();
        sink.run("typed")
            .scope_async(async |_| Err::<(), _>(Failure::new("no")))
            .await
            .unwrap_err();
        generic(sink, "no").await.unwrap_err();
    });
    task.await.unwrap();
    let errors: Vec<_> = traced.ended().spans.into_iter().map(|span| span.error.unwrap()).collect();
    assert_eq!(errors, ["no"; 4]);
}

#[test]
fn an_error_kind_that_a_guard_was_given_earlier_is_its_error_s_type() {
    let traced = Traced::new();
    let run = traced.sink.run("r");
    let call = run.call("t");
    let phase = call.phase("a");
    phase.set_metadata(json!({"error_kind": "of_phase"}));
    call.set_metadata(json!({"error_kind": "of_call"}));
    run.set_metadata(json!({"error_kind": "of_run"}));
    phase.fail("no");
    call.fail("no");
    run.fail("no");
    assert_snapshot!(traced.ended().tree(), @r"
    invoke_agent failed (of_run)
      execute_tool t failed (of_call) by id
        t/a failed (of_phase)
    ");
}

#[test]
fn a_guard_can_wait_for_a_person() {
    let traced = Traced::new();
    let run = traced.sink.run("r");
    let call = run.call("deploy");
    call.wait_for_user("confirm").complete();
    call.phase("push").complete();
    let trace = traced.ended();
    let waits = ["deploy/confirm", "deploy/push"]
        .map(|it| trace.one(it).get("phasetrace.waiting_for_user"));
    assert_eq!(waits, [json!(true), json!(null)]);
}
