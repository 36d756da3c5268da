//! Random events, guards and pauses, under limits so small that eviction is the rule.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Any change about a few runs, calls and phases, or from the guards that have started.
fn any_change(choices: [u8; 8], guards: &mut Vec<(CallName, GuardId)>) -> Change<usize> {
    let [kind, run, id, phase, number, outcome, guarded, other] = choices.map(usize::from);
    let runs = ["r", "s", "u", ""];
    let named_run = runs[run % 3];
    let tool = ["t", "t", "t", "v"][other % 4].into();
    let mut call = CallName { tool, ..call(runs[run % 4], ["c", "d", ""][id % 3]) };
    let mut guard = None;
    if kind % 12 == 2 && guarded % 2 == 0 {
        call.guard = Some(GuardId::unique());
        guards.push((call.clone(), GuardId::unique()));
    } else if let Some((guarded, phase)) = guards.get(guarded % 16).filter(|_| kind % 12 != 2) {
        (call, guard) = (guarded.clone(), Some(*phase).filter(|_| other % 2 == 0));
    }
    let ending = [Outcome::Completed, Outcome::Failed, Outcome::Cancelled][outcome % 3];
    let length = (number % 2 == 0).then_some(number as Nanos * MS);
    if kind >= 216 {
        let model = CallName { kind: CallKind::Model, guard: None, ..call.clone() };
        let model = ModelName { call: model, caller: (phase % 2 == 0).then(|| call.into()) };
        return match kind % 2 {
            0 => Change::ModelStart(model),
            _ => Change::ModelEnd { model, ending: ending.into(), length },
        };
    }
    let step = match kind % 12 {
        0 => return run_start(named_run, Some(runs[other % 3])),
        1 => {
            return run_end(
                named_run,
                ending,
                [Certainty::Reported, Certainty::Presumed][other % 2],
            );
        }
        2 => return Change::CallStart { call, host: None },
        3 => {
            return Change::CallEnd {
                call,
                ending: ending.into(),
                message_digest: (other % 3 == 0).then_some(1),
                length,
            };
        }
        4 => {
            let (run_known, id_known) =
                (phase % 2 == 0 || !call.run.is_empty(), !call.id.is_empty());
            let (error_type, message_digest) = (Name::default(), outcome as u64 % 3);
            return Change::Error(ErrorReport {
                call,
                run_known,
                id_known,
                error_type,
                message_digest,
                length,
            });
        }
        5..=7 => Step::Started,
        8 => Step::Running,
        _ => Step::Ended(ending.into()),
    };
    let marker = (guard.is_some() || other % 5 > 0).then_some(number as Nanos * MS);
    let phase_id =
        (outcome % 4 == 0).then_some(std::num::NonZeroU64::MIN.saturating_add(outcome as u64 % 3));
    Change::Progress(Transition {
        can_retry: true,
        call,
        phase: ["a", "b"][phase % 2].into(),
        guard,
        phase_id,
        marker,
        step,
    })
}

impl World {
    /// The counts and indexes agree with the runs and calls themselves, and keep to the limits.
    fn assert_consistent(&self) {
        let Timeline { runs, calls, limits, recorder, .. } = &self.timeline;
        assert_eq!(self.timeline.open_spans, recorder.open.len());
        assert!(self.timeline.open_spans <= limits.open_spans);
        assert_eq!(
            self.timeline.runs_by_id.len() + self.timeline.runless_by_call.len(),
            runs.len()
        );

        let mut remembered = 0;
        for (key, call) in calls {
            let is_live = call.is_open() || call.open_attempts > 0;
            assert_eq!(runs[call.run].live.contains(&key), is_live);
            remembered += if is_live { 0 } else { 1 + call.phases.len() };
        }
        assert_eq!(self.timeline.remembered_calls, remembered);
        assert!(remembered <= limits.remembered);
        for (key, run) in runs {
            let mut indexed = run
                .named
                .iter()
                .flat_map(|ids| ids.values())
                .chain(run.guarded.values())
                .chain(&run.live);
            assert!(indexed.all(|&call| calls[call].run == key));
        }
        assert_eq!(self.timeline.next_deadline().is_some(), !runs.is_empty());
    }
}

fn any_limits() -> impl Strategy<Value = Limits> {
    let minutes = prop::array::uniform4((1..30_u64).prop_map(|n| Duration::from_secs(n * 60)));
    (0..40_usize, 0..40_usize, minutes).prop_map(|(open_spans, remembered, periods)| {
        let [call_quiet, run_quiet, unfinished_quiet, remember_for] = periods;
        Limits {
            open_spans,
            remembered,
            call_quiet,
            run_quiet,
            unfinished_quiet,
            remember_for,
            ..Limits::default()
        }
    })
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_comes_all_ends_once_and_no_state_is_left(
        events in prop::collection::vec((any::<[u8; 8]>(), prop::option::of(0..40_u64), 0..40_u64), 0..120),
        limits in any_limits(),
        (replay, ends_by_quiet) in any::<(bool, bool)>(),
    ) {
        let mut world = World::new(limits, if replay { Source::Replay } else { Source::Live });
        let mut guards = Vec::new();
        for (choices, minute, pause) in events {
            world.feed(minute.map(|minute| minute * MINUTE), any_change(choices, &mut guards));
            world.assert_consistent();
            world.wait(pause.saturating_sub(33).pow(2) * MINUTE);
        }
        if ends_by_quiet {
            world.wait(120 * MINUTE);
        } else {
            world.timeline.finish(None);
        }
        world.assert_empty();
    }
}
