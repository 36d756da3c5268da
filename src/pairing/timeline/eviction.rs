//! Ends and forgets things early, to stay within the limits.

use super::deadlines::{call_lane, run_lane};
use super::endings::Until;
use super::state::RunKey;
use super::{Recorder, Timeline};
use crate::Anomaly;

impl<R: Recorder> Timeline<R> {
    /// Evicts and forgets down to the limits, after an event of the `active` run.
    #[inline]
    pub(super) fn enforce_limits(&mut self, active: Option<RunKey>) {
        if self.open_spans > self.limits.open_spans {
            self.evict(active);
        }
        if self.remembers_too_much() {
            self.forget_oldest();
        }
    }

    fn evict(&mut self, active: Option<RunKey>) {
        while self.open_spans > self.limits.open_spans {
            let lanes = [run_lane::OVERDUE, run_lane::INFERRED, run_lane::BUSY];
            let fronts = lanes.into_iter().filter_map(|lane| self.deadlines.runs.lanes.front(lane));
            let Some(quietest) = fronts.min_by_key(|front| front.since) else {
                break;
            };
            self.recorder.count(Anomaly::Evicted);
            match self.deadlines.calls.lanes.front(call_lane::LOOKS_FINISHED) {
                // One long run that fills the limit by itself need not be cut in two.
                Some(call) if Some(quietest.key) == active => self.end_quiet_call(call.key),
                _ => self.force_end_run(quietest.key, Until::LastActivity),
            }
        }
    }

    fn remembers_too_much(&self) -> bool {
        self.remembered_calls + self.deadlines.runs.lanes.len(run_lane::ENDED)
            > self.limits.remembered
    }

    fn forget_oldest(&mut self) {
        while self.remembers_too_much() {
            let call = self.deadlines.calls.lanes.front(call_lane::ENDED);
            match (call, self.deadlines.runs.lanes.front(run_lane::ENDED)) {
                (Some(call), run) if run.is_none_or(|run| call.since <= run.since) => {
                    self.forget_call(call.key);
                }
                (_, Some(run)) => self.forget_run(run.key),
                (_, None) => break,
            }
        }
    }
}
