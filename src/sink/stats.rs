//! Counts what the sink has done, and warns of what it had to drop or repair.

use std::fmt;
use std::panic::catch_unwind;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::Meter;

use crate::Anomaly;
use crate::names::{attr, metric};

/// Each kind of anomaly is warned of at most once in this many seconds.
const WARNING_PERIOD: u64 = 60;

const KINDS: usize = Anomaly::ALL.len();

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
    #[cfg(feature = "otlp")]
    pub delivery: Option<crate::export::Delivery>,
    pub(super) anomalies: [u64; KINDS],
}

impl Stats {
    /// How often this has happened.
    pub fn count(&self, anomaly: Anomaly) -> u64 {
        self.anomalies[anomaly as usize]
    }

    /// Every anomaly that has happened, with its count.
    pub fn anomalies(&self) -> impl Iterator<Item = (Anomaly, u64)> + use<> {
        Anomaly::ALL.iter().copied().zip(self.anomalies).filter(|&(_, count)| count > 0)
    }
}

impl fmt::Debug for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut stats = f.debug_struct("Stats");
        stats.field("events", &self.events);
        stats.field("spans_ended", &self.spans_ended);
        stats.field("spans_open", &self.spans_open);
        #[cfg(feature = "otlp")]
        stats.field("delivery", &self.delivery);
        for (anomaly, count) in self.anomalies() {
            stats.field(anomaly.as_str(), &count);
        }
        stats.finish()
    }
}

/// Readable without the timeline's lock, so also from code that runs under it.
#[derive(Default)]
pub(super) struct Counters {
    // These three are written only under that lock.
    events: AtomicU64,
    spans_ended: AtomicU64,
    spans_open: AtomicU64,
    anomalies: [Tally; KINDS],
}

#[derive(Default)]
struct Tally {
    count: AtomicU64,
    /// In seconds since the sink began.
    silent_until: AtomicU64,
}

impl Counters {
    pub(super) fn add_event(&self) {
        self.events.store(self.events.load(Relaxed) + 1, Relaxed);
    }

    pub(super) fn add_spans(&self, ended: usize, open: usize) {
        self.spans_ended.store(self.spans_ended.load(Relaxed) + ended as u64, Relaxed);
        self.spans_open.store(open as u64, Relaxed);
    }

    pub(super) fn note(&self, anomaly: Anomaly, uptime: Duration) {
        let tally = &self.anomalies[anomaly as usize];
        let total = tally.count.fetch_add(1, Relaxed) + 1;
        let now = uptime.as_secs();
        let take_turn = |until| (until <= now).then_some(now + WARNING_PERIOD);
        if tally.silent_until.fetch_update(Relaxed, Relaxed, take_turn).is_ok() {
            let warned = catch_unwind(|| {
                let cause = anomaly.as_str();
                tracing::warn!(target: "phasetrace", cause, total, "{}", anomaly.meaning());
            });
            if warned.is_err() {
                self.anomalies[Anomaly::Panic as usize].count.fetch_add(1, Relaxed);
            }
        }
    }

    pub(super) fn snapshot(&self) -> Stats {
        Stats {
            events: self.events.load(Relaxed),
            spans_ended: self.spans_ended.load(Relaxed),
            spans_open: self.spans_open.load(Relaxed),
            #[cfg(feature = "otlp")]
            delivery: None,
            anomalies: self.anomalies.each_ref().map(|tally| tally.count.load(Relaxed)),
        }
    }

    /// Exports the anomalies as a metric. Zeros too: an alert on an increase needs them.
    pub(super) fn observe_with(self: Arc<Self>, meter: &Meter) {
        meter
            .u64_observable_counter(metric::ANOMALIES)
            .with_description("What the sink had to drop, cut or repair")
            .with_unit("{anomaly}")
            .with_callback(move |observer| {
                for (anomaly, tally) in Anomaly::ALL.iter().zip(&self.anomalies) {
                    let cause = KeyValue::new(attr::CAUSE, anomaly.as_str());
                    observer.observe(tally.count.load(Relaxed), &[cause]);
                }
            })
            .build();
    }
}
