//! Phases: pairing transitions into attempts.

use smallvec::SmallVec;

use super::endings::Until;
use super::state::{Attempt, Call, CallKey, Phase, PhaseEnd, Place, RunKey};
use super::{
    CallIdentity, Closing, Ending, Nanos, Opening, Recorder, Step, Subject, Time, Timeline,
    Transition,
};
use crate::Anomaly;
use crate::event::Outcome;

/// Bounds a call whose phase names never repeat.
const MAX_ENDED_PHASES: usize = 16_384;

impl<R: Recorder> Timeline<R> {
    pub(super) fn progress(
        &mut self,
        transition: &Transition,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let key = self.call_progressing(transition, time);
        let call = &mut self.calls[key];
        let run = call.run;
        if call.phases.len() >= call.open_attempts + MAX_ENDED_PHASES {
            call.phases.retain(|_, phase| !phase.open.is_empty());
            call.times_forgotten = call.times_forgotten.wrapping_add(1);
            self.recorder.count(Anomaly::PhasesForgotten);
        }

        let open_before = call.open_attempts;
        let mut at = call.anchor;
        match pair(call, &mut self.recorder, transition, detail) {
            Ok(()) => {
                at = call.time_at(transition.marker);
                call.last_marker = call.last_marker.max(Some(transition.marker));
                call.just_failed =
                    matches!(&transition.step, Step::Ended(end) if end.outcome == Outcome::Failed);
            }
            Err(ignored) => self.recorder.count(ignored),
        }
        self.open_spans = self.open_spans + call.open_attempts - open_before;
        self.note_activity(Place { run, call: Some(key) }, at);
        run
    }

    /// Ends the attempts that a call has left open.
    pub(super) fn cut_attempts(&mut self, key: CallKey, ending: &Ending, until: Until) {
        let call = &mut self.calls[key];
        if call.open_attempts == 0 {
            return;
        }
        self.open_spans -= std::mem::take(&mut call.open_attempts);
        for phase in call.phases.values_mut() {
            for attempt in phase.open.drain(..) {
                let end = until.resolve(call.anchor.saturating_add(attempt.last_marker));
                phase.last_end = Some(PhaseEnd { marker: end - call.anchor, reported: None });
                let closing =
                    Closing { end, ending, inferred: attempt.inferred, correlation: None };
                self.recorder.close(attempt.span, closing);
            }
        }
    }
}

/// Applies a transition to its phase, or says why it is ignored.
fn pair<R: Recorder>(
    call: &mut Call<R>,
    recorder: &mut R,
    transition: &Transition,
    detail: &mut R::Detail,
) -> Result<(), Anomaly> {
    let late = !call.is_open();
    let phase = call.phases.entry(transition.phase.as_str().into()).or_insert_with(|| Phase {
        attempts: 0,
        last_marker: 0,
        open: SmallVec::new(),
        last_end: None,
    });
    let mut pairing = Pairing {
        recorder,
        phase,
        transition,
        detail,
        call: &call.identity,
        parent: &call.handle,
        open_attempts: &mut call.open_attempts,
        anchor: call.anchor,
        tie_break: call.times_forgotten,
        late,
    };
    match pairing.phase.open.iter().position(|attempt| attempt.guard == transition.guard) {
        Some(index) => pairing.when_open(index)?,
        None => pairing.when_not_open()?,
    }
    phase.last_marker = phase.last_marker.max(transition.marker);
    Ok(())
}

/// One transition, with all that it may touch.
struct Pairing<'a, R: Recorder> {
    recorder: &'a mut R,
    phase: &'a mut Phase<R>,
    transition: &'a Transition,
    detail: &'a mut R::Detail,
    call: &'a CallIdentity,
    parent: &'a R::Handle,
    open_attempts: &'a mut usize,
    anchor: Nanos,
    tie_break: u32,
    late: bool,
}

impl<R: Recorder> Pairing<'_, R> {
    fn when_open(&mut self, index: usize) -> Result<(), Anomaly> {
        let marker = self.transition.marker;
        match &self.transition.step {
            Step::Started if marker <= self.phase.open[index].start_marker => {
                return Err(Anomaly::Duplicate);
            }
            Step::Started => {
                self.end(index, &Outcome::Superseded.into());
                self.start();
            }
            Step::Running => self.note(index),
            Step::Ended(ending) => self.end_as_reported(index, ending),
        }
        Ok(())
    }

    fn when_not_open(&mut self) -> Result<(), Anomaly> {
        let marker = self.transition.marker;
        // A guard always reports its start, so its attempt can only have been ended by us.
        let guarded = self.transition.guard.is_some();
        match (&self.transition.step, self.phase.last_end) {
            (Step::Started, _) => self.start(),
            (Step::Running, last) if guarded || last.is_some_and(|end| marker <= end.marker) => {
                return Err(Anomaly::StaleProgress);
            }
            (Step::Running, _) => {
                let index = self.open(true);
                self.note(index);
            }
            (Step::Ended(ending), last) => {
                let this = Some(PhaseEnd { marker, reported: Some(ending.outcome) });
                if guarded || last.is_some_and(|end| end.reported.is_none()) {
                    self.phase.last_end = this;
                    return Err(Anomaly::LateEnd);
                }
                if last == this {
                    return Err(Anomaly::Duplicate);
                }
                let index = self.open(true);
                self.end_as_reported(index, ending);
            }
        }
        Ok(())
    }

    fn start(&mut self) {
        let index = self.open(false);
        self.recorder.describe(&mut self.phase.open[index].span, self.detail);
    }

    /// Opens the next attempt at this marker, and returns its index.
    fn open(&mut self, inferred: bool) -> usize {
        let Transition { marker, guard, .. } = *self.transition;
        let attempt = self.phase.attempts.wrapping_add(1);
        let span = self.recorder.open(Opening {
            subject: Subject::Phase { call: self.call, phase: &self.transition.phase, attempt },
            parent: Some(self.parent),
            links: &[],
            start: self.anchor.saturating_add(marker),
            tie_break: self.tie_break,
            late: self.late,
        });
        *self.open_attempts += 1;
        self.phase.attempts = attempt;
        if inferred {
            self.recorder.count(Anomaly::InferredStart);
        }
        let attempt = Attempt { span, guard, start_marker: marker, last_marker: marker, inferred };
        self.phase.open.push(attempt);
        self.phase.open.len() - 1
    }

    fn note(&mut self, index: usize) {
        let attempt = &mut self.phase.open[index];
        let marker = self.transition.marker.max(attempt.start_marker);
        attempt.last_marker = attempt.last_marker.max(marker);
        self.recorder.progress(&mut attempt.span, self.anchor.saturating_add(marker), self.detail);
    }

    fn end_as_reported(&mut self, index: usize, ending: &Ending) {
        self.recorder.describe(&mut self.phase.open[index].span, self.detail);
        self.end(index, ending);
    }

    fn end(&mut self, index: usize, ending: &Ending) {
        let marker = self.transition.marker;
        let attempt = self.phase.open.swap_remove(index);
        *self.open_attempts -= 1;
        let backwards = marker < attempt.start_marker;
        if backwards && !attempt.inferred {
            self.recorder.count(Anomaly::InferredStart);
        }
        self.phase.last_end = Some(PhaseEnd { marker, reported: Some(ending.outcome) });
        let closing = Closing {
            end: self.anchor.saturating_add(marker.max(attempt.start_marker)),
            ending,
            inferred: attempt.inferred || backwards,
            correlation: None,
        };
        self.recorder.close(attempt.span, closing);
    }
}
