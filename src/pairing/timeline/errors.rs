//! Errors: finding the call that each belongs to, without guessing.

use super::call_index::Scope;
use super::calls::implied_start;
use super::state::{CallKey, CallState, Place, RunKey};
use super::{
    CallIdentity, CallName, Closing, Correlation, Ending, ErrorReport, Nanos, Opening, Recorder,
    Subject, Time, Timeline, nanos,
};
use crate::Anomaly;

/// As many links as a span keeps by default.
const MAX_LINKS: usize = 128;

impl<R: Recorder> Timeline<R> {
    pub(super) fn report_error(
        &mut self,
        error: &ErrorReport,
        time: Time,
        detail: &mut R::Detail,
    ) -> Option<RunKey> {
        let (candidates, correlation) = self.candidates(error, time);
        let call = match (correlation, &candidates[..]) {
            (_, &[only]) => Some(only),
            (Correlation::Id, []) => {
                let run = self.run_for(&error.call.run, error.call.id_or_tool());
                Some(self.call_ending(run, &error.call, error.length, time))
            }
            (Correlation::Id, _) => None,
            (_, several) => self.only_active(several),
        };
        match call {
            Some(call) => {
                let call = self.settle_restart(call, implied_start(time, error.length));
                let call = self.unless_called_again(call, error, time);
                Some(self.fail_call(call, error, correlation, time, detail))
            }
            None => self.record_unattached(error, &candidates, time, detail),
        }
    }

    /// The calls that an error may be about, and how they were found. An error that has both a run
    /// and a call id needs no search, and gets an empty list.
    fn candidates(&mut self, error: &ErrorReport, time: Time) -> (Vec<CallKey>, Correlation) {
        let name = &error.call;
        let is_named = name.guard.is_some() || (error.run_known && self.known_call(name).is_some());
        if error.id_known && is_named {
            return (Vec::new(), Correlation::Id);
        }
        // An empty id that names no call may only mean that its host did not know it.
        if name.id.is_empty() {
            let by_tool = self.candidates_by_tool(error, time);
            if !error.id_known || !by_tool.is_empty() {
                return (by_tool, Correlation::ToolName);
            }
        }
        let by_id = if name.run.is_empty() {
            self.calls_with_id(name.id_or_tool(), &name.tool)
        } else {
            Vec::new()
        };
        (by_id, Correlation::Id)
    }

    fn candidates_by_tool(&mut self, error: &ErrorReport, time: Time) -> Vec<CallKey> {
        let CallName { run, tool, guard, .. } = &error.call;
        match guard {
            Some(_) => Vec::new(),
            None if error.run_known => self.calls_under_way(Scope::ToolInRun(tool, run), time),
            None => self.calls_under_way(Scope::Tool(tool), time),
        }
    }

    /// The one candidate that is in a phase or has just failed one, if there is just one.
    fn only_active(&self, candidates: &[CallKey]) -> Option<CallKey> {
        let mut active = candidates.iter().copied().filter(|&key| self.calls[key].is_active());
        active.next().filter(|_| active.next().is_none())
    }

    /// A tool that keeps failing before its first phase reports nothing but errors. So one that
    /// comes well after its call's end is of a new call, if that call was only an error too, or if
    /// its own timestamp and length say so.
    fn unless_called_again(&mut self, key: CallKey, error: &ErrorReport, time: Time) -> CallKey {
        let call = &self.calls[key];
        let (CallState::Ended { at: end, .. }, None) = (&call.state, error.call.guard) else {
            return key;
        };
        let tells_its_start = matches!(time, Time::Stamped(_)) && error.length.is_some();
        let start = self.runs[call.run].time_of(time).saturating_sub(error.length.unwrap_or(0));
        let is_later = start.saturating_sub(*end) > nanos(self.limits.error_window);
        let was_only_an_error = call.is_only_an_end && !call.errors.is_empty();
        if is_later && (was_only_an_error || tells_its_start) {
            return self.open_call_at_its_end(call.run, &error.call, error.length, time);
        }
        key
    }

    fn fail_call(
        &mut self,
        key: CallKey,
        error: &ErrorReport,
        correlation: Correlation,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let call = &mut self.calls[key];
        let run = call.run;
        let at = self.runs[run].time_of(time);
        if !call.note_error(error.message_digest) {
            self.recorder.count(Anomaly::Duplicate);
            return run;
        }

        let ending = Ending::failed(error.error_type.clone());
        if let CallState::Open(span) = &mut call.state {
            self.recorder.add_detail(span, detail);
            self.end_call_as_reported(key, &ending, Some(correlation), error.length, time);
        } else {
            let opening = Opening {
                subject: Subject::LateError(&call.identity),
                parent: Some(&call.handle),
                links: &[],
                start: at,
                tie_break: self.runs[run].error_ties.number(at),
                late: true,
            };
            record_instant(&mut self.recorder, opening, &ending, correlation, detail);
            self.note_activity(Place { run, call: Some(key) }, 0);
        }
        run
    }

    /// Gives an error that fits several calls, or none, a call span of its own.
    fn record_unattached(
        &mut self,
        error: &ErrorReport,
        candidates: &[CallKey],
        time: Time,
        detail: &mut R::Detail,
    ) -> Option<RunKey> {
        let (correlation, anomaly) = match candidates {
            [] => (Correlation::Unmatched, Anomaly::UnmatchedError),
            _ => (Correlation::Ambiguous, Anomaly::AmbiguousError),
        };
        self.recorder.count(anomaly);
        let run = match &*error.call.run {
            "" => self.shared_run(candidates),
            id => Some(self.run_for(id, "")),
        };
        let time = run.map_or(time.not_before(0), |run| self.runs[run].time_of(time));
        if let Some(run) = run {
            self.infer_run(run, time);
            self.note_activity(Place { run, call: None }, time);
        }

        let ties = run.map_or(&mut self.error_ties, |run| &mut self.runs[run].error_ties);
        // Counted down, so that it differs from a real call with the same name and start.
        let tie_break = !ties.number(time);
        let parent = run.map(|run| &self.runs[run]);
        let (id, context) =
            parent.map(|run| (run.id.clone(), run.context.clone())).unwrap_or_default();
        let identity = CallIdentity::new(id, context, &error.call);
        let links: Vec<_> =
            candidates.iter().take(MAX_LINKS).map(|&key| self.calls[key].handle.clone()).collect();
        let opening = Opening {
            subject: Subject::Call(&identity),
            parent: parent.and_then(|run| run.handle.as_ref()),
            links: &links,
            start: time,
            tie_break,
            late: parent.is_some_and(|run| run.has_ended()),
        };
        let ending = Ending::failed(error.error_type.clone());
        record_instant(&mut self.recorder, opening, &ending, correlation, detail);
        run
    }

    fn shared_run(&self, calls: &[CallKey]) -> Option<RunKey> {
        let mut runs = calls.iter().map(|&key| self.calls[key].run);
        let first = runs.next()?;
        (runs.all(|run| run == first) && !self.runs[first].id.is_empty()).then_some(first)
    }
}

/// Records an error as a span of no length.
fn record_instant<R: Recorder>(
    recorder: &mut R,
    opening: Opening<'_, R::Handle>,
    ending: &Ending,
    correlation: Correlation,
    detail: &mut R::Detail,
) {
    let end: Nanos = opening.start;
    let mut span = recorder.open(opening);
    recorder.add_detail(&mut span, detail);
    recorder
        .close(span, Closing { correlation: Some(correlation), ..Closing::new(end, ending, true) });
}
