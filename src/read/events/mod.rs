//! Puts logged events in order, and pairs them by the same rules as a sink.
//!
//! No step depends on how fast the input was read.

mod logged;
mod recorder;
mod same_instant;
mod sample;
mod sequence;
mod zones;

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

pub(super) use self::logged::Logged;
use self::recorder::{EndedSpan, SpanRecorder};
pub(super) use self::same_instant::SameInstantOrder;
pub(crate) use self::sample::RunSample;
pub(super) use self::sequence::Sequence;
use self::zones::Zones;
use super::sort::{Records, Sorted};
use super::spans::SpanSorter;
use super::{Account, Needs};
use crate::Limits;
use crate::model::anomaly::{Anomalies, happened};
use crate::model::event::Outcome;
use crate::model::event::outline::{About, Edge, Outline};
use crate::pairing::intake::{Detail, Intake, Policy};
use crate::pairing::scrub::Scrubber;
use crate::pairing::timeline::{CallName, Source, Step, Timeline, Transition};
use crate::util::clock::Now;
use crate::util::parallel::{Pipe, pipeline};

/// Events go from the thread that sorts to the one that pairs in batches. One ends between two
/// instants at the first size, and anywhere at the second.
const BATCH_BYTES: [usize; 2] = [64 << 10, 1 << 20];
const BATCH_SPANS: usize = 512;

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
    let produce = |send: Pipe<'_, Vec<EndedSpan>>| {
        let mut batch = Vec::new();
        let read = run_timeline(&events, scrubber, needs, account, |span| {
            batch.push(span);
            if batch.len() == BATCH_SPANS {
                let _ = send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH_SPANS)));
            }
        });
        let _ = send(batch);
        read
    };
    let store = |span: EndedSpan| spans.add(&span.to_span(needs));
    if let Err(error) =
        pipeline(produce, |batches| batches.iter().flatten().for_each(store)).flatten()
    {
        account.mark_partial(format_args!("the events could not be sorted: {error}"));
    }
    // Freeing a large file takes a while.
    let _ = std::thread::Builder::new().spawn(|| drop(events));
}

/// Pairing cannot be shared among threads, as its rules cross runs.
fn run_timeline(
    sorted: &Sorted,
    scrubber: Arc<Scrubber>,
    needs: &Needs,
    account: &mut Account,
    add: impl FnMut(EndedSpan) + Send,
) -> io::Result<()> {
    let intake = Intake::new(Policy::new(Limits::default(), scrubber, false));
    let recorder = SpanRecorder::new(&intake, needs.traits.as_deref(), add);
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
