//! Setting a sink up. This is the only place where it can fail.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};

use super::notices::Notices;
use super::{Engine, HostSpans, Shared, Sink, stats};
use crate::pairing::draft::Censor;
use crate::pairing::intake::{Intake, Policy};
use crate::pairing::scrub::Scrubber;
use crate::pairing::timeline::{Source, Timeline};
use crate::record::pipeline::Pipeline;
use crate::record::telemetry::{Metrics, SdkRecorder, scope};
use crate::util::warning::Warning;
use crate::{Limits, Scrubbing};

const JOURNAL: &str = "PHASETRACE_JOURNAL";
const NO_JOURNAL: &str = "there is no journal: it needs the feature `journal`, and a sink that is \
    not on a host's own `tracer_provider`";

/// Configures a [`Sink`].
///
/// Unless it is given a [`tracer_provider`](Self::tracer_provider), it builds a pipeline of its own
/// from the `OTEL_*` variables, which needs the feature `otlp`.
#[derive(Default)]
#[must_use]
pub struct Builder {
    tracer_provider: Option<SdkTracerProvider>,
    meter: Option<Meter>,
    #[cfg(feature = "_otlp")]
    own: crate::record::pipeline::own::Options,
    limits: Limits,
    scrubbing: Scrubbing,
    capture_arguments: bool,
    host_spans: HostSpans,
    journal: Option<PathBuf>,
}

/// Why a [`Sink`] could not be built.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BuildError(#[from] SetupError);

#[derive(Debug, thiserror::Error)]
enum SetupError {
    #[cfg(feature = "_otlp")]
    #[error(transparent)]
    Config(#[from] crate::record::export::ConfigError),
    #[cfg(feature = "_otlp")]
    #[error(
        "`exporter`, `span_processor` and `service_name` do not apply to a host's own `tracer_provider`: set them on it"
    )]
    TwoPipelines,
    #[cfg(not(feature = "_otlp"))]
    #[error(
        "spans have nowhere to go: give the builder a `tracer_provider`, or enable the feature `otlp`"
    )]
    NoPipeline,
    #[cfg(feature = "_journal")]
    #[error("cannot start the journal: {0}")]
    Journal(std::io::Error),
    #[error("invalid scrubbing pattern: {0}")]
    Pattern(regex::Error),
    #[error("cannot start the sink's thread: {0}")]
    Thread(std::io::Error),
}

impl Builder {
    /// Sets `service.name`, in place of `OTEL_SERVICE_NAME`.
    #[cfg(feature = "_otlp")]
    pub fn service_name(mut self, name: impl Into<String>) -> Self {
        self.own.service_name = Some(name.into());
        self
    }

    /// Exports through this, in place of one from the `OTEL_*` variables.
    #[cfg(feature = "_otlp")]
    pub fn exporter(mut self, exporter: crate::record::export::Exporter) -> Self {
        self.own.exporter = Some(exporter);
        self
    }

    /// Samples as if no span had a parent, so that a caller's `traceparent` cannot turn it off.
    #[cfg(feature = "_otlp")]
    pub(crate) fn ignore_sampling_of_parents(mut self, ignore: bool) -> Self {
        self.own.ignores_sampling_of_parents = ignore;
        self
    }

    /// Also gives each span to this processor, beside the exporter. It is flushed and shut down
    /// with the sink.
    #[cfg(feature = "_otlp")]
    pub fn span_processor(
        mut self,
        processor: impl opentelemetry_sdk::trace::SpanProcessor + 'static,
    ) -> Self {
        self.own.processors.push(Box::new(processor));
        self
    }

    /// Keeps open and undelivered spans in this folder, in place of `PHASETRACE_JOURNAL`, so that
    /// they outlast a crash. The sink also delivers what processes that have died left there.
    #[cfg(feature = "_journal")]
    pub fn journal(mut self, folder: impl Into<PathBuf>) -> Self {
        self.journal = Some(folder.into());
        self
    }

    /// Makes spans on the host's own provider, with its sampler, resource and processors.
    ///
    /// Give that provider an [`IdGenerator`](crate::IdGenerator), or trace ids will not follow
    /// from run ids. The sink flushes the provider, but never shuts it down.
    pub fn tracer_provider(mut self, provider: &SdkTracerProvider) -> Self {
        self.tracer_provider = Some(provider.clone());
        self
    }

    /// Records metrics on the host's own provider, which the host flushes and shuts down.
    pub fn meter_provider(mut self, provider: &impl MeterProvider) -> Self {
        self.meter = Some(provider.meter_with_scope(scope()));
        self
    }

    /// Exports each call's arguments, scrubbed. They are left out by default.
    pub fn capture_arguments(mut self, capture: bool) -> Self {
        self.capture_arguments = capture;
        self
    }

    /// Makes a run that starts inside a span of the host's a child of that span. By default the
    /// run keeps its own trace, and links to the span.
    pub fn join_host_trace(mut self, join: bool) -> Self {
        self.host_spans.join = join;
        self
    }

    /// Tells the sink how to get the `traceparent` of the host's current span, where the host
    /// traces with another version of OpenTelemetry, whose context the sink cannot see.
    pub fn host_traceparent(
        mut self,
        current: impl Fn() -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.host_spans.traceparent = Some(Box::new(current));
        self
    }

    /// Changes what counts as a secret.
    pub fn scrubbing(mut self, scrubbing: Scrubbing) -> Self {
        self.scrubbing = scrubbing;
        self
    }

    /// Changes the limits and the periods of quiet.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Starts the sink.
    ///
    /// # Errors
    ///
    /// If a variable or a scrubbing pattern is malformed, or the settings contradict each other.
    pub fn build(self) -> Result<Sink, BuildError> {
        self.build_for(Source::Live)
    }

    pub(crate) fn build_for(mut self, source: Source) -> Result<Sink, BuildError> {
        let named = || std::env::var_os(JOURNAL).filter(|folder| !folder.is_empty());
        self.journal = self.journal.or_else(|| named().map(crate::util::paths::expand_home));
        let scrubber = self.scrubber()?;
        let pipeline = self.pipeline(&scrubber)?;
        self.assemble(pipeline, scrubber, source)
    }

    /// A sink that only pairs a replay's events, to tell what is open.
    pub(crate) fn build_for_top(mut self) -> Result<Sink, BuildError> {
        self.limits.stall_after = std::time::Duration::MAX;
        let provider = SdkTracerProvider::builder().with_sampler(Sampler::AlwaysOn).build();
        let scrubber = self.scrubber()?;
        self.assemble(Pipeline::host(provider), scrubber, Source::Replay)
    }

    pub(super) fn off() -> Sink {
        let sink = Self::default().assemble(Pipeline::Off, Arc::default(), Source::Live);
        sink.expect("it has no thread to start")
    }

    fn scrubber(&self) -> Result<Arc<Scrubber>, SetupError> {
        Scrubber::new(self.scrubbing.clone()).map(Arc::new).map_err(SetupError::Pattern)
    }

    fn assemble(
        self,
        pipeline: Pipeline,
        scrubber: Arc<Scrubber>,
        source: Source,
    ) -> Result<Sink, BuildError> {
        let Self { limits, meter, mut host_spans, journal, .. } = self;
        let intake = Intake::new(Policy::new(limits.clone(), scrubber, self.capture_arguments));
        let start = || {
            host_spans.inherit(&intake);
            let tracer = pipeline.traces().tracer_with_scope(scope());
            let censor = Censor::new(&intake.policy);
            let notices =
                Notices { tracer, censor: censor.clone(), stall_after: limits.stall_after };
            let route = pipeline.route();
            let recorder = SdkRecorder::new(route.clone(), &intake.policy, meter.is_some());
            let (timeline, anomalies) =
                (Timeline::new(recorder, limits.clone(), source), &intake.anomalies);
            let metrics = meter.as_ref().map(Metrics::new);
            let engine =
                Engine::start(timeline, route, source, notices, metrics, Arc::clone(anomalies))
                    .map_err(SetupError::Thread)?;
            if let Some(meter) = &meter {
                stats::observe(Arc::clone(anomalies), meter);
                stats::export_gauges(&engine, meter);
            }
            match (journal, &pipeline) {
                (None, _) => {}
                #[cfg(feature = "_journal")]
                (Some(folder), Pipeline::Own(own)) => {
                    let started = crate::record::journal::start(
                        &own.exporter,
                        crate::record::journal::JournalOptions {
                            folder,
                            max_bytes: limits.journal_bytes,
                            service: Some(own.service.clone()),
                            open: Some(Box::new(super::snapshots::Snapshots(
                                Arc::downgrade(&engine),
                                censor,
                            ))),
                            anomalies: Arc::clone(anomalies),
                        },
                    );
                    // Its timer would otherwise keep it alive for good.
                    let stop = |_: &_| engine.finish(None, Default::default())();
                    started.inspect_err(stop).map_err(SetupError::Journal)?;
                }
                _ => Warning::default().give(format_args!("{NO_JOURNAL}")),
            }
            Ok::<_, SetupError>(engine)
        };
        let engine = (!matches!(pipeline, Pipeline::Off)).then(start).transpose()?;
        let shared =
            Shared { intake, host_spans, engine, pipeline, miswirings: Default::default() };
        Ok(Sink { shared: Arc::new(shared) })
    }

    #[cfg(feature = "_otlp")]
    fn pipeline(&mut self, scrubber: &Arc<Scrubber>) -> Result<Pipeline, SetupError> {
        let options = std::mem::take(&mut self.own);
        match self.tracer_provider.take() {
            Some(_) if options.is_set() => Err(SetupError::TwoPipelines),
            Some(provider) => Ok(Pipeline::host(provider)),
            None => Ok(options.start(&mut self.limits, &mut self.meter, scrubber)?),
        }
    }

    #[cfg(not(feature = "_otlp"))]
    fn pipeline(&mut self, _: &Arc<Scrubber>) -> Result<Pipeline, SetupError> {
        let provider = self.tracer_provider.take().ok_or(SetupError::NoPipeline)?;
        Ok(Pipeline::host(provider))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("limits", &self.limits)
            .field("capture_arguments", &self.capture_arguments)
            .field("join_host_trace", &self.host_spans.join)
            .finish_non_exhaustive()
    }
}
