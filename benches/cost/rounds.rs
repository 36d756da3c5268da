//! Gives every contender the same work, in turns.

use std::sync::{Barrier, Mutex};

use phasetrace::event::Event;

use crate::contenders::Contender;
use crate::workload;

/// Runs per thread between flushes: few enough that no sink drops a span, and enough that each
/// exports meanwhile.
pub(crate) const RUNS_PER_ROUND: usize = 16;

/// Has `threads` threads each `work` through new events, for every contender in turn, round after
/// round. So whatever else the machine does, it does to all of them. Returns each one's results.
pub(crate) fn rounds<T: Send>(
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

/// Makes each event just before it is recorded, as a host does. Events that were all made in
/// advance would be cold, and freeing them in bulk would measure the allocator's slow path.
pub(crate) fn one_by_one(events: &[Event]) -> impl Iterator<Item = Event> {
    events.iter().cloned()
}
