//! Histograms of durations and of tokens. They see every span, sampled or not.

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter};

use crate::model::event::Usage;
use crate::model::names::{attr, metric, operation};
use crate::pairing::draft::{Description, Kind};

/// From a millisecond to an hour, about three to a decade.
const PHASE_BUCKETS: [f64; 21] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 30.0, 60.0,
    120.0, 300.0, 600.0, 1800.0, 3600.0,
];

/// The series that a span counts towards.
pub(super) struct Series {
    pub(super) kind: Kind,
    /// The names of its agent, or its tool and phase.
    pub(super) labels: Vec<KeyValue>,
}

pub(crate) struct Metrics {
    runs: Histogram<f64>,
    calls: Histogram<f64>,
    phases: Histogram<f64>,
    model_calls: Histogram<f64>,
    tokens: Histogram<u64>,
    retries: Counter<u64>,
    unmeasured: Counter<u64>,
}

impl Series {
    /// `None` for a late error, which is not counted as a call.
    pub(super) fn of(span: &Description) -> Option<Self> {
        // With room for the outcome and the error's type.
        let mut series = Self { kind: span.kind?, labels: Vec::with_capacity(4) };
        span.add_labels(&mut series.labels);
        Some(series)
    }
}

pub(super) fn kind_label(kind: Kind) -> KeyValue {
    let name = match kind {
        Kind::Run => "run",
        Kind::Call => "call",
        Kind::ModelCall => "model_call",
        Kind::Phase { .. } => "phase",
    };
    KeyValue::new(attr::SPAN_KIND, name)
}

impl Metrics {
    pub(crate) fn new(meter: &Meter) -> Self {
        let histogram = |name, description, buckets| {
            let histogram = meter.f64_histogram(name).with_description(description);
            histogram.with_unit("s").with_boundaries(buckets).build()
        };
        let counter = |name, description, unit| {
            meter.u64_counter(name).with_description(description).with_unit(unit).build()
        };
        // The buckets that the GenAI conventions advise.
        let doubling = |first: f64, count| (0..count).map(|n| first * f64::from(1 << n)).collect();
        Self {
            runs: histogram(metric::RUN_DURATION, "Duration of a run", doubling(0.1, 13)),
            calls: histogram(metric::CALL_DURATION, "Duration of a tool call", doubling(0.01, 14)),
            phases: histogram(
                metric::PHASE_DURATION,
                "Duration of an attempt at a phase",
                PHASE_BUCKETS.to_vec(),
            ),
            model_calls: histogram(
                metric::MODEL_DURATION,
                "Duration of a model call",
                doubling(0.01, 14),
            ),
            tokens: (meter.u64_histogram(metric::TOKENS))
                .with_description("Input and output tokens")
                .with_unit("{token}")
                .with_boundaries((0..14).map(|n| 4_f64.powi(n)).collect())
                .build(),
            retries: counter(metric::RETRIES, "Attempts at a phase after its first", "{attempt}"),
            unmeasured: counter(
                metric::UNMEASURED,
                "Inferred and unfinished spans, which no histogram holds",
                "{span}",
            ),
        }
    }

    /// Counts an ended span. Its `length` is `None` if it is only a guess.
    pub(super) fn record(&self, series: Series, length: Option<Duration>, usage: Option<&Usage>) {
        let Series { kind, mut labels } = series;
        if kind == Kind::ModelCall {
            labels.push(KeyValue::new(attr::OPERATION, operation::MODEL_CALL));
        }
        if let Some(usage) = usage {
            self.record_tokens(kind, labels.clone(), usage);
        }
        if matches!(kind, Kind::Phase { attempt: 2.. }) {
            self.retries.add(1, &labels);
        }
        let histogram = match kind {
            Kind::Run => &self.runs,
            Kind::Call => &self.calls,
            Kind::ModelCall => &self.model_calls,
            Kind::Phase { .. } => &self.phases,
        };
        match length {
            Some(length) => histogram.record(length.as_secs_f64(), &labels),
            None => {
                labels.push(kind_label(kind));
                self.unmeasured.add(1, &labels);
            }
        }
    }

    fn record_tokens(&self, kind: Kind, mut labels: Vec<KeyValue>, usage: &Usage) {
        labels.retain(|label| ![attr::OUTCOME, attr::ERROR_TYPE].contains(&label.key.as_str()));
        labels.extend((kind == Kind::Run).then(|| KeyValue::new(attr::OPERATION, operation::RUN)));
        for (token_type, count) in [("input", usage.input_tokens), ("output", usage.output_tokens)]
        {
            labels.push(KeyValue::new(attr::TOKEN_TYPE, token_type));
            count.into_iter().for_each(|count| self.tokens.record(count, &labels));
            labels.pop();
        }
    }
}
