//! The handle that hosts record into.

mod background;
mod builder;
mod clock;
#[cfg(feature = "otlp")]
mod companion;
#[cfg(feature = "agy")]
mod disabled;
mod engine;
mod error_hook;
mod failure;
mod guards;
mod intake;
#[cfg(feature = "otlp")]
mod otlp;
mod pipeline;
mod shutdown;
mod stats;
mod timer;

use std::fmt;
use std::sync::Arc;

use opentelemetry::Context;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracer;

pub use self::builder::{BuildError, Builder};
use self::engine::Engine;
pub use self::error_hook::ErrorHook;
pub use self::failure::Failure;
pub use self::guards::{CallGuard, PhaseGuard, Phases, RunGuard};
use self::pipeline::Pipeline;
pub use self::shutdown::{FlushError, ShutdownGuard};
pub use self::stats::Stats;
use self::timer::Timer;
use crate::event::Event;
use crate::{Anomaly, names};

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
    engine: Arc<Engine>,
    pipeline: Pipeline,
    timer: Timer,
    #[cfg(feature = "entelix")]
    advice: parking_lot::Mutex<Vec<&'static str>>,
}

impl Sink {
    /// Builds the whole pipeline from the standard `OTEL_*` variables. It installs no global.
    ///
    /// # Errors
    ///
    /// If a variable is malformed. The error names it.
    #[cfg(feature = "otlp")]
    pub fn from_env() -> Result<Self, BuildError> {
        Self::builder().build()
    }

    /// Configures a sink in code.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Records an event.
    pub fn record(&self, event: impl Into<Event>) {
        let engine = self.engine();
        engine.contain(move || engine.record(event.into()));
    }

    /// Records an event from its JSON. One that cannot be read counts as
    /// [`Anomaly::InvalidEvent`]; to learn why, parse it as an [`Event`] yourself.
    pub fn record_json(&self, json: &str) {
        match json.parse::<Event>() {
            Ok(event) => self.record(event),
            Err(_) => self.engine().note(Anomaly::InvalidEvent),
        }
    }

    /// The context of a call's span, to nest other spans under it. If the call is unknown, it is
    /// the current context. Outside a run, `run_id` is empty; without an id, pass the tool's name.
    pub fn call_context(&self, run_id: &str, tool_use_id: &str) -> Context {
        let call = self.engine().call_name(run_id.into(), tool_use_id.into(), String::new());
        self.engine().context(|timeline| timeline.call_handle(&call))
    }

    /// The context of a phase's open attempt, or else that of its call.
    pub fn phase_context(&self, run_id: &str, tool_use_id: &str, phase: &str) -> Context {
        let call = self.engine().call_name(run_id.into(), tool_use_id.into(), String::new());
        self.engine().phase_context(&call, phase)
    }

    /// A tracer on the sink's provider, for the host's own spans: give it to
    /// `tracing_opentelemetry::layer().with_tracer(..)`.
    pub fn tracer(&self) -> SdkTracer {
        self.shared.pipeline.traces.tracer(names::HOST_SCOPE)
    }

    /// The counts so far.
    pub fn stats(&self) -> Stats {
        Stats {
            #[cfg(feature = "otlp")]
            delivery: self.shared.pipeline.own.as_ref().map(|own| own.exporter.delivery()),
            ..self.engine().counters.snapshot()
        }
    }

    fn assemble(engine: Arc<Engine>, pipeline: Pipeline, timer: Timer) -> Self {
        let shared = Shared {
            engine,
            pipeline,
            timer,
            #[cfg(feature = "entelix")]
            advice: parking_lot::Mutex::default(),
        };
        Self { shared: Arc::new(shared) }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.shared.engine
    }

    /// Whether both are clones of one sink.
    #[cfg(feature = "entelix")]
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    /// Warns of a mistake in the wiring, the first time that it shows.
    #[cfg(feature = "entelix")]
    pub(crate) fn advise(&self, message: &'static str) {
        let mut given = self.shared.advice.lock();
        if !given.contains(&message) {
            given.push(message);
            drop(given);
            self.engine().contain(|| tracing::warn!(target: "phasetrace", "{message}"));
        }
    }
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sink").finish_non_exhaustive()
    }
}
