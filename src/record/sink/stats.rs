//! Counts what the sink has done.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use opentelemetry::KeyValue;
use opentelemetry::metrics::Meter;

use super::Engine;
use super::Shared;
use crate::model::anomaly::{Anomalies, Anomaly, Counts, happened};
use crate::model::names::{attr, metric};
use crate::pairing::timeline::Cursor;
use crate::record::telemetry::observe_open;

/// What a [`Sink`](crate::Sink) has done so far.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Events that reached the timeline.
    pub events: u64,
    /// Spans that have ended, sampled or not.
    pub spans_ended: u64,
    /// Spans that are open now.
    pub spans_open: u64,
    /// What became of the sampled spans. It is `None` on a host's own provider.
    #[cfg(feature = "_otlp")]
    pub delivery: Option<crate::record::export::Delivery>,
    anomalies: Counts,
}

impl Stats {
    pub(super) fn of(sink: &Shared) -> Self {
        let none = Counters::default();
        let counters = sink.engine.as_ref().map_or(&none, |engine| &engine.counters);
        Self {
            events: counters.events.load(Relaxed),
            spans_ended: counters.spans_ended.load(Relaxed),
            spans_open: counters.spans_open.load(Relaxed),
            #[cfg(feature = "_otlp")]
            delivery: sink.pipeline.own().map(|own| own.exporter.delivery()),
            anomalies: sink.intake.anomalies.counts(),
        }
    }

    /// How often this has happened.
    pub fn count(&self, anomaly: Anomaly) -> u64 {
        self.anomalies[anomaly as usize]
    }

    /// Every anomaly that has happened, with its count.
    pub fn anomalies(&self) -> impl Iterator<Item = (Anomaly, u64)> + use<> {
        happened(self.anomalies)
    }
}

impl fmt::Debug for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut stats = f.debug_struct("Stats");
        stats.field("events", &self.events);
        stats.field("spans_ended", &self.spans_ended);
        stats.field("spans_open", &self.spans_open);
        #[cfg(feature = "_otlp")]
        stats.field("delivery", &self.delivery);
        for (anomaly, count) in self.anomalies() {
            stats.field(anomaly.as_str(), &count);
        }
        stats.finish()
    }
}

/// Written only under the timeline's lock, and readable without it.
#[derive(Default)]
pub(super) struct Counters {
    events: AtomicU64,
    spans_ended: AtomicU64,
    spans_open: AtomicU64,
}

impl Counters {
    pub(super) fn add_event(&self) {
        self.events.store(self.events.load(Relaxed) + 1, Relaxed);
    }

    pub(super) fn add_spans(&self, ended: usize, open: usize) {
        self.spans_ended.store(self.spans_ended.load(Relaxed) + ended as u64, Relaxed);
        self.spans_open.store(open as u64, Relaxed);
    }
}

/// Exports the anomalies as a metric. Zeros too: an alert on an increase needs them.
pub(super) fn observe(anomalies: Arc<Anomalies>, meter: &Meter) {
    meter
        .u64_observable_counter(metric::ANOMALIES)
        .with_description("What the sink had to drop, cut or repair")
        .with_unit("{anomaly}")
        .with_callback(move |observer| {
            for (anomaly, count) in Anomaly::ALL.iter().zip(anomalies.counts()) {
                observer.observe(count, &[KeyValue::new(attr::CAUSE, anomaly.as_str())]);
            }
        })
        .build();
}

pub(super) fn export_gauges(engine: &Arc<Engine>, meter: &Meter) {
    let engine = Arc::downgrade(engine);
    observe_open(meter, move |visit| {
        engine.upgrade().and_then(|engine| engine.visit_open(Cursor::default(), visit));
    });
}
