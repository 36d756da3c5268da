//! The handle that hosts record into.

pub(crate) mod adapter;
mod builder;
mod engine;
mod error_hook;
mod guards;
mod host_spans;
mod notices;
#[cfg(all(feature = "cli", unix))]
pub(crate) mod observed;
mod open_work;
#[cfg(feature = "cli")]
pub(crate) mod replay;
mod shutdown;
#[cfg(feature = "_journal")]
mod snapshots;
mod stats;
mod timer;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use opentelemetry::Context;
use opentelemetry::trace::{SpanContext, TraceContextExt, TracerProvider};
use opentelemetry_sdk::trace::SdkTracer;

pub use self::builder::{BuildError, Builder};
use self::engine::{Engine, SdkTimeline};
pub use self::error_hook::ErrorHook;
pub use self::guards::{CallGuard, ModelGuard, PhaseGuard, Phases, RunGuard};
use self::host_spans::HostSpans;
pub use self::shutdown::{FlushError, ShutdownGuard};
pub use self::stats::Stats;
use crate::Anomaly;
use crate::model::event::{Event, ModelStart, Progress, RunStart, ToolStart};
use crate::model::names;
use crate::pairing::intake::{Detail, Input, Intake};
use crate::pairing::timeline::{CallName, Transition};
use crate::record::pipeline::Pipeline;
use crate::util::clock::unix_nanos;
use crate::util::warning::Warning;

/// Pairs events into spans.
///
/// A sink is cheap to clone, and clones share everything. Recording is synchronous, does no I/O,
/// needs no async runtime and never panics: what it has to drop or repair, it counts in
/// [`stats`](Self::stats).
///
/// Hold a [`guard`](Self::guard) or call [`shutdown`](Self::shutdown) before the process exits.
/// Dropping the last clone does what the guard does.
#[derive(Clone)]
pub struct Sink {
    shared: Arc<Shared>,
}

struct Shared {
    intake: Intake,
    host_spans: HostSpans,
    /// `None` if the sink is turned off.
    engine: Option<Arc<Engine>>,
    pipeline: Pipeline,
    /// One for each [`adapter::Miswiring`].
    miswirings: [Warning; 2],
}

impl Sink {
    /// Builds the whole pipeline from the standard `OTEL_*` variables. It installs no global.
    ///
    /// # Errors
    ///
    /// If a variable is malformed. The error names it.
    #[cfg(feature = "_otlp")]
    pub fn from_env() -> Result<Self, BuildError> {
        Self::builder().build()
    }

    /// Configures a sink in code.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Records an event.
    #[inline]
    pub fn record(&self, event: impl Into<Event>) {
        match event.into() {
            Event::Progress(progress) => self.record_progress(progress, None),
            event => self.record_other(event),
        }
    }

    /// Records an event from its JSON. One that cannot be read counts as
    /// [`Anomaly::InvalidEvent`]; to learn why, parse it as an [`Event`] yourself.
    pub fn record_json(&self, json: &str) {
        match json.parse::<Event>() {
            Ok(event) => self.record(event),
            Err(_) => self.intake().anomalies.note(Anomaly::InvalidEvent),
        }
    }

    /// A hook for tool errors.
    pub fn error_hook(&self) -> ErrorHook {
        ErrorHook::new(self)
    }

    /// Starts a run, from its id or from a [`RunStart`] that says more.
    pub fn run(&self, start: impl Into<RunStart>) -> RunGuard {
        RunGuard::start(self, start.into(), None)
    }

    /// Starts a call with an id or arguments, or outside any run.
    pub fn call(&self, start: ToolStart) -> CallGuard {
        let ToolStart {
            run_id,
            tool_use_id,
            tool_name,
            tool_args,
            traceparent,
            metadata,
            timestamp,
        } = start;
        let name = CallName::new([run_id, tool_use_id, tool_name]);
        CallGuard::start(
            self,
            name,
            &tool_args,
            metadata,
            self.intake().parent(traceparent),
            timestamp,
        )
    }

    /// Starts a model call with an id, a provider or metadata.
    pub fn model_call(&self, start: ModelStart) -> ModelGuard {
        ModelGuard::start(self, start, None)
    }

    /// The context of a call's span, to nest other spans under it. If the call is unknown, it is
    /// the current context. Outside a run, `run_id` is empty; without an id, pass the tool's name.
    pub fn call_context(&self, run_id: &str, tool_use_id: &str) -> Context {
        let call = self.intake().call_name(run_id.into(), tool_use_id.into(), String::new());
        self.context(|timeline| timeline.call_handle(&call))
    }

    /// The context of a phase's open attempt, or else that of its call.
    pub fn phase_context(&self, run_id: &str, tool_use_id: &str, phase: &str) -> Context {
        let call = self.intake().call_name(run_id.into(), tool_use_id.into(), String::new());
        self.context_in_call(&call, phase)
    }

    /// A tracer on the sink's provider, for the host's own spans: give it to
    /// `tracing_opentelemetry::layer().with_tracer(..)`.
    pub fn tracer(&self) -> SdkTracer {
        self.shared.pipeline.traces().tracer(names::HOST_SCOPE)
    }

    /// The counts so far.
    pub fn stats(&self) -> Stats {
        Stats::of(&self.shared)
    }

    fn intake(&self) -> &Intake {
        &self.shared.intake
    }

    /// The way in for every recording but a transition.
    #[inline]
    fn submit(&self, prepare: impl FnOnce(&Intake) -> Option<Input>) {
        self.catch_panics(|engine| {
            engine.submit(&mut prepare(self.intake()), engine.now());
            Some(())
        });
    }

    /// `prepare` puts what the transition carries into a [`Detail`].
    #[inline(always)]
    fn submit_transition<'a>(
        &self,
        at: Option<SystemTime>,
        prepare: impl FnOnce(&Intake, &mut Detail) -> Option<Transition<&'a str>>,
    ) {
        self.catch_panics(|engine| {
            let mut detail = Detail::default();
            let transition = prepare(self.intake(), &mut detail)?;
            engine.submit_transition(&transition, at.map(unix_nanos), &mut detail, engine.now());
            Some(())
        });
    }

    /// `guarded` names its call in place of its own ids.
    fn record_progress(&self, mut progress: Progress, guarded: Option<&CallName>) {
        let progress = &mut progress;
        self.submit_transition(progress.timestamp, |intake, detail| {
            intake.transition(progress, guarded, detail)
        });
    }

    fn record_other(&self, event: Event) {
        self.submit(|intake| intake.event(event, || self.shared.host_spans.of_run()));
    }

    /// Runs `work` unless the sink is off, and lets no panic out of it.
    #[inline]
    fn catch_panics<T>(&self, work: impl FnOnce(&Engine) -> Option<T>) -> Option<T> {
        let engine = self.shared.engine.as_deref()?;
        engine.catch_panics(|| work(engine))?
    }

    fn inspect<T>(&self, read: impl FnOnce(&SdkTimeline) -> Option<T>) -> Option<T> {
        self.shared.engine.as_ref()?.inspect(read)
    }

    /// The current context, with one of our spans in it if there is such a span. So the host's
    /// baggage stays, and a sink that is turned off detaches nothing.
    fn context(&self, find: impl FnOnce(&SdkTimeline) -> Option<SpanContext>) -> Context {
        let ours = self.inspect(find).filter(SpanContext::is_valid);
        Context::map_current(|current| match ours {
            Some(ours) => current.with_remote_span_context(ours),
            None => current.clone(),
        })
    }

    fn context_in_call(&self, call: &CallName, phase: &str) -> Context {
        let phase = self.intake().policy.name(phase.to_owned());
        self.context(|timeline| {
            timeline.phase_handle(call, &phase, None).or_else(|| timeline.call_handle(call))
        })
    }
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sink").finish_non_exhaustive()
    }
}
