//! Turns saved or piped input into spans, pairing its events by the same rules as a sink.

mod items;
mod recorder;

use std::io;
use std::sync::mpsc::{self, Receiver};

pub use self::items::Skipped;
pub(crate) use self::items::{Item, Purpose, read_items};
use self::recorder::SpanRecorder;
use crate::anomaly::Counts;
use crate::clock::Clock;
use crate::intake::{Intake, Policy};
use crate::spans::Span;
use crate::timeline::{Source, Timeline};
use crate::{Limits, Scrubbing};

/// Enough that a short pause of one thread does not stall the other.
const BATCHES_AHEAD: usize = 4;

/// A span, and what its origin promises about its order.
pub(crate) enum Replayed {
    /// Made from events. Each comes once, and a call after its attempts.
    Paired(Span),
    /// Read from OTLP/JSON. They come in any order, perhaps twice.
    Stored(Span),
}

/// Turns the items that `read` passes to its argument into spans. Pairing takes about as long as
/// parsing, so it has a thread of its own.
pub(crate) fn replay<T>(
    read: impl FnOnce(&dyn Fn(Vec<Item>)) -> T,
    on_span: impl FnMut(Replayed) + Send,
) -> io::Result<(T, Counts)> {
    let policy = Policy::new(Limits::default(), Scrubbing::default(), false);
    let intake = Intake::new(policy.map_err(io::Error::other)?);
    let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
    let result = std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, || pair(batches, &intake, on_span))?;
        // If the other thread has panicked, joining it will tell. Dropping the sender ends it.
        io::Result::Ok(read(&move |batch| drop(sender.send(batch))))
    })?;
    Ok((result, intake.anomalies.counts()))
}

fn pair(batches: Receiver<Vec<Item>>, intake: &Intake, mut on_span: impl FnMut(Replayed)) {
    let (limits, clock) = (&intake.policy.limits, Clock::new());
    let mut timeline = Timeline::new(SpanRecorder::new(limits), limits.clone(), Source::Replay);
    for batch in batches.into_iter().map(Some).chain([None]) {
        let steady = clock.steady();
        while timeline.next_deadline().is_some_and(|deadline| deadline <= steady) {
            timeline.advance(steady);
        }
        if batch.is_none() {
            timeline.finish(None);
        }
        for item in batch.into_iter().flatten() {
            match item {
                Item::Event(event) => {
                    if let Some(mut input) = intake.event(event, || None) {
                        timeline.apply(&mut input, clock.now());
                    }
                }
                Item::Spans(spans) => {
                    spans.into_iter().map(Replayed::Stored).for_each(&mut on_span)
                }
            }
        }
        let recorder = timeline.recorder();
        recorder.ended.drain(..).map(Replayed::Paired).for_each(&mut on_span);
        recorder.anomalies.drain(..).for_each(|anomaly| intake.anomalies.note(anomaly));
    }
}
