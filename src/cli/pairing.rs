//! Feeds the events of an input to a sink.

use crate::Sink;
use crate::read::replay::{Entry, Ties};
use crate::record::sink::replay::Replay;

/// Pairs the entries that `read` hands over.
pub(super) fn pair_into<T>(sink: &Sink, read: impl FnOnce(&mut dyn FnMut(Entry)) -> T) -> T {
    let replay = Replay(sink);
    let mut take = |entry: Entry| match (entry.arrived, entry.into_event()) {
        (arrived, Some(event)) => replay.record(event, arrived),
        (arrived, None) => replay.wait_until(arrived),
    };
    let mut ties = Ties::new(replay.anomalies());
    let read = read(&mut |entry| ties.push(entry, &mut take));
    ties.flush(&mut take);
    read
}
