//! What a transition costs the thread that reports it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use phasetrace::event::Event;

use crate::contenders::{Contender, SINKS, assert_same_spans, contender};
use crate::rounds::{RUNS_PER_ROUND, one_by_one, rounds};
use crate::workload::{self, TRANSITIONS_PER_RUN};

const TIMED_ROUNDS: usize = 100;
const COUNTED_ROUNDS: usize = 5;

/// The peers have none. The row with metrics brings its own provider.
pub(crate) const NO_METRICS: (&str, &str) = ("OTEL_METRICS_EXPORTER", "none");

/// Whose instructions are counted. The process's include other threads, and making the events.
const CALLER: &str = "caller";
const PROCESS: &str = "process";

pub(crate) fn run() {
    let contenders = SINKS.map(|(sink, _)| contender(sink));
    println!("\n## Caller cost per transition\n");
    println!("| Sink | Threads | p50 ns | p99 ns | mean ns | Instructions | Whole process |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for threads in [1, 2] {
        let first = threads * 10 * TIMED_ROUNDS;
        let times = rounds(&contenders, (threads, first..first + TIMED_ROUNDS), timed);
        let counts = [CALLER, PROCESS].map(|whose| column(threads, whose));
        for (index, (sink, peer)) in SINKS.into_iter().enumerate() {
            let mut transitions: Vec<_> = times[index].iter().flat_map(|it| &it.0).collect();
            transitions.sort_unstable();
            let [p50, p99] =
                [50, 99].map(|rank| transitions[transitions.len() * rank / 100].as_nanos());
            let total = |index: usize| times[index].iter().map(|it| it.1).sum::<Duration>();
            let mean = total(index).as_nanos() / transitions.len() as u128;
            let ratio = total(index).div_duration_f64(total(place(peer)));
            let counts = counts.each_ref().map(|column| &*column[index]).join(" | ");
            println!("| {sink} | {threads} | {p50} | {p99} | {mean} ({ratio:.2}x) | {counts} |");
        }
    }
    assert_same_spans(&contenders, (1 + 2) * TIMED_ROUNDS * RUNS_PER_ROUND);
}

fn place(sink: &str) -> usize {
    SINKS.iter().position(|it| it.0 == sink).unwrap()
}

/// Each sink's instructions per transition, and their ratio to its peer's.
fn column(threads: usize, whose: &str) -> [String; SINKS.len()] {
    let transitions = (threads * COUNTED_ROUNDS * RUNS_PER_ROUND * TRANSITIONS_PER_RUN) as f64;
    let counts = SINKS.map(|(sink, _)| {
        let count = |rounds| instructions(sink, threads, whose, rounds);
        let start_up = if whose == PROCESS { count(0)? } else { 0.0 };
        Some((count(COUNTED_ROUNDS)? - start_up) / transitions)
    });
    SINKS.map(|(sink, peer)| match counts[place(sink)].zip(counts[place(peer)]) {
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
    // Each thread's first round fills its caches, and is not counted.
    thread_local!(static IS_WARM: Cell<bool> = const { Cell::new(false) });
    rounds(&contenders, (threads, 0..1 + counted_rounds), |contender, events| {
        match IS_WARM.replace(true) {
            true => one_by_one(&events).for_each(|event| counted(contender, event)),
            false => one_by_one(&events).for_each(&contender.record),
        }
    });
}

/// The profile stays, for `callgrind_annotate`.
fn instructions(sink: &str, threads: usize, whose: &str, rounds: usize) -> Option<f64> {
    let name = sink.replace([' ', ','], "-");
    let profile = format!("{}/callgrind-{name}-{threads}-{whose}.out", env!("CARGO_TARGET_TMPDIR"));
    let output = crate::clean("valgrind")
        .envs([NO_METRICS])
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
