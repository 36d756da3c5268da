//! Quiet, limits and memory, in virtual time. The pairing rules are tested through the real SDK.

mod property;

use std::collections::BTreeMap;

use super::*;
use crate::Anomaly;
use crate::model::event::Outcome;

const MS: Nanos = 1_000_000;
const SECOND: Nanos = 1_000 * MS;
const MINUTE: Nanos = 60 * SECOND;
/// Far enough from 1970 that no start is cut short.
const EPOCH: Nanos = 1_000_000 * MINUTE;

/// Keeps what closed as text, and checks each span against its parent.
#[derive(Default)]
struct Log {
    opened: usize,
    /// For each open span, the latest end of the children that began while it was open.
    open: BTreeMap<usize, Nanos>,
    closed: Vec<String>,
}

struct Logged {
    id: usize,
    /// Its parent, unless it is late.
    parent: Option<usize>,
    name: String,
    start: Nanos,
}

impl Recorder for Log {
    type Span = Logged;
    type Handle = usize;
    type HostSpan = usize;
    type Detail = ();

    fn open(&mut self, opening: Opening<'_, usize>) -> Logged {
        let name = match opening.subject {
            Subject::Run(run) => &**run.id,
            Subject::Call(call) | Subject::ModelCall(call) | Subject::LateError(call) => {
                call.id.as_deref().unwrap_or(&call.tool)
            }
            Subject::Phase { phase, .. } => phase,
        };
        let under_ended = opening.parent.is_some_and(|parent| !self.open.contains_key(parent));
        assert_eq!(opening.late, under_ended, "{name} is late exactly if its parent has ended");
        self.opened += 1;
        self.open.insert(self.opened, 0);
        Logged {
            id: self.opened,
            parent: opening.parent.copied().filter(|_| !opening.late),
            name: format!("{}{name}", if opening.late { "late " } else { "" }),
            start: opening.start,
        }
    }

    fn close(&mut self, Logged { id, parent, name, start }: Logged, closing: Closing<'_>) {
        let children_end = self.open.remove(&id).expect("a span closes once");
        assert!(closing.end >= children_end, "{name} ends no earlier than its children");
        if let Some(parent) = parent {
            let end = self.open.get_mut(&parent).expect("children close before their parent");
            *end = closing.end.max(*end);
        }
        let (outcome, length) = (closing.ending.outcome, closing.end - start);
        self.closed.push(format!("{name} {outcome} {}ms", length / MS));
    }

    fn handle(span: &Logged) -> usize {
        span.id
    }

    fn handle_of_host_span(span: &usize) -> usize {
        *span
    }

    fn rename_run(&mut self, _: &mut Self::Span, _: RunIdentity<'_>, _: &[usize]) {}
    fn add_detail(&mut self, _: &mut Self::Span, (): &mut ()) {}
    fn progress(&mut self, _: &mut Self::Span, _: Nanos, (): &mut ()) {}
    fn count(&mut self, _: Anomaly) {}
}

struct World {
    timeline: Timeline<Log>,
    steady: Nanos,
}

impl World {
    fn new(limits: Limits, source: Source) -> Self {
        Self { timeline: Timeline::new(Log::default(), limits, source), steady: 0 }
    }

    fn live() -> Self {
        Self::new(Limits::default(), Source::Live)
    }

    fn feed(&mut self, timestamp: Option<Nanos>, change: Change<usize>) -> &mut Self {
        let now = Now { wall: EPOCH + self.steady, steady: self.steady };
        let timestamp = timestamp.map(|time| EPOCH + time);
        self.timeline.apply(&mut Input { timestamp, change, detail: () }, now);
        self
    }

    fn send(&mut self, change: Change<usize>) -> &mut Self {
        self.feed(None, change)
    }

    /// A whole phase of 10 ms, from `marker`.
    fn phase(
        &mut self,
        timestamp: Option<Nanos>,
        call: CallName,
        phase: &str,
        marker: Nanos,
    ) -> &mut Self {
        self.feed(timestamp, step(call.clone(), phase, Step::Started, marker));
        self.feed(timestamp, step(call, phase, completed(), marker + 10 * MS))
    }

    /// Jumps from deadline to deadline.
    fn wait(&mut self, time: Nanos) -> &mut Self {
        let until = self.steady + time;
        while let Some(deadline) =
            self.timeline.next_deadline().filter(|&deadline| deadline <= until)
        {
            self.timeline.advance(deadline);
        }
        self.steady = until;
        self
    }

    fn closed(&mut self) -> Vec<String> {
        std::mem::take(&mut self.timeline.recorder.closed)
    }

    #[track_caller]
    fn assert_empty(&self) {
        let timeline = &self.timeline;
        assert_eq!(timeline.recorder.open, BTreeMap::new());
        assert_eq!((timeline.runs.len(), timeline.calls.len()), (0, 0));
        assert_eq!((timeline.runs_by_id.len(), timeline.runless_by_call.len()), (0, 0));
        assert_eq!((timeline.open_spans, timeline.remembered_calls), (0, 0));
        assert_eq!(timeline.next_deadline(), None);
    }
}

fn call(run: &str, id: &str) -> CallName {
    CallName {
        run: run.into(),
        id: id.into(),
        tool: "t".into(),
        guard: None,
        kind: CallKind::Tool,
        span_id: None,
    }
}

fn step(call: CallName, phase: &str, step: Step, marker: Nanos) -> Change<usize> {
    Change::Progress(Transition {
        can_retry: true,
        call,
        phase: phase.into(),
        guard: None,
        phase_id: None,
        marker: Some(marker),
        step,
    })
}

fn completed() -> Step {
    Step::Ended(Outcome::Completed.into())
}

fn run_start(run: &str, parent: Option<&str>) -> Change<usize> {
    let parent_run = parent.map(str::to_owned);
    Change::RunStart(RunOpening {
        run: run.into(),
        context: RunContext::default(),
        parent_run,
        parent_call: None,
        host: None,
    })
}

fn run_end(run: &str, outcome: Outcome, certainty: Certainty) -> Change<usize> {
    Change::RunEnd { run: run.into(), ending: outcome.into(), certainty }
}

const NOTHING: [&str; 0] = [];

#[test]
fn what_looks_finished_ends_after_its_quiet_and_is_then_forgotten() {
    let mut world = World::live();
    assert_eq!(world.phase(None, call("r", "c"), "a", 0).closed(), ["a completed 10ms"]);
    assert_eq!(world.wait(2 * MINUTE - 1).closed(), NOTHING);
    assert_eq!(world.wait(1).closed(), ["c completed 10ms"]);
    assert_eq!(world.wait(13 * MINUTE - 1).closed(), NOTHING);
    assert_eq!(world.wait(1).closed(), ["r completed 10ms"]);
    assert_eq!(world.timeline.next_deadline(), Some(25 * MINUTE));
    world.wait(10 * MINUTE).assert_empty();
}

#[test]
fn what_is_under_way_waits_an_hour() {
    let mut world = World::live();
    world.send(step(call("r", "c"), "a", Step::Started, 0));
    world.send(step(call("r", "c"), "a", Step::Running, 40 * MS));
    assert_eq!(world.wait(60 * MINUTE - 1).closed(), NOTHING);
    assert_eq!(
        world.wait(1).closed(),
        ["a unfinished 40ms", "c unfinished 40ms", "r unfinished 40ms"]
    );
}

#[test]
fn one_stuck_call_ends_while_its_run_goes_on() {
    let mut world = World::live();
    world.send(run_start("r", None)).send(step(call("r", "stuck"), "a", Step::Started, 0));
    world.wait(50 * MINUTE).send(Change::CallStart { call: call("r", "next"), host: None });
    assert_eq!(world.wait(10 * MINUTE).closed(), ["a unfinished 0ms", "stuck unfinished 0ms"]);
}

#[test]
fn activity_in_a_sub_run_keeps_all_above_it_open() {
    let mut world = World::live();
    world.phase(None, call("r", "c"), "a", 0).send(run_start("s", Some("r"))).closed();
    world.wait(50 * MINUTE).phase(None, call("s", "d"), "b", 0).closed();
    assert_eq!(world.wait(59 * MINUTE).closed(), ["d completed 10ms"]);
    let closed = world.wait(MINUTE).closed();
    assert_eq!(
        closed,
        ["s unfinished 3000000ms", "c unfinished 3000010ms", "r unfinished 3000010ms"]
    );
}

#[test]
fn a_phase_is_late_while_its_call_is_remembered() {
    let mut world = World::live();
    world.phase(None, call("r", "c"), "a", 0).wait(3 * MINUTE).closed();
    assert_eq!(
        world.phase(None, call("r", "c"), "b", 3 * MINUTE).closed(),
        ["late b completed 10ms"]
    );
    world.wait(11 * MINUTE);
    assert_eq!(world.phase(None, call("r", "c"), "c", 14 * MINUTE).closed(), ["c completed 10ms"]);
}

#[test]
fn a_late_phase_that_never_ends_is_ended_too() {
    let mut world = World::live();
    world.phase(None, call("", "c"), "a", 0).wait(3 * MINUTE).closed();
    world.send(step(call("", "c"), "b", Step::Started, 3 * MINUTE));
    assert_eq!(world.wait(60 * MINUTE).closed(), ["late b unfinished 0ms"]);
    world.wait(10 * MINUTE).assert_empty();
}

#[test]
fn a_run_that_was_wrongly_presumed_over_resumes_where_it_stopped() {
    let mut world = World::live();
    world.send(run_start("r", None)).wait(SECOND).send(run_end(
        "r",
        Outcome::Cancelled,
        Certainty::Presumed,
    ));
    world.wait(2 * SECOND).send(run_end("r", Outcome::Completed, Certainty::Reported));
    assert_eq!(world.closed(), ["r cancelled 1000ms", "late r completed 2000ms"]);
}

#[test]
fn a_replay_s_clock_ends_only_what_looks_finished() {
    let mut world = World::new(Limits::default(), Source::Replay);
    world.phase(Some(0), call("done", "c"), "a", 0);
    world.feed(Some(0), step(call("busy", "d"), "b", Step::Started, 0)).closed();
    assert_eq!(world.feed(Some(2 * MINUTE), run_start("x", None)).closed(), NOTHING);
    assert_eq!(
        world.feed(Some(9_999 * MINUTE), run_start("y", None)).closed(),
        ["c completed 10ms", "done completed 10ms"]
    );
    let end = step(call("busy", "d"), "b", completed(), SECOND);
    assert_eq!(world.feed(Some(SECOND), end).closed(), ["b completed 1000ms"]);
}

#[test]
fn an_older_file_after_a_newer_one_is_not_cut_up() {
    let mut world = World::new(Limits::default(), Source::Replay);
    world.feed(Some(9_999 * MINUTE), run_start("new", None));
    world.phase(Some(0), call("old", "c"), "a", 0).phase(
        Some(SECOND),
        call("old", "c"),
        "b",
        SECOND,
    );
    assert_eq!(world.closed(), ["a completed 10ms", "b completed 10ms"]);
}

#[test]
fn a_live_sink_does_not_go_by_timestamps() {
    let mut world = World::live();
    world.phase(Some(0), call("r", "c"), "a", 0).closed();
    assert_eq!(world.feed(Some(9_999 * MINUTE), run_start("x", None)).closed(), NOTHING);
}

#[test]
fn at_the_limit_the_quietest_run_is_ended() {
    let mut world = World::new(Limits { open_spans: 6, ..Limits::default() }, Source::Live);
    for (run, status) in
        [("first", Step::Started), ("second", Step::Started), ("first", Step::Running)]
    {
        world.send(step(call(run, "c"), "a", status, 0)).wait(SECOND);
    }
    let closed = world.send(run_start("third", None)).closed();
    assert_eq!(closed, ["a unfinished 0ms", "c unfinished 0ms", "second unfinished 0ms"]);
}

#[test]
fn one_long_run_sheds_its_finished_calls_and_stays_whole() {
    let limits = Limits { open_spans: 10, remembered: 20, ..Limits::default() };
    let mut world = World::new(limits, Source::Live);
    for id in 0..1_000 {
        world.phase(None, call("r", &format!("c{id}")), "a", 0);
    }
    assert!(
        world
            .closed()
            .iter()
            .all(|span| span.ends_with("completed 10ms") && !span.starts_with(['r', 'l']))
    );
    assert!(world.timeline.calls.len() <= 20);
}

#[test]
fn endless_nesting_does_not_overflow_the_stack() {
    let mut world = World::live();
    for depth in 1..20_000 {
        world.send(run_start(&depth.to_string(), Some(&(depth - 1).to_string())));
    }
    world.timeline.finish(None);
    assert_eq!(world.closed().len(), 19_999);
    world.assert_empty();
}

#[test]
fn a_call_with_endless_phases_stays_bounded() {
    let mut world = World::live();
    for page in 0..40_000 {
        world.phase(None, call("r", "c"), &page.to_string(), page * SECOND);
    }
    assert_eq!(world.closed().len(), 40_000);
    assert!(world.timeline.calls[0].phases.len() < 20_000);
}
