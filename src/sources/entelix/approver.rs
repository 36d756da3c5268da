//! Times an approver, since entelix tells only of its decision.

use async_trait::async_trait;
use entelix_agents::{ApprovalDecision, ApprovalRequest, Approver};
use entelix_core::{ExecutionContext, Result};

use super::dispatch;
use crate::Sink;
use crate::record::sink::adapter::Adapter;

impl Sink {
    /// Wraps an approver that asks a person, so that its time is a wait, and not the agent's.
    pub fn traced_approver<A: Approver>(&self, approver: A) -> impl Approver + use<A> {
        TracedApprover { sink: self.clone(), approver }
    }
}

struct TracedApprover<A> {
    sink: Sink,
    approver: A,
}

#[async_trait]
impl<A: Approver> Approver for TracedApprover<A> {
    async fn decide(
        &self,
        request: &ApprovalRequest,
        ctx: &ExecutionContext,
    ) -> Result<ApprovalDecision> {
        let ask = || {
            Adapter(&self.sink).ask_for_approval(ctx.run_id().unwrap_or_default(), &request.name)
        };
        let asking = (!dispatch::is_inside(&request.id)).then(ask);
        let decision = self.approver.decide(request, ctx).await;
        match asking {
            Some((wait, call)) => {
                wait.complete();
                call.complete();
            }
            None => dispatch::note_decision(&request.id),
        }
        decision
    }
}
