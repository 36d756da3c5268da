//! Calls: starting them, and telling a new call from an old one with the same id.

use std::collections::BTreeSet;

use super::call_index::Listing;
use super::endings::Until;
use super::state::{Call, CallKey, CallState, Place, Restart, RunKey};
use super::{
    CallIdentity, CallKind, CallName, Correlation, Ending, Host, Name, Nanos, Opening, Recorder,
    Step, Subject, Time, Timeline, Transition,
};
use crate::Anomaly;
use crate::event::Outcome;

impl<R: Recorder> Timeline<R> {
    pub(super) fn start_call(
        &mut self,
        name: &CallName,
        host: Option<Host<R::Handle>>,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let run = self.run_for(&name.run, name.key());
        let at = self.runs[run].time_of(time);
        let known = self.runs[run].find_by_id(name).map(|key| self.restart_call(key));
        if let Some(key) = known.filter(|&key| may_repeat_start(&self.calls[key], name, time)) {
            let restart = Restart { name: name.clone(), at, host, detail: std::mem::take(detail) };
            self.calls[key].restart = Some(Box::new(restart));
            self.reschedule_call(key);
            self.note_activity(Place { run, call: None }, at);
            return run;
        }

        let just_started = known.filter(|&key| {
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
            (None, _) => self.open_call(run, name, at, time, host.as_ref()),
        };
        self.announce(key, detail);
        run
    }

    pub(super) fn announce(&mut self, key: CallKey, detail: &mut R::Detail) {
        let call = &mut self.calls[key];
        call.announced = true;
        if let CallState::Open(span) = &mut call.state {
            self.recorder.describe(span, detail);
        }
        let (run, anchor) = (call.run, call.anchor);
        self.note_activity(Place { run, call: Some(key) }, anchor);
    }

    pub(super) fn note_call_progress(
        &mut self,
        name: &CallName,
        marker: Nanos,
        detail: &mut R::Detail,
    ) -> Option<RunKey> {
        let run = self.find_run(&name.run, name.key())?;
        let key = self.runs[run].find_call(name)?;
        let at = self.calls[key].time_at(marker);
        if let CallState::Open(span) = &mut self.calls[key].state {
            self.recorder.progress(span, at, detail);
            self.note_activity(Place { run, call: Some(key) }, at);
        }
        Some(run)
    }

    /// The call that an event is about, given the `dispatch` that it implies, if any. A second
    /// `tool_start` was only a repeat if that is nearer to the first.
    pub(super) fn settle_restart(&mut self, key: CallKey, dispatch: Option<Nanos>) -> CallKey {
        let call = &mut self.calls[key];
        let is_repeat = |restart: &mut Box<Restart<R>>| {
            dispatch.is_some_and(|time| time.abs_diff(call.anchor) <= time.abs_diff(restart.at))
        };
        if call.restart.take_if(is_repeat).is_some() {
            self.recorder.count(Anomaly::Duplicate);
        }
        self.restart_call(key)
    }

    /// Takes a second `tool_start`, if one is waiting, for a new call. Returns the call that now has
    /// the id.
    #[inline]
    pub(super) fn restart_call(&mut self, key: CallKey) -> CallKey {
        let Some(mut restart) = self.calls[key].restart.take() else { return key };
        let (run, at) = (self.calls[key].run, restart.at);
        let key = self.open_call(run, &restart.name, at, Time::Stamped(at), restart.host.as_ref());
        self.announce(key, &mut restart.detail);
        key
    }

    pub(super) fn report_call_end(
        &mut self,
        name: &CallName,
        ending: &Ending,
        message: Option<u64>,
        length: Option<Nanos>,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let run = self.run_for(&name.run, name.key());
        let key = self.call_ending(run, name, length, time);
        let key = self.settle_restart(key, dispatch(time, length));
        self.take_call_end(key, ending, message, length, time, detail);
        run
    }

    pub(super) fn take_call_end(
        &mut self,
        key: CallKey,
        ending: &Ending,
        message: Option<u64>,
        length: Option<Nanos>,
        time: Time,
        detail: &mut R::Detail,
    ) {
        let call = &mut self.calls[key];
        match &mut call.state {
            CallState::Open(span) => {
                self.recorder.describe(span, detail);
                let correlation =
                    message.map(|message| call.note_error(message)).map(|_| Correlation::Id);
                self.end_call_as_reported(key, ending, correlation, length, time);
            }
            CallState::Ended { reported, .. } => {
                let again = std::mem::replace(reported, true);
                self.recorder.count(if again { Anomaly::Duplicate } else { Anomaly::LateEnd });
            }
        }
    }

    /// The call that an end or an error is about, inferred if nothing of it was reported.
    pub(super) fn call_ending(
        &mut self,
        run: RunKey,
        name: &CallName,
        length: Option<Nanos>,
        time: Time,
    ) -> CallKey {
        let at = self.runs[run].time_of(time);
        match self.runs[run].find_call(name) {
            Some(key) if self.calls[key].is_of(&name.tool) => key,
            _ => self.open_call(run, name, at.saturating_sub(length.unwrap_or(0)), time, None),
        }
    }

    /// The call that a transition is about, inferred if it is the first of a new call.
    pub(super) fn call_progressing(&mut self, transition: &Transition, time: Time) -> CallKey {
        let name = &transition.call;
        let (run, known) = match self.recent_call(name) {
            Some(key) => (self.calls[key].run, Some(key)),
            None => {
                let run = self.run_for(&name.run, name.key());
                (run, self.runs[run].find_call(name))
            }
        };
        let known = known.map(|key| match &self.calls[key] {
            Call { restart: None, .. } => key,
            call => {
                let implied = match (&transition.step, transition.marker) {
                    (Step::Started, marker) if marker <= call.last_marker => None,
                    (_, None) => Some(call.anchor),
                    (_, marker) => dispatch(time, marker),
                };
                self.settle_restart(key, implied)
            }
        });
        let anchor = self.runs[run].time_of(time).saturating_sub(transition.marker.unwrap_or(0));
        let key = match known {
            Some(key) if !begins_anew(&self.calls[key], transition, anchor) => key,
            _ => self.open_call(run, name, anchor, time, None),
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
        opened: Time,
        host: Option<&Host<R::Handle>>,
    ) -> CallKey {
        self.open_call_in(Place { run: run_key, call: None }, name, anchor, opened, host)
    }

    pub(super) fn open_call_in(
        &mut self,
        Place { run: run_key, call: caller }: Place,
        name: &CallName,
        anchor: Nanos,
        opened: Time,
        host: Option<&Host<R::Handle>>,
    ) -> CallKey {
        // Its id, or its key, may now mean this call.
        self.recent = None;
        let earlier = self.runs[run_key].find_by_id(name).map(|key| self.restart_call(key));
        let mut ties = earlier.map(|key| self.calls[key].ties).unwrap_or_default();
        // A guard ends its own call, and may still report to it.
        if let Some(earlier) = earlier.filter(|&key| self.calls[key].guard.is_none()) {
            self.displace(earlier);
        }
        self.infer_run(run_key, anchor);

        let run = &mut self.runs[run_key];
        let identity = CallIdentity {
            run: run.id.clone(),
            context: run.context.clone(),
            id: (!name.id.is_empty()).then(|| Name::from(&*name.id)),
            tool: name.tool.as_str().into(),
            span_id: name.span_id,
        };
        let (parent, late) = match caller.map(|caller| &self.calls[caller]) {
            Some(caller) => (Some(&caller.handle), !caller.is_open()),
            None => (run.handle.as_ref(), run.has_ended()),
        };
        let (parent, link) = match host {
            Some(Host::Join(host)) => (Some(host), parent),
            Some(Host::Link(host)) => (parent, Some(host)),
            None => (parent, None),
        };
        let span = self.recorder.open(Opening {
            subject: match name.kind {
                CallKind::Tool => Subject::Call(&identity),
                CallKind::Model => Subject::ModelCall(&identity),
            },
            parent,
            links: link.map_or(&[], std::slice::from_ref),
            start: anchor,
            tie_break: ties.number(anchor),
            late,
        });
        let caller = caller.filter(|_| !late);
        self.open_spans += 1;
        let key = self.calls.insert(Call {
            run: run_key,
            kind: name.kind,
            identity,
            guard: name.guard,
            handle: R::handle(&span),
            state: CallState::Open(span),
            announced: false,
            restart: None,
            opened,
            untimed: false,
            anchor,
            last_activity: anchor,
            last_marker: None,
            just_failed: false,
            phases: Default::default(),
            open_attempts: 0,
            held_attempts: 0,
            sub_runs: BTreeSet::new(),
            model_calls: BTreeSet::new(),
            caller,
            errors: Default::default(),
            ties,
            times_forgotten: 0,
            weight: 0,
            listing: Listing::default(),
            is_changed: true,
        });
        let id = self.calls[key].identity.id.clone();
        run.named[name.kind as usize].insert(id.unwrap_or_else(|| Name::from(&*name.tool)), key);
        run.guarded.extend(name.guard.map(|guard| (guard, key)));
        run.live.insert(key);
        run.has_had_calls |= name.kind == CallKind::Tool;
        if let Some(caller) = caller {
            self.calls[caller].model_calls.insert(key);
        }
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

/// When an event's call was dispatched, if the event has a timestamp and the time since then.
pub(super) fn dispatch(time: Time, elapsed: Option<Nanos>) -> Option<Nanos> {
    let Time::Stamped(time) = time else { return None };
    Some(time.saturating_sub(elapsed?))
}

/// Whether a `tool_start` may be a repeat of the one that began `call`, which later timestamps can
/// tell. Hosts also send it again when they retry a call.
fn may_repeat_start<R: Recorder>(call: &Call<R>, name: &CallName, time: Time) -> bool {
    let is_stamped = matches!((call.opened, time), (Time::Stamped(_), Time::Stamped(_)));
    let is_guarded = call.guard.is_some() || name.guard.is_some();
    is_stamped && !is_guarded && call.is_open() && call.open_attempts > 0 && call.is_of(&name.tool)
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
    // Attempts that have ids may overlap, and then report in any order.
    let may_overlap = transition.phase_id.is_some() && call.open_attempts > 0;
    let marker = transition.marker.unwrap_or(Nanos::MAX);
    let went_down = !call.announced && !may_overlap && Some(marker) < call.last_marker;
    let phase_went_down = went_down
        && (call.phases.get(&transition.phase)).is_some_and(|phase| marker < phase.last_marker);
    let end = match call.state {
        CallState::Ended { at, .. } => Some(at),
        CallState::Open(_) => (went_down && call.looks_finished()).then_some(call.last_activity),
    };
    phase_went_down || end.is_some_and(|end| dispatch >= end)
}
