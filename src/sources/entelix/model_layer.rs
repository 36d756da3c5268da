//! The tower layer that traces the requests of a `ChatModel`.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use entelix_core::codecs::Codec;
use entelix_core::ir::{self, ModelResponse};
use entelix_core::service::{ModelInvocation, ModelStream, StreamingModelInvocation};
use entelix_core::stream::StreamDelta;
use entelix_core::{Error, NamedLayer, Result};
use tower::{Layer, Service};

use super::model_call::{ModelCall, Tap};
use crate::Sink;
use crate::model::event::Usage;

/// Each codec's name, its provider, and whether its count of the input leaves cached tokens out.
const CODECS: [(&str, &str, bool); 7] = [
    ("anthropic-messages", "anthropic", true),
    ("vertex-anthropic", "gcp.vertex_ai", true),
    ("bedrock-converse", "aws.bedrock", true),
    ("openai-chat", "openai", false),
    ("openai-responses", "openai", false),
    ("gemini", "gcp.gemini", false),
    ("vertex-gemini", "gcp.vertex_ai", false),
];

impl Sink {
    /// The layer for a `ChatModel` that has this codec. Each request is a model call, streamed or
    /// not. The codec tells who the provider is, and how it counts cached tokens.
    pub fn model_layer(&self, codec: &impl Codec) -> ModelLayer {
        let known = CODECS.into_iter().find(|&(name, ..)| name == codec.name());
        let (_, provider, omits_cached) = known.unwrap_or(("", codec.name(), false));
        ModelLayer { sink: self.clone(), provider: provider.into(), omits_cached }
    }
}

/// Traces the requests of a `ChatModel`. Made by [`Sink::model_layer`].
#[derive(Clone, Debug)]
pub struct ModelLayer {
    sink: Sink,
    provider: Arc<str>,
    omits_cached: bool,
}

impl ModelLayer {
    /// Names the provider, where it only speaks another's protocol.
    #[must_use]
    pub fn with_provider(self, provider: &str) -> Self {
        Self { provider: provider.into(), ..self }
    }

    fn start(&self, ModelInvocation { request, ctx }: &ModelInvocation) -> ModelCall {
        ModelCall::start(&self.sink, ctx, &request.model, Some(&self.provider))
    }

    /// entelix gives 0 for a count that the provider left out.
    fn usage(&self, usage: &ir::Usage) -> Usage {
        let given = |count: u32| (count > 0).then_some(u64::from(count));
        let cached = [usage.cached_input_tokens, usage.cache_creation_input_tokens].map(u64::from);
        let omitted = if self.omits_cached { cached.iter().sum() } else { 0 };
        match (u64::from(usage.input_tokens) + omitted, usage.output_tokens) {
            (0, 0) => Usage::default(),
            (input, output) => Usage {
                cache_read_tokens: given(usage.cached_input_tokens),
                cache_write_tokens: given(usage.cache_creation_input_tokens),
                reasoning_tokens: given(usage.reasoning_tokens),
                ..Usage::new(input, output.into())
            },
        }
    }
}

impl NamedLayer for ModelLayer {
    fn layer_name(&self) -> &'static str {
        "phasetrace"
    }
}

impl<S> Layer<S> for ModelLayer {
    type Service = ModelService<S>;

    fn layer(&self, inner: S) -> ModelService<S> {
        ModelService { inner, layer: self.clone() }
    }
}

/// The service of a [`ModelLayer`].
#[derive(Clone, Debug)]
pub struct ModelService<S> {
    inner: S,
    layer: ModelLayer,
}

impl<S> Service<ModelInvocation> for ModelService<S>
where
    S: Service<ModelInvocation, Response = ModelResponse, Error = Error>,
    S::Future: Send + 'static,
{
    type Response = ModelResponse;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<ModelResponse>> + Send>>;

    fn poll_ready(&mut self, task: &mut Context<'_>) -> Poll<Result<()>> {
        self.inner.poll_ready(task)
    }

    fn call(&mut self, invocation: ModelInvocation) -> Self::Future {
        let (call, layer) = (self.layer.start(&invocation), self.layer.clone());
        let reply = self.inner.call(invocation);
        Box::pin(async move {
            let (mut call, reply) = call.run(reply).await?;
            call.answered_by(&reply.model);
            call.usage = layer.usage(&reply.usage);
            call.complete();
            Ok(reply)
        })
    }
}

impl<S> Service<StreamingModelInvocation> for ModelService<S>
where
    S: Service<StreamingModelInvocation, Response = ModelStream, Error = Error>,
    S::Future: Send + 'static,
{
    type Response = ModelStream;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<ModelStream>> + Send>>;

    fn poll_ready(&mut self, task: &mut Context<'_>) -> Poll<Result<()>> {
        self.inner.poll_ready(task)
    }

    fn call(&mut self, invocation: StreamingModelInvocation) -> Self::Future {
        let (call, layer) = (self.layer.start(&invocation.inner), self.layer.clone());
        let reply = self.inner.call(invocation);
        let watch = move |call: &mut ModelCall, delta: Option<&StreamDelta>| {
            delta.inspect(|delta| call.note(delta));
            if let Some(StreamDelta::Usage(usage)) = delta {
                call.usage = layer.usage(usage);
            }
            matches!(delta, Some(StreamDelta::Stop { .. }))
        };
        Box::pin(async move {
            // Many callers never await `completion`, so it is the stream that tells of the end.
            let (call, ModelStream { stream, completion }) = call.run(reply).await?;
            Ok(ModelStream {
                stream: Box::pin(Tap { stream, call: Some(call), watch }),
                completion,
            })
        })
    }
}
