//! Questions about what the timeline holds. None changes it.

use super::state::Call;
use super::{CallName, GuardId, ModelName, Recorder, Timeline};

/// What is known of a run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunFacts {
    pub(crate) is_open: bool,
    /// Whether it is open without a `run_start`.
    pub(crate) lacks_start: bool,
    pub(crate) has_had_calls: bool,
    pub(crate) has_open_calls: bool,
    pub(crate) lacks_conversation: bool,
}

impl<R: Recorder> Timeline<R> {
    /// The span of a run, open or remembered.
    pub(crate) fn run_handle(&self, run: &str) -> Option<R::Handle> {
        self.runs[*self.runs_by_id.get(run)?].handle.clone()
    }

    /// The span of a call, open or remembered.
    pub(crate) fn call_handle(&self, call: &CallName) -> Option<R::Handle> {
        Some(self.known_call(call)?.handle.clone())
    }

    /// The span of a model call, open or remembered.
    pub(crate) fn model_handle(&self, model: &ModelName) -> Option<R::Handle> {
        let run = self.find_run(&model.call.run, model.group())?;
        Some(self.calls[self.runs[run].find_call(&model.call)?].handle.clone())
    }

    /// The span of a phase's open attempt.
    pub(crate) fn phase_handle(
        &self,
        call: &CallName,
        phase: &str,
        guard: Option<GuardId>,
    ) -> Option<R::Handle> {
        let open = &self.known_call(call)?.phases.get(phase)?.open;
        let attempt = open.iter().rfind(|attempt| guard.is_none() || attempt.guard == guard)?;
        Some(R::handle(&attempt.span))
    }

    pub(crate) fn run_facts(&self, run: &str) -> Option<RunFacts> {
        let run = &self.runs[*self.runs_by_id.get(run)?];
        Some(RunFacts {
            is_open: run.open.is_some(),
            lacks_start: run.open.as_ref().is_some_and(|open| !open.has_start),
            has_had_calls: run.has_had_calls,
            has_open_calls: !run.live.is_empty(),
            lacks_conversation: run.open.is_some() && run.context.conversation.is_none(),
        })
    }

    /// Whether a call is open, if it is known.
    pub(crate) fn call_is_open(&self, call: &CallName) -> Option<bool> {
        self.known_call(call).map(Call::is_open)
    }

    pub(super) fn known_call(&self, call: &CallName) -> Option<&Call<R>> {
        let run = self.find_run(&call.run, call.id_or_tool())?;
        Some(&self.calls[self.runs[run].find_call(call)?])
    }
}
