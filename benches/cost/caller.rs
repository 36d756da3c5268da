//! What a transition costs the thread that reports it.

use std::time::{Duration, Instant};

use phasetrace::event::Event;

use crate::contenders::{Contender, SDK, SINKS, assert_same_spans, contender};
use crate::rounds::{RUNS_PER_ROUND, one_by_one, rounds};
use crate::workload::{self, TRANSITIONS_PER_RUN};

const TIMED_ROUNDS: usize = 300;
const COUNTED_ROUNDS: usize = 20;

/// Whose instructions are counted. The process's include other threads, and making the events.
const CALLER: &str = "caller";
const PROCESS: &str = "process";

pub(crate) fn run() {
    let contenders = SINKS.map(contender);
    println!("\n## Caller cost per transition\n");
    println!("| Sink | Threads | p50 ns | p99 ns | mean ns | Instructions | Whole process |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for threads in [1, 2] {
        let first = threads * 10 * TIMED_ROUNDS;
        let times = rounds(&contenders, (threads, first..first + TIMED_ROUNDS), timed);
        let counts = [CALLER, PROCESS].map(|whose| column(threads, whose));
        for (index, sink) in SINKS.into_iter().enumerate() {
            let (transitions, totals): (Vec<_>, Vec<_>) = times[index].iter().cloned().unzip();
            let mut transitions = transitions.concat();
            transitions.sort_unstable();
            let [p50, p99] =
                [50, 99].map(|rank| transitions[transitions.len() * rank / 100].as_nanos());
            let mean = totals.iter().sum::<Duration>().as_nanos() / transitions.len() as u128;
            let counts = counts.each_ref().map(|column| &*column[index]).join(" | ");
            println!("| {sink} | {threads} | {p50} | {p99} | {mean} | {counts} |");
        }
    }
    assert_same_spans(&contenders, (1 + 2) * TIMED_ROUNDS * RUNS_PER_ROUND);
}

/// Each sink's instructions per transition, and their ratio to the SDK sink's.
fn column(threads: usize, whose: &str) -> [String; SINKS.len()] {
    let transitions = (threads * COUNTED_ROUNDS * RUNS_PER_ROUND * TRANSITIONS_PER_RUN) as f64;
    let counts = SINKS.map(|sink| {
        let count = |rounds| instructions(sink, threads, whose, rounds);
        let start_up = if whose == PROCESS { count(0)? } else { 0.0 };
        Some((count(COUNTED_ROUNDS)? - start_up) / transitions)
    });
    let of_sdk = counts[SINKS.iter().position(|&sink| sink == SDK).unwrap()];
    counts.map(|count| match count.zip(of_sdk) {
        Some((count, of_sdk)) => format!("{count:.0} ({:.2}x)", count / of_sdk),
        None => "needs valgrind".into(),
    })
}

/// The time of each transition, and of all events together.
fn timed(contender: &Contender, events: Vec<Event>) -> (Vec<Duration>, Duration) {
    let (mut transitions, mut total) = (Vec::with_capacity(events.len()), Duration::ZERO);
    for event in one_by_one(&events) {
        let (is_transition, start) = (workload::is_transition(&event), Instant::now());
        (contender.record)(event);
        let took = start.elapsed();
        total += took;
        transitions.extend(is_transition.then_some(took));
    }
    (transitions, total)
}

/// Callgrind counts what happens inside this function, on the threads that call it.
#[inline(never)]
fn counted(contender: &Contender, event: Event) {
    (contender.record)(event);
    // So that the call is no jump, which callgrind would not see the end of.
    std::hint::black_box(());
}

pub(crate) fn be_counted(sink: &str, threads: usize, counted_rounds: usize) {
    let contenders = [contender(sink)];
    // A warm-up that is not counted.
    rounds(&contenders, (threads, COUNTED_ROUNDS..COUNTED_ROUNDS + 1), timed);
    rounds(&contenders, (threads, 0..counted_rounds), |contender, events| {
        one_by_one(&events).for_each(|event| counted(contender, event));
    });
}

/// The profile stays, for `callgrind_annotate`.
fn instructions(sink: &str, threads: usize, whose: &str, rounds: usize) -> Option<f64> {
    let name = sink.replace([' ', ','], "-");
    let profile = format!("{}/callgrind-{name}-{threads}-{whose}.out", env!("CARGO_TARGET_TMPDIR"));
    let output = crate::clean("valgrind")
        .arg("--tool=callgrind")
        .args((whose == CALLER).then_some("--toggle-collect=cost::caller::counted*"))
        .arg(format!("--callgrind-out-file={profile}"))
        .arg(std::env::current_exe().unwrap())
        .args(["--count", sink, &threads.to_string(), &rounds.to_string()])
        .output()
        .ok()?;
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    log.split_once("Collected : ")?.1.lines().next()?.parse().ok()
}
