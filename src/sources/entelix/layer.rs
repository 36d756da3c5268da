//! The tower layer that traces each dispatch.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use entelix_core::service::ToolInvocation;
use entelix_core::{Error, NamedLayer, Result, ToolErrorKind};
use opentelemetry::context::FutureExt;
use serde_json::Value;
use tower::{Layer, Service};

use super::dispatch::Dispatch;
use super::ending::{CallEnding, pause_metadata};
use super::watch;
use crate::pairing::timeline::CallName;
use crate::record::sink::adapter::{Adapter, Certainty, Miswiring};
use crate::{CallGuard, Failure, Sink};

const MISSING_SINK: &str = "a tool ran in a run whose start never reached phasetrace: \
    add `.add_sink(Arc::new(sink.clone()))` to the builder of each agent and sub-agent";

impl Sink {
    /// The layer for a `ToolRegistry`. It traces each call with its phases and its error.
    pub fn tool_layer(&self) -> ToolLayer {
        ToolLayer { sink: self.clone() }
    }
}

/// Traces the calls of a `ToolRegistry`. Made by [`Sink::tool_layer`].
#[derive(Clone, Debug)]
pub struct ToolLayer {
    sink: Sink,
}

impl NamedLayer for ToolLayer {
    fn layer_name(&self) -> &'static str {
        "phasetrace"
    }
}

impl<S> Layer<S> for ToolLayer {
    type Service = ToolService<S>;

    fn layer(&self, inner: S) -> ToolService<S> {
        ToolService { inner, sink: self.sink.clone() }
    }
}

/// The service of a [`ToolLayer`].
#[derive(Clone, Debug)]
pub struct ToolService<S> {
    inner: S,
    sink: Sink,
}

impl<S> Service<ToolInvocation> for ToolService<S>
where
    S: Service<ToolInvocation, Response = Value, Error = Error> + Clone + Send + 'static,
    S::Future: Send,
{
    type Response = Value;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<Value>> + Send>>;

    fn poll_ready(&mut self, task: &mut Context<'_>) -> Poll<Result<()>> {
        self.inner.poll_ready(task)
    }

    fn call(&mut self, invocation: ToolInvocation) -> Self::Future {
        // After a failed try, a retry layer between the two of ours makes a new call.
        let outer = Dispatch::outer(&invocation, &self.sink);
        if let Some(outer) = outer.filter(|outer| !outer.has_ended()) {
            let (tool, result) = (invocation.metadata.name.clone(), self.inner.call(invocation));
            return Box::pin(async move {
                result.await.inspect_err(|error| fail(&outer, &tool, error))
            });
        }
        // The service that was polled ready is the one to call.
        let spare = self.inner.clone();
        let ready = std::mem::replace(&mut self.inner, spare);
        Box::pin(trace(self.sink.clone(), ready, invocation))
    }
}

async fn trace<S>(sink: Sink, mut inner: S, mut invocation: ToolInvocation) -> Result<Value>
where
    S: Service<ToolInvocation, Response = Value, Error = Error>,
{
    let run_id = invocation.ctx.run_id().unwrap_or_default().to_owned();
    let tool = invocation.metadata.name.clone();
    // Declared before the call's guard, so that it is dropped after it.
    let mut run =
        AbandonedRun { sink: &sink, id: &run_id, armed: !watch::is_watching(&sink, &run_id) };

    let name = CallName::new([run_id.clone(), invocation.tool_use_id.clone(), tool.clone()]);
    let call = Adapter(&sink).guard_call(name, &invocation.input);
    Adapter(&sink).set_conversation(&run_id, invocation.ctx.thread_id());
    if Adapter(&sink).run_facts(&run_id).is_some_and(|run| run.lacks_start) {
        Adapter(&sink).advise(Miswiring::NoRunStart, MISSING_SINK);
    }

    let dispatch = Tracing(Dispatch::attach(&mut invocation, call));
    let work = Arc::clone(&dispatch.0).scope(inner.call(invocation));
    let result = work.with_context(dispatch.0.context()).await;
    run.armed = false;
    match &result {
        Ok(_) => dispatch.0.take_guard().into_iter().for_each(CallGuard::complete),
        Err(error) => fail(&dispatch.0, &tool, error),
    }
    result
}

fn fail(dispatch: &Dispatch, tool: &str, error: &Error) {
    let Some(call) = dispatch.take_guard() else { return };
    if let Error::Interrupted { kind, .. } = error {
        call.set_metadata(pause_metadata(kind));
    }
    match CallEnding::of(tool, error.to_string(), &error.envelope(), ToolErrorKind::classify(error))
    {
        CallEnding::Stopped(outcome) => call.end(outcome),
        CallEnding::Failed { message, error_type, metadata } => {
            call.fail(Failure::new(message).with_error_type(error_type).with_metadata(metadata));
        }
    }
}

/// Ends a call that is dropped or panics, even if a task that it spawned still holds its context.
struct Tracing(Arc<Dispatch>);

impl Drop for Tracing {
    fn drop(&mut self) {
        drop(self.0.take_guard());
    }
}

/// Ends a run whose last open call was dropped or panicked, as entelix then says nothing more.
///
/// That the run went with its call is a presumption, so a watched run is left to its watcher.
struct AbandonedRun<'a> {
    sink: &'a Sink,
    id: &'a str,
    armed: bool,
}

impl Drop for AbandonedRun<'_> {
    fn drop(&mut self) {
        if self.armed
            && Adapter(self.sink)
                .run_facts(self.id)
                .is_some_and(|run| run.is_open && !run.has_open_calls)
        {
            watch::abandon(self.sink, self.id, std::thread::panicking(), Certainty::Presumed);
        }
    }
}
