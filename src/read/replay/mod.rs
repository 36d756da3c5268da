//! Turns saved or piped input into spans, pairing its events by the same rules as a sink.
//!
//! [`Items`] reads an input, a [`Window`] sorts it, [`merge`] joins it with the others, and
//! [`Ties`] settles what shares a timestamp. No step depends on how fast the input is read.

mod arrival;
mod entry;
mod items;
mod merge;
mod pool;
mod reader;
mod recorder;
mod seen;
mod skipped;
mod ties;
mod window;

use std::io;
use std::sync::mpsc;

pub(crate) use self::arrival::ArrivalClock;
pub(crate) use self::entry::{Batch, Entry, Item};
pub(crate) use self::items::Items;
pub(crate) use self::merge::{Unopened, merge, start_of};
pub(crate) use self::reader::Purpose;
use self::recorder::SpanRecorder;
pub(crate) use self::skipped::SkipCounts;
pub use self::skipped::Skipped;
pub(crate) use self::ties::Ties;
pub(crate) use self::window::Window;
use crate::model::anomaly::Counts;
use crate::model::event::{BareProgress, Outcome, Status};
use crate::pairing::intake::{Detail, Intake, Policy};
use crate::pairing::timeline::{CallName, Source, Step, Timeline, Transition};
use crate::report::spans::{Filter, Span};
use crate::util::clock::nanos;
use crate::{Limits, Scrubbing};

/// Entries go to the pairing thread in groups of about this size.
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

impl Replayed {
    /// Events name no service, so their spans are taken to be of the one that `filter` asks for.
    pub(crate) fn into_span(self, filter: &Filter) -> Span {
        match self {
            Self::Paired(mut span) => {
                filter.assume_service(&mut span);
                span
            }
            Self::Stored(span) => span,
        }
    }
}

/// Pairing cannot be shared out, as its rules cross runs. It has a thread to itself.
pub(crate) fn replay(
    inputs: Vec<Unopened<'_>>,
    purpose: Purpose<'_>,
    scrubbing: Scrubbing,
    on_span: impl FnMut(Replayed) + Send,
) -> io::Result<Counts> {
    let scrubber = crate::pairing::scrub::Scrubber::new(scrubbing).map_err(io::Error::other)?;
    let intake = Intake::new(Policy::new(Limits::default(), scrubber.into(), false));
    let (sender, groups) = mpsc::sync_channel(GROUPS_AHEAD);
    std::thread::scope(|scope| {
        let pair = || pair(groups.into_iter().flatten(), &intake, purpose, on_span);
        std::thread::Builder::new().spawn_scoped(scope, pair)?;
        // If that thread has panicked, joining it will tell. Dropping the sender ends it.
        let send = move |group| drop(sender.send(group));
        let (mut group, mut bytes) = (Vec::new(), 0);
        let mut gather = |entry: Entry| {
            bytes += entry.bytes;
            group.push(entry);
            if bytes >= GROUP_BYTES {
                let next = Vec::with_capacity(group.len());
                send(std::mem::replace(&mut group, next));
                bytes = 0;
            }
        };
        let mut ties = Ties::new(&intake.anomalies);
        merge(inputs, |entry| ties.push(entry, &mut gather));
        ties.flush(&mut gather);
        send(group);
        io::Result::Ok(())
    })?;
    Ok(intake.anomalies.counts())
}

fn pair(
    entries: impl Iterator<Item = Entry>,
    intake: &Intake,
    purpose: Purpose<'_>,
    mut on_span: impl FnMut(Replayed),
) {
    let limits = &intake.policy.limits;
    let recorder = SpanRecorder::new(&intake.policy, purpose.needs_attributes());
    let mut timeline = Timeline::new(recorder, limits.clone(), Source::Replay);
    for Entry { item, time, arrived, .. } in entries {
        match item {
            Item::Bare(bare) => {
                timeline.apply_transition(&transition(&bare), time, &mut Detail::default(), arrived)
            }
            Item::Event(event) => {
                if let Some(input) = &mut intake.event(*event, || None) {
                    timeline.apply(input, arrived);
                }
            }
            Item::Spans(mut spans) => {
                spans.iter_mut().for_each(|span| span.scrub(&intake.policy.scrubber));
                spans.into_iter().map(Replayed::Stored).for_each(&mut on_span);
            }
            Item::Pause => {}
        }
        pass_on(timeline.recorder(), intake, &mut on_span);
    }
    timeline.finish(None);
    pass_on(timeline.recorder(), intake, &mut on_span);
}

#[inline]
fn pass_on(recorder: &mut SpanRecorder, intake: &Intake, on_span: &mut impl FnMut(Replayed)) {
    recorder.ended.drain(..).for_each(|ended| on_span(Replayed::Paired(ended.0)));
    recorder.anomalies.drain(..).for_each(|anomaly| intake.anomalies.note(anomaly));
}

#[inline]
fn transition(bare: &BareProgress) -> Transition<&str> {
    let step = match bare.status {
        Status::Started => Step::Started,
        Status::Completed => Step::Ended(Outcome::Completed.into()),
        _ => Step::Running,
    };
    let [run, id, tool, phase] = bare.names();
    let (call, marker) = (CallName::new([run, id, tool]), Some(nanos(bare.marker)));
    Transition { call, phase, guard: None, phase_id: None, marker, step, can_retry: true }
}
