//! Allocations per transition, on the threads that report.
//!
//! This is a program of its own, because the allocator that counts them would slow all the rest.

#![allow(dead_code, reason = "it needs only a part of the other benchmark")]

#[path = "cost/contenders.rs"]
mod contenders;
#[path = "cost/peers.rs"]
mod peers;
#[path = "cost/receiver.rs"]
mod receiver;
#[path = "cost/rounds.rs"]
mod rounds;
#[path = "cost/workload.rs"]
mod workload;

use contenders::{Contender, SINKS, contender};
use phasetrace::event::Event;
use rounds::{RUNS_PER_ROUND, one_by_one, rounds};

const ROUNDS: usize = 25;

fn main() {
    // Without this flag, it is `cargo test --all-targets`.
    if !std::env::args().any(|arg| arg == "--bench") {
        return;
    }
    let contenders = SINKS.map(|(sink, _)| contender(sink));
    println!("\n## Allocations per transition\n\n| Sink | Threads | Allocations |\n|---|--:|--:|");
    for threads in [1, 2] {
        let counts =
            rounds(&contenders, (threads, threads * ROUNDS..(threads + 1) * ROUNDS), count);
        let transitions = threads * ROUNDS * RUNS_PER_ROUND * workload::TRANSITIONS_PER_RUN;
        for ((sink, _), counts) in SINKS.into_iter().zip(counts) {
            let each = counts.iter().sum::<u64>() as f64 / transitions as f64;
            println!("| {sink} | {threads} | {each:.1} |");
        }
    }
}

fn count(contender: &Contender, events: Vec<Event>) -> u64 {
    let record = |event| allocation_counter::measure(|| (contender.record)(event)).count_total;
    one_by_one(&events).map(record).sum()
}
