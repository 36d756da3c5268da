//! Takes in the events of a model call.

use super::{Detail, Input, Intake, ModelFacts, Owner, input};
use crate::model::event::{ModelEnd, ModelStart};
use crate::pairing::timeline::{CallKind, CallName, Change, ModelName};

impl Intake {
    /// How `start` names its model call, and the call that makes it.
    pub(crate) fn model_name(&self, start: &ModelStart) -> ModelName {
        // Outside a run nothing would lead its end back to that call.
        let caller = start.tool_use_id.clone().filter(|_| !start.run_id.is_empty());
        let caller = caller.map(|id| self.call_name(start.run_id.clone(), id, String::new()));
        let ModelStart { run_id, model_call_id, model, .. } = start;
        let call = self.model_call_name(run_id.clone(), model_call_id.clone(), model.clone());
        ModelName { call, caller: caller.map(Box::new) }
    }

    pub(crate) fn model_start(&self, start: ModelStart, name: ModelName) -> Input {
        let mut detail = Detail::default();
        let provider = self.shown(&mut detail, start.provider);
        detail.model = Some(ModelFacts { provider, ..ModelFacts::default() }.into());
        self.add_metadata_in_run(&mut detail, start.metadata, &name.call.run);
        input(start.timestamp, Change::ModelStart(name), detail)
    }

    /// `guarded` names its model call in place of its own ids.
    pub(crate) fn model_end(&self, end: ModelEnd, guarded: Option<ModelName>) -> Input {
        let ModelEnd { run_id, model_call_id, model, first_chunk, usage, .. } = end;
        let mut detail = Detail::default();
        let response_model = self.shown(&mut detail, model.clone());
        detail.model =
            Some(ModelFacts { provider: None, response_model, first_chunk, usage }.into());
        let model = guarded.unwrap_or_else(|| ModelName {
            call: self.model_call_name(run_id, model_call_id, model.unwrap_or_default()),
            caller: None,
        });
        let owner = Owner { run: &model.call.run, ..Owner::default() };
        self.add_metadata(&mut detail, end.metadata, owner);
        let ending = self.ending(&mut detail, owner, end.outcome, end.error, end.error_type);
        let change = Change::ModelEnd { model, ending, length: self.length(end.duration) };
        input(end.timestamp, change, detail)
    }

    /// A name that nothing pairs by, scrubbed and cut to size.
    pub(super) fn shown(&self, detail: &mut Detail, name: Option<String>) -> Option<String> {
        let mut name = name.filter(|name| !name.is_empty())?;
        detail.truncated |=
            self.policy.scrubber.clean(&mut name, &[], self.policy.limits.name_bytes);
        Some(name)
    }

    fn model_call_name(&self, run: String, id: String, model: String) -> CallName {
        CallName { kind: CallKind::Model, ..self.call_name(run, id, model) }
    }
}
