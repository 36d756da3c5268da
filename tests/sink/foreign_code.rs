//! A host's processors and log layers run inside the sink. These ones misbehave on purpose.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, RwLock};
use std::time::Duration;

use opentelemetry::Context;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, Span, SpanData, SpanProcessor};
use phasetrace::event::{RunStart, ToolEnd};
use phasetrace::{Anomaly, Sink};

use crate::support::{Logs, PATIENCE, Traced, eventually};

type Callback = fn(&Sink, &str);

#[derive(Clone)]
struct Meddler {
    sink: Arc<OnceLock<Sink>>,
    on_start: Callback,
    on_end: Callback,
    flush_takes: Duration,
}

impl fmt::Debug for Meddler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Meddler")
    }
}

impl SpanProcessor for Meddler {
    fn on_start(&self, span: &mut Span, _: &Context) {
        (self.on_start)(self.sink.get().unwrap(), &span.exported_data().unwrap().name);
    }

    fn on_end(&self, span: SpanData) {
        (self.on_end)(self.sink.get().unwrap(), &span.name);
    }

    fn force_flush(&self) -> OTelSdkResult {
        std::thread::sleep(self.flush_takes);
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}

fn meddled(on_start: Callback, on_end: Callback, flush_takes: Duration) -> Traced {
    let meddler = Meddler { sink: Arc::default(), on_start, on_end, flush_takes };
    let traced = Traced::on(
        SdkTracerProvider::builder().with_span_processor(meddler.clone()),
        Sink::builder(),
    );
    meddler.sink.set(traced.sink.clone()).unwrap();
    traced
}

const TWO_PHASES: &str = "c/a started@0; c/a completed@1; c/b started@1; c/b completed@2";

fn nothing(_: &Sink, _: &str) {}

#[test]
fn a_processor_may_call_back_into_the_sink() {
    let call_back = |sink: &Sink, name: &str| {
        if name == "t/a" {
            let id = sink.stats().events.to_string();
            sink.run(RunStart::new(&id).with_agent("echo")).call("echo").complete();
            sink.phase_context("r", "c", "a");
        }
    };
    let trace = meddled(call_back, call_back, Duration::ZERO).play(TWO_PHASES).finish();
    trace.assert_sound();
    assert_eq!((trace.all("execute_tool echo").len(), trace.spans.len()), (2, 8));
}

#[test]
fn shutting_down_from_inside_a_start_is_refused() {
    let shut_down = |sink: &Sink, _: &str| assert!(sink.shutdown(PATIENCE).is_err());
    let traced = meddled(shut_down, nothing, Duration::ZERO);
    assert_eq!(traced.play(TWO_PHASES).finish().spans.len(), 4);
    assert_eq!(traced.sink.stats().count(Anomaly::Panic), 0);
}

#[test]
fn shutting_down_from_inside_an_end_does_not_wait_for_itself() {
    // Waiting would use the timeout up, and leave none for the flush.
    let shut_down =
        |sink: &Sink, name: &str| assert!(name != "t/a" || sink.shutdown(PATIENCE).is_ok());
    let traced = meddled(nothing, shut_down, Duration::from_millis(20));
    assert_eq!(traced.play("c/a started@0; c/a completed@1").ended().spans.len(), 3);
}

#[test]
fn a_stuck_processor_cannot_hold_up_shutdown() {
    static STUCK: AtomicUsize = AtomicUsize::new(0);
    let hang_on_b = |_: &Sink, name: &str| {
        if name == "t/b" {
            STUCK.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(Duration::from_secs(3_600));
        }
    };
    // In `on_start` it holds the lock. In `on_end` it hangs the shutdown's own work.
    for (on_start, on_end) in [(hang_on_b as Callback, nothing as Callback), (nothing, hang_on_b)] {
        let traced = Arc::new(meddled(on_start, on_end, Duration::ZERO));
        let host = Arc::clone(&traced);
        let stuck_before = STUCK.load(Ordering::Relaxed);
        let host = std::thread::spawn(move || {
            host.play("c/a started@0; c/a completed@1; c/b started@1");
        });
        eventually(|| {
            (host.is_finished() || STUCK.load(Ordering::Relaxed) > stuck_before).then_some(())
        });

        let error = traced.sink.shutdown(Duration::from_millis(300)).unwrap_err();
        assert!(error.to_string().contains("may be stuck"), "{error}");
        assert_eq!(traced.ended().all("t/a").len(), 1);
    }
}

#[test]
fn a_processor_that_records_for_every_span_is_cut_off() {
    let echo =
        |sink: &Sink, _: &str| sink.record(ToolEnd::new("", sink.stats().events.to_string()));
    for (on_start, on_end) in
        [(echo as Callback, nothing as Callback), (nothing, echo), (echo, echo)]
    {
        let traced = meddled(on_start, on_end, Duration::ZERO);
        assert_eq!(traced.play(TWO_PHASES).finish().all("t/b").len(), 1);
        assert!(traced.sink.stats().count(Anomaly::Recursion) > 0);
    }
}

#[test]
fn a_processor_s_panic_reaches_neither_the_tool_nor_other_spans() {
    let panic_on_a = |_: &Sink, name: &str| assert_ne!(name, "t/a", "on purpose");
    for (on_start, on_end) in [(panic_on_a as Callback, nothing as Callback), (nothing, panic_on_a)]
    {
        let traced = meddled(on_start, on_end, Duration::ZERO);
        let trace = traced.play("c/a started@0; c/b started@0; tool_end c").finish();
        assert_eq!((trace.all("t/b").len(), trace.all("execute_tool t").len()), (1, 1));
        traced.expect_panics(1);
    }
}

#[test]
fn a_provider_that_never_flushes_cannot_hold_up_shutdown() {
    let traced = meddled(nothing, nothing, Duration::from_secs(3_600));
    let error = traced.sink.shutdown(Duration::from_millis(50)).unwrap_err();
    assert_eq!(
        (error.to_string(), error.undelivered()),
        ("the flush did not finish in time".into(), None)
    );
}

#[test]
fn each_cause_is_warned_of_at_a_bounded_rate() {
    let (traced, logs) = (Traced::new(), Logs::capture());
    traced.play(&"c/a started@0; ".repeat(500)).play("c/a paused@1");
    assert_eq!(
        logs.warnings(),
        [
            "An event repeated an earlier one, and was ignored.",
            "An unknown status was treated as `running`."
        ]
    );
    assert_eq!(traced.sink.stats().count(Anomaly::Duplicate), 499);
}

#[test]
fn a_log_layer_may_record_or_panic() {
    let traced = Traced::new();
    let sink = traced.sink.clone();
    let _logs = Logs::calling(move || {
        sink.record(ToolEnd::new("", "from the layer"));
        panic!("on purpose");
    });
    let trace = traced.play("c/a started@0; c/a started@0; c/a completed@1").finish();
    assert_eq!(trace.spans.len(), 4);
    traced.expect_panics(1);
}

#[test]
fn flushes_that_time_out_do_not_pile_up() {
    #[derive(Clone, Debug, Default)]
    struct Gated(Arc<(AtomicUsize, RwLock<()>)>);

    impl SpanProcessor for Gated {
        fn on_start(&self, _: &mut Span, _: &Context) {}
        fn on_end(&self, _: SpanData) {}

        fn force_flush(&self) -> OTelSdkResult {
            let (flushes, gate) = &*self.0;
            flushes.fetch_add(1, Ordering::Relaxed);
            drop(gate.read());
            Ok(())
        }

        fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
            Ok(())
        }
    }

    let gated = Gated::default();
    let provider = SdkTracerProvider::builder().with_span_processor(gated.clone());
    let sink = Traced::on(provider, Sink::builder()).sink;
    let (flushes, gate) = &*gated.0;
    let closed = gate.write().unwrap();
    for _ in 0..100 {
        sink.flush(Duration::from_millis(1)).unwrap_err();
    }
    drop(closed);
    sink.flush(PATIENCE).unwrap();
    // The one that hung, one for those that came meanwhile, and the last.
    assert!(flushes.load(Ordering::Relaxed) <= 3);
}

#[test]
#[should_panic(expected = "panics that the sink contained")]
fn a_contained_panic_fails_a_test_that_does_not_expect_it() {
    let traced = meddled(nothing, |_, _| panic!("on purpose"), Duration::ZERO);
    traced.play(TWO_PHASES).finish();
}
