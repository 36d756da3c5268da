//! Calls: starting them, and telling a new call from an old one with the same id.

use std::collections::BTreeSet;
use std::ops::Deref;

use super::call_index::Listing;
use super::endings::Until;
use super::state::{Call, CallKey, CallState, Place, Restart, RunKey};
use super::{
    CallIdentity, CallKind, CallName, HostRelation, Name, Nanos, Opening, Recorder, Step, Subject,
    Time, Timeline, Transition,
};
use crate::Anomaly;
use crate::model::event::Outcome;

impl<R: Recorder> Timeline<R> {
    pub(super) fn start_call(
        &mut self,
        name: &CallName,
        host: Option<HostRelation<R::Handle>>,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let run = self.run_for(&name.run, name.id_or_tool());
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
        self.take_start(key, detail);
        run
    }

    pub(super) fn take_start(&mut self, key: CallKey, detail: &mut R::Detail) {
        let call = &mut self.calls[key];
        call.has_start = true;
        if let CallState::Open(span) = &mut call.state {
            self.recorder.add_detail(span, detail);
        }
        let (run, start) = (call.run, call.start);
        self.note_activity(Place { run, call: Some(key) }, start);
    }

    pub(super) fn note_call_progress(
        &mut self,
        name: &CallName,
        marker: Nanos,
        detail: &mut R::Detail,
    ) -> Option<RunKey> {
        let run = self.find_run(&name.run, name.id_or_tool())?;
        let key = self.runs[run].find_call(name)?;
        let at = self.calls[key].time_at(marker);
        if let CallState::Open(span) = &mut self.calls[key].state {
            self.recorder.progress(span, at, detail);
            self.note_activity(Place { run, call: Some(key) }, at);
        }
        Some(run)
    }

    /// The call that an event is about, given the `start` that it implies, if any. A second
    /// `tool_start` was only a repeat if that is nearer to the first.
    pub(super) fn settle_restart(&mut self, key: CallKey, start: Option<Nanos>) -> CallKey {
        let call = &mut self.calls[key];
        let is_repeat = |restart: &mut Box<Restart<R>>| {
            start.is_some_and(|time| time.abs_diff(call.start) <= time.abs_diff(restart.at))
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
        self.take_start(key, &mut restart.detail);
        key
    }

    /// The call that a transition is about, inferred if it is the first of a new call.
    pub(super) fn call_progressing(
        &mut self,
        transition: &Transition<&str>,
        time: Time,
    ) -> CallKey {
        let name = &transition.call;
        let (run, known) = match self.recent_call(name) {
            Some(key) => (self.calls[key].run, Some(key)),
            None => {
                let run = self.run_for(name.run, name.id_or_tool());
                (run, self.runs[run].find_call(name))
            }
        };
        let known = known.map(|key| match &self.calls[key] {
            Call { restart: None, .. } => key,
            call => {
                let implied = match (&transition.step, transition.marker) {
                    (Step::Started, marker) if marker <= call.last_marker => None,
                    (_, None) => Some(call.start),
                    (_, marker) => implied_start(time, marker),
                };
                self.settle_restart(key, implied)
            }
        });
        let start = self.runs[run].time_of(time).saturating_sub(transition.marker.unwrap_or(0));
        let key = match known {
            Some(key) if !begins_anew(&self.calls[key], transition, start) => key,
            _ => self.open_call(run, name, start, time, None),
        };
        self.recent = Some((key, name.guard));
        key
    }

    fn recent_call(&self, name: &CallName<&str>) -> Option<CallKey> {
        let (key, guard) = self.recent?;
        let call = self.calls.get(key)?;
        (guard == name.guard
            && call.id_or_tool() == name.id_or_tool()
            && *call.identity.run == *name.run)
            .then_some(key)
    }

    pub(super) fn open_call(
        &mut self,
        run_key: RunKey,
        name: &CallName<impl Deref<Target = str>>,
        start: Nanos,
        opened: Time,
        host: Option<&HostRelation<R::Handle>>,
    ) -> CallKey {
        self.open_call_in(Place { run: run_key, call: None }, name, start, opened, host)
    }

    pub(super) fn open_call_in(
        &mut self,
        Place { run: run_key, call: caller }: Place,
        name: &CallName<impl Deref<Target = str>>,
        start: Nanos,
        opened: Time,
        host: Option<&HostRelation<R::Handle>>,
    ) -> CallKey {
        // Its id, or its key, may now mean this call.
        self.recent = None;
        let earlier = self.runs[run_key].find_by_id(name).map(|key| self.restart_call(key));
        let mut ties = earlier.map(|key| self.calls[key].ties).unwrap_or_default();
        // A guard ends its own call, and may still report to it.
        if let Some(earlier) = earlier.filter(|&key| self.calls[key].guard.is_none()) {
            self.displace(earlier);
        }
        self.infer_run(run_key, start);

        let run = &mut self.runs[run_key];
        let identity = CallIdentity::new(run.id.clone(), run.context.clone(), name);
        let (parent, late) = match caller.map(|caller| &self.calls[caller]) {
            Some(caller) => (Some(&caller.handle), !caller.is_open()),
            None => (run.handle.as_ref(), run.has_ended()),
        };
        let (parent, link) = match host {
            Some(HostRelation::Join(host)) => (Some(host), parent),
            Some(HostRelation::Link(host)) => (parent, Some(host)),
            None => (parent, None),
        };
        let span = self.recorder.open(Opening {
            subject: match name.kind {
                CallKind::Tool => Subject::Call(&identity),
                CallKind::Model => Subject::ModelCall(&identity),
            },
            parent,
            links: link.map_or(&[], std::slice::from_ref),
            start,
            tie_break: ties.number(start),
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
            has_start: false,
            has_end: false,
            is_only_an_end: false,
            restart: None,
            opened,
            untimed: false,
            start,
            last_activity: start,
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
        self.force_end_call(key, &Outcome::Unfinished.into(), Until::LastActivity);
        self.forget_call(key);
    }
}

/// When an event's call was started, if the event has a timestamp and the time since then.
pub(super) fn implied_start(time: Time, elapsed: Option<Nanos>) -> Option<Nanos> {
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

/// Whether a transition with `call`'s id belongs to a new call, started at `start`.
fn begins_anew<R: Recorder>(call: &Call<R>, transition: &Transition<&str>, start: Nanos) -> bool {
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
    let went_down = !call.has_start && !may_overlap && Some(marker) < call.last_marker;
    let phase_went_down = went_down
        && (call.phases.get(transition.phase)).is_some_and(|phase| marker < phase.last_marker);
    let end = match call.state {
        CallState::Ended { at, .. } => Some(at),
        CallState::Open(_) => (went_down && call.looks_finished()).then_some(call.last_activity),
    };
    phase_went_down || end.is_some_and(|end| start >= end)
}
