//! Times the handler that asks a person for approval. No hook tells of that.

use std::sync::Arc;

use agy_bridge::AskUserHandler;
use serde_json::Value;

use super::agent::Agent;
use super::turn::Turn;
use crate::record::sink::adapter::Adapter;

pub(super) struct TracedHandler<H> {
    pub(super) handler: H,
    pub(super) agent: Arc<Agent>,
}

impl<H: AskUserHandler> AskUserHandler for TracedHandler<H> {
    fn confirm(&self, tool: &str, arguments: &Value) -> bool {
        let turn = self.agent.turn();
        let (wait, call) = Adapter(&self.agent.sink)
            .ask_for_approval(turn.as_deref().map_or("", Turn::run_id), tool);
        let is_allowed = self.handler.confirm(tool, arguments);
        wait.complete();
        call.complete();
        is_allowed
    }
}
