//! A replay may take at most 8 bytes more for each attempt.

use std::alloc::System;
use std::env;
use std::process::Command;
use std::time::Duration;

use phasetrace::report::{Filter, Tally};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

use crate::fixture::{Made, run};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ATTEMPTS: u64 = 40_000;

/// The bytes that a tally holds for each attempt, when `spans_of` gives one attempt at a time.
fn bytes_an_attempt(spans_of: impl Fn(u64) -> Vec<Made>) -> f64 {
    let region = Region::new(ALLOCATOR);
    let mut tally = Tally::new(Filter::new());
    for made in (0..ATTEMPTS).flat_map(spans_of) {
        tally.add_in_order(&made.span());
    }
    let change = region.change();
    assert_eq!(tally.finish().phases[0].count, ATTEMPTS);
    (change.bytes_allocated as f64 - change.bytes_deallocated as f64) / ATTEMPTS as f64
}

#[test]
fn a_replay_keeps_a_few_bytes_an_attempt() {
    // The allocator counts for the whole process, so the test needs one to itself.
    if env::var_os("PHASETRACE_TEST_ALONE").is_none() {
        let alone = Command::new(env::current_exe().unwrap())
            .args(["--exact", "memory::a_replay_keeps_a_few_bytes_an_attempt", "--nocapture"])
            .env("PHASETRACE_TEST_ALONE", "1")
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&alone.stdout);
        assert!(printed.contains("1 passed"), "{printed}");
        return;
    }

    let run = run("r", 0, 0);
    let ragged_calls = bytes_an_attempt(|n| {
        let call = run.call(2 * n + 2, "t", n, n + 60_000);
        let mut attempt = call.attempt(2 * n + 3, "p", n, n);
        attempt.data.end_time += Duration::from_nanos(n * 2_654_435_761 % 60_000_000_000);
        vec![attempt, if n % 2 == 0 { call } else { call.outcome("cancelled") }]
    });
    let call = run.call(2, "t", 0, 0);
    let one_endless_call =
        bytes_an_attempt(|n| vec![call.attempt(n + 3, "p", n * 500, n * 500 + n % 400)]);

    println!("bytes an attempt: {ragged_calls} and {one_endless_call}");
    assert!(ragged_calls <= 8.0 && one_endless_call <= 8.0);
}
