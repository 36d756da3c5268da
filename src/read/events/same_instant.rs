//! What sorting leaves undecided: the events that share a timestamp.
//!
//! Some are repeats, and are dropped. The rest keep their order where it makes sense. Where it does
//! not, as with an end before its own start, an event waits for the one that has to come first.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Logged;
use crate::model::anomaly::{Anomalies, Anomaly};
use crate::model::event::outline::{About, Edge, Outline};
use crate::read::sort::{Key, Records};
use crate::util::clock::Nanos;
use crate::util::generations::Generations;

/// How many events of one instant are compared with each other.
const LOOKAHEAD: usize = 128;

/// At least this many events are remembered, and as many open spans.
const GENERATION: usize = 100_000;

type Entry = (Key, Range<usize>);

/// The span that an event is about, and those above it, each as a digest or else 0.
#[derive(Clone, Copy)]
struct Subject {
    span: u64,
    above: [u64; 2],
    is_run: bool,
    edge: Edge,
    marker: Option<Nanos>,
}

/// Where and when an event was seen.
#[derive(Clone, Copy)]
struct Sighting {
    /// Events share it if they have one time, and were written one after another.
    stretch: u32,
    /// How many phases had failed by then.
    failures: u32,
}

pub(in crate::read) struct SameInstantOrder<'a> {
    anomalies: &'a Anomalies,
    /// Whether time can go back, so that the events of earlier instants have to be remembered.
    is_live: bool,
    last: Key,
    now: Sighting,
    pending: VecDeque<(Option<Subject>, Entry)>,
    /// For each span of this instant that was not open before it, whether it is open now.
    begun: HashMap<u64, Option<bool>>,
    /// The spans that are open, each with the one above it.
    open: Generations<u64>,
    seen: Generations<Sighting>,
}

impl<'a> SameInstantOrder<'a> {
    pub(in crate::read) fn of_sorted(anomalies: &'a Anomalies) -> Self {
        Self {
            anomalies,
            is_live: false,
            last: (0, 0),
            now: Sighting { stretch: 0, failures: 0 },
            pending: VecDeque::new(),
            begun: HashMap::default(),
            open: Generations::new(GENERATION, |_| 1),
            seen: Generations::new(GENERATION, |_| 1),
        }
    }

    pub(in crate::read) fn of_live(anomalies: &'a Anomalies) -> Self {
        Self { is_live: true, ..Self::of_sorted(anomalies) }
    }

    /// Reorders the next events, which are sorted, and removes the repeats.
    pub(in crate::read) fn settle(&mut self, batch: &mut Records) {
        let mut settled = Vec::with_capacity(batch.index.len());
        for instant in batch.index.chunk_by(|a, b| a.0.0 == b.0.0) {
            // Most events have their instant to themselves.
            let is_alone = instant.len() == 1 && !self.is_live && instant[0].0.0 != self.last.0;
            for entry in instant {
                match Logged::decode(batch.get(&entry.1)) {
                    Some(logged) if is_alone => {
                        self.flush(&mut settled);
                        let has_edge = logged.outline.edge != Edge::Inside;
                        let subject = has_edge.then(|| self.subject(&logged.outline)).flatten();
                        self.pass(subject, entry.clone(), &mut settled);
                    }
                    Some(logged) => self.push(&logged, entry.clone(), &mut settled),
                    None => {}
                }
            }
        }
        self.flush(&mut settled);
        batch.index = settled;
    }

    fn push(
        &mut self,
        Logged { digest, outline, .. }: &Logged<'_>,
        entry: Entry,
        out: &mut Vec<Entry>,
    ) {
        let Some(time) = outline.time else {
            self.flush(out);
            return out.push(entry);
        };
        let (last_time, last_place) = self.last;
        if time != last_time {
            self.flush(out);
            self.begun.clear();
            self.begun.shrink_to(LOOKAHEAD);
            if !self.is_live {
                self.seen.clear();
            }
        }
        let follows = time == last_time && entry.0.1 == last_place.wrapping_add(1);
        self.now.stretch = self.now.stretch.wrapping_add((!follows).into());
        self.last = entry.0;

        let subject = self.subject(outline);
        if self.is_repeat(digest ^ time, subject) {
            return self.anomalies.note(Anomaly::Duplicate);
        }
        if time < last_time {
            self.anomalies.note(Anomaly::OutOfOrder);
        }
        if let Some(Subject { span, edge: edge @ (Edge::Start | Edge::End), .. }) = subject {
            let is_new = || edge == Edge::Start && self.open.get(span).is_none();
            let state = self.begun.entry(span).or_insert_with(|| is_new().then_some(true));
            *state = state.map(|_| edge == Edge::Start);
        }
        self.now.failures = self.now.failures.wrapping_add(outline.has_failed_phase.into());

        self.pending.push_back((subject, entry));
        if self.pending.len() > LOOKAHEAD {
            self.pass_one(out);
        }
    }

    fn flush(&mut self, out: &mut Vec<Entry>) {
        while !self.pending.is_empty() {
            self.pass_one(out);
        }
    }

    /// An event that was seen before is a repeat, unless its host may have written it twice within
    /// the instant: for attempts that each began and ended in it, or for another failed call.
    fn is_repeat(&mut self, digest: u64, subject: Option<Subject>) -> bool {
        let Some(before) = self.seen.insert(digest, self.now) else { return false };
        if before.stretch != self.now.stretch {
            self.seen.insert(digest, before);
            return true;
        }
        match subject {
            Some(Subject { span, edge, .. }) => {
                edge == Edge::Inside || self.begun.get(&span) != Some(&Some(edge == Edge::End))
            }
            None => before.failures == self.now.failures,
        }
    }

    /// Passes on the first event that has no other to wait for.
    fn pass_one(&mut self, out: &mut Vec<Entry>) {
        let is_ready =
            |(subject, _): &(Option<Subject>, _)| subject.is_none_or(|it| !self.must_wait(it));
        let index =
            if self.pending.len() > 1 { self.pending.iter().position(is_ready) } else { None };
        let Some((subject, entry)) = self.pending.remove(index.unwrap_or(0)) else { return };
        self.pass(subject, entry, out);
    }

    #[inline]
    fn pass(&mut self, subject: Option<Subject>, entry: Entry, out: &mut Vec<Entry>) {
        match subject {
            Some(Subject { span, edge: Edge::End, .. }) => drop(self.open.remove(span)),
            Some(Subject { span, above, edge: Edge::Start, .. }) => {
                self.open.insert(span, above[0]);
            }
            _ => {}
        }
        out.push(entry);
    }

    fn must_wait(&self, this: Subject) -> bool {
        let others = || self.pending.iter().filter_map(|(subject, _)| *subject);
        let is_pending = |span, edge| {
            let is_earlier =
                |other: &Subject| other.marker.zip(this.marker).is_none_or(|(a, b)| a <= b);
            others().any(|other| {
                (other.span, other.edge) == (span, edge)
                    && (span != this.span || is_earlier(&other))
            })
        };
        let is_open = |span| self.open.get(span).is_some();
        let awaits_start = |span| is_pending(span, Edge::Start) && !is_open(span);
        let is_below = |other: Subject| {
            // The end of a run or a model call does not repeat what its start named as above it.
            let parent = self.open.get(other.span).copied().unwrap_or(other.above[0]);
            // Any call of its parent run may have started a sub-agent.
            let may_be_its_sub_run = other.is_run && !this.is_run && [parent, 0] == this.above;
            parent == this.span
                || other.above.contains(&this.span)
                || may_be_its_sub_run
                || (other.span, other.edge) == (this.span, Edge::Inside)
        };
        this.above.into_iter().any(awaits_start)
            || match this.edge {
                Edge::Start => is_pending(this.span, Edge::End) && is_open(this.span),
                Edge::Inside => awaits_start(this.span),
                // If it starts again, what is pending below it may belong to either.
                Edge::End if is_pending(this.span, Edge::Start) => !is_open(this.span),
                Edge::End => others().any(is_below),
            }
    }

    /// `None` for an error that names no call.
    fn subject(&self, event: &Outline<'_>) -> Option<Subject> {
        let &Outline { about, edge, id, owner, .. } = event;
        let marker = event.marker.filter(|_| about == About::Phase);
        let digest = |name: &str, above| xxh3_64_with_seed(name.as_bytes(), above);
        let run = digest(event.run, 0);
        let call = || digest(if id.is_empty() { owner } else { id }, run);
        let (span, above) = match (about, edge) {
            (About::AnyCall, _) => return None,
            (About::Run, Edge::Start) => {
                (run, [if owner.is_empty() { 0 } else { digest(owner, 0) }, 0])
            }
            (About::Run, _) => (run, [0, 0]),
            (About::Call, _) => (call(), [run, 0]),
            (About::Phase, _) => {
                let call = call();
                (digest(event.phase, call) ^ event.attempt, [call, run])
            }
            (About::ModelCall, Edge::Start) => {
                (!digest(id, run), [if owner.is_empty() { run } else { digest(owner, run) }, run])
            }
            (About::ModelCall, _) => (!digest(id, run), [run, 0]),
        };
        Some(Subject { span, above, is_run: about == About::Run, edge, marker })
    }
}
