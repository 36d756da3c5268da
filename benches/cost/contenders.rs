//! The sinks that are compared, each set up as its makers advise.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use phasetrace::event::Event;
use phasetrace::export::Exporter;
use phasetrace::{Builder, IdGenerator, Sink};
use tracing_subscriber::layer::SubscriberExt;

use crate::peers::{Fastrace, HandWritten, Library, Sdk, Tracing};
use crate::receiver::Receiver;
use crate::workload::SPANS_PER_RUN;

const OURS: &str = "phasetrace";
const OURS_JOURNAL: &str = "phasetrace, journal on";
const OURS_METRICS: &str = "phasetrace, metrics on";
const SDK: &str = "SDK spans by hand";
const OURS_NULL: &str = "phasetrace on a host's provider";
const SDK_NULL: &str = "SDK spans by hand, not sent";
const TRACING: &str = "tracing-opentelemetry by hand";
const FASTRACE: &str = "fastrace by hand";
const FLOOR: &str = "only dropping the event";

/// Each with the sink that it is compared to. The first four send OTLP/HTTP to a receiver, and the
/// others end in a null exporter.
pub(crate) const SINKS: [(&str, &str); 9] = [
    (OURS, SDK),
    (OURS_JOURNAL, SDK),
    (OURS_METRICS, SDK),
    (SDK, SDK),
    (OURS_NULL, SDK_NULL),
    (SDK_NULL, SDK_NULL),
    (TRACING, SDK_NULL),
    (FASTRACE, SDK_NULL),
    (FLOOR, SDK_NULL),
];

pub(crate) struct Contender {
    pub(crate) record: Box<dyn Fn(Event) + Send + Sync>,
    pub(crate) flush: Box<dyn Fn() + Send + Sync>,
    /// `None` where spans do not reach a null exporter.
    seen: Option<Null>,
    /// Set where they are sent.
    receiver: Option<Receiver>,
}

/// Counts spans, and keeps the shapes of the first runs'.
#[derive(Clone, Debug, Default)]
struct Null(Arc<Mutex<(usize, BTreeSet<String>)>>);

impl Null {
    fn see(&self, shape: impl FnOnce() -> String) {
        let (count, shapes) = &mut *self.0.lock().unwrap();
        *count += 1;
        if *count <= 4 * SPANS_PER_RUN {
            shapes.insert(shape());
        }
    }
}

fn shape<'a>(
    name: &str,
    keys: impl Iterator<Item = &'a str>,
    event_keys: impl Iterator<Item = &'a str>,
) -> String {
    // This is work that only phasetrace does, as scrubbing is.
    let keys = keys.filter(|&key| key != "phasetrace.arguments_digest");
    format!("{name} {:?} {:?}", BTreeSet::from_iter(keys), BTreeSet::from_iter(event_keys))
}

impl SpanExporter for Null {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        for span in &batch {
            let keys = span.attributes.iter().map(|pair| pair.key.as_str());
            let event_keys = span
                .events
                .iter()
                .flat_map(|event| &event.attributes)
                .map(|pair| pair.key.as_str());
            self.see(|| shape(&span.name, keys, event_keys));
        }
        Ok(())
    }
}

impl fastrace::collector::Reporter for Null {
    fn report(&mut self, spans: Vec<fastrace::collector::SpanRecord>) {
        for span in &spans {
            let keys = span.properties.iter().map(|pair| &*pair.0);
            let event_keys =
                span.events.iter().flat_map(|event| &event.properties).map(|pair| &*pair.0);
            self.see(|| shape(&span.name, keys, event_keys));
        }
    }
}

pub(crate) fn contender(name: &str) -> Contender {
    if ![OURS, OURS_JOURNAL, OURS_METRICS, SDK].contains(&name) {
        return ending_in_null(name);
    }
    let receiver = Receiver::start(Duration::ZERO, Duration::ZERO);
    let builder =
        || Sink::builder().exporter(Exporter::builder().endpoint(&receiver.url).build().unwrap());
    let contender = match name {
        OURS => ours(builder()),
        OURS_JOURNAL => ours(builder().journal(concat!(env!("CARGO_TARGET_TMPDIR"), "/journal"))),
        OURS_METRICS => {
            let meters = SdkMeterProvider::builder()
                .with_periodic_exporter(InMemoryMetricExporter::default());
            ours(builder().meter_provider(Box::leak(Box::new(meters.build()))))
        }
        _ => sdk(stock_provider(&receiver)),
    };
    Contender { receiver: Some(receiver), ..contender }
}

fn ending_in_null(name: &str) -> Contender {
    let null = Null::default();
    let stock = |ids: bool| {
        let provider = SdkTracerProvider::builder().with_batch_exporter(null.clone());
        if ids { provider.with_id_generator(IdGenerator::default()) } else { provider }.build()
    };
    let contender = match name {
        FLOOR => return Contender::new(|event| drop(black_box(event)), || {}),
        OURS_NULL => ours(Sink::builder().tracer_provider(&stock(true))),
        SDK_NULL => sdk(stock(false)),
        TRACING => {
            let provider = stock(false);
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("peer"));
            let bare = layer
                .with_location(false)
                .with_threads(false)
                .with_target(false)
                .with_tracked_inactivity(false);
            tracing::subscriber::set_global_default(tracing_subscriber::registry().with(bare))
                .unwrap();
            by_hand(Tracing, move || provider.force_flush().unwrap())
        }
        _ => {
            fastrace::set_reporter(null.clone(), fastrace::collector::Config::default());
            by_hand(Fastrace, fastrace::flush)
        }
    };
    Contender { seen: Some(null), ..contender }
}

pub(crate) fn stock_provider(receiver: &Receiver) -> SdkTracerProvider {
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .with_http_client(reqwest::blocking::Client::new())
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(format!("{}/v1/traces", receiver.url));
    SdkTracerProvider::builder().with_batch_exporter(exporter.build().unwrap()).build()
}

fn ours(builder: Builder) -> Contender {
    let sink = builder.build().unwrap();
    let flushed = sink.clone();
    Contender::new(move |event| sink.record(event), move || flushed.flush(Duration::MAX).unwrap())
}

fn sdk(provider: SdkTracerProvider) -> Contender {
    by_hand(Sdk(provider.tracer("peer")), move || provider.force_flush().unwrap())
}

fn by_hand(library: impl Library + 'static, flush: impl Fn() + Send + Sync + 'static) -> Contender {
    let sink = HandWritten::new(library);
    Contender::new(move |event| sink.record(event), flush)
}

impl Contender {
    fn new(
        record: impl Fn(Event) + Send + Sync + 'static,
        flush: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self { record: Box::new(record), flush: Box::new(flush), seen: None, receiver: None }
    }
}

/// Makes sure that the comparison was fair.
pub(crate) fn assert_same_spans(contenders: &[Contender], runs: usize) {
    for receiver in contenders.iter().filter_map(|contender| contender.receiver.as_ref()) {
        assert_eq!(receiver.spans(), runs * SPANS_PER_RUN, "spans were lost");
    }
    let seen = contenders
        .iter()
        .filter_map(|contender| Some(contender.seen.as_ref()?.0.lock().unwrap().clone()));
    let seen: Vec<_> = seen.collect();
    for (count, shapes) in &seen {
        assert_eq!(*count, runs * SPANS_PER_RUN, "spans were lost");
        assert_eq!(*shapes, seen[0].1, "the sinks made different spans");
    }
}
