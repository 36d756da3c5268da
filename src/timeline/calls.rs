//! Calls: starting them, and telling a new call from an old one with the same id.

use std::collections::BTreeSet;

use super::endings::Until;
use super::state::{Call, CallKey, CallState, Place, RunKey};
use super::{
    CallIdentity, CallName, Ending, Name, Nanos, Opening, Recorder, Step, Subject, Time, Timeline,
    Transition,
};
use crate::Anomaly;
use crate::event::Outcome;

impl<R: Recorder> Timeline<R> {
    pub(super) fn start_call(
        &mut self,
        name: &CallName,
        link: Option<&R::Handle>,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let run = self.run_for(&name.run, name.key());
        let time = self.runs[run].time_of(time);
        let just_started = self.runs[run].find_call(name.key(), None).filter(|&key| {
            let call = &self.calls[key];
            let both_guarded = call.guard.is_some() && name.guard.is_some();
            call.is_open() && call.last_marker.is_none() && call.is_of(&name.tool) && !both_guarded
        });
        let key = match (just_started, name.guard) {
            // The host announced the call just before a guard took it up.
            (Some(key), Some(guard)) => {
                self.calls[key].guard = Some(guard);
                self.runs[run].guarded.insert(guard, key);
                key
            }
            (Some(key), None) => {
                self.recorder.count(Anomaly::Duplicate);
                key
            }
            (None, _) => self.open_call(run, name, time, link),
        };
        let call = &mut self.calls[key];
        call.announced = true;
        if let CallState::Open(span) = &mut call.state {
            self.recorder.describe(span, detail);
        }
        let anchor = call.anchor;
        self.note_activity(Place { run, call: Some(key) }, anchor);
        run
    }

    pub(super) fn report_call_end(
        &mut self,
        name: &CallName,
        ending: &Ending,
        length: Option<Nanos>,
        time: Time,
    ) -> RunKey {
        let run = self.run_for(&name.run, name.key());
        let time = self.runs[run].time_of(time);
        let key = self.call_ending(run, name, length, time);
        match &mut self.calls[key].state {
            CallState::Open(_) => self.end_call_as_reported(key, ending, None, length, time),
            CallState::Ended { reported, .. } => {
                let again = std::mem::replace(reported, true);
                self.recorder.count(if again { Anomaly::Duplicate } else { Anomaly::LateEnd });
            }
        }
        run
    }

    /// The call that an end or an error is about, inferred if nothing of it was reported.
    pub(super) fn call_ending(
        &mut self,
        run: RunKey,
        name: &CallName,
        length: Option<Nanos>,
        time: Nanos,
    ) -> CallKey {
        match self.runs[run].find_call(name.key(), name.guard) {
            Some(key) if self.calls[key].is_of(&name.tool) => key,
            _ => self.open_call(run, name, time.saturating_sub(length.unwrap_or(0)), None),
        }
    }

    /// The call that a transition is about, inferred if it is the first of a new call.
    pub(super) fn call_progressing(&mut self, transition: &Transition, time: Time) -> CallKey {
        let name = &transition.call;
        let (run, known) = match self.recent_call(name) {
            Some(key) => (self.calls[key].run, Some(key)),
            None => {
                let run = self.run_for(&name.run, name.key());
                (run, self.runs[run].find_call(name.key(), name.guard))
            }
        };
        let dispatch = self.runs[run].time_of(time).saturating_sub(transition.marker);
        let key = match known {
            Some(key) if !begins_anew(&self.calls[key], transition, dispatch) => key,
            _ => self.open_call(run, name, dispatch, None),
        };
        self.recent = Some((key, name.guard));
        key
    }

    fn recent_call(&self, name: &CallName) -> Option<CallKey> {
        let (key, guard) = self.recent?;
        let call = self.calls.get(key)?;
        (guard == name.guard && call.key() == name.key() && *call.identity.run == *name.run)
            .then_some(key)
    }

    pub(super) fn open_call(
        &mut self,
        run_key: RunKey,
        name: &CallName,
        anchor: Nanos,
        link: Option<&R::Handle>,
    ) -> CallKey {
        // Its id, or its key, may now mean this call.
        self.recent = None;
        let earlier = self.runs[run_key].find_call(name.key(), None);
        let mut ties = earlier.map(|key| self.calls[key].ties).unwrap_or_default();
        // A guard ends its own call, and may still report to it.
        if let Some(earlier) = earlier.filter(|&key| self.calls[key].guard.is_none()) {
            self.displace(earlier);
        }
        self.infer_run(run_key, anchor);

        let run = &mut self.runs[run_key];
        let identity = CallIdentity {
            run: run.id.clone(),
            id: (!name.id.is_empty()).then(|| Name::from(&*name.id)),
            tool: name.tool.as_str().into(),
        };
        let span = self.recorder.open(Opening {
            subject: Subject::Call(&identity),
            parent: run.handle.as_ref(),
            links: link.map_or(&[], std::slice::from_ref),
            start: anchor,
            tie_break: ties.number(anchor),
            late: run.has_ended(),
        });
        self.open_spans += 1;
        let key = self.calls.insert(Call {
            run: run_key,
            identity,
            guard: name.guard,
            handle: R::handle(&span),
            state: CallState::Open(span),
            announced: false,
            anchor,
            last_activity: anchor,
            last_marker: None,
            just_failed: false,
            phases: Default::default(),
            open_attempts: 0,
            sub_runs: BTreeSet::new(),
            errors: Vec::new(),
            ties,
            times_forgotten: 0,
            weight: 0,
        });
        let id = self.calls[key].identity.id.clone();
        run.named.insert(id.unwrap_or_else(|| Name::from(&*name.tool)), key);
        run.guarded.extend(name.guard.map(|guard| (guard, key)));
        run.live.insert(key);
        run.has_had_calls = true;
        key
    }

    /// Ends and forgets a call whose id now means another.
    fn displace(&mut self, key: CallKey) {
        let call = &self.calls[key];
        if call.is_open() && !call.looks_finished() {
            self.recorder.count(Anomaly::ReusedId);
        }
        self.cut_call(key, &Outcome::Unfinished.into(), Until::LastActivity);
        self.forget_call(key);
    }
}

/// Whether a transition with `call`'s id belongs to a new call, dispatched at `dispatch`.
fn begins_anew<R: Recorder>(call: &Call<R>, transition: &Transition, dispatch: Nanos) -> bool {
    if transition.call.guard.is_some() {
        return false;
    }
    if *call.identity.tool != *transition.call.tool {
        return true;
    }
    if !matches!(transition.step, Step::Started) {
        return false;
    }
    let went_down = !call.announced && Some(transition.marker) < call.last_marker;
    let phase_went_down = went_down
        && (call.phases.get(&*transition.phase))
            .is_some_and(|phase| transition.marker < phase.last_marker);
    let end = match call.state {
        CallState::Ended { at, .. } => Some(at),
        CallState::Open(_) => (went_down && call.looks_finished()).then_some(call.last_activity),
    };
    phase_went_down || end.is_some_and(|end| dispatch >= end)
}
