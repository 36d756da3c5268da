//! Approvals, with entelix's layer outside ours, as its builder puts it, and inside.

use std::sync::Arc;

use async_trait::async_trait;
use entelix_agents::{ApprovalDecision, ApprovalLayer, ApprovalRequest, Approver};
use entelix_core::{ExecutionContext, Result};
use futures::StreamExt;
use phasetrace::Sink;

use crate::agent::*;
use crate::support::{Trace, Traced};

const WAITING: &str = "phasetrace.waiting_for_user";

struct Always(ApprovalDecision);

#[async_trait]
impl Approver for Always {
    async fn decide(&self, _: &ApprovalRequest, _: &ExecutionContext) -> Result<ApprovalDecision> {
        Ok(self.0.clone())
    }
}

struct Person;

#[async_trait]
impl Approver for Person {
    async fn decide(&self, _: &ApprovalRequest, _: &ExecutionContext) -> Result<ApprovalDecision> {
        tokio::time::sleep(std::time::Duration::from_millis(60)).await;
        Ok(ApprovalDecision::Approve)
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
    trace(|_| Arc::new(Always(decision)), setup).await.tree()
}

async fn trace(approver: impl FnOnce(&Sink) -> Arc<dyn Approver>, setup: Setup) -> Trace {
    let traced = Traced::new();
    let (sink, approver) = (&traced.sink, approver(&traced.sink));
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
    traced.ended()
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
        let trace = trace(|_| Arc::new(Always(ApprovalDecision::AwaitExternal)), setup).await;
        assert_eq!(
            trace.tree(),
            "invoke_agent main interrupted\n  execute_tool t [c] interrupted\n"
        );
        for name in ["invoke_agent main", "execute_tool t"] {
            assert_eq!(trace.one(name).get(WAITING), true, "{setup:?} {name}");
        }
    }
}

#[tokio::test]
async fn the_time_of_a_traced_approver_is_a_wait() {
    for setup in SETUPS {
        let approver = |sink: &Sink| Arc::new(sink.traced_approver(Person)) as _;
        let trace = trace(approver, setup).await;
        let name = if matches!(setup, Setup::Inside | Setup::InsideStreaming) {
            "t/approval"
        } else {
            "approval/t"
        };
        let waits: Vec<_> = trace.all(name).iter().map(|wait| wait.get(WAITING)).collect();
        assert_eq!(waits, [true; 2], "{setup:?} {}", trace.tree());
    }
}
