//! Passes activity up from a span to those above it, and restarts their waits.

use super::deadlines::{call_lane, run_lane, stream_lane};
use super::state::{CallKey, Place, RunKey};
use super::{Nanos, Recorder, Timeline};

impl<R: Recorder> Timeline<R> {
    /// Notes that something happened at time `at`, here and in everything above.
    pub(super) fn note_activity(&mut self, place: Place, at: Nanos) {
        // From the top down, so that a parent is ahead of its children in a lane.
        if let Some(above) = self.runs[place.run].above {
            self.note_activity(above, at);
        }
        if let Some(caller) = place.call.and_then(|key| self.calls[key].caller) {
            self.note_call_activity(caller, at);
        }
        if let Some(key) = place.call {
            self.note_call_activity(key, at);
        }
        self.runs[place.run].reach(at);
        self.reschedule_run(place.run);
    }

    #[inline]
    pub(super) fn note_call_activity(&mut self, key: CallKey, at: Nanos) {
        let call = &mut self.calls[key];
        call.last_activity = call.last_activity.max(at);
        self.reschedule_call(key);
    }

    /// Restarts a call's wait, in the lane that its state calls for.
    #[inline]
    pub(super) fn reschedule_call(&mut self, key: CallKey) {
        let call = &mut self.calls[key];
        let (lane, weight) = if call.looks_finished() {
            (call_lane::LOOKS_FINISHED, 0)
        } else if call.is_open() || call.open_attempts > 0 {
            (call_lane::BUSY, 0)
        } else {
            (call_lane::ENDED, 1 + call.phases.len())
        };
        self.deadlines.calls.restart(key, lane);
        (call.listing.is_current, call.is_changed) = (false, true);
        if weight != call.weight {
            self.remembered_calls = self.remembered_calls + weight - call.weight;
            call.weight = weight;
            let live = &mut self.runs[call.run].live;
            if weight == 0 {
                live.insert(key);
            } else {
                live.remove(&key);
            }
        }
    }

    /// Restarts a run's wait, in the lanes that its state calls for.
    #[inline]
    pub(super) fn reschedule_run(&mut self, key: RunKey) {
        let run = &mut self.runs[key];
        run.is_changed = true;
        let (lane, in_stream) = match &run.open {
            Some(open) if !open.has_start => (run_lane::INFERRED, stream_lane::ACTIVE),
            None if run.live.is_empty() => (run_lane::ENDED, stream_lane::ENDED),
            _ => (run_lane::BUSY, stream_lane::ACTIVE),
        };
        self.deadlines.runs.restart(key, lane);
        if self.deadlines.stream.now > 0 {
            self.deadlines.stream.restart(key, in_stream);
        }
    }
}
