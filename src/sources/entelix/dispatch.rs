//! One dispatch of a tool, as the tool and the code below it see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use entelix_core::service::ToolInvocation;
use entelix_core::tools::ToolMetadata;
use entelix_core::{
    CurrentToolInvocation, ExecutionContext, ToolProgress, ToolProgressSink, ToolProgressSinkHandle,
};
use opentelemetry::Context;
use parking_lot::Mutex;

use crate::model::event::Progress;
use crate::record::sink::adapter::Adapter;
use crate::{CallGuard, Phases, Sink};

tokio::task_local! {
    /// The innermost dispatch that is being polled.
    static DISPATCH: Arc<Dispatch>;
    /// Set while progress that this sink has recorded goes on to the host's progress sink, which
    /// may be the same one.
    static FORWARDING: Sink;
}

/// The context of the open attempt at a phase that the tool has reported, or else of its call.
///
/// Outside [`Sink::tool_layer`] it is the current context.
pub fn phase_context(ctx: &ExecutionContext, phase: &str) -> Context {
    phases(ctx).map_or_else(Context::current, |call| Adapter::of(&call).phase_context(&call, phase))
}

/// Starts the current call's phases as guards, which are timed to below a millisecond.
///
/// It is `None` outside [`Sink::tool_layer`].
pub fn phases(ctx: &ExecutionContext) -> Option<Phases> {
    Some(ctx.extension::<Arc<Dispatch>>()?.call.clone())
}

/// The progress sink of one dispatch. It knows its call, so ids that repeat cannot confuse it.
pub(super) struct Dispatch {
    call: Phases,
    /// The first layer to see an error ends the call.
    guard: Mutex<Option<CallGuard>>,
    /// A registry makes one of these for each dispatch, so its address identifies the dispatch.
    tool: Arc<ToolMetadata>,
    /// The id that its progress carries.
    progress_id: String,
    has_decision: AtomicBool,
    /// The progress sink that the context had before.
    next: Option<Arc<ToolProgressSinkHandle>>,
}

impl Dispatch {
    /// The dispatch as another layer of the same sink, further out, already traces it.
    pub(super) fn outer(invocation: &ToolInvocation, sink: &Sink) -> Option<Arc<Self>> {
        let outer = Arc::clone(&*invocation.ctx.extension::<Arc<Self>>()?);
        (Arc::ptr_eq(&outer.tool, &invocation.metadata) && Adapter::of(&outer.call).is(sink))
            .then_some(outer)
    }

    /// Takes the guard, to end the call. There is none if it has ended.
    pub(super) fn take_guard(&self) -> Option<CallGuard> {
        self.guard.lock().take()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.guard.lock().is_none()
    }

    pub(super) fn context(&self) -> Context {
        self.call.context()
    }

    /// Routes the invocation's progress to the call of `guard`.
    pub(super) fn attach(invocation: &mut ToolInvocation, guard: CallGuard) -> Arc<Self> {
        let call = guard.phases();
        let (tool, mut ctx) = (&invocation.metadata, invocation.ctx.clone());
        // entelix reports no progress without this. It takes no empty id.
        let clock = CurrentToolInvocation::new(&invocation.tool_use_id, &tool.name)
            .or_else(|_| CurrentToolInvocation::new(&tool.name, &tool.name));
        let progress_id = clock.as_ref().map(|clock| clock.tool_use_id().to_owned());
        let dispatch = Arc::new(Self {
            next: host_sink(&ctx, Adapter::of(&call).0),
            call,
            guard: Mutex::new(Some(guard)),
            tool: Arc::clone(tool),
            progress_id: progress_id.unwrap_or_default(),
            has_decision: AtomicBool::new(false),
        });
        if let Ok(clock) = clock {
            ctx = ctx.add_extension(clock);
        }
        invocation.ctx = ctx
            .with_tool_progress_sink(ToolProgressSinkHandle::from_arc(dispatch.clone()))
            .add_extension(Arc::clone(&dispatch));
        dispatch
    }

    pub(super) fn scope<F: Future>(self: Arc<Self>, tool: F) -> impl Future<Output = F::Output> {
        DISPATCH.scope(self, tool)
    }
}

/// The host's own progress sink. Inside another tool, the context holds that dispatch instead.
fn host_sink(ctx: &ExecutionContext, ours: &Sink) -> Option<Arc<ToolProgressSinkHandle>> {
    let current = ctx.tool_progress_sink()?;
    let outer = ctx.extension::<Arc<Dispatch>>().filter(|outer| {
        std::ptr::addr_eq(Arc::as_ptr(&**outer), Arc::as_ptr(current.inner()))
            && Adapter::of(&outer.call).is(ours)
    });
    outer.map_or(Some(current), |outer| outer.next.clone())
}

#[async_trait]
impl ToolProgressSink for Dispatch {
    async fn record_progress(&self, progress: ToolProgress) {
        let sink = Adapter::of(&self.call).0;
        let forward = self.next.as_ref().map(|next| (next, progress.clone()));
        if !is_forwarding(sink) {
            // A sub-agent's tools inherit this sink when their registry lacks our layer.
            if progress.tool_use_id == self.progress_id && progress.tool_name == self.tool.name {
                Adapter(sink).progress(progress.into(), &self.call);
            } else {
                sink.record(Progress::from(progress));
            }
        }
        if let Some((next, progress)) = forward {
            FORWARDING.scope(sink.clone(), next.inner().record_progress(progress)).await;
        }
    }
}

pub(super) fn is_forwarding(sink: &Sink) -> bool {
    FORWARDING.try_with(|from| Adapter(from).is(sink)).unwrap_or(false)
}

/// The call that the running code is inside of.
pub(super) fn current_call() -> Option<Phases> {
    DISPATCH.try_with(|dispatch| dispatch.call.clone()).ok()
}

/// Whether the running code is inside the call with this id, as an approval layer inside ours is.
pub(super) fn is_inside(tool_use_id: &str) -> bool {
    DISPATCH.try_with(|dispatch| dispatch.progress_id == tool_use_id).unwrap_or(false)
}

/// Says that an approver has decided on a call. If that is open, it has waited so far.
pub(super) fn note_decision(tool_use_id: &str) {
    let _ = DISPATCH.try_with(|it| {
        if it.progress_id == tool_use_id && !it.has_decision.swap(true, Ordering::Relaxed) {
            Adapter::of(&it.call).waited_for_approval(&it.call);
        }
    });
}
