//! What sorting leaves undecided: the entries that share a timestamp.
//!
//! Some are repeats, and are dropped. The rest keep their order where it makes sense. Where it does
//! not, as with an end before its own start, an entry waits for the one that has to come first.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::seen::{GENERATION, Seen};
use super::{Entry, Item};
use crate::model::anomaly::{Anomalies, Anomaly};
use crate::model::event::{Event, Status};
use crate::util::clock::{Nanos, nanos};
use crate::util::generations::Generations;

/// How many entries of one instant are compared with each other.
const LOOKAHEAD: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    Start,
    Inside,
    End,
}

/// The span that an event is about, and those above it, each as a digest or else 0.
#[derive(Clone, Copy)]
struct Subject {
    span: u64,
    above: [u64; 2],
    is_run: bool,
    edge: Edge,
    marker: Option<Nanos>,
}

impl Subject {
    #[inline]
    fn of_call(run: &str, id: &str, tool: &str, edge: Edge) -> Self {
        let run = digest(run, 0);
        let span = digest(if id.is_empty() { tool } else { id }, run);
        Self { span, above: [run, 0], is_run: false, edge, marker: None }
    }

    #[inline]
    fn of_phase(names: [&str; 4], status: Status, id: u64, marker: Option<Duration>) -> Self {
        let edge = match status {
            Status::Started => Edge::Start,
            Status::Completed | Status::Failed => Edge::End,
            Status::Running | Status::Unknown => Edge::Inside,
        };
        let [run, call, tool, phase] = names;
        let call = Self::of_call(run, call, tool, edge);
        let (span, above) = (digest(phase, call.span) ^ id, [call.span, call.above[0]]);
        Self { span, above, marker: marker.map(nanos), ..call }
    }
}

fn digest(name: &str, above: u64) -> u64 {
    xxh3_64_with_seed(name.as_bytes(), above)
}

/// Where and when an entry was seen.
#[derive(Clone, Copy)]
struct Sighting {
    input: u32,
    /// How many phases had failed by then.
    failures: u32,
}

pub(crate) struct Ties<'a> {
    anomalies: &'a Anomalies,
    time: Nanos,
    pending: VecDeque<(Option<Subject>, Entry)>,
    /// For each span of this instant that was not open before it, whether it is open now.
    begun: HashMap<u64, Option<bool>>,
    /// The spans that are open, each with the one above it.
    open: Generations<u64>,
    seen: Seen<Sighting>,
    failures: u32,
}

impl<'a> Ties<'a> {
    pub(crate) fn new(anomalies: &'a Anomalies) -> Self {
        Self {
            anomalies,
            time: 0,
            pending: VecDeque::new(),
            begun: HashMap::default(),
            open: Generations::new(GENERATION, |_| 1),
            seen: Seen::new(),
            failures: 0,
        }
    }

    pub(crate) fn push(&mut self, entry: Entry, take: &mut impl FnMut(Entry)) {
        let Some(time) = entry.time else {
            self.flush(take);
            return take(entry);
        };
        if time != self.time {
            self.flush(take);
        }
        let (subject, status) = match &entry.item {
            Item::Bare(it) => (
                Some(Subject::of_phase(it.names(), it.status, 0, Some(it.marker))),
                Some(it.status),
            ),
            Item::Event(event) if let Event::Progress(it) = &**event => {
                (self.subject(event), Some(it.status))
            }
            Item::Event(event) => (self.subject(event), None),
            Item::Spans(_) | Item::Pause => (None, None),
        };
        if self.is_repeat(&entry, time, subject) {
            return self.anomalies.note(Anomaly::Duplicate);
        }
        if time < self.time {
            self.anomalies.note(Anomaly::OutOfOrder);
        }
        if std::mem::replace(&mut self.time, time) != time && !self.begun.is_empty() {
            self.begun.clear();
            self.begun.shrink_to(LOOKAHEAD);
        }
        if let Some(Subject { span, edge: edge @ (Edge::Start | Edge::End), .. }) = subject {
            let is_new = || edge == Edge::Start && self.open.get(span).is_none();
            let state = self.begun.entry(span).or_insert_with(|| is_new().then_some(true));
            *state = state.map(|_| edge == Edge::Start);
        }
        self.failures = self.failures.wrapping_add((status == Some(Status::Failed)).into());

        self.pending.push_back((subject, entry));
        if self.pending.len() > LOOKAHEAD {
            self.pass_one(take);
        }
    }

    pub(crate) fn flush(&mut self, take: &mut impl FnMut(Entry)) {
        while !self.pending.is_empty() {
            self.pass_one(take);
        }
    }

    /// An entry that was seen before is a repeat, unless its host may have written it twice within
    /// the instant: for attempts that each began and ended in it, or for another failed call.
    fn is_repeat(&mut self, entry: &Entry, time: Nanos, subject: Option<Subject>) -> bool {
        let now = Sighting { input: entry.input as u32, failures: self.failures };
        let Some(before) = self.seen.insert(entry.digest, time, now) else { return false };
        let is_new = match subject {
            Some(Subject { span, edge, .. }) => {
                edge != Edge::Inside && self.begun.get(&span) == Some(&Some(edge == Edge::End))
            }
            None => before.failures != now.failures,
        };
        if before.input != now.input {
            self.seen.insert(entry.digest, time, before);
        }
        !(is_new && before.input == now.input && time == self.time)
    }

    /// Passes on the first entry that has no other to wait for.
    fn pass_one(&mut self, take: &mut impl FnMut(Entry)) {
        let is_ready =
            |(subject, _): &(Option<Subject>, _)| subject.is_none_or(|it| !self.must_wait(it));
        let index =
            if self.pending.len() > 1 { self.pending.iter().position(is_ready) } else { None };
        let Some((subject, entry)) = self.pending.remove(index.unwrap_or(0)) else { return };
        match subject {
            Some(Subject { span, edge: Edge::End, .. }) => drop(self.open.remove(span)),
            Some(Subject { span, above, edge: Edge::Start, .. }) => {
                self.open.insert(span, above[0]);
            }
            _ => {}
        }
        take(entry);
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
            // Any call of its parent run may have started a sub-agent.
            let may_be_its_sub_run = other.is_run && !this.is_run && other.above == this.above;
            other.above.contains(&this.span)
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

    /// What the start of `span` named as above it, or else 0.
    fn above(&self, span: u64) -> u64 {
        let mut pending = self.pending.iter().filter_map(|(subject, _)| *subject);
        let start = pending.find(|other| (other.span, other.edge) == (span, Edge::Start));
        start.map(|start| start.above[0]).or(self.open.get(span).copied()).unwrap_or(0)
    }

    /// `None` for an error that names no call.
    fn subject(&self, event: &Event) -> Option<Subject> {
        let of_run = |run, parent, edge| Subject {
            span: digest(run, 0),
            above: [parent, 0],
            is_run: true,
            edge,
            marker: None,
        };
        let of_call = Subject::of_call;
        let of_model = |run, id: &str, edge| {
            let call = of_call(run, id, "", edge);
            Subject { span: !call.span, ..call }
        };
        Some(match event {
            Event::ModelStart(model) => {
                let subject = of_model(&model.run_id, &model.model_call_id, Edge::Start);
                let [run, _] = subject.above;
                let caller = model.tool_use_id.as_deref().map(|id| digest(id, run));
                Subject { above: [caller.unwrap_or(run), run], ..subject }
            }
            Event::ModelEnd(model) => {
                let subject = of_model(&model.run_id, &model.model_call_id, Edge::End);
                let caller = self.above(subject.span);
                Subject { above: [subject.above[0], caller], ..subject }
            }
            Event::RunStart(run) => of_run(
                &run.run_id,
                run.parent_run_id.as_deref().map_or(0, |id| digest(id, 0)),
                Edge::Start,
            ),
            Event::RunEnd(run) => {
                of_run(&run.run_id, self.above(digest(&run.run_id, 0)), Edge::End)
            }
            Event::ToolStart(call) => {
                of_call(&call.run_id, &call.tool_use_id, &call.tool_name, Edge::Start)
            }
            Event::ToolEnd(call) => of_call(
                &call.run_id,
                &call.tool_use_id,
                call.tool_name.as_deref().unwrap_or_default(),
                Edge::End,
            ),
            Event::ToolError(call) => of_call(
                call.run_id.as_deref().unwrap_or_default(),
                call.tool_use_id.as_deref()?,
                &call.tool_name,
                Edge::End,
            ),
            Event::Progress(it) => Subject::of_phase(
                [&it.run_id, &it.tool_use_id, &it.tool_name, &it.phase],
                it.status,
                it.id_digest().map_or(0, u64::from),
                it.marker(),
            ),
        })
    }
}
