//! Turns saved or piped input into spans, pairing its events by the same rules as a sink.
//!
//! [`Items`] reads an input, a [`Window`] sorts it, [`merge`] joins it with the others, and
//! [`Instants`] settles what shares a timestamp. No step depends on how fast the input is read.

mod arrival;
mod instants;
mod items;
mod line;
mod merge;
mod recent;
mod recorder;
mod skipped;
mod window;

use std::io;
use std::sync::mpsc;

pub(crate) use self::arrival::ArrivalClock;
pub(crate) use self::instants::Instants;
pub(crate) use self::items::{Items, Purpose};
pub(crate) use self::line::{Batch, Item, Line};
pub(crate) use self::merge::{Unopened, merge, start_of};
use self::recorder::SpanRecorder;
pub(crate) use self::skipped::SkipCounts;
pub use self::skipped::Skipped;
pub(crate) use self::window::Window;
use crate::anomaly::Counts;
use crate::intake::{Intake, Policy};
use crate::spans::Span;
use crate::timeline::{Source, Timeline};
use crate::{Limits, Scrubbing};

/// Lines go to the pairing thread in groups of about this size.
const GROUP_BYTES: usize = 256 << 10;

/// Enough that a short pause of one thread does not stall the other.
const GROUPS_AHEAD: usize = 16;

/// A span, and what its origin promises about its order.
pub(crate) enum Replayed {
    /// Made from events. Each comes once, and a call after its attempts.
    Paired(Span),
    /// Read from OTLP/JSON. They come in any order, perhaps twice.
    Stored(Span),
}

/// Pairing takes about as long as parsing, so it has a thread of its own.
pub(crate) fn replay(
    inputs: Vec<Unopened<'_>>,
    purpose: Purpose<'_>,
    scrubbing: Scrubbing,
    on_span: impl FnMut(Replayed) + Send,
) -> io::Result<Counts> {
    let policy = Policy::new(Limits::default(), scrubbing, false);
    let intake = Intake::new(policy.map_err(io::Error::other)?);
    let (sender, groups) = mpsc::sync_channel(GROUPS_AHEAD);
    std::thread::scope(|scope| {
        let pair = || pair(groups.into_iter().flatten(), &intake, purpose, on_span);
        std::thread::Builder::new().spawn_scoped(scope, pair)?;
        // If that thread has panicked, joining it will tell. Dropping the sender ends it.
        let send = move |group| drop(sender.send(group));
        let (mut group, mut bytes) = (Vec::new(), 0);
        merge(inputs, |line| {
            bytes += line.bytes;
            group.push(line);
            if bytes >= GROUP_BYTES {
                send(std::mem::take(&mut group));
                bytes = 0;
            }
        });
        send(group);
        io::Result::Ok(())
    })?;
    Ok(intake.anomalies.counts())
}

fn pair(
    lines: impl Iterator<Item = Box<Line>>,
    intake: &Intake,
    purpose: Purpose<'_>,
    mut on_span: impl FnMut(Replayed),
) {
    let limits = &intake.policy.limits;
    let recorder = SpanRecorder::new(limits, purpose.needs_attributes());
    let mut timeline = Timeline::new(recorder, limits.clone(), Source::Replay);
    let mut take = |line: Option<Line>| {
        match line {
            Some(Line { item: Item::Event(event), arrived, .. }) => {
                if let Some(mut input) = intake.event(event, || None) {
                    timeline.apply(&mut input, arrived);
                }
            }
            Some(Line { item: Item::Spans(spans), .. }) => {
                spans.into_iter().map(Replayed::Stored).for_each(&mut on_span)
            }
            Some(Line { item: Item::Pause, .. }) => {}
            None => timeline.finish(None),
        }
        let recorder = timeline.recorder();
        recorder.ended.drain(..).map(Replayed::Paired).for_each(&mut on_span);
        recorder.anomalies.drain(..).for_each(|anomaly| intake.anomalies.note(anomaly));
    };
    let mut instants = Instants::new(&intake.anomalies);
    lines.for_each(|line| instants.push(line, &mut |line| take(Some(line))));
    instants.flush(&mut |line| take(Some(line)));
    take(None);
}
