//! Tools from closures, and models from scripts.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use entelix_agents::{Agent, AgentRunResult, ReActAgentBuilder, ReActState};
use entelix_core::ToolProgressStatus::{Completed, Started};
use entelix_core::ir::{ContentPart, Message, Role};
use entelix_core::tools::{Tool, ToolMetadata};
use entelix_core::{AgentContext, ExecutionContext, Result, ToolRegistry};
use entelix_runnable::RunnableLambda;
use futures::FutureExt;
use futures::future::BoxFuture;
use phasetrace::Sink;
use serde_json::{Value, json};

type Work = Box<dyn Fn(Value, ExecutionContext) -> BoxFuture<'static, Result<Value>> + Send + Sync>;

pub(crate) struct FnTool {
    pub(crate) metadata: ToolMetadata,
    work: Work,
}

#[async_trait]
impl Tool for FnTool {
    fn metadata(&self) -> &ToolMetadata {
        &self.metadata
    }

    async fn execute(&self, input: Value, ctx: &AgentContext<()>) -> Result<Value> {
        (self.work)(input, ctx.core().clone()).await
    }
}

pub(crate) fn tool<F>(
    name: &str,
    work: impl Fn(Value, ExecutionContext) -> F + Send + Sync + 'static,
) -> FnTool
where
    F: Future<Output = Result<Value>> + Send + 'static,
{
    let metadata = ToolMetadata::function(name, name, json!({"type": "object"}));
    FnTool { metadata, work: Box::new(move |input, ctx| work(input, ctx).boxed()) }
}

/// Tool `t`, with one phase `a`.
pub(crate) fn simple_tool() -> FnTool {
    tool("t", async |_, ctx| phase(&ctx, "a").await)
}

/// Tool `t`, which starts phase `a` and then does `rest`.
pub(crate) fn starting<F>(
    rest: impl Fn(ExecutionContext) -> F + Clone + Send + Sync + 'static,
) -> FnTool
where
    F: Future<Output = Result<Value>> + Send,
{
    tool("t", move |_, ctx| {
        let rest = rest.clone();
        async move {
            ctx.record_phase("a", Started).await;
            rest(ctx).await
        }
    })
}

/// A phase that is long enough for its markers to differ.
pub(crate) async fn phase(ctx: &ExecutionContext, name: &str) -> Result<Value> {
    ctx.record_phase(name, Started).await;
    tokio::time::sleep(Duration::from_millis(2)).await;
    ctx.record_phase(name, Completed).await;
    Ok(Value::Null)
}

pub(crate) fn registry(tools: impl IntoIterator<Item = FnTool>) -> ToolRegistry {
    tools.into_iter().fold(ToolRegistry::new(), |all, tool| all.register(Arc::new(tool)).unwrap())
}

pub(crate) type Model = RunnableLambda<Vec<Message>, Message>;

/// Makes these calls, as (id, tool), in its first reply. Then it answers.
pub(crate) fn model(calls: &'static [(&'static str, &'static str)]) -> Model {
    RunnableLambda::new(move |messages: Vec<Message>, _| async move {
        if messages.iter().any(|message| message.role == Role::Assistant) {
            return Ok(Message::assistant("done"));
        }
        let calls = calls.iter().map(|&(id, name)| ContentPart::ToolUse {
            id: id.into(),
            name: name.into(),
            input: json!({"task": "private words"}),
            provider_echoes: Vec::new(),
        });
        Ok(Message::new(Role::Assistant, calls.collect()))
    })
}

pub(crate) const ONE_CALL: &[(&str, &str)] = &[("c", "t")];

/// The registry is used as it is, so that a test decides on its layers.
pub(crate) fn builder(sink: &Sink, model: Model, tools: ToolRegistry) -> ReActAgentBuilder<Model> {
    ReActAgentBuilder::new(model, tools).with_name("main").add_sink(Arc::new(sink.clone()))
}

/// Wired as the manual says, to make one call.
pub(crate) fn agent(sink: &Sink, tool: FnTool) -> Agent<ReActState> {
    builder(sink, model(ONE_CALL), registry([tool]).layer(sink.tool_layer())).build().unwrap()
}

pub(crate) fn question() -> ReActState {
    ReActState::from_user("go")
}

pub(crate) async fn run(agent: &Agent<ReActState>) -> Result<AgentRunResult<ReActState>> {
    agent.execute(question(), &ExecutionContext::new()).await
}
