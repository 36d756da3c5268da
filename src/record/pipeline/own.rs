//! The pipeline that a sink builds for itself: providers for traces and metrics, on our exporter.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry::{Key, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{Instrument, PeriodicReader, SdkMeterProvider, Stream};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider, SpanProcessor};

use super::background::{Flusher, in_background};
use super::extra::{ExtraProcessor, SpansOnly};
use super::{FlushFailure, Pipeline};
use crate::model::names::{attr, metric};
use crate::pairing::scrub::Scrubber;
use crate::record::export::{
    ConfigError, Exporter, MetricExporter, Settings, Undelivered, scrubbed_resource,
};
use crate::record::telemetry::scope;
use crate::util::clock::countdown;
use crate::{IdGenerator, Limits};

/// Series per distinct name: one for each outcome, and a few for error types. The SDK's own cap of
/// 2,000 would merge series long before our limit on names does.
const SERIES_PER_NAME: usize = 10;

/// By default the SDK keeps 128 attributes and 128 events. This many leave room for our own.
const UNCUT_COUNT: usize = 96;

/// How long the last metrics may take once a replay has given up on its spans.
const METRICS_LAST_TRY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) exporter: Option<Exporter>,
    pub(crate) service_name: Option<String>,
    pub(crate) processors: Vec<Box<dyn SpanProcessor>>,
    pub(crate) ignores_sampling_of_parents: bool,
}

pub(crate) struct Own {
    pub(crate) exporter: Exporter,
    pub(super) traces: SdkTracerProvider,
    pub(crate) sampler: Sampler,
    pub(crate) service: String,
    /// Whether the provider would do nothing to our spans but pass them to the exporter.
    pub(super) is_direct: bool,
    extras: Vec<ExtraProcessor>,
    metrics: Option<(SdkMeterProvider, Flusher)>,
}

impl Options {
    pub(crate) fn is_set(&self) -> bool {
        self.exporter.is_some() || self.service_name.is_some() || !self.processors.is_empty()
    }

    /// Starts the pipeline, tightens `limits` as the variables ask, and sets `meter` if it is unset.
    pub(crate) fn start(
        self,
        limits: &mut Limits,
        meter: &mut Option<Meter>,
        scrubber: &Arc<Scrubber>,
    ) -> Result<Pipeline, ConfigError> {
        let Some(settings) = Settings::from_env() else {
            return Ok(Pipeline::Off);
        };
        if let Some(limit) = settings.value_length_limit {
            limits.value_bytes = limits.value_bytes.min(limit);
            limits.name_bytes = limits.name_bytes.min(limit);
        }

        let exporter = self.exporter.map_or_else(Exporter::from_env, Ok)?;
        exporter.set_scrubber(Arc::clone(scrubber));
        let sampler = settings.sampler(!self.ignores_sampling_of_parents);
        let service = self.service_name.map(|name| KeyValue::new(attr::SERVICE, name));
        let resource = scrubbed_resource(scrubber, &extended(&settings.resource, service));
        let service = resource.get(&Key::from_static_str(attr::SERVICE));
        let metrics = exporter.metric_exporter().filter(|_| meter.is_none()).map(|exporter| {
            let reader = PeriodicReader::builder(exporter).with_interval(settings.metric_interval);
            meter_provider(reader.build(), &resource, limits)
        });
        let extras: Vec<_> = self
            .processors
            .into_iter()
            .map(|added| ExtraProcessor::new(added, &resource))
            .collect();
        let traces = SdkTracerProvider::builder()
            .with_resource(resource)
            .with_sampler(sampler.clone())
            .with_id_generator(IdGenerator::default())
            .with_span_processor(exporter.clone());
        let traces = (extras.iter())
            .fold(traces, |traces, extra| {
                traces.with_span_processor(SpansOnly(Arc::clone(&extra.processor)))
            })
            .build();
        if let Some(meters) = &metrics {
            *meter = Some(meters.meter_with_scope(scope()));
        }
        if let Some(meter) = meter {
            observe_losses(exporter.clone(), meter);
        }
        let metrics =
            metrics.map(|meters| (meters.clone(), Flusher::new(move || meters.force_flush())));
        let may_be_cut = settings.has_count_limits
            || limits.metadata_keys.max(limits.progress_events) > UNCUT_COUNT;
        let is_direct = extras.is_empty() && !may_be_cut;
        Ok(Pipeline::Own(Own {
            exporter,
            traces,
            sampler,
            service: service.map(|name| name.to_string()).unwrap_or_default(),
            is_direct,
            extras,
            metrics,
        }))
    }
}

impl Own {
    /// Only spans decide the result: the exporter of metrics warns by itself.
    pub(super) fn flush(&self, timeout: Duration) -> Result<(), FlushFailure> {
        let left = countdown(timeout);
        let metrics = self.metrics.as_ref().map(|(_, flusher)| flusher.request());
        let others: Vec<_> = self.extras.iter().map(|other| other.flusher.request()).collect();
        let ours = self.exporter.flush(timeout).map_err(FlushFailure::Undelivered);
        let all = others.into_iter().map(|other| other.wait(left())).fold(ours, Result::and);
        let _ = metrics.map(|metrics| metrics.wait(left()));
        all
    }

    pub(super) fn close(&self, timeout: Duration) -> Result<(), FlushFailure> {
        let left = countdown(timeout);
        let others: Vec<_> = self.extras.iter().map(|other| other.shut_down(timeout)).collect();
        if self.metrics.is_some() {
            // Spans get a head start, so that the last metrics can tell of those that were refused.
            // Closing reports every loss of the exporter's life.
            let _ = self.exporter.flush(left() / 2);
            self.close_metrics(left());
        }
        let ours = self.exporter.close(left()).map_err(FlushFailure::Undelivered);
        others.into_iter().map(|wait| wait(left())).fold(ours, Result::and)
    }

    /// Closes a replay's pipeline, waiting for as long as delivery makes progress.
    pub(crate) fn drain(&self, patience: Duration) -> Result<(), Undelivered> {
        let gave_up = !self.exporter.wait_until_empty(patience);
        self.close_metrics(if gave_up { patience.min(METRICS_LAST_TRY) } else { patience });
        self.exporter.drain(patience)
    }

    /// Sends the last metrics, which closing the exporter would cut off.
    fn close_metrics(&self, timeout: Duration) {
        if let (Some((meters, _)), Some(exporter)) =
            (&self.metrics, self.exporter.metric_exporter())
        {
            let meters = meters.clone();
            exporter.close(timeout, || drop(in_background(move || meters.shutdown())));
        }
    }
}

/// `resource` with `attribute`, which replaces one of the same key.
fn extended(resource: &Resource, attribute: Option<KeyValue>) -> Resource {
    let attributes = resource.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    Resource::builder_empty().with_attributes(attributes).with_attributes(attribute).build()
}

fn meter_provider(
    reader: PeriodicReader<MetricExporter>,
    resource: &Resource,
    limits: &Limits,
) -> SdkMeterProvider {
    // Without an id of its own, each process would overwrite the others' series.
    let instance = resource.get(&Key::from_static_str(attr::INSTANCE));
    let instance = instance.unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)).into());
    let resource = extended(resource, Some(KeyValue::new(attr::INSTANCE, instance)));
    let series = limits.distinct_names.clamp(1, 100_000) * SERIES_PER_NAME;
    SdkMeterProvider::builder()
        .with_resource(resource)
        .with_view(move |_: &Instrument| {
            Stream::builder().with_cardinality_limit(series).build().ok()
        })
        .with_reader(reader)
        .build()
}

fn observe_losses(exporter: Exporter, meter: &Meter) {
    meter
        .u64_observable_counter(metric::LOST)
        .with_description("Spans that were not delivered")
        .with_unit("{span}")
        .with_callback(move |observer| {
            for (cause, spans) in exporter.delivery().losses() {
                observer.observe(spans, &[KeyValue::new(attr::CAUSE, cause)]);
            }
        })
        .build();
}
