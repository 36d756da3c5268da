//! Puts logged events in order, and pairs them by the same rules as a sink.
//!
//! No step depends on how fast the input was read.

mod recorder;
mod sequence;
mod ties;
mod zones;

use std::io;
use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};

use serde::{Deserialize, Serialize};

use self::recorder::SpanRecorder;
pub(super) use self::sequence::Sequence;
pub(super) use self::ties::Ties;
use self::zones::Zones;
use super::Account;
use super::sort::{Records, Sorted};
use crate::Limits;
use crate::model::anomaly::{Anomalies, happened};
use crate::model::event::Outcome;
use crate::model::event::outline::{Edge, Outline};
use crate::model::span::Span;
use crate::pairing::intake::{Detail, Intake, Policy};
use crate::pairing::scrub::Scrubber;
use crate::pairing::timeline::{CallName, Source, Step, Timeline, Transition};
use crate::util::clock::{Nanos, Now};

/// Events go from the thread that sorts to the one that pairs in batches. One ends between two
/// instants at the first size, and anywhere at the second.
const BATCH_BYTES: [usize; 2] = [128 << 10, 4 << 20];
const BATCHES_AHEAD: usize = 4;

/// An event while it waits to be sorted.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Logged<'a> {
    /// Of its text, to know it when it comes again.
    #[serde(with = "postcard::fixint::le")]
    pub(super) digest: u64,
    /// Set if it has no time of its own.
    pub(super) arrived: Option<Now>,
    #[serde(borrow)]
    pub(super) outline: Outline<'a>,
}

impl<'a> Logged<'a> {
    /// Stands for the time of one that has none, until a [`Sequence`] places it.
    pub(super) const UNTIMED: Nanos = Nanos::MAX;

    #[inline]
    pub(super) fn decode(record: &'a [u8]) -> Option<Self> {
        postcard::from_bytes(record).ok()
    }
}

/// Hands over each event once, in an order in which it can be paired.
pub(super) fn in_order(
    sorted: &Sorted,
    anomalies: &Anomalies,
    take: impl FnMut(Logged<'_>) -> ControlFlow<()>,
) -> io::Result<()> {
    let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
    let merge = move || {
        let (mut ties, mut batch) = (Ties::of_sorted(anomalies), Records::default());
        let mut send = |batch: &mut Records| {
            ties.settle(batch);
            sender.send(std::mem::take(batch)).map_or(ControlFlow::Break(()), ControlFlow::Continue)
        };
        let read = sorted.for_each(|key, event| {
            let is_same_instant = batch.index.last().is_some_and(|(last, _)| last.0 == key.0);
            if batch.size() >= BATCH_BYTES[usize::from(is_same_instant)] {
                send(&mut batch)?;
            }
            batch.push_bytes(key, event);
            ControlFlow::Continue(())
        });
        let _ = send(&mut batch);
        read
    };
    std::thread::scope(|scope| {
        let (merging, mut take) = (std::thread::Builder::new().spawn_scoped(scope, merge)?, take);
        let _ = batches.into_iter().try_for_each(|batch: Records| {
            batch.iter().filter_map(|(_, event)| Logged::decode(event)).try_for_each(&mut take)
        });
        merging.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug))
    })
}

/// Gives `add` the spans that an export of the events would have. Pairing cannot be shared among
/// threads, as its rules cross runs.
pub(super) fn pair(
    sorted: Sorted,
    scrubber: Arc<Scrubber>,
    keeps_attributes: bool,
    account: &mut Account,
    add: impl FnMut(&Span),
) {
    let intake = Intake::new(Policy::new(Limits::default(), scrubber, false));
    let recorder = SpanRecorder::new(&intake, keeps_attributes, add);
    let mut timeline = Timeline::new(recorder, Limits::default(), Source::Replay);
    let mut zones = (1..account.events).contains(&account.zoneless_events).then(Zones::default);
    let read = in_order(&sorted, &intake.anomalies, |Logged { arrived, outline, .. }| {
        let now = arrived.unwrap_or(Now { wall: 0, steady: 0 });
        zones.iter_mut().for_each(|zones| zones.add(&outline));
        if outline.json.is_none() {
            timeline.apply_transition(
                &transition(&outline),
                outline.time,
                &mut Detail::default(),
                now,
            );
        } else if let Some(input) = &mut outline.event().and_then(|it| intake.event(it, || None)) {
            timeline.apply(input, now);
        }
        ControlFlow::Continue(())
    });
    timeline.finish(None);

    account.anomalies.extend(happened(intake.anomalies.counts()));
    zones.and_then(Zones::disagreement).into_iter().for_each(|why| account.mark_partial(why));
    if let Err(error) = read {
        account.mark_partial(format_args!("the events could not be sorted: {error}"));
    }
}

#[inline]
fn transition<'a>(outline: &Outline<'a>) -> Transition<&'a str> {
    let &Outline { run, id, owner, phase, marker, edge, .. } = outline;
    let step = match edge {
        Edge::Start => Step::Started,
        Edge::Inside => Step::Running,
        Edge::End => Step::Ended(Outcome::Completed.into()),
    };
    let call = CallName::new([run, id, owner]);
    Transition { call, phase, guard: None, phase_id: None, marker, step, can_retry: true }
}
