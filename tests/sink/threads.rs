//! Many threads at once.

use std::sync::Barrier;

use crate::support::Traced;

const THREADS: usize = 8;

/// One thread's calls, spread over runs that all threads share.
fn work(thread: usize) -> String {
    let call = |n: usize| {
        let (id, run, t) = (format!("c{thread}-{n}"), format!("run_id=r{}", n % 3), n * 10);
        let end = if n.is_multiple_of(5) { "tool_error" } else { "tool_end" };
        format!(
            "tool_start {id} {run} t={t}; {id}/a started@0 {run} t={t}; {id}/a failed@2 {run} t={t}
             {id}/a started@2 {run} t={t}; {id}/a running@3 {run} t={t} metadata={{\"n\":{n}}}
             {id}/a completed@5 {run} t={t}; {end} {id} {run} t={t} duration_ms=7\n"
        )
    };
    (0..150).map(call).collect()
}

#[test]
fn many_threads_give_the_same_spans_as_one() {
    let [one, many] = [(); 2].map(|()| Traced::new());
    for traced in [&one, &many] {
        traced.play("run_start run_id=r0 t=0; run_start run_id=r1 t=0; run_start run_id=r2 t=0");
    }
    let together = Barrier::new(THREADS);
    std::thread::scope(|scope| {
        for script in (0..THREADS).map(work) {
            one.play(&script);
            let (many, together) = (&many, &together);
            scope.spawn(move || {
                together.wait();
                many.play(&script);
            });
        }
    });
    let [one, many] = [one, many].map(|traced| {
        traced
            .play("run_end run_id=r0 t=9000; run_end run_id=r1 t=9000; run_end run_id=r2 t=9000")
            .finish()
    });
    assert_eq!(one.spans.len(), 3 + THREADS * 150 * 3);
    assert!(one == many);
}

#[test]
fn shutdown_amid_recording_loses_no_span_that_was_opened() {
    let traced = Traced::new();
    std::thread::scope(|scope| {
        for script in (0..THREADS).map(work) {
            let traced = &traced;
            scope.spawn(move || traced.play(&script));
        }
        crate::support::eventually(|| (traced.sink.stats().events > 500).then_some(()));
        let trace = traced.finish();
        trace.assert_sound();
        assert_eq!(trace.spans.len() as u64, traced.sink.stats().spans_ended);
    });
}
