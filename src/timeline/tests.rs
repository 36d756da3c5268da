//! Quiet, limits and memory, in virtual time. The pairing rules are tested through the real SDK.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::Anomaly;
use crate::event::Outcome;

const MS: Nanos = 1_000_000;
const SECOND: Nanos = 1_000 * MS;
const MINUTE: Nanos = 60 * SECOND;
/// Far enough from 1970 that no anchor is cut short.
const EPOCH: Nanos = 1_000_000 * MINUTE;

/// Keeps what closed as text, and checks that each span closes once.
#[derive(Default)]
struct Log {
    opened: usize,
    open: BTreeSet<usize>,
    closed: Vec<String>,
}

impl Recorder for Log {
    type Span = (usize, String, Nanos);
    type Handle = ();
    type Detail = ();

    fn open(&mut self, opening: Opening<'_, ()>) -> Self::Span {
        let name = match opening.subject {
            Subject::Run(run) => &**run.id,
            Subject::Call(call) | Subject::LateError(call) => {
                call.id.as_deref().unwrap_or(&call.tool)
            }
            Subject::Phase { phase, .. } => phase,
        };
        self.opened += 1;
        self.open.insert(self.opened);
        (self.opened, format!("{}{name}", if opening.late { "late " } else { "" }), opening.start)
    }

    fn close(&mut self, (id, name, start): Self::Span, closing: Closing<'_>) {
        assert!(self.open.remove(&id));
        self.closed.push(format!(
            "{name} {} {}ms",
            closing.ending.outcome,
            (closing.end - start) / MS
        ));
    }

    fn handle(_: &Self::Span) {}
    fn introduce(&mut self, _: &mut Self::Span, _: RunIdentity<'_>, _: &[()]) {}
    fn describe(&mut self, _: &mut Self::Span, (): &mut ()) {}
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

    fn feed(&mut self, timestamp: Option<Nanos>, report: Report<()>) -> &mut Self {
        let now = Now { wall: EPOCH + self.steady, steady: self.steady };
        let timestamp = timestamp.map(|time| EPOCH + time);
        self.timeline.apply(&mut Input { timestamp, report, detail: () }, now);
        self
    }

    fn send(&mut self, report: Report<()>) -> &mut Self {
        self.feed(None, report)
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
        assert_eq!(timeline.recorder.open, BTreeSet::new());
        assert_eq!((timeline.runs.len(), timeline.calls.len()), (0, 0));
        assert_eq!((timeline.runs_by_id.len(), timeline.runless_by_call.len()), (0, 0));
        assert_eq!((timeline.open_spans, timeline.remembered_calls), (0, 0));
        assert_eq!(timeline.next_deadline(), None);
    }
}

fn call(run: &str, id: &str) -> CallName {
    CallName { run: run.into(), id: id.into(), tool: "t".into(), hold: None }
}

fn step(call: CallName, phase: &str, step: Step, marker: Nanos) -> Report<()> {
    Report::Progress(Transition { call, phase: phase.into(), hold: None, marker, step })
}

fn completed() -> Step {
    Step::Ended(Outcome::Completed.into())
}

fn run_start(run: &str, parent: Option<&str>) -> Report<()> {
    let parent_run = parent.map(str::to_owned);
    Report::RunStart(RunOpening {
        run: run.into(),
        agent: None,
        parent_run,
        parent_call: None,
        host: None,
    })
}

fn run_end(run: &str, outcome: Outcome, certainty: Certainty) -> Report<()> {
    Report::RunEnd { run: run.into(), ending: outcome.into(), certainty }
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
    world.wait(50 * MINUTE).send(Report::CallStart { call: call("r", "next"), link: None });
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
    assert_eq!(world.feed(Some(2 * MINUTE), run_start("x", None)).closed(), ["c completed 10ms"]);
    assert_eq!(
        world.feed(Some(9_999 * MINUTE), run_start("y", None)).closed(),
        ["done completed 10ms"]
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

/// Any report about a few runs, calls and phases, or from the guards that have started.
fn any_report(choices: [u8; 8], guards: &mut Vec<(CallName, Hold)>) -> Report<()> {
    let [kind, run, id, phase, number, outcome, held, other] = choices.map(usize::from);
    let runs = ["r", "s", "u", ""];
    let named_run = runs[run % 3];
    let tool = ["t", "t", "t", "v"][other % 4].into();
    let mut call = CallName { tool, ..call(runs[run % 4], ["c", "d", ""][id % 3]) };
    let mut hold = None;
    if kind % 12 == 2 && held % 2 == 0 {
        call.hold = Some(Hold::unique());
        guards.push((call.clone(), Hold::unique()));
    } else if let Some((guarded, phase)) = guards.get(held % 16).filter(|_| kind % 12 != 2) {
        (call, hold) = (guarded.clone(), Some(*phase).filter(|_| other % 2 == 0));
    }
    let ending = [Outcome::Completed, Outcome::Failed, Outcome::Cancelled][outcome % 3];
    let length = (number % 2 == 0).then_some(number as Nanos * MS);
    let step = match kind % 12 {
        0 => return run_start(named_run, Some(runs[other % 3])),
        1 => {
            return run_end(
                named_run,
                ending,
                [Certainty::Reported, Certainty::Presumed][other % 2],
            );
        }
        2 => return Report::CallStart { call, link: None },
        3 => {
            return Report::CallEnd { call, ending: ending.into(), length };
        }
        4 => {
            let (run_known, id_known) =
                (phase % 2 == 0 || !call.run.is_empty(), !call.id.is_empty());
            let (error_type, message) = (Name::default(), outcome as u64 % 3);
            return Report::Error(ErrorReport {
                call,
                run_known,
                id_known,
                error_type,
                message,
                length,
            });
        }
        5..=7 => Step::Started,
        8 => Step::Running,
        _ => Step::Ended(ending.into()),
    };
    let marker = number as Nanos * MS;
    Report::Progress(Transition { call, phase: ["a", "b"][phase % 2].into(), hold, marker, step })
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_comes_all_ends_once_and_no_state_is_left(
        events in prop::collection::vec((any::<[u8; 8]>(), prop::option::of(0..40_u64), 0..40_u64), 0..120),
        (open_spans, remembered) in (0..40_usize, 0..40_usize),
        (replay, ends_by_quiet) in any::<(bool, bool)>(),
    ) {
        let source = if replay { Source::Replay } else { Source::Live };
        let mut world = World::new(Limits { open_spans, remembered, ..Limits::default() }, source);
        let mut guards = Vec::new();
        for (choices, minute, pause) in events {
            world.feed(minute.map(|minute| minute * MINUTE), any_report(choices, &mut guards));
            prop_assert_eq!(world.timeline.open_spans, world.timeline.recorder.open.len());
            prop_assert!(world.timeline.open_spans <= open_spans);
            world.wait(pause.saturating_sub(33).pow(2) * MINUTE);
        }
        if ends_by_quiet {
            world.wait(70 * MINUTE);
        } else {
            world.timeline.finish(None);
        }
        world.assert_empty();
    }
}
