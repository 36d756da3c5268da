//! Model calls: starting and ending them. In all else they are calls.

use super::state::{Place, RunKey};
use super::{Ending, ModelName, Nanos, Recorder, Time, Timeline};
use crate::Anomaly;

impl<R: Recorder> Timeline<R> {
    pub(super) fn start_model_call(
        &mut self,
        name: &ModelName,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let run = self.run_for(&name.call.run, name.group());
        let at = self.runs[run].time_of(time);
        if self.runs[run].find_call(&name.call).is_some_and(|key| self.calls[key].is_open()) {
            self.recorder.count(Anomaly::Duplicate);
            return run;
        }
        let caller = name.caller.as_ref().and_then(|caller| self.runs[run].find_call(caller));
        let key = self.open_call_in(Place { run, call: caller }, &name.call, at, time, None);
        self.take_start(key, detail);
        run
    }

    pub(super) fn end_model_call(
        &mut self,
        name: &ModelName,
        ending: &Ending,
        length: Option<Nanos>,
        time: Time,
        detail: &mut R::Detail,
    ) -> RunKey {
        let run = self.run_for(&name.call.run, name.group());
        let stands_alone = length.is_some() && !name.call.tool.is_empty();
        let key = match self.runs[run].find_call(&name.call) {
            Some(key) if stands_alone => self.unless_ended_again(key, &name.call, length, time),
            Some(key) => key,
            None => self.open_call_at_its_end(run, &name.call, length, time),
        };
        self.calls[key].has_start |= self.calls[key].is_only_an_end && stands_alone;
        self.take_call_end(key, ending, None, length, time, detail);
        run
    }
}
