//! The pipeline that a sink builds for itself: providers for traces and metrics, on our exporter.

use std::time::Duration;

use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry::{Key, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider, SpanProcessor};

use super::background::{Flusher, in_background};
use super::builder::scope;
use super::clock::countdown;
use super::companion::Companion;
use super::pipeline::Pipeline;
use super::shutdown::Shortfall;
use crate::export::{ConfigError, Exporter, Settings};
use crate::names::{attr, metric};
use crate::{IdGenerator, Limits};

/// Series per distinct name: one for each outcome, and a few for error types. The SDK's own cap of
/// 2,000 would merge series long before our limit on names does.
const SERIES_PER_NAME: usize = 10;

#[derive(Default)]
pub(super) struct Options {
    pub(super) exporter: Option<Exporter>,
    pub(super) service_name: Option<String>,
    pub(super) processors: Vec<Box<dyn SpanProcessor>>,
}

pub(super) struct Otlp {
    pub(super) exporter: Exporter,
    companions: Vec<Companion>,
    metrics: Option<(SdkMeterProvider, Flusher)>,
}

impl Options {
    pub(super) fn is_set(&self) -> bool {
        self.exporter.is_some() || self.service_name.is_some() || !self.processors.is_empty()
    }

    /// Starts the pipeline, and tightens `limits` as the variables ask.
    pub(super) fn start(
        self,
        limits: &mut Limits,
        host_meter: Option<Meter>,
    ) -> Result<Pipeline, ConfigError> {
        let settings = Settings::from_env()?;
        if settings.disabled {
            let silent = SdkTracerProvider::builder().with_sampler(Sampler::AlwaysOff).build();
            return Ok(Pipeline { enabled: false, ..Pipeline::on(silent, None) });
        }
        if let Some(limit) = settings.value_length_limit {
            limits.value_bytes = limits.value_bytes.min(limit);
            limits.name_bytes = limits.name_bytes.min(limit);
        }

        let exporter = self.exporter.map_or_else(Exporter::from_env, Ok)?;
        let service = self.service_name.map(|name| KeyValue::new(attr::SERVICE, name));
        let resource = Resource::builder().with_attributes(service).build();
        let metrics = (exporter.metric_exporter())
            .filter(|_| host_meter.is_none())
            .map(|exporter| meter_provider(exporter, &resource, limits));
        let companions: Vec<_> =
            self.processors.into_iter().map(|added| Companion::new(added, &resource)).collect();
        let traces = SdkTracerProvider::builder()
            .with_resource(resource)
            .with_id_generator(IdGenerator::default())
            .with_span_processor(exporter.clone());
        let traces = (companions.iter())
            .fold(traces, |traces, companion| traces.with_span_processor(companion.intake()))
            .build();
        let meter = host_meter.or_else(|| Some(metrics.as_ref()?.meter_with_scope(scope())));
        if let Some(meter) = &meter {
            observe_losses(exporter.clone(), meter);
        }
        let metrics =
            metrics.map(|meters| (meters.clone(), Flusher::new(move || meters.force_flush())));
        Ok(Pipeline {
            own: Some(Otlp { exporter, companions, metrics }),
            ..Pipeline::on(traces, meter)
        })
    }
}

impl Otlp {
    /// Only spans decide the result: metrics are cumulative, and their exporter warns by itself.
    pub(super) fn flush(&self, timeout: Duration) -> Result<(), Shortfall> {
        let left = countdown(timeout);
        let metrics = self.metrics.as_ref().map(|(_, flusher)| flusher.request());
        let others: Vec<_> = self.companions.iter().map(|other| other.flusher.request()).collect();
        let ours = self.exporter.flush(timeout).map_err(Shortfall::Undelivered);
        let all = others.into_iter().map(|other| other.wait(left())).fold(ours, Result::and);
        let _ = metrics.map(|metrics| metrics.wait(left()));
        all
    }

    pub(super) fn close(&self, timeout: Duration) -> Result<(), Shortfall> {
        let left = countdown(timeout);
        let others: Vec<_> = self.companions.iter().map(|other| other.shut_down(timeout)).collect();
        self.close_metrics(timeout);
        let ours = self.exporter.close(left()).map_err(Shortfall::Undelivered);
        others.into_iter().map(|wait| wait(left())).fold(ours, Result::and)
    }

    /// Sends the last metrics, which closing the exporter would cut off. Spans get a head start,
    /// so that the metrics can tell of those that were refused.
    pub(super) fn close_metrics(&self, timeout: Duration) {
        if let Some((meters, _)) = &self.metrics {
            let (meters, left) = (meters.clone(), countdown(timeout));
            // Closing reports every loss of the exporter's life.
            let _ = self.exporter.flush(timeout / 2);
            let _ = in_background(move || meters.shutdown()).recv_timeout(left());
        }
    }
}

fn meter_provider(
    exporter: impl PushMetricExporter,
    resource: &Resource,
    limits: &Limits,
) -> SdkMeterProvider {
    // Without an id of its own, each process would overwrite the others' series.
    let instance = resource.get(&Key::from_static_str(attr::INSTANCE));
    let instance = instance.unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)).into());
    let attributes = resource.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let resource = Resource::builder_empty()
        .with_attributes(attributes)
        .with_attribute(KeyValue::new(attr::INSTANCE, instance))
        .build();
    let series = limits.distinct_names.clamp(1, 100_000) * SERIES_PER_NAME;
    SdkMeterProvider::builder()
        .with_resource(resource)
        .with_view(move |_: &Instrument| {
            Stream::builder().with_cardinality_limit(series).build().ok()
        })
        .with_periodic_exporter(exporter)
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
