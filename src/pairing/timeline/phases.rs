//! Phases: pairing transitions into attempts.

use thin_vec::ThinVec;

use super::endings::Until;
use super::state::{Attempt, Call, CallKey, HeldAttempt, Phase, PhaseEnd, Place};
use super::{
    CallIdentity, Closing, Ending, Nanos, Opening, Recorder, Step, Subject, Time, Timeline,
    Transition,
};
use crate::Anomaly;
use crate::model::event::Outcome;

/// Bounds a call whose phase names never repeat.
const MAX_ENDED_PHASES: usize = 16_384;

impl<R: Recorder> Timeline<R> {
    pub(super) fn progress(
        &mut self,
        transition: &Transition<&str>,
        time: Time,
        detail: &mut R::Detail,
    ) {
        let key = self.call_progressing(transition, time);
        let call = &mut self.calls[key];
        let run = call.run;
        let spans_before = call.open_attempts + call.held_attempts;
        if call.phases.len() >= spans_before + MAX_ENDED_PHASES {
            call.phases.retain(|phase| !phase.open.is_empty() || !phase.held.is_empty());
            call.times_forgotten = call.times_forgotten.wrapping_add(1);
            self.recorder.count(Anomaly::PhasesForgotten);
        }

        let mut at = call.start;
        match pair(call, &mut self.recorder, transition, time, detail) {
            Ok(marker) => {
                at = call.time_at(marker);
                call.last_marker = call.last_marker.max(Some(marker));
                call.just_failed =
                    matches!(&transition.step, Step::Ended(end) if end.outcome == Outcome::Failed);
            }
            Err(ignored) => self.recorder.count(ignored),
        }
        self.open_spans = self.open_spans + call.open_attempts + call.held_attempts - spans_before;
        self.note_activity(Place { run, call: Some(key) }, at);
        self.after_event(Some(run), Some(key));
    }

    /// Ends the attempts that a call has left open, and lets go of those that were held.
    pub(super) fn force_end_attempts(&mut self, key: CallKey, ending: &Ending, until: Until) {
        let call = &mut self.calls[key];
        let spans =
            std::mem::take(&mut call.open_attempts) + std::mem::take(&mut call.held_attempts);
        if spans == 0 {
            return;
        }
        self.open_spans -= spans;
        // Any other outcome already keeps an attempt out of the percentiles.
        let is_untimed = call.untimed && ending.outcome == Outcome::Failed;
        for (_, phase) in call.phases.iter_mut() {
            release(phase, &mut self.recorder, false);
            for attempt in std::mem::take(&mut phase.open) {
                let end = until.resolve(call.start.saturating_add(attempt.last_marker));
                phase.last_end =
                    Some(PhaseEnd { id: attempt.id, marker: end - call.start, reported: None });
                self.recorder
                    .close(attempt.span, Closing::new(end, ending, attempt.inferred || is_untimed));
            }
        }
    }
}

/// Closes the attempts that a phase holds.
fn release<R: Recorder>(phase: &mut Phase<R>, recorder: &mut R, inferred: bool) {
    for HeldAttempt { span, end, ending } in phase.held.drain(..) {
        if inferred {
            recorder.count(Anomaly::InferredStart);
        }
        recorder.close(span, Closing::new(end, &ending, inferred));
    }
}

/// Applies a transition to its phase and returns its marker, or says why it is ignored.
fn pair<R: Recorder>(
    call: &mut Call<R>,
    recorder: &mut R,
    transition: &Transition<&str>,
    time: Time,
    detail: &mut R::Detail,
) -> Result<Nanos, Anomaly> {
    let late = !call.is_open();
    let marker = transition.marker.or_else(|| time.not_before(0).checked_sub(call.start));
    let phase = call.phases.get_or_insert_with(transition.phase, Phase::new);
    let mut pairing = Pairing {
        recorder,
        phase,
        transition,
        marker: marker.unwrap_or(0),
        is_before_call: marker.is_none(),
        detail,
        call: &call.identity,
        parent: &call.handle,
        open_attempts: &mut call.open_attempts,
        held_attempts: &mut call.held_attempts,
        call_start: call.start,
        tie_break: call.times_forgotten,
        late,
    };
    match pairing.find_open()? {
        Some(index) => pairing.when_open(index)?,
        None => pairing.when_not_open()?,
    }
    pairing.phase.last_marker = pairing.phase.last_marker.max(pairing.marker);
    Ok(pairing.marker)
}

/// One transition, with all that it may touch.
struct Pairing<'a, R: Recorder> {
    recorder: &'a mut R,
    phase: &'a mut Phase<R>,
    transition: &'a Transition<&'a str>,
    marker: Nanos,
    /// It has no marker, and is stamped before its call began.
    is_before_call: bool,
    detail: &'a mut R::Detail,
    call: &'a CallIdentity,
    parent: &'a R::Handle,
    open_attempts: &'a mut usize,
    held_attempts: &'a mut usize,
    call_start: Nanos,
    tie_break: u32,
    late: bool,
}

impl<R: Recorder> Pairing<'_, R> {
    /// The attempt with the transition's guard and id. Failing that, anything but a start takes the
    /// latest one.
    fn find_open(&mut self) -> Result<Option<usize>, Anomaly> {
        let Transition { guard, phase_id, step, .. } = self.transition;
        let open = &self.phase.open;
        let exact =
            open.iter().position(|attempt| (attempt.guard, attempt.id) == (*guard, *phase_id));
        if exact.is_some() || matches!(step, Step::Started) {
            return Ok(exact);
        }
        let latest = open.iter().rposition(|attempt| attempt.guard == *guard);
        if let (Some(_), Step::Ended(ending)) = (latest, step) {
            if self.phase.last_end == Some(self.as_end(ending)) {
                return Err(Anomaly::Duplicate);
            }
            // Of several, any may be the one that ended.
            let mut rivals: Vec<_> =
                self.phase.open.iter_mut().filter(|open| open.guard == *guard).collect();
            if rivals.len() > 1 {
                rivals.iter_mut().for_each(|attempt| attempt.inferred = true);
                self.recorder.count(Anomaly::InferredStart);
            }
        }
        Ok(latest)
    }

    fn when_open(&mut self, index: usize) -> Result<(), Anomaly> {
        match &self.transition.step {
            Step::Started if self.marker <= self.phase.open[index].start_marker => {
                return Err(Anomaly::Duplicate);
            }
            Step::Started => {
                self.end(index, &Outcome::Superseded.into());
                self.phase.superseded = self.phase.superseded.saturating_add(1);
                self.start();
            }
            Step::Running => self.note(index),
            Step::Ended(ending) => self.end_as_reported(index, ending),
        }
        Ok(())
    }

    fn when_not_open(&mut self) -> Result<(), Anomaly> {
        let marker = self.marker;
        // A guard always reports its start, so its attempt can only have been ended by us.
        let guarded = self.transition.guard.is_some();
        match (&self.transition.step, self.phase.last_end) {
            (Step::Started, _) => self.start(),
            (Step::Running, last) if guarded || last.is_some_and(|end| marker <= end.marker) => {
                return Err(Anomaly::StaleProgress);
            }
            (Step::Running, _) => {
                let index = self.open(marker, true);
                self.note(index);
            }
            (Step::Ended(ending), last) => {
                let this = Some(self.as_end(ending));
                if guarded || last.is_some_and(|end| end.reported.is_none()) {
                    self.phase.last_end = this;
                    return Err(Anomaly::LateEnd);
                }
                if last == this {
                    return Err(Anomaly::Duplicate);
                }
                let mut start = marker;
                if let (Some(last), 1..) = (last, self.phase.superseded) {
                    // The superseded attempt ran on, so the phase was busy until now, and it is not
                    // known which end event was whose.
                    start = last.marker.min(marker);
                    self.phase.superseded -= 1;
                    *self.held_attempts -= self.phase.held.len();
                    release(self.phase, self.recorder, true);
                }
                let index = self.open(start, true);
                self.end_as_reported(index, ending);
            }
        }
        Ok(())
    }

    fn start(&mut self) {
        let index = self.open(self.marker, self.is_before_call);
        self.recorder.add_detail(&mut self.phase.open[index].span, self.detail);
    }

    /// Opens the next attempt at `marker`, and returns its index.
    fn open(&mut self, marker: Nanos, inferred: bool) -> usize {
        let Transition { guard, phase_id: id, phase, can_retry, .. } = *self.transition;
        let earlier = self.phase.attempts;
        let (attempt, round) = if can_retry { (earlier.wrapping_add(1), 0) } else { (1, earlier) };
        let span = self.recorder.open(Opening {
            subject: Subject::Phase { call: self.call, phase, attempt },
            parent: Some(self.parent),
            links: &[],
            start: self.call_start.saturating_add(marker),
            tie_break: self.tie_break.wrapping_add(round),
            late: self.late,
        });
        *self.open_attempts += 1;
        self.phase.attempts = earlier.wrapping_add(1);
        if inferred {
            self.recorder.count(Anomaly::InferredStart);
        }
        if self.phase.open.is_empty() {
            self.phase.open = ThinVec::with_capacity(1);
        }
        self.phase.open.push(Attempt {
            span,
            guard,
            id,
            start_marker: marker,
            last_marker: marker,
            inferred,
        });
        self.phase.open.len() - 1
    }

    fn note(&mut self, index: usize) {
        let attempt = &mut self.phase.open[index];
        let marker = self.marker.max(attempt.start_marker);
        attempt.last_marker = attempt.last_marker.max(marker);
        self.recorder.progress(
            &mut attempt.span,
            self.call_start.saturating_add(marker),
            self.detail,
        );
    }

    fn end_as_reported(&mut self, index: usize, ending: &Ending) {
        self.recorder.add_detail(&mut self.phase.open[index].span, self.detail);
        self.end(index, ending);
    }

    fn end(&mut self, index: usize, ending: &Ending) {
        let Attempt { span, start_marker, inferred, guard, .. } =
            self.phase.open.swap_remove(index);
        if self.phase.open.is_empty() {
            self.phase.open = ThinVec::new();
        }
        *self.open_attempts -= 1;
        let backwards = self.marker < start_marker;
        if backwards && !inferred {
            self.recorder.count(Anomaly::InferredStart);
        }
        self.phase.last_end = Some(self.as_end(ending));
        let (end, inferred) =
            (self.call_start.saturating_add(self.marker.max(start_marker)), inferred || backwards);
        let is_certain = self.phase.superseded == 0 || guard.is_some();
        if is_certain || inferred || self.late || ending.outcome == Outcome::Superseded {
            self.recorder.close(span, Closing::new(end, ending, inferred));
        } else {
            *self.held_attempts += 1;
            self.phase.held.push(HeldAttempt { span, end, ending: ending.clone() });
        }
    }

    fn as_end(&self, ending: &Ending) -> PhaseEnd {
        PhaseEnd {
            id: self.transition.phase_id,
            marker: self.marker,
            reported: Some(ending.outcome),
        }
    }
}
