//! What a transition costs the thread that reports it.

use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

use phasetrace::event::Event;

use crate::contenders::{Contender, SDK, SINKS, assert_same_spans, contender};
use crate::workload::{self, TRANSITIONS_PER_RUN};

/// Runs per thread between flushes: few enough that no sink drops a span.
const RUNS_PER_ROUND: usize = 4;
const TIMED_ROUNDS: usize = 300;
const COUNTED_ROUNDS: usize = 20;

/// Has `threads` threads each `work` through new events, for every contender in turn, round after
/// round. So whatever else the machine does, it does to all of them. Returns each one's results.
fn rounds<T: Send>(
    contenders: &[Contender],
    (threads, rounds): (usize, std::ops::Range<usize>),
    work: impl Fn(&Contender, Vec<Event>) -> T + Sync,
) -> Vec<Vec<T>> {
    let together = Barrier::new(threads);
    let results: Vec<_> = contenders.iter().map(|_| Mutex::new(Vec::new())).collect();
    let thread = |thread: usize| {
        for round in rounds.clone() {
            for (contender, results) in contenders.iter().zip(&results) {
                let first = (round * 2 + thread) * RUNS_PER_ROUND;
                let events = (first..first + RUNS_PER_ROUND).flat_map(workload::run).collect();
                together.wait();
                let result = work(contender, events);
                results.lock().unwrap().push(result);
                if together.wait().is_leader() {
                    (contender.flush)();
                }
            }
        }
    };
    std::thread::scope(|scope| {
        (0..threads).for_each(|number| drop(scope.spawn(move || thread(number))))
    });
    results.into_iter().map(|results| results.into_inner().unwrap()).collect()
}

pub(crate) fn run() {
    let contenders = SINKS.map(contender);
    println!("\n## Caller cost per transition\n");
    println!(
        "| Sink | Threads | p50 ns | p99 ns | mean ns | Allocations | Instructions | Against SDK |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for threads in [1, 2] {
        let first = threads * 10 * TIMED_ROUNDS;
        let times = rounds(&contenders, (threads, first..first + TIMED_ROUNDS), timed);
        let transitions = (threads * COUNTED_ROUNDS * RUNS_PER_ROUND * TRANSITIONS_PER_RUN) as f64;
        let counts = SINKS
            .map(|sink| count(sink, threads).map(|totals| totals.map(|total| total / transitions)));
        let of_sdk = counts[SINKS.iter().position(|&sink| sink == SDK).unwrap()];
        for (index, sink) in SINKS.into_iter().enumerate() {
            let (transitions, totals): (Vec<_>, Vec<_>) = times[index].iter().cloned().unzip();
            let mut transitions = transitions.concat();
            transitions.sort_unstable();
            let [p50, p99] =
                [50, 99].map(|rank| transitions[transitions.len() * rank / 100].as_nanos());
            let mean = totals.iter().sum::<Duration>().as_nanos() / transitions.len() as u128;
            let counts = match counts[index].zip(of_sdk) {
                Some(([allocations, instructions], [_, of_sdk])) => {
                    format!("{allocations:.1} | {instructions:.0} | {:.2}x", instructions / of_sdk)
                }
                None => "| needs valgrind |".into(),
            };
            println!("| {sink} | {threads} | {p50} | {p99} | {mean} | {counts} |");
        }
    }
    assert_same_spans(&contenders, (1 + 2) * TIMED_ROUNDS * RUNS_PER_ROUND);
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

/// Makes each event just before it is recorded, as a host does. Events that were all made in
/// advance would be cold, and freeing them in bulk would measure the allocator's slow path.
fn one_by_one(events: &[Event]) -> impl Iterator<Item = Event> {
    events.iter().cloned()
}

/// Callgrind counts what happens inside this function, on the threads that call it.
#[inline(never)]
fn counted(contender: &Contender, event: Event) {
    (contender.record)(event);
    // So that the call is no jump, which callgrind would not see the end of.
    std::hint::black_box(());
}

pub(crate) fn be_counted(sink: &str, threads: usize) {
    let contenders = [contender(sink)];
    // A warm-up that is not counted.
    rounds(&contenders, (threads, COUNTED_ROUNDS..COUNTED_ROUNDS + 1), timed);
    rounds(&contenders, (threads, 0..COUNTED_ROUNDS), |contender, events| {
        one_by_one(&events).for_each(|event| counted(contender, event));
    });
}

/// Allocations and instructions, from a profile that stays for `callgrind_annotate`.
fn count(sink: &str, threads: usize) -> Option<[f64; 2]> {
    let profile =
        format!("{}/callgrind-{}.out", env!("CARGO_TARGET_TMPDIR"), sink.replace([' ', ','], "-"));
    let output = crate::clean("valgrind")
        .args([
            "--tool=callgrind",
            "--compress-strings=no",
            "--toggle-collect=cost::caller::counted*",
        ])
        .arg(format!("--callgrind-out-file={profile}"))
        .arg(std::env::current_exe().unwrap())
        .args(["--count", sink, &threads.to_string()])
        .output()
        .ok()?;
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    let instructions = log.split_once("Collected : ")?.1.lines().next()?.parse().ok()?;

    // Each call site of a function is a line with its name, and then one with its count.
    let profile = std::fs::read_to_string(profile).unwrap();
    let allocators = ["cfn=malloc", "cfn=calloc", "cfn=realloc"];
    let sites =
        profile.lines().zip(profile.lines().skip(1)).filter(|(name, _)| allocators.contains(name));
    let calls = sites.filter_map(|(_, count)| {
        count.strip_prefix("calls=")?.split(' ').next()?.parse::<f64>().ok()
    });
    Some([calls.sum(), instructions])
}
