//! Puts logged events in order, and pairs them by the same rules as a sink.
//!
//! No step depends on how fast the input was read.

mod recorder;
mod same_instant;
mod sample;
mod sequence;
mod zones;

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use self::recorder::SpanRecorder;
pub(super) use self::same_instant::SameInstantOrder;
pub(crate) use self::sample::RunSample;
pub(super) use self::sequence::Sequence;
use self::zones::Zones;
use super::codec::Record;
use super::sort::{Records, Sorted};
use super::spans::{SpanSorter, key_of};
use super::{Account, Needs};
use crate::Limits;
use crate::model::anomaly::{Anomalies, happened};
use crate::model::event::Outcome;
use crate::model::event::outline::{About, Edge, Outline};
use crate::model::span::Span;
use crate::pairing::intake::{Detail, Intake, Policy};
use crate::pairing::scrub::Scrubber;
use crate::pairing::timeline::{CallName, Source, Step, Timeline, Transition};
use crate::util::clock::{Nanos, Now};
use crate::util::parallel::{Pipe, pipeline};

/// Events go from the thread that sorts to the one that pairs in batches. One ends between two
/// instants at the first size, and anywhere at the second.
const BATCH_BYTES: [usize; 2] = [64 << 10, 1 << 20];

/// An event while it waits to be sorted.
#[derive(Clone, Copy)]
pub(super) struct Logged<'a> {
    /// Of its text, to know it when it comes again.
    pub(super) digest: u64,
    /// Set if it has no time of its own.
    pub(super) arrived: Option<Now>,
    pub(super) outline: Outline<'a>,
}

impl Logged<'_> {
    /// Stands for the time of one that has none, until a [`Sequence`] places it.
    pub(super) const UNTIMED: Nanos = Nanos::MAX;
}

/// Hands over each event once, in an order in which it can be paired.
pub(super) fn in_order(
    sorted: &Sorted,
    anomalies: &Anomalies,
    mut take: impl FnMut(Logged<'_>) -> ControlFlow<()> + Send,
) -> io::Result<()> {
    let merge = |send: Pipe<'_, Records>| {
        let (mut order, mut batch) = (SameInstantOrder::of_sorted(anomalies), Records::default());
        let mut send = |batch: &mut Records| {
            order.settle(batch);
            send(batch.take())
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
    pipeline(merge, |batches| {
        let _ = batches.into_iter().try_for_each(|batch| {
            batch.iter().filter_map(|(_, event)| Logged::decode(event)).try_for_each(&mut take)
        });
    })?
}

/// Adds the spans that an export of the events would have.
pub(super) fn pair(
    events: Sorted,
    scrubber: Arc<Scrubber>,
    needs: &Needs,
    account: &mut Account,
    spans: &mut SpanSorter,
) {
    let produce = |send: Pipe<'_, Records>| {
        let mut batch = Records::default();
        let read = run_timeline(&events, scrubber, needs, account, |span| {
            batch.push(key_of(span), span);
            if batch.size() >= BATCH_BYTES[0] {
                let _ = send(batch.take());
            }
        });
        let _ = send(batch);
        read
    };
    let store = |batch: Records| spans.add(&batch);
    if let Err(error) = pipeline(produce, |batches| batches.into_iter().for_each(store)).flatten() {
        account.mark_partial(format_args!("the events could not be sorted: {error}"));
    }
}

/// Pairing cannot be shared among threads, as its rules cross runs.
fn run_timeline(
    sorted: &Sorted,
    scrubber: Arc<Scrubber>,
    needs: &Needs,
    account: &mut Account,
    add: impl FnMut(&Span) + Send,
) -> io::Result<()> {
    let intake = Intake::new(Policy::new(Limits::default(), scrubber, false));
    let recorder = SpanRecorder::new(&intake, needs, add);
    let mut timeline = Timeline::new(recorder, Limits::default(), Source::Replay);
    let mut zones = (1..account.events).contains(&account.zoneless_events).then(Zones::default);
    let read = in_order(sorted, &intake.anomalies, |Logged { arrived, outline, .. }| {
        let now = arrived.unwrap_or(Now { wall: 0, steady: 0 });
        zones.iter_mut().for_each(|zones| zones.add(&outline));
        if outline.json.is_none() && outline.about == About::Phase {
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
    read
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
