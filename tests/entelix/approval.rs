//! Approvals, with entelix's layer outside ours, as its builder puts it, and inside.

use std::sync::Arc;

use async_trait::async_trait;
use entelix_agents::{ApprovalDecision, ApprovalLayer, ApprovalRequest, Approver};
use entelix_core::{ExecutionContext, Result};
use futures::StreamExt;

use crate::agent::*;
use crate::support::Traced;

struct Always(ApprovalDecision);

#[async_trait]
impl Approver for Always {
    async fn decide(&self, _: &ApprovalRequest, _: &ExecutionContext) -> Result<ApprovalDecision> {
        Ok(self.0.clone())
    }
}

#[derive(Clone, Copy, Debug)]
enum Setup {
    Outside,
    Inside,
    OutsideStreaming,
    InsideStreaming,
}

async fn tree(decision: ApprovalDecision, setup: Setup) -> String {
    let traced = Traced::new();
    let (sink, approver) = (&traced.sink, Arc::new(Always(decision)));
    let (tools, calls) = (registry([simple_tool()]), model(&[("c", "t"), ("c", "t")]));
    let agent = match setup {
        Setup::Outside | Setup::OutsideStreaming => {
            builder(sink, calls, tools.layer(sink.tool_layer())).with_approver(approver)
        }
        _ => {
            builder(sink, calls, tools.layer(ApprovalLayer::new(approver)).layer(sink.tool_layer()))
        }
    };
    let agent = agent.build().unwrap();
    match setup {
        Setup::Outside | Setup::Inside => drop(run(&agent).await),
        _ => drop(agent.execute_stream(question(), &ExecutionContext::new()).count().await),
    }
    assert_eq!(sink.stats().anomalies().count(), 0, "{setup:?}");
    traced.ended().tree()
}

const SETUPS: [Setup; 4] =
    [Setup::Outside, Setup::Inside, Setup::OutsideStreaming, Setup::InsideStreaming];

#[tokio::test]
async fn a_granted_call_is_like_any_other() {
    let calls = "  execute_tool t [c] completed\n    t/a completed\n".repeat(2);
    for setup in SETUPS {
        assert_eq!(
            tree(ApprovalDecision::Approve, setup).await,
            format!("invoke_agent main completed\n{calls}")
        );
    }
}

#[tokio::test]
async fn a_rejected_call_is_denied() {
    for setup in SETUPS {
        // There, entelix tells nobody.
        let seen = if matches!(setup, Setup::OutsideStreaming) { 0 } else { 2 };
        let calls = "  execute_tool t [c] denied\n".repeat(seen);
        let rejected = ApprovalDecision::Reject { reason: "no".into() };
        assert_eq!(tree(rejected, setup).await, format!("invoke_agent main completed\n{calls}"));
    }
}

#[tokio::test]
async fn a_call_that_awaits_approval_is_interrupted() {
    for setup in SETUPS {
        let tree = tree(ApprovalDecision::AwaitExternal, setup).await;
        assert_eq!(tree, "invoke_agent main interrupted\n  execute_tool t [c] interrupted\n");
    }
}
