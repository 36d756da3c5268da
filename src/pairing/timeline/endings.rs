//! Closes a call or a run with all that is open under it, and later forgets it.

use super::CallName;
use super::calls::implied_start;
use super::state::{CallKey, CallState, Place, RunKey};
use super::{Closing, Correlation, Ending, Nanos, Recorder, Time, Timeline, nanos};
use crate::Anomaly;
use crate::model::event::Outcome;

/// When spans that are cut off end.
#[derive(Clone, Copy)]
pub(super) enum Until {
    Time(Nanos),
    /// Each at its own last activity: all that is known when nobody saw the end.
    LastActivity,
}

impl Until {
    /// The end of a span. Activity passes upwards, so no parent ends before its children.
    pub(super) fn resolve(self, last_activity: Nanos) -> Nanos {
        match self {
            Self::Time(time) => time.max(last_activity),
            Self::LastActivity => last_activity,
        }
    }

    /// This ending as it applies to what is under a span that ends at `end`.
    fn below(self, end: Nanos) -> Self {
        match self {
            Self::Time(_) => Self::Time(end),
            Self::LastActivity => Self::LastActivity,
        }
    }
}

impl<R: Recorder> Timeline<R> {
    pub(super) fn report_call_end(
        &mut self,
        name: &CallName,
        ending: &Ending,
        message_digest: Option<u64>,
        length: Option<Nanos>,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let run = self.run_for(&name.run, name.id_or_tool());
        let key = self.call_ending(run, name, length, time);
        let key = self.settle_restart(key, implied_start(time, length));
        let key = self.unless_ended_again(key, name, length, time);
        self.take_call_end(key, ending, message_digest, length, time, detail);
        run
    }

    pub(super) fn take_call_end(
        &mut self,
        key: CallKey,
        ending: &Ending,
        message_digest: Option<u64>,
        length: Option<Nanos>,
        time: Time,
        detail: &mut R::Detail,
    ) {
        let call = &mut self.calls[key];
        call.has_end = true;
        match &mut call.state {
            CallState::Open(span) => {
                self.recorder.add_detail(span, detail);
                let correlation = message_digest
                    .map(|message_digest| call.note_error(message_digest))
                    .map(|_| Correlation::Id);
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
        match self.runs[run].find_call(name) {
            Some(key) if self.calls[key].is_of(&name.tool) => key,
            _ => self.open_call_at_its_end(run, name, length, time),
        }
    }

    pub(super) fn open_call_at_its_end(
        &mut self,
        run: RunKey,
        name: &CallName,
        length: Option<Nanos>,
        time: Time,
    ) -> CallKey {
        let start = self.runs[run].time_of(time).saturating_sub(length.unwrap_or(0));
        let key = self.open_call(run, name, start, time, None);
        self.calls[key].is_only_an_end = true;
        key
    }

    /// A host that reports only ends may use one id for all of them, or none. So an end for a call that
    /// has ended is of a new call, unless it can be a repeat or follows the call's error.
    pub(super) fn unless_ended_again(
        &mut self,
        key: CallKey,
        name: &CallName,
        length: Option<Nanos>,
        time: Time,
    ) -> CallKey {
        let call = &self.calls[key];
        let (CallState::Ended { at: end, reported: true }, None) = (&call.state, name.guard) else {
            return key;
        };
        let start = self.runs[call.run].time_of(time).saturating_sub(length.unwrap_or(0));
        let is_well_after = start.saturating_sub(*end) > nanos(self.limits.error_window);
        let is_new = match length {
            None => call.is_only_an_end && is_well_after,
            Some(_) if !call.has_end => is_well_after,
            Some(length) if call.is_only_an_end => {
                let has_other_time = matches!(time, Time::Stamped(_)) && start != call.start;
                name.id.is_empty() || has_other_time || start > *end || length != end - call.start
            }
            Some(_) => start > *end,
        };
        if !is_new {
            return key;
        }
        // An end need not name its tool.
        let tool = if name.tool.is_empty() { &*call.identity.tool } else { &name.tool };
        let name = CallName { tool: tool.to_owned(), ..name.clone() };
        self.open_call_at_its_end(call.run, &name, length, time)
    }

    /// Ends and forgets everything: at the time of a `shutdown`, or else as the end of input does.
    pub(crate) fn finish(&mut self, shutdown: Option<Nanos>) {
        let until = shutdown.map_or(Until::LastActivity, Until::Time);
        let (roots, nested): (Vec<_>, Vec<_>) =
            self.runs.iter().map(|(key, _)| key).partition(|&key| self.runs[key].above.is_none());
        for &run in &roots {
            self.force_end_run(run, until);
        }
        for run in roots.into_iter().chain(nested) {
            self.forget_run(run);
        }
    }

    pub(super) fn run_looks_finished(&self, key: RunKey) -> bool {
        let run = &self.runs[key];
        run.open.as_ref().is_some_and(|open| !open.has_start)
            && run.sub_runs.is_empty()
            && run.live.iter().all(|&call| self.calls[call].looks_finished())
    }

    /// Ends a run whose end was not reported.
    pub(super) fn force_end_run(&mut self, key: RunKey, until: Until) {
        if self.run_looks_finished(key) {
            self.end_run(key, &Outcome::Completed.into(), Until::LastActivity);
        } else {
            self.end_run(key, &Outcome::Unfinished.into(), until);
        }
    }

    pub(super) fn end_run(&mut self, key: RunKey, ending: &Ending, until: Until) {
        let end = until.resolve(self.runs[key].last_activity);
        let (inherited, until) = (ending.inherited(), until.below(end));
        while let Some(&call) = self.runs[key].live.first() {
            let call = self.restart_call(call);
            self.force_end_call(call, &inherited, until);
        }
        self.end_sub_runs(Place { run: key, call: None }, &inherited, until);

        let run = &mut self.runs[key];
        if let Some(open) = run.open.take() {
            self.open_spans -= 1;
            let closing =
                Closing { unverified: open.untimed, ..Closing::new(end, ending, open.inferred) };
            self.recorder.close(open.span, closing);
        }
        if let Some(above) = run.above.take()
            && self.sub_runs_of(above).remove(&key)
            && let Some(call) = above.call
        {
            self.reschedule_call(call);
        }
        self.reschedule_run(key);
    }

    fn end_sub_runs(&mut self, place: Place, ending: &Ending, until: Until) {
        while let Some(run) = self.sub_runs_of(place).pop_first() {
            self.end_run(run, ending, until);
        }
    }

    /// Ends a call whose end was not reported. One that looks finished inherits nothing.
    pub(super) fn force_end_call(&mut self, key: CallKey, ending: &Ending, until: Until) {
        if self.calls[key].looks_finished() {
            self.end_call(key, &Outcome::Completed.into(), None, Until::LastActivity);
        } else {
            self.end_call(key, ending, None, until);
        }
    }

    /// Ends an open call after its `length` or, if that is not known, at `time`.
    pub(super) fn end_call_as_reported(
        &mut self,
        key: CallKey,
        ending: &Ending,
        correlation: Option<Correlation>,
        length: Option<Nanos>,
        time: Time,
    ) {
        let call = &mut self.calls[key];
        call.untimed = length.is_none() && !time.measures_from(call.opened, self.source);
        if call.untimed && call.has_start {
            self.recorder.count(Anomaly::Untimed);
        }
        let time = self.runs[call.run].time_of(time);
        let end = length.map_or(time, |length| call.time_at(length));
        // An end before the start leaves the start in doubt.
        if end < call.start && std::mem::take(&mut call.has_start) {
            self.recorder.count(Anomaly::InferredStart);
        }
        let end = end.max(call.last_activity);
        let run = call.run;
        self.end_call(key, ending, correlation, Until::Time(end));
        self.calls[key].state = CallState::Ended { at: end, reported: true };
        self.note_activity(Place { run, call: None }, end);
    }

    fn end_call(
        &mut self,
        key: CallKey,
        ending: &Ending,
        correlation: Option<Correlation>,
        until: Until,
    ) {
        let call = &self.calls[key];
        let place = Place { run: call.run, call: Some(key) };
        let end = until.resolve(call.last_activity);
        let (inherited, until) = (ending.inherited(), until.below(end));
        // A tool error also fails the phases that are open.
        self.force_end_attempts(
            key,
            if correlation.is_some() { ending } else { &inherited },
            until,
        );
        self.end_sub_runs(place, &inherited, until);
        while let Some(&model_call) = self.calls[key].model_calls.first() {
            self.end_call(model_call, &inherited, None, until);
        }
        if let Some(caller) = self.calls[key].caller.take() {
            self.calls[caller].model_calls.remove(&key);
            self.note_call_activity(caller, end);
        }

        let call = &mut self.calls[key];
        if call.is_open()
            && let CallState::Open(span) =
                std::mem::replace(&mut call.state, CallState::Ended { at: end, reported: false })
        {
            self.open_spans -= 1;
            // Its markers, if it has any, are a lower bound on its length.
            let unverified = call.untimed && call.has_start && call.last_marker.is_none();
            let inferred = !call.has_start || (call.untimed && !unverified);
            let closing = Closing { end, ending, inferred, unverified, correlation };
            self.recorder.close(span, closing);
        }
        self.reschedule_call(key);
    }

    /// Drops a call that has nothing open.
    pub(super) fn forget_call(&mut self, key: CallKey) {
        let Some(call) = self.calls.try_remove(key) else {
            return;
        };
        self.remembered_calls -= call.weight;
        self.deadlines.forget_call(key);
        self.call_index.remove(key, &call);
        self.last_writer.take_if(|writer| *writer == key);
        let run = &mut self.runs[call.run];
        let named = &mut run.named[call.kind as usize];
        if named.get(call.id_or_tool()) == Some(&key) {
            named.remove(call.id_or_tool());
        }
        if let Some(guard) = call.guard {
            run.guarded.remove(&guard);
        }
    }

    /// Drops a run that has nothing open, with its calls.
    pub(super) fn forget_run(&mut self, key: RunKey) {
        let run = &mut self.runs[key];
        let (named, guarded) = (std::mem::take(&mut run.named), std::mem::take(&mut run.guarded));
        let mut calls: Vec<_> =
            named.iter().flat_map(|ids| ids.values()).chain(guarded.values()).copied().collect();
        // Keys are reused in the order they are freed, and spans that end together go by key.
        calls.sort_unstable();
        for call in calls {
            self.forget_call(call);
        }
        let run = self.runs.remove(key);
        let index =
            if run.id.is_empty() { &mut self.runless_by_call } else { &mut self.runs_by_id };
        index.remove(&run.key);
        self.deadlines.forget_run(key);
    }
}
