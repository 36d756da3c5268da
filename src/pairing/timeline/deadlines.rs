//! Quiet: when to stop waiting for a run or a call, and when to forget it.

use super::endings::Until;
use super::lanes::{Front, Lanes};
use super::state::{CallKey, RunKey};
use super::{Nanos, Now, Recorder, Source, Time, Timeline, nanos};
use crate::Limits;
use crate::model::event::Outcome;

/// The lanes of runs. Where deadlines tie they are served in this order, and before the calls':
/// a parent is then cut while it can still see that something under it is unfinished.
pub(super) mod run_lane {
    /// It has had no start, so it may look finished.
    pub(crate) const INFERRED: usize = 0;
    /// Inferred and quiet, but something under it is still open.
    pub(crate) const OVERDUE: usize = 1;
    pub(crate) const BUSY: usize = 2;
    pub(crate) const ENDED: usize = 3;
}

pub(super) mod call_lane {
    pub(crate) const LOOKS_FINISHED: usize = 0;
    pub(crate) const BUSY: usize = 1;
    pub(crate) const ENDED: usize = 2;
}

/// The lanes of runs on a replay's own clock.
pub(super) mod stream_lane {
    pub(crate) const ACTIVE: usize = 0;
    pub(crate) const ENDED: usize = 1;
}

/// Lanes, with how long each waits and the clock that they go by.
pub(super) struct Schedule<const N: usize> {
    pub(super) lanes: Lanes<N>,
    periods: [Nanos; N],
    pub(super) now: Nanos,
}

impl<const N: usize> Schedule<N> {
    fn new(periods: [std::time::Duration; N]) -> Self {
        Self { lanes: Lanes::new(), periods: periods.map(nanos), now: 0 }
    }

    #[inline]
    pub(super) fn restart(&mut self, key: usize, lane: usize) {
        self.lanes.place(key, lane, self.now);
    }

    /// Each lane's first deadline.
    pub(super) fn deadlines(&self) -> impl Iterator<Item = (Nanos, usize, Front)> {
        (0..N).filter_map(|lane| {
            let front = self.lanes.front(lane)?;
            Some((front.since.saturating_add(self.periods[lane]), lane, front))
        })
    }

    fn due(&self) -> Option<(usize, Front)> {
        let (_, lane, front) = self.deadlines().find(|&(deadline, ..)| deadline <= self.now)?;
        Some((lane, front))
    }
}

pub(super) struct Deadlines {
    pub(super) runs: Schedule<4>,
    pub(super) calls: Schedule<3>,
    /// In a replay, runs also wait by its highest timestamp. `now` is 0 until there is one.
    pub(super) stream: Schedule<2>,
    source: Source,
    last_timestamp: Option<Nanos>,
}

impl Deadlines {
    pub(super) fn new(limits: &Limits, source: Source) -> Self {
        let Limits { call_quiet, run_quiet, unfinished_quiet, remember_for, .. } = *limits;
        Self {
            runs: Schedule::new([run_quiet, unfinished_quiet, unfinished_quiet, remember_for]),
            calls: Schedule::new([call_quiet, unfinished_quiet, remember_for]),
            stream: Schedule::new([run_quiet, remember_for]),
            source,
            last_timestamp: None,
        }
    }

    /// Moves the clocks on for an event, and says when it happened.
    pub(super) fn observe(&mut self, timestamp: Option<Nanos>, now: Now) -> Time {
        self.tick(now.steady);
        let Some(timestamp) = timestamp else {
            return self.last_timestamp.map_or(Time::Arrived(now.wall), Time::Borrowed);
        };
        if self.source == Source::Replay {
            self.last_timestamp = Some(timestamp);
            self.stream.now = self.stream.now.max(timestamp);
        }
        Time::Stamped(timestamp)
    }

    fn tick(&mut self, steady: Nanos) {
        // Threads read the clock before they queue for the timeline.
        self.runs.now = self.runs.now.max(steady);
        self.calls.now = self.runs.now;
    }

    /// Each lane of calls, from the one that changed last.
    pub(super) fn calls_latest_first(&self) -> [impl Iterator<Item = CallKey>; 3] {
        std::array::from_fn(|lane| self.calls.lanes.latest_first(lane))
    }

    pub(super) fn call_quiet_since(&self, key: CallKey) -> Nanos {
        self.calls.lanes.since(key).unwrap_or(self.calls.now)
    }

    pub(super) fn run_quiet_since(&self, key: RunKey) -> Nanos {
        self.runs.lanes.since(key).unwrap_or(self.runs.now)
    }

    pub(super) fn forget_call(&mut self, key: CallKey) {
        self.calls.lanes.remove(key);
    }

    pub(super) fn forget_run(&mut self, key: RunKey) {
        self.runs.lanes.remove(key);
        self.stream.lanes.remove(key);
    }
}

impl<R: Recorder> Timeline<R> {
    /// The steady time at which [`Self::advance`] next has something to do.
    pub(crate) fn next_deadline(&self) -> Option<Nanos> {
        let Deadlines { runs, calls, .. } = &self.deadlines;
        runs.deadlines().chain(calls.deadlines()).map(|(deadline, ..)| deadline).min()
    }

    /// No event can set a deadline sooner than this after it comes.
    pub(crate) fn shortest_wait(&self) -> Nanos {
        let Deadlines { runs, calls, .. } = &self.deadlines;
        runs.periods.into_iter().chain(calls.periods).min().unwrap_or(0)
    }

    /// Ends or forgets one thing that has been quiet for too long, if there is any.
    pub(crate) fn advance(&mut self, steady: Nanos) {
        self.deadlines.tick(steady);
        if let Some((lane, Front { key, since })) = self.deadlines.runs.due() {
            match lane {
                run_lane::INFERRED if !self.run_looks_finished(key) => {
                    self.deadlines.runs.lanes.place(key, run_lane::OVERDUE, since);
                }
                run_lane::ENDED => self.forget_run(key),
                _ => self.force_end_run(key, Until::LastActivity),
            }
        } else if let Some((lane, Front { key, .. })) = self.deadlines.calls.due() {
            match lane {
                call_lane::ENDED => self.forget_call(key),
                _ => self.end_quiet_call(key),
            }
        }
    }

    /// Serves every deadline up to `steady`. A replay has no timer to do it.
    pub(crate) fn catch_up(&mut self, steady: Nanos) {
        if steady > self.deadlines.runs.now {
            while self.next_deadline().is_some_and(|deadline| deadline <= steady) {
                self.advance(steady);
            }
            self.deadlines.tick(steady);
        }
    }

    /// The latest steady time that it has been told.
    pub(crate) fn now(&self) -> Nanos {
        self.deadlines.runs.now
    }

    /// Keeps a replay's memory flat. Files may jump in time, so nothing under way is ended.
    pub(super) fn follow_stream_clock(&mut self) {
        if self.deadlines.stream.now == 0 {
            return;
        }
        while let Some((lane, Front { key, .. })) = self.deadlines.stream.due() {
            match lane {
                stream_lane::ACTIVE if self.run_looks_finished(key) => {
                    self.force_end_run(key, Until::LastActivity)
                }
                stream_lane::ACTIVE => {
                    self.deadlines.stream.lanes.remove(key);
                    for call in self.runs[key].live.clone() {
                        if self.calls[call].looks_finished() {
                            self.end_quiet_call(call);
                        }
                    }
                }
                _ => self.forget_run(key),
            }
        }
    }

    /// Ends a call that nothing more is expected of, leaving its run's quiet as it is.
    pub(super) fn end_quiet_call(&mut self, key: CallKey) {
        let key = self.restart_call(key);
        self.force_end_call(key, &Outcome::Unfinished.into(), Until::LastActivity);
        let run_key = self.calls[key].run;
        let run = &self.runs[run_key];
        if run.open.is_none() && run.live.is_empty() {
            self.reschedule_run(run_key);
        }
    }
}
