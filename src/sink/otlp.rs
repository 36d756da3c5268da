//! The pipeline that a sink builds for itself: providers for traces and metrics, on our exporter.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry::{Key, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider, TracerProviderBuilder};

use super::builder::scope;
use super::pipeline::{Pipeline, in_background};
use crate::export::{ConfigError, Exporter, Settings, Undelivered};
use crate::names::{attr, metric};
use crate::{IdGenerator, Limits};

/// Series per distinct name: one for each outcome, and a few for error types. The SDK's own cap of
/// 2,000 would merge series long before our limit on names does.
const SERIES_PER_NAME: usize = 10;

#[derive(Default)]
pub(super) struct Options {
    pub(super) exporter: Option<Exporter>,
    pub(super) service_name: Option<String>,
    pub(super) processors: Vec<AddProcessor>,
}

/// The SDK takes a processor only by its own type.
type AddProcessor = Box<dyn FnOnce(TracerProviderBuilder) -> TracerProviderBuilder + Send>;

pub(super) struct Otlp {
    pub(super) exporter: Exporter,
    metrics: Option<SdkMeterProvider>,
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
        let traces = SdkTracerProvider::builder()
            .with_resource(resource)
            .with_id_generator(IdGenerator::default())
            .with_span_processor(exporter.clone());
        let traces = self.processors.into_iter().fold(traces, |traces, add| add(traces)).build();
        let meter = host_meter.or_else(|| Some(metrics.as_ref()?.meter_with_scope(scope())));
        if let Some(meter) = &meter {
            observe_losses(exporter.clone(), meter);
        }
        Ok(Pipeline { own: Some(Otlp { exporter, metrics }), ..Pipeline::on(traces, meter) })
    }
}

impl Otlp {
    /// Only spans decide the result: metrics are cumulative, and their exporter warns by itself.
    pub(super) fn flush(&self, timeout: Duration) -> Result<(), Undelivered> {
        let start = Instant::now();
        let metrics = self.send_metrics(SdkMeterProvider::force_flush);
        let flushed = self.exporter.flush(timeout);
        wait_for(metrics, timeout.saturating_sub(start.elapsed()));
        flushed
    }

    pub(super) fn close(&self, timeout: Duration) -> Result<(), Undelivered> {
        let start = Instant::now();
        self.close_metrics(timeout);
        self.exporter.close(timeout.saturating_sub(start.elapsed()))
    }

    /// Sends the last metrics, which closing the exporter would cut off. Spans get a head start,
    /// so that the metrics can tell of those that were refused.
    pub(super) fn close_metrics(&self, timeout: Duration) {
        if self.metrics.is_some() {
            let start = Instant::now();
            // Closing reports every loss of the exporter's life.
            let _ = self.exporter.flush(timeout / 2);
            wait_for(
                self.send_metrics(SdkMeterProvider::shutdown),
                timeout.saturating_sub(start.elapsed()),
            );
        }
    }

    fn send_metrics(
        &self,
        how: fn(&SdkMeterProvider) -> OTelSdkResult,
    ) -> Option<Receiver<OTelSdkResult>> {
        let metrics = self.metrics.clone()?;
        Some(in_background(move || how(&metrics)))
    }
}

fn wait_for(metrics: Option<Receiver<OTelSdkResult>>, timeout: Duration) {
    if let Some(sent) = metrics {
        let _ = sent.recv_timeout(timeout);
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
