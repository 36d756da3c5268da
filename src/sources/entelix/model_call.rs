//! One request to a model, whichever way it is made.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use entelix_core::stream::StreamDelta;
use entelix_core::{Error, ExecutionContext, Result};
use futures_core::Stream;
use opentelemetry::context::FutureExt;
use parking_lot::Mutex;
use serde_json::json;

use super::ending::stopped;
use super::phases;
use crate::model::event::{ModelStart, Usage};
use crate::record::sink::adapter::Adapter;
use crate::{Failure, ModelGuard, Sink};

/// Adds tokens to the model call of the [traced model](Sink::traced_model) that was given `ctx`.
///
/// Anywhere else it does nothing.
pub fn add_usage(ctx: &ExecutionContext, usage: Usage) {
    ctx.extension::<Arc<Open>>().inspect(|open| open.add(usage));
}

/// What the code inside a traced model shares with it.
struct Open {
    sink: Sink,
    /// With the tokens so far. `None` once it has ended.
    guard: Mutex<Option<(ModelGuard, Usage)>>,
}

impl Open {
    fn add(&self, more: Usage) {
        if let Some((guard, usage)) = &mut *self.guard.lock() {
            *usage = usage.plus(more);
            guard.set_usage(*usage);
        }
    }
}

/// Dropped before its end, it is `cancelled`.
pub(super) struct ModelCall {
    open: Arc<Open>,
    /// A request inside a traced model is a part of that model call, and does not end it.
    is_part: bool,
    /// A stream reports its running total, which counts when the request is over.
    pub(super) usage: Usage,
}

impl ModelCall {
    pub(super) fn start(
        sink: &Sink,
        ctx: &ExecutionContext,
        model: &str,
        provider: Option<&str>,
    ) -> Self {
        let outer = ctx.extension::<Arc<Open>>();
        let outer = outer.filter(|it| Adapter(sink).is(&it.sink) && it.guard.lock().is_some());
        let is_part = outer.is_some();
        let start = || {
            let run_id = ctx.run_id().unwrap_or_default();
            Adapter(sink).set_conversation(run_id, ctx.thread_id());
            let provider = provider.map(str::to_owned);
            let start = ModelStart { provider, ..ModelStart::new(run_id, "", model) };
            let guard = Adapter(sink).guard_model_call(start, phases(ctx).as_ref());
            Arc::new(Open { sink: sink.clone(), guard: Some((guard, Usage::default())).into() })
        };
        let open = outer.map_or_else(start, |outer| Arc::clone(&outer));
        Self { open, is_part, usage: Usage::default() }
    }

    /// A context in which requests and tokens are a part of this model call.
    pub(super) fn share(&self, ctx: &ExecutionContext) -> ExecutionContext {
        ctx.clone().add_extension(Arc::clone(&self.open))
    }

    /// Awaits `work` inside the span, and gives the model call back unless that fails.
    pub(super) async fn run<T>(self, work: impl Future<Output = Result<T>>) -> Result<(Self, T)> {
        let context = self.open.guard.lock().as_ref().map(|(guard, _)| guard.context());
        match work.with_context(context.unwrap_or_default()).await {
            Ok(reply) => Ok((self, reply)),
            Err(error) => {
                self.fail(&error);
                Err(error)
            }
        }
    }

    /// Times the first delta that is from the model.
    pub(super) fn note(&self, delta: &StreamDelta) {
        if !matches!(delta, StreamDelta::RateLimit(_) | StreamDelta::Warning(_)) {
            self.open.guard.lock().iter().for_each(|(guard, _)| guard.chunk());
        }
        if let StreamDelta::Start { model, .. } = delta {
            self.answered_by(model);
        }
    }

    pub(super) fn answered_by(&self, model: &str) {
        self.open.guard.lock().iter().for_each(|(guard, _)| guard.set_response_model(model));
    }

    pub(super) fn complete(mut self) {
        self.take_guard().into_iter().for_each(ModelGuard::complete);
    }

    pub(super) fn fail(mut self, error: &Error) {
        let (Some(guard), envelope) = (self.take_guard(), error.envelope()) else { return };
        match stopped(&envelope) {
            Some(outcome) => guard.end(outcome),
            None => guard.fail(
                Failure::new(error.to_string()).with_error_type(envelope.wire_code).with_metadata(
                    json!({
                        "provider_status": envelope.provider_status,
                        "retry_after_secs": envelope.retry_after_secs,
                    }),
                ),
            ),
        }
    }

    fn take_guard(&mut self) -> Option<ModelGuard> {
        self.open.add(std::mem::take(&mut self.usage));
        let taken = self.open.guard.lock().take_if(|_| !self.is_part);
        taken.map(|(guard, _)| guard)
    }
}

impl Drop for ModelCall {
    fn drop(&mut self) {
        drop(self.take_guard());
    }
}

/// Passes a streamed reply on, and ends its model call.
pub(super) struct Tap<S, F> {
    pub(super) stream: S,
    pub(super) call: Option<ModelCall>,
    /// Looks at an item, or at the stream's end, and says whether the reply is now whole.
    pub(super) watch: F,
}

impl<T, S, F> Stream for Tap<S, F>
where
    S: Stream<Item = Result<T>> + Unpin,
    F: Fn(&mut ModelCall, Option<&T>) -> bool + Unpin,
{
    type Item = Result<T>;

    fn poll_next(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        let this = self.get_mut();
        let item = ready!(Pin::new(&mut this.stream).poll_next(task));
        if let Some(mut call) = this.call.take() {
            match item.as_ref().map(Result::as_ref).transpose() {
                Err(error) => call.fail(error),
                Ok(item) if (this.watch)(&mut call, item) => call.complete(),
                Ok(Some(_)) => this.call = Some(call),
                Ok(None) => call.fail(&Error::provider_network("the reply was cut off")),
            }
        }
        Poll::Ready(item)
    }
}
