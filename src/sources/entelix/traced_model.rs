//! A host's own `Runnable` as a model.

use std::borrow::Cow;
use std::fmt;

use async_trait::async_trait;
use entelix_core::{ExecutionContext, Result};
use entelix_runnable::{BoxStream, Runnable, StreamChunk, StreamMode};

use super::model_call::{ModelCall, Tap};
use crate::Sink;

impl Sink {
    /// Makes each use of `runnable` a model call, to the model with this name. It reports tokens
    /// with [`add_usage`](super::add_usage).
    pub fn traced_model<R>(&self, model: impl Into<String>, runnable: R) -> TracedModel<R> {
        TracedModel { sink: self.clone(), model: model.into(), provider: None, runnable }
    }
}

/// A `Runnable` whose uses are model calls. Made by [`Sink::traced_model`].
#[derive(Clone)]
pub struct TracedModel<R> {
    sink: Sink,
    model: String,
    provider: Option<String>,
    runnable: R,
}

impl<R> TracedModel<R> {
    /// Names who serves the model, such as `anthropic` or `openai`.
    #[must_use]
    pub fn with_provider(self, provider: &str) -> Self {
        Self { provider: Some(provider.to_owned()), ..self }
    }

    fn start(&self, ctx: &ExecutionContext) -> (ExecutionContext, ModelCall) {
        let call = ModelCall::start(&self.sink, ctx, &self.model, self.provider.as_deref());
        (call.share(ctx), call)
    }
}

#[async_trait]
impl<I: Send + 'static, O: Send + 'static, R: Runnable<I, O>> Runnable<I, O> for TracedModel<R> {
    async fn invoke(&self, input: I, ctx: &ExecutionContext) -> Result<O> {
        let (ctx, call) = self.start(ctx);
        let (call, reply) = call.run(self.runnable.invoke(input, &ctx)).await?;
        call.complete();
        Ok(reply)
    }

    async fn stream(
        &self,
        input: I,
        mode: StreamMode,
        ctx: &ExecutionContext,
    ) -> Result<BoxStream<'_, Result<StreamChunk<O>>>> {
        let (ctx, call) = self.start(ctx);
        let (call, stream) = call.run(self.runnable.stream(input, mode, &ctx)).await?;
        let watch = |call: &mut ModelCall, chunk: Option<&StreamChunk<O>>| {
            if let Some(StreamChunk::Message(delta)) = chunk {
                call.note(delta);
            }
            matches!(chunk, None | Some(StreamChunk::Value(_) | StreamChunk::Update { .. }))
        };
        Ok(Box::pin(Tap { stream, call: Some(call), watch }))
    }

    fn name(&self) -> Cow<'_, str> {
        self.runnable.name()
    }
}

impl<R> fmt::Debug for TracedModel<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TracedModel").field("model", &self.model).finish_non_exhaustive()
    }
}
